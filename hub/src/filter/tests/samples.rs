//! Random objects and inputs, from few enough names that they often meet.

use bothy_api::pools::{self, Scope};
use fastrand::Rng;

use super::tree::{Tree, text};
use crate::filter::{Elsewhere, Inputs, Pods, chain::Kind, services::Service, statuses::PodStatus};

const NODES: &[&str] = &["here", "near", "far"];
const PODS: &[&str] = &["p", "q", "r"];
const ADDRESSES: &[&str] = &["10.0.0.1", "10.0.0.200", "fd00::1"];
const SERVICES: &[(&str, &str)] = &[
    ("default", "kubernetes"),
    ("default", "web"),
    ("kube-system", "x-tunnel-server-internal-svc"),
];
/// What a careless reader would trip over.
const AWKWARD: &[&str] = &["", "\"}],\\", "é\u{2028}\n", r#"{"endpoints":[],"name":"https"}"#];
const PROXY_FILES: &[&str] = &[
    "clientConnection:\n  kubeconfig: /var/lib/kube-proxy/kubeconfig.conf\n  qps: 5\n",
    "kubeconfig: a\r\n#kubeconfig: b\nkubeconfig: c:d\nmy-kubeconfig: \"e\"\nkubeconfig:",
    "mode: ipvs",
];

type Fields = Vec<(&'static str, u64, Tree)>;

pub struct Samples(pub Rng);

impl Samples {
    pub fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.0.usize(..among.len())]
    }

    fn word(&mut self, among: &[&str]) -> Tree {
        text(self.pick(among))
    }

    fn some(&mut self, mut one: impl FnMut(&mut Self) -> Tree) -> Tree {
        Tree::List((0..self.0.usize(1..4)).map(|_| one(self)).collect())
    }

    fn map(&mut self, entries: &[(&str, &[&str])]) -> Tree {
        let all = entries.iter().chain([&("a\"b", AWKWARD)]);
        let mut all: Vec<_> =
            all.map(|(key, among)| ((*key).into(), self.pick(among).into())).collect();
        all.retain(|_| self.0.u8(..6) > 0);
        self.0.shuffle(&mut all);
        Tree::Map(all)
    }

    /// A struct with most of `fields`, and some that no filter knows, in any order.
    fn made_of(&mut self, mut fields: Fields) -> Tree {
        fields.retain(|field| field.0 == "metadata" || self.0.u8(..12) > 0);
        let decoy = Tree::Struct(vec![("name", 1, text("https")), ("nodeName", 6, text("here"))]);
        let long = text(&"x".repeat(self.0.usize(..150)));
        let unknown = [
            ("unknownText", 9, self.word(AWKWARD)),
            ("unknownNumber", 15, Tree::Number(self.0.u64(..))),
            ("unknownLong", 16, long),
            ("unknownList", 900, Tree::List(vec![decoy.clone(), decoy])),
        ];
        fields.extend(unknown.into_iter().filter(|_| self.0.bool()));
        self.0.shuffle(&mut fields);
        Tree::Struct(fields)
    }

    fn metadata(&mut self, (namespace, name): (&str, &str)) -> (&'static str, u64, Tree) {
        let annotations = self.map(&[
            (pools::LISTEN, &["a", "-a,*", "b, a", "*", ""]),
            ("svc.openyurt.io/discard", &["true", "false"]),
        ]);
        let fields = vec![
            ("name", 1, text(name)),
            ("namespace", 3, text(namespace)),
            ("resourceVersion", 6, self.word(&["5", "15"])),
            ("labels", 11, self.map(&[("kubernetes.io/service-name", &[name])])),
            ("annotations", 12, annotations),
        ];
        ("metadata", 1, self.made_of(fields))
    }

    fn ports(&mut self) -> Tree {
        self.some(|it| {
            let fields =
                vec![("name", 1, it.word(&["https", "dns"])), ("port", 3, Tree::Number(53))];
            it.made_of(fields)
        })
    }

    fn target(&mut self) -> Tree {
        let fields = vec![
            ("kind", 1, self.word(&["Pod", "Pod", "Pod", "Node"])),
            ("namespace", 2, text("default")),
            ("name", 3, self.word(PODS)),
            ("uid", 4, self.word(&["u", "u", "earlier"])),
        ];
        self.made_of(fields)
    }

    fn endpoint(&mut self) -> Tree {
        let flags = [("ready", 1), ("serving", 2), ("terminating", 3)];
        let flags = flags.map(|(name, number)| (name, number, Tree::Flag(self.0.bool())));
        let fields = vec![
            ("addresses", 1, self.some(|it| it.word(ADDRESSES))),
            ("conditions", 2, self.made_of(flags.into())),
            ("targetRef", 4, self.target()),
            ("topology", 5, self.map(&[("kubernetes.io/hostname", NODES)])),
            ("nodeName", 6, self.word(NODES)),
        ];
        self.made_of(fields)
    }

    fn subset(&mut self) -> Tree {
        let address = |it: &mut Self| {
            let (ip, node) = (it.word(ADDRESSES), it.word(NODES));
            let fields = vec![("ip", 1, ip), ("targetRef", 2, it.target()), ("nodeName", 4, node)];
            it.made_of(fields)
        };
        let fields = vec![
            ("addresses", 1, self.some(address)),
            ("notReadyAddresses", 2, self.some(address)),
            ("ports", 3, self.ports()),
        ];
        self.made_of(fields)
    }

    fn container(&mut self) -> Tree {
        let variable = |it: &mut Self| {
            let name = it.word(&["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "HOME"]);
            let fields = vec![("name", 1, name), ("value", 2, it.word(AWKWARD))];
            it.made_of(fields)
        };
        let fields = vec![("name", 1, text("main")), ("env", 7, self.some(variable))];
        self.made_of(fields)
    }

    pub fn object(&mut self, kind: Kind) -> Tree {
        let name = match kind {
            Kind::ConfigMap => {
                self.pick(&[("kube-system", "kube-proxy"), ("default", "kube-proxy")])
            }
            _ => self.pick(SERVICES),
        };
        let mut fields = match kind {
            Kind::ConfigMap => {
                vec![("data", 2, self.map(&[("config.conf", PROXY_FILES), ("other", PROXY_FILES)]))]
            }
            Kind::Endpoints => vec![("subsets", 2, self.some(Self::subset))],
            Kind::EndpointSlice => vec![
                ("endpoints", 2, self.some(Self::endpoint)),
                ("ports", 3, self.ports()),
                ("addressType", 4, self.word(&["IPv4", "IPv6", "FQDN"])),
            ],
            Kind::Pod => {
                let (main, init) = (self.some(Self::container), self.some(Self::container));
                vec![(
                    "spec",
                    2,
                    self.made_of(vec![("containers", 2, main), ("initContainers", 20, init)]),
                )]
            }
            Kind::Service => {
                let spec = vec![
                    ("ports", 1, self.ports()),
                    ("clusterIP", 3, self.word(ADDRESSES)),
                    ("type", 4, self.word(&["ClusterIP", "NodePort", "LoadBalancer"])),
                    ("clusterIPs", 18, self.some(|it| it.word(ADDRESSES))),
                ];
                vec![("spec", 2, self.made_of(spec))]
            }
        };
        fields.push(self.metadata(name));
        self.made_of(fields)
    }

    pub fn change_services(&mut self, inputs: &mut Inputs) {
        for (namespace, name) in SERVICES {
            let scope = self.pick(&[None, Some(Scope::Node), Some(Scope::Pool)]);
            let service = Service { scope, publishes_unready: self.0.u8(..4) == 0 };
            inputs.services.set(format!("{namespace}/{name}"), service);
        }
        inputs.seal();
    }

    pub fn inputs(&mut self) -> Inputs {
        let mut inputs = Inputs {
            node: "here".into(),
            hub: self.pick(&["169.254.2.1:10268", "[fd00::2:1]:443"]).parse().ok(),
            pool: self.pick(&[None, Some("a"), Some("b")]).map(String::from),
            placed: self.0.u8(..6) > 0,
            neighbours: self
                .pick(&[&[][..], &["here", "near"]])
                .iter()
                .map(|n| (*n).into())
                .collect(),
            ..Inputs::default()
        };
        self.change_services(&mut inputs);
        let mut near = Pods::default();
        for pod in &PODS[self.0.usize(..=PODS.len())..] {
            let addresses = self.pick(&[&[][..], &["10.9.9.9"], &["fd00::9", "10.9.9.10"]]);
            let status = PodStatus {
                uid: "u".into(),
                addresses: addresses.iter().map(|address| address.parse().unwrap()).collect(),
                ready: self.pick(&[None, Some(false), Some(true)]),
                written: self.pick(&[None, Some(10)]),
                former: vec![self.pick(ADDRESSES).parse().unwrap()],
            };
            let noted = if self.0.bool() { &mut inputs.pods } else { &mut near.noted };
            noted.insert(format!("default/{pod}"), status);
        }
        inputs.elsewhere.insert("near".into(), Elsewhere::Ahead(near.into()));
        inputs.elsewhere.extend((self.0.u8(..4) == 0).then(|| ("far".into(), Elsewhere::Dead)));
        inputs.seal();
        inputs
    }
}
