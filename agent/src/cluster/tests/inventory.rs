use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::{Value, from_value, json, to_value};

use crate::cluster::inventory::{Inventory, Nodes, Pods, Tally};

fn tally<T: Tally>(objects: impl IntoIterator<Item = Value>) -> T {
    let mut tally = T::default();
    objects.into_iter().for_each(|object| tally.set(from_value(object).unwrap()));
    tally
}

fn summary(nodes: Nodes, pods: Pods, models: Value) -> Value {
    let (inventory, models) =
        (Inventory { nodes: Some(nodes), pods: Some(pods) }, from_value::<Vec<_>>(models));
    to_value(inventory.summaries(&models.unwrap()).unwrap().1).unwrap()
}

fn container(requests: Value) -> Value {
    json!({"resources": {"requests": requests}})
}

fn pod(uid: u8, node: &str, requests: Value) -> Value {
    let spec = json!({"nodeName": node, "containers": [container(requests)]});
    json!({"metadata": {"uid": uid.to_string()}, "spec": spec})
}

#[test]
fn a_pod_counts_the_larger_of_its_containers_and_its_largest_init_container_plus_overhead() {
    let spec = json!({
        "containers": [container(json!({"cpu": "1", "memory": "1Gi"})), container(json!({"cpu": "1"})), {}],
        "initContainers": [container(json!({"cpu": "1500m", "memory": "2Gi"})), container(json!({"memory": "3Gi", "example.com/gpu": "1", "nothing": "0"}))],
        "overhead": {"cpu": "100m"},
    });
    let pods = tally([json!({"metadata": {"uid": "1"}, "spec": spec})]);
    let wanted = json!({"cpu": "2100m", "memory": "3Gi", "example.com/gpu": "1", "pods": "1"});
    assert_eq!(summary(Nodes::default(), pods, json!([])), json!({"allocating": wanted}));
}

#[test]
fn a_node_is_in_the_grade_of_its_scarcest_resource_if_it_has_room_for_a_pod() {
    let model = |grade: u8, cpu: &str, memory: &str| {
        let range = |name, min| json!({"name": name, "min": min, "max": "1Ei"});
        json!({"grade": grade, "ranges": [range("cpu", cpu), range("memory", memory)]})
    };
    let models = json!([model(7, "4", "8Gi"), model(0, "0", "0"), model(3, "2", "4Gi")]);
    for (room, requests, grade) in [
        (2, json!({}), Some(7)),
        (2, json!({"cpu": "1m"}), Some(3)),
        (2, json!({"cpu": "2", "memory": "4Gi"}), Some(3)),
        (2, json!({"memory": "5Gi"}), Some(0)),
        (2, json!({"cpu": "4"}), Some(0)),
        (2, json!({"cpu": "5"}), None),
        (1, json!({}), None),
    ] {
        let status = json!({"allocatable": {"cpu": "4", "memory": "8Gi", "pods": room}});
        let nodes = tally([json!({"metadata": {"name": "n"}, "status": status})]);
        let found = summary(nodes, tally([pod(1, "n", requests.clone())]), models.clone());
        let wanted =
            [0, 3, 7].map(|one| json!({"grade": one, "count": u8::from(grade == Some(one))}));
        assert_eq!(found["allocatableModelings"], json!(wanted), "{requests}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn sums_kept_through_any_events_equal_those_of_a_fresh_listing(
        events in vec((0..6u8, "[ab]?", "0|1m|250m|3|9e28", any::<bool>()), 0..40)
    ) {
        let (mut followed, mut present) = (Pods::default(), BTreeMap::new());
        for (uid, node, cpu, exists) in events {
            let pod = pod(uid, &node, json!({"cpu": cpu}));
            if exists {
                followed.set(from_value(pod.clone()).unwrap());
                present.insert(uid, pod);
            } else {
                followed.remove(&from_value(pod).unwrap());
                present.remove(&uid);
            }
        }
        let [followed, listed] = [followed, tally(present.into_values())].map(|pods| {
            Inventory { nodes: Some(Nodes::default()), pods: Some(pods) }.summaries(&[])
        });
        prop_assert_eq!(followed, listed);
    }
}
