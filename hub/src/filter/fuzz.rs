//! The check of the filters on objects of any shape. See `docs/fuzzing.md`.

use bothy_api::pools::Scope;
use bothy_wire::{Encoding, Message, Meta};
use bytes::Bytes;

use super::{
    Elsewhere, Inputs,
    chain::CHAIN,
    services::{Service, Services},
    statuses::PodStatus,
};

pub const OBJECTS: &[&[u8]] = &[
    br#"{"metadata":{"name":"kubernetes","namespace":"default","annotations":{"nodeport.openyurt.io/listen":"-b,*"}},"spec":{"type":"NodePort","clusterIP":"10.0.0.1","clusterIPs":["10.0.0.1"],"ports":[{"name":"https","port":443}]}}"#,
    br#"{"metadata":{"name":"kubernetes","namespace":"default","labels":{"kubernetes.io/service-name":"kubernetes"}},"addressType":"IPv4","endpoints":[{"addresses":["10.0.0.2"],"nodeName":"here","targetRef":{"kind":"Pod","namespace":"default","name":"p"}},{"nodeName":"far"}],"ports":[{"name":"https"}]}"#,
    br#"{"metadata":{"name":"kubernetes","namespace":"default"},"subsets":[{"addresses":[{"ip":"10.0.0.2","nodeName":"here","targetRef":{"kind":"Pod","namespace":"default","name":"p"}}],"notReadyAddresses":[{"nodeName":"far"}]}]}"#,
    br#"{"metadata":{"name":"kube-proxy","namespace":"kube-system"},"data":{"config.conf":"a:\n  kubeconfig: /b\n"}}"#,
    br#"{"metadata":{"uid":"u"},"spec":{"containers":[{"env":[{"name":"KUBERNETES_SERVICE_HOST","value":"a"}]}]},"status":{"podIPs":[{"ip":"::1"},{"$patch":"delete"}],"conditions":[{"type":"Ready","status":"True"}]}}"#,
    b"\x0a\x15\x0a\x0akubernetes\x1a\x07default\x12\x1c\x0a\x07\x0a\x05https\x1a\x071.1.1.1\x22\x08NodePort\x22\x04IPv4",
];

/// No filter changes which object it is, or makes a sound object unsound.
pub fn chain(input: &[u8]) {
    let pod =
        PodStatus { addresses: vec![[10, 0, 0, 9].into()], ready: Some(false), ..<_>::default() };
    let service = Service { scope: Some(Scope::Pool), publishes_unready: false };
    let mut services = Services::default();
    services.set("default/kubernetes".into(), service);
    let inputs = Inputs {
        node: "here".into(),
        hub: Some(([169, 254, 2, 1], 10268).into()),
        pool: Some("a".into()),
        placed: true,
        neighbours: ["here".into()].into(),
        services,
        pods: [("default/p".into(), pod)].into(),
        elsewhere: [("far".into(), Elsewhere::Dead)].into(),
        ..Inputs::default()
    };
    let encoding = if input.starts_with(b"{") { Encoding::Json } else { Encoding::Protobuf };
    let object = Message::new(encoding, Bytes::copy_from_slice(input));
    assert!(PodStatus::of(&object).addresses.len() <= 2);
    for (_, rule) in CHAIN.iter().flat_map(|filter| filter.rules) {
        let mut filtered = object.clone();
        rule(&mut filtered, &inputs);
        let filtered = filtered.into_bytes();
        if filtered != input
            && let Ok(meta) = Meta::of_item(encoding, input)
        {
            assert_eq!(Meta::of_item(encoding, &filtered), Ok(meta));
        }
    }
}
