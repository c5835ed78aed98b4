use bothy_api::cluster::ClusterStatus;
use serde_json::json;

use crate::cluster::{discovery::Discovery, status::set_apis};

/// Groups of one version, each with its freshness.
fn discovery(groups: &[(&str, &str)]) -> Discovery {
    let resources = json!([
        {"resource": "b", "responseKind": {"kind": "B"}},
        {"resource": "only-subresources", "responseKind": {"kind": ""}},
        {"resource": "a", "responseKind": {"kind": "A"}},
    ]);
    let groups = groups.iter().map(|(name, freshness)| {
        let version = json!({"version": "v1", "freshness": freshness, "resources": resources});
        json!({"metadata": {"name": name}, "versions": [version]})
    });
    let mut discovery = Discovery::default();
    let answer = json!({"items": groups.collect::<Vec<_>>()}).to_string();
    assert!(discovery.add_groups(&answer).unwrap().is_empty());
    discovery
}

#[test]
fn what_fails_is_kept_and_what_is_gone_goes() {
    let mut status = ClusterStatus::default();
    for (groups, wanted, reason) in [
        (&[][..], "", "Empty"),
        (&[("z", "Current"), ("m", "Current"), ("new", "Stale")], "m/v1 z/v1", "Partial"),
        (&[("z", "Stale"), ("c", "Current")], "c/v1 z/v1", "Partial"),
        (&[], "c/v1 z/v1", "Partial"),
        (&[("c", "Current")], "c/v1", "Complete"),
    ] {
        set_apis(&mut status, &discovery(groups));
        let names: Vec<_> = status.api_enablements.iter().map(|api| &*api.group_version).collect();
        assert_eq!((&*names.join(" "), &*status.conditions[0].reason), (wanted, reason));
        for api in &status.api_enablements {
            assert_eq!(api.resources.iter().map(|one| &*one.name).collect::<Vec<_>>(), ["a", "b"]);
        }
    }
}

#[test]
fn an_older_server_is_asked_for_each_version() {
    let versions = ["v1", "v2"].map(|v| json!({"groupVersion": format!("g/{v}"), "version": v}));
    let answer = json!({"kind": "APIGroupList", "groups": [{"name": "g", "versions": versions}]});
    assert_eq!(Discovery::default().add_groups(&answer.to_string()).unwrap(), ["g/v1", "g/v2"]);
}
