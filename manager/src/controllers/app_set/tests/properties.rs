//! What holds of any spec, by seeded trials.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    super::{
        draft::{Draft, name},
        json::{difference, tidy},
        objects::{Kind, Workload},
        plan::is_settled,
        seal::Seal,
    },
    goal, older, template, tweaked,
};

#[rustfmt::skip]
const WORDS: [&str; 14] = [
    "spec", "template", "metadata", "labels", "annotations", "containers", "name", "selector",
    "nodeSelector", "0", "-", "$patch", "replace", "{{nodepool-name}}",
];

fn word(random: &mut Rng) -> &'static str {
    random.choice(WORDS).unwrap()
}

fn anything(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => Value::Null,
        1 => random.i8(..).into(),
        2 => word(random).into(),
        3 => (0..random.u8(..3)).map(|_| anything(random, depth - 1)).collect(),
        _ => (0..random.u8(..4)).map(|_| (word(random), anything(random, depth - 1))).collect(),
    }
}

/// A pointer to something in `value`.
fn somewhere(random: &mut Rng, value: &Value) -> String {
    let (step, child) = match value {
        _ if random.u8(..5) == 0 => None,
        Value::Object(fields) => {
            random.choice(fields).map(|(key, it)| (key.replace('/', "~1"), it))
        }
        Value::Array(items) => items.first().map(|it| ("0".into(), it)),
        _ => None,
    }
    .unzip();
    step.zip(child)
        .map_or(String::new(), |(step, child)| format!("/{step}{}", somewhere(random, child)))
}

#[test]
fn any_patch_concerns_only_its_pool_and_gives_an_error_or_a_workload_that_settles() {
    let (plain, mut rendered) = (goal(&tweaked(json!([])), "moor").unwrap(), 0);
    for seed in 0..600 {
        let random = &mut Rng::with_seed(seed);
        let (path, value) = (somewhere(random, &plain.object), anything(random, 3));
        let operation = random.choice(["add", "remove", "replace"]);
        let patch = json!({"operation": operation, "path": path, "value": value});
        let mut set = tweaked(json!([{"pools": ["quay"], "tweaks": {"patches": [patch]}}]));
        assert_eq!(goal(&set, "moor").unwrap(), plain, "{seed}");
        if seed % 3 > 0 {
            let patch = if seed % 3 == 1 { anything(random, 5) } else { Value::Null };
            set = older(
                "YurtAppSet",
                json!({"topology": {"pools": [{"name": "quay", "patch": patch}]}}),
            );
        }
        if seed % 3 == 2 {
            let at =
                format!("/workloadTemplate/deploymentTemplate{}", somewhere(random, &template()));
            *set.spec.pointer_mut(&at).unwrap() = value;
        }
        let Ok(goal) = goal(&set, "quay") else { continue };
        let draft =
            Draft { set: &set, goal: &goal, live: &Value::Null, keeps_pods: false, revision: "r" };
        let seal = Seal::new(&goal, "r", &draft.object(None));
        let mut stored = draft.object(Some(&seal));
        // The API server would refuse labels that are not text.
        stored["metadata"]["labels"].as_object_mut().unwrap().retain(|_, it| it.is_string());
        let workload = Workload::new(Kind::Deployment, &stored);
        assert_eq!(workload.pool, "quay", "{seed}");
        if stored == draft.object(Some(&seal)) {
            assert!(is_settled(&set, &goal, &workload), "{seed}");
            rendered += 1;
        }
    }
    assert!(rendered > 200, "{rendered}");
}

#[test]
fn the_difference_of_two_values_leads_from_one_to_the_other() {
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let (mut old, new) = (anything(random, 4), anything(random, 4));
        let patch = difference(&old, &new);
        json_patch::merge(&mut old, &patch);
        assert_eq!(tidy(&old), tidy(&new), "{seed}");
    }
}

#[test]
fn names_are_valid_lasting_and_distinct_however_long() {
    let (mut set, mut names) = (tweaked(json!([])), BTreeSet::new());
    let first = name(&set, Kind::Deployment, "quay");
    assert!(first.starts_with("till-quay-") && first.len() == 15, "{first}");
    set.metadata.uid = "another".into();
    assert_eq!(name(&set, Kind::Deployment, "quay"), first);
    for length in 1..=61 {
        set.metadata.name = "s".repeat(length) + ".a";
        for pool in 0..50 {
            let name = name(&set, Kind::StatefulSet, &format!("pool.{pool}"));
            assert!(name.len() <= 52 && bothy_flags::values::is_label(&name), "{name}");
            assert!(names.insert(name));
        }
    }
}
