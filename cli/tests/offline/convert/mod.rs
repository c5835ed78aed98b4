//! `bothy convert kubefed`. What its output does is told by `bothy explain`, with the manager's code.

mod input;
mod overrides;
mod placement;

use bothy_interpreter::files::documents;
use serde_json::{Value, json};

use crate::{answer, run, text};

/// The clusters, each with its label `coast`.
const FLEET: [(&str, &str); 3] = [("a", "east"), ("b", "east"), ("c", "west")];

struct Converted {
    objects: Vec<Value>,
    notes: String,
    code: Option<i32>,
}

/// An object of the namespace `shop`.
fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn federated(kind: &str, name: &str, spec: Value) -> Value {
    object("types.kubefed.io/v1beta1", &format!("Federated{kind}"), name, spec)
}

fn everywhere() -> Value {
    json!({"clusterSelector": {}})
}

fn namespace(placement: Value) -> Value {
    federated("Namespace", "shop", json!({"placement": placement}))
}

/// The FederatedDeployment `web`, for all clusters unless `more` of its spec says otherwise.
fn web(more: Value) -> Value {
    let container =
        json!({"name": "main", "image": "web:1", "resources": {"requests": {"cpu": "1"}}});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": {"spec": {"containers": [container]}}});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
    let mut spec = json!({"template": template, "placement": everywhere()});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    federated("Deployment", "web", spec)
}

fn convert_with(flags: &str, input: &[Value]) -> Converted {
    let output = run(&format!("convert kubefed -f - {flags}"), &json!(input).to_string());
    let (objects, notes) = (documents(&output.stdout[..]).unwrap(), text(&output.stderr).into());
    Converted { objects, notes, code: output.status.code() }
}

/// It must succeed. The namespace is in every cluster, unless `input` has its own.
fn convert(input: &[Value]) -> Converted {
    let mut input = input.to_vec();
    if input.iter().all(|it| it["kind"] != "FederatedNamespace") {
        input.push(namespace(everywhere()));
    }
    let converted = convert_with("", &input);
    assert_eq!(converted.code, Some(0), "{}", converted.notes);
    converted
}

impl Converted {
    fn all(&self, kind: &str) -> Vec<&Value> {
        self.objects.iter().filter(|it| it["kind"] == kind).collect()
    }

    #[track_caller]
    fn one(&self, kind: &str) -> &Value {
        let all = self.all(kind);
        assert_eq!(all.len(), 1, "{kind}: {:?}", self.objects);
        all[0]
    }

    #[track_caller]
    fn tells(&self, note: &str) {
        assert!(self.notes.contains(note), "{note}: {}", self.notes);
    }

    /// By cluster, what its copy of the object of this kind has at `pointer`.
    fn delivers(&self, kind: &str, pointer: &str) -> Value {
        self.each_delivers(kind, pointer).remove(0)
    }

    /// The same for each object of the kind, in the order of their names.
    fn each_delivers(&self, kind: &str, pointer: &str) -> Vec<Value> {
        let cluster = |(name, coast)| json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name, "labels": {"coast": coast}}, "spec": {"syncMode": "Pull"}});
        let others = self.objects.iter().filter(|it| it["kind"] != "Cluster").cloned();
        let input = Value::from_iter(others.chain(FLEET.map(cluster))).to_string();
        let explained = answer("explain --offline --show-secrets -f -", &input);
        let value = |site: &Value| {
            assert!(site["error"].is_null(), "{site}");
            let value = site["manifest"].pointer(pointer).cloned().unwrap_or_default();
            (site["name"].as_str().unwrap().to_owned(), value)
        };
        let copies = |item: &Value| {
            let sites = item["clusters"].as_array().unwrap().iter();
            sites.filter(|site| site["selected"] == true).map(value).collect()
        };
        let items = explained["items"].as_array().unwrap().iter();
        items.filter(|it| it["kind"] == kind).map(copies).collect()
    }

    /// The clusters that get the Deployment, such as `ab`.
    fn clusters(&self) -> String {
        initials(&self.delivers("Deployment", ""))
    }
}

fn initials(by_cluster: &Value) -> String {
    by_cluster.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn the_manuals_example_converts_as_the_manual_shows() {
    let command = "convert kubefed -f kubefed.yaml";
    let manual = include_str!("../../../../docs/kubefed.md");
    let shown = manual.split_once(&format!("{command} > bothy.yaml\n")).unwrap().1;
    let output = run(command, "");
    assert_eq!(text(&output.stderr), shown.split_once("```").unwrap().0);
    let objects = documents(&output.stdout[..]).unwrap();
    let kinds = objects.iter().map(|it| it["kind"].as_str().unwrap());
    let order = [
        "Namespace",
        "OverridePolicy",
        "PropagationPolicy",
        "ClusterPropagationPolicy",
        "Deployment",
    ];
    assert_eq!(Vec::from_iter(kinds), order);
    assert_eq!(objects[2]["spec"]["dependentOverrides"], json!([objects[1]["metadata"]["name"]]));
}
