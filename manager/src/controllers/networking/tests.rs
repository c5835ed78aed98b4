//! The decisions, by tables.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    derived::Wanted,
    ingress::render,
    records::{Bound, Import, Ingress, Mark, MultiIngress, Report, Service, Site, Slice},
    slices,
    traffic::{Standing, blocked, standing},
};

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str::<Value>(text).unwrap()).unwrap()
}

fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    table
        .trim()
        .lines()
        .map(|row| Vec::from_iter(row.split('|').map(str::trim)).try_into().unwrap())
}

#[test]
fn a_derived_service_has_its_imports_ports_and_those_of_the_service_that_fit() {
    let table = "
        {port: 80} | - | :80
        - | {name: a, port: 80}, {name: b, port: 81} | a:80 b:81
        {port: 80} | {name: a, port: 80}, {name: b, port: 81} | a:80 b:81
        {port: 90} | {name: a, port: 80} | :90
        {name: a, port: 90} | {name: a, port: 80}, {name: b, port: 90}, {name: c, port: 82} | a:90 c:82
        {name: a, port: 53} | {name: b, port: 53, protocol: UDP} | a:53 b:53
        {name: a, port: 90} | {port: 80} | a:90
        | - |
        - | - |";
    for [import, service, wanted] in rows(table) {
        let object = |ports: &str| (ports != "-").then(|| format!("spec: {{ports: [{ports}]}}"));
        let import = object(import).map(|it| yaml::<Import>(&it));
        let service = object(service).map(|it| yaml::<Service>(&it));
        let found = Wanted::new("web", import.as_ref(), service.as_ref());
        let ports = found.iter().flat_map(|it| &it.ports);
        let ports = Vec::from_iter(ports.map(|it| format!("{}:{}", it.name, it.port.unwrap())));
        assert_eq!(ports.join(" "), wanted);
        if let Some(found) = found {
            let mut object = found.object();
            for (name, is_met) in [("derived-web", true), ("copy", false)] {
                object["metadata"]["name"] = name.into();
                assert_eq!(found.is_met_by(&Service::from(object.clone())), is_met);
            }
        }
    }
}

#[test]
fn a_member_stands_by_its_cluster_and_by_the_bindings_that_have_it() {
    let table = "
        'True' | | {clusters: [{name: m}], placement: {}} | Open
        Unknown | | {clusters: [{name: m}], placement: {}} | Down
        'True' | {key: k, effect: NoSchedule} | {clusters: [{name: m}], placement: {}} | Open
        'True' | {key: k, effect: NoExecute} | {clusters: [{name: m}], placement: {}} | Draining
        'True' | {key: k, effect: NoExecute} | {requiredBy: [{clusters: [{name: m}]}]} | Draining
        'True' | {key: k, effect: NoExecute} | TOLERANT | Open
        'True' | {key: j, effect: NoExecute} | TOLERANT | Draining
        'True' | {key: k, effect: NoExecute} | TOLERANT; {requiredBy: [{clusters: [{name: m}]}]} | Open
        'True' | {key: k, effect: NoExecute} | TOLERANT; {clusters: [{name: o}], placement: {}} | Open
        'True' | {key: k, effect: NoExecute} | TOLERANT; {clusters: [{name: m}], placement: {}} | Draining
        'True' | | TOLERANT; {gracefulEvictionTasks: [{fromCluster: m}]} | Draining
        'True' | | TOLERANT; {gracefulEvictionTasks: [{fromCluster: o}]} | Open";
    let tolerant =
        "{clusters: [{name: m}], placement: {clusterTolerations: [{key: k, operator: Exists}]}}";
    for row @ [ready, taints, bindings, wanted] in rows(table) {
        let site: Site = yaml(&format!(
            "{{spec: {{taints: [{taints}]}}, status: {{conditions: [{{type: Ready, status: {ready}}}]}}}}"
        ));
        let bindings = bindings.replace("TOLERANT", tolerant);
        let bindings =
            Vec::from_iter(bindings.split(';').map(|it| yaml::<Bound>(&format!("spec: {it}"))));
        let found = standing("m", &site, &Vec::from_iter(&bindings));
        assert_eq!(format!("{found:?}"), wanted, "{row:?}");
    }
    let ready = "conditions: [{type: Ready, status: 'True'}]";
    for down in [
        "{}".into(),
        format!("{{metadata: {{deletionTimestamp: now}}, status: {{{ready}}}}}"),
        format!("status: {{{ready}, remedyActions: [TrafficControl]}}"),
    ] {
        assert!(yaml::<Site>(&down).is_down, "{down}");
    }
}

#[test]
fn a_member_that_drains_gets_traffic_only_if_it_alone_can_answer() {
    use Standing::{Down, Draining, Open};
    let states =
        Vec::from_iter([Open, Draining, Down].into_iter().flat_map(|it| [(it, true), (it, false)]));
    for case in 0..states.len().pow(3) {
        let members = [("a", 1), ("b", 6), ("c", 36)].map(|(name, place)| {
            let (standing, serves) = states[case / place % 6];
            (name, standing, serves)
        });
        let blocked = blocked(&members);
        let used = Vec::from_iter(members.iter().filter(|it| it.2 && !blocked.contains(it.0)));
        assert_eq!(used.is_empty(), members.iter().all(|it| !it.2 || it.1 == Down), "{members:?}");
        assert!(used.iter().all(|it| it.1 != Down && it.1 == used[0].1), "{members:?}");
        assert!(members.iter().all(|it| it.1 != Open || !blocked.contains(it.0)), "{members:?}");
    }
}

#[test]
fn an_ingress_loses_what_was_copied_and_keeps_what_others_added() {
    let rendered = |wish: &str, live: Option<&Value>| {
        render(&yaml(wish), live.cloned().map(Ingress::from).as_ref(), |name, port| {
            (name != "taken").then(|| port.clone())
        })
    };
    let first = "{metadata: {name: a, labels: {old: x, app.kubernetes.io/instance: x}},
        spec: {tls: [], defaultBackend: {service: {name: taken, port: {name: '', number: 80}}}}}";
    let mut live = rendered(first, None);
    assert_eq!(live["metadata"]["labels"], json!({"old": "x", "bothy.dev/derived": "true"}));
    let backend = &live["spec"]["defaultBackend"]["service"];
    assert!(backend["name"].as_str().unwrap().starts_with("unavailable-"));
    assert_eq!(backend["port"], json!({"number": 80}));
    live["metadata"]["labels"]["theirs"] = "x".into();
    live["spec"]["ingressClassName"] = "default".into();
    assert_eq!(rendered(first, Some(&live)), live);

    let live = rendered("{metadata: {name: a}, spec: {ingressClassName: chosen}}", Some(&live));
    assert_eq!(live["metadata"]["labels"], json!({"theirs": "x", "bothy.dev/derived": "true"}));
    assert_eq!(live["spec"], json!({"ingressClassName": "chosen"}));
    assert_eq!(rendered("{metadata: {name: a}, spec: {}}", Some(&live))["spec"], json!({}));
}

#[test]
fn only_the_addresses_of_a_members_own_slice_are_imported() {
    let report = |slice: &str| -> Report {
        yaml(&format!(
            "{{metadata: {{namespace: karmada-es-m, name: w,
                labels: {{endpointslice.karmada.io/namespace: ns, endpointslice.karmada.io/name: web}}}},
              spec: {{workload: {{manifests: [{{kind: EndpointSlice, {slice}}}]}}}}}}"
        ))
    };
    let looped = "addressType: IPv4, metadata: {labels: {endpointslice.kubernetes.io/managed-by: endpointslice-controller.karmada.io}}";
    assert!(["addressType: FQDN", looped].into_iter().all(|it| report(it).slice.is_none()));

    let report = report(
        "addressType: IPv4, ports: [{port: 1}], endpoints: [{addresses: [a], nodeName: node, targetRef: {name: p}}]",
    );
    let content = &report.slice.as_ref().unwrap().1;
    let mut object = slices::imported("web", &report, content);
    assert_eq!(object["endpoints"], json!([{"addresses": ["a"], "conditions": {}}]));
    object["metadata"]["namespace"] = "ns".into();
    let slice = Slice::from(object);
    assert!(slices::follows(&slice, &report) && slice.content == *content);
    assert_eq!(slices::names(&report, "web-1")[0], "imported-m-web-1");
    for odd in ["", "../x", "A", &"a".repeat(253)] {
        assert_eq!(slices::names(&report, odd), slices::names(&report, "web-1")[1..]);
    }
}

#[test]
fn objects_of_any_shape_are_read_without_a_panic() {
    fn odd(random: &mut fastrand::Rng, depth: u32) -> Value {
        let keys = "rules http paths backend service defaultBackend name ports endpoints conditions \
            workload manifests taints clusters requiredBy placement loadBalancer labels annotations";
        let keys = Vec::from_iter(keys.split_whitespace());
        let count = random.usize(0..8);
        match random.u32(if depth == 0 { 0..3 } else { 0..8 }) {
            0 => Value::Null,
            1 => random.i64(-1..2).into(),
            2 => "é/..".into(),
            3 => (0..count / 3).map(|_| odd(random, depth - 1)).collect(),
            _ => (0..count)
                .map(|_| (keys[random.usize(..keys.len())], odd(random, depth - 1)))
                .collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let [spec, status, copied] = [5, 3, 2].map(|depth| odd(&mut random, depth));
        let metadata =
            json!({"name": "a", "annotations": {"bothy.dev/copied": copied.to_string()}});
        let object = || json!({"metadata": metadata, "spec": spec, "status": status});
        drop((
            Site::from(object()),
            Bound::from(object()),
            Mark::from(object()),
            Slice::from(object()),
        ));
        assert!(Report::from(object()).slice.is_none());
        drop(
            Wanted::new("a", Some(&object().into()), Some(&object().into())).map(|it| it.object()),
        );
        let rendered = render(&MultiIngress::from(object()), Some(&object().into()), |_, port| {
            Some(port.clone())
        });
        assert_eq!(rendered["metadata"]["name"], "a");
    }
}
