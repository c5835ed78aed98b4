use bothy_hub::{Members, filter_names};

use super::{NODE, assert_refused, settings};

#[test]
fn filters_are_switched_off_by_name_or_all_at_once() {
    let all: Vec<_> = filter_names().collect();
    for (flags, disabled, warning) in [
        ("--v=0", &[][..], None),
        ("--disabled-resource-filters=masterservice", &["masterservice"], None),
        ("--disabled-resource-filters=endpoints", &[], Some("\"endpoints\" is none of nodeport")),
        ("--disabled-resource-filters=*", &all, None),
        ("--enable-resource-filter=false --nodepool-name=a", &all, Some("no filter is on")),
    ] {
        let read = settings(&format!("{NODE} {flags}"));
        assert_eq!(read.node.unwrap().filters.disabled, disabled, "{flags}");
        assert_eq!(read.warnings.len(), warning.iter().len(), "{flags}");
        assert!(warning.is_none_or(|text| read.warnings[0].contains(text)), "{:?}", read.warnings);
    }
}

#[test]
fn buckets_take_the_place_of_the_node_pool() {
    for (flags, members) in [
        ("--enable-node-pool", Members::NodePool),
        ("--enable-node-pool=false", Members::Unread),
        ("--enable-node-pool=false --enable-pool-service-topology", Members::NodeBuckets),
    ] {
        assert_eq!(settings(&format!("{NODE} {flags}")).node.unwrap().filters.members, members);
    }
}

#[test]
fn shared_resources_add_to_the_two_and_bad_names_are_refused() {
    let line = format!("{NODE} --pool-scope-resources=/v1/endpoints,apps/v1/deployments");
    let shared = settings(&line).node.unwrap().shared.into_iter().map(|shared| shared.resource);
    assert!(shared.eq(["services", "endpointslices", "endpoints", "deployments"]));
    for bad in ["endpoints", "v1/endpoints", "/v1/", "/v1/Endpoints", "a?b/v1/c", "/v1/a/b"] {
        let line = format!("{NODE} --pool-scope-resources={bad}");
        assert_refused(&line, &["--pool-scope-resources", "GROUP/VERSION/RESOURCE"]);
    }
    assert_refused(&format!("{NODE} --nodepool-name=a/b"), &["--nodepool-name", "lower-case"]);
    assert_refused(&format!("{NODE} --namespace=a.b"), &["--namespace", "lower-case"]);
}
