//! Selectors, scope, and the policy that wins.

use bothy_policy::{
    matching::{Policy, Title, claim, claim_of, contenders, winner},
    names::Named,
    scope::{SKIPPED_NAMESPACES, Scope, is_generated},
    select::{Subject, closeness},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

fn web() -> Subject {
    let metadata = json!({"namespace": "shop", "name": "web", "labels": {"tier": "front"}});
    Subject::of(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}))
}

/// `NAME:PRIORITY:BY`, where a name in upper case is cluster-wide, and `!` after `BY` preempts.
fn policy(text: &str) -> Policy {
    let [name, priority, by] = text.split(':').collect::<Vec<_>>()[..] else { panic!("{text}") };
    let mut selector = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
    match by.trim_end_matches('!') {
        "name" => selector["name"] = "web".into(),
        "other" => selector["name"] = "other".into(),
        "labels" => selector["labelSelector"] = json!({"matchLabels": {"tier": "front"}}),
        _ => {}
    }
    let preemption = if by.ends_with('!') { "Always" } else { "Never" };
    let spec = json!({"resourceSelectors": [selector], "priority": priority.parse::<i32>().unwrap(), "preemption": preemption});
    Policy { named: named(name), id: name.into(), spec: serde_json::from_value(spec).unwrap() }
}

fn named(name: &str) -> Named {
    let namespace = if name == name.to_lowercase() { "shop" } else { "" };
    Named { namespace: namespace.into(), name: name.into() }
}

fn won(policies: &[Policy], holder: Option<&Named>, preempts: bool) -> Option<(String, Title)> {
    let subject = web();
    let all = contenders(policies, &[&subject], false);
    winner(&all, holder, preempts).map(|(it, title)| (it.policy.named.name.clone(), title))
}

#[test]
fn scope_then_priority_then_closeness_then_name_decide_and_a_claim_sticks() {
    use Title::*;
    for (policies, holder, wanted) in [
        ("A:9:name b:0:kind", "", Some(("b", Best))),
        ("a:0:name b:1:kind", "", Some(("b", Best))),
        ("a:0:kind b:0:labels c:0:name", "", Some(("c", Best))),
        ("a:0:kind b:0:labels", "", Some(("b", Best))),
        ("b:-1:kind a:-1:kind", "", Some(("a", Best))),
        ("a:0:other", "", None),
        ("a:0:kind b:9:name", "a", Some(("a", Holder))),
        ("a:0:other b:0:kind", "a", Some(("b", Best))),
        ("b:0:kind", "a", Some(("b", Best))),
        ("a:1:kind b:2:name! c:3:name! d:4:name", "a", Some(("c", Preemptor))),
        ("a:1:kind b:1:name!", "a", Some(("a", Holder))),
        ("a:1:kind b:2:labels!", "a", Some(("a", Holder))),
        ("A:9:name b:0:name!", "A", Some(("b", Preemptor))),
        ("A:9:name b:0:name", "A", Some(("A", Holder))),
        ("a:0:kind B:9:name!", "a", Some(("a", Holder))),
        ("A:0:kind B:1:name!", "A", Some(("B", Preemptor))),
    ] {
        let all = Vec::from_iter(policies.split(' ').map(policy));
        let wanted = wanted.map(|(name, title)| (name.to_owned(), title));
        assert_eq!(won(&all, Some(&named(holder)), true), wanted, "{policies} held by {holder}");
    }
    let all = ["a:0:kind", "b:1:name!"].map(policy);
    assert_eq!(won(&all, Some(&named("a")), false), Some(("a".into(), Holder)));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Or two policies would take a template from each other for ever.
    #[test]
    fn the_winner_keeps_the_template_or_loses_it_to_one_that_does(
        parts in prop::collection::vec((any::<bool>(), 0..3, prop::sample::select(&["kind", "labels", "name", "name!", "other"][..])), 1..7),
        holder in 0..7_usize,
    ) {
        let text = |(index, (is_wide, priority, by)): (usize, &(bool, i32, &str))| {
            policy(&format!("{}{index}:{priority}:{by}", if *is_wide { "P" } else { "p" }))
        };
        let mut all = Vec::from_iter(parts.iter().enumerate().map(text));
        let holder = all.get(holder).map(|it| it.named.clone());
        let first = won(&all, holder.as_ref(), true);
        all.reverse();
        prop_assert_eq!(&won(&all, holder.as_ref(), true), &first);
        if let Some((name, _)) = first {
            prop_assert_eq!(won(&all, Some(&named(&name)), true), Some((name, Title::Holder)));
        }
    }
}

#[test]
fn a_selector_needs_the_version_and_the_namespace_and_a_name_overrules_labels() {
    let test = |operator: &str, values: Value| json!({"labelSelector": {"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]}});
    for (home, more, wanted) in [
        ("shop", json!({"apiVersion": "apps/v1beta1"}), false),
        ("other", json!({}), false),
        ("other", json!({"namespace": "shop"}), false),
        ("", json!({"namespace": "shop"}), true),
        ("", json!({"namespace": "other"}), false),
        ("", json!({"name": "web", "labelSelector": {"matchLabels": {"a": "b"}}}), true),
        ("", json!({"labelSelector": {}}), true),
        ("", test("In", json!(["back", "front"])), true),
        ("", test("NotIn", json!(["front"])), false),
        ("", test("Exists", json!([])), true),
        ("", test("DoesNotExist", json!([])), false),
        ("", test("Like", json!(["front"])), false),
    ] {
        let mut selector = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
        json_patch::merge(&mut selector, &more);
        let selectors = [serde_json::from_value(selector).unwrap()];
        assert_eq!(closeness(&selectors, home, &web()).is_some(), wanted, "{more} in {home:?}");
    }
}

#[test]
fn a_claim_replaces_the_last() {
    let mut object = json!({"metadata": {"labels": {"own": "x"}}});
    for name in ["a", "B"] {
        claim(&mut object, Some(&policy(&format!("{name}:0:kind"))));
        assert_eq!(claim_of(&object), Some(named(name)));
    }
    claim(&mut object, None);
    assert_eq!(object, json!({"metadata": {"labels": {"own": "x"}, "annotations": {}}}));
}

#[test]
fn some_objects_are_never_templates() {
    let scope = Scope::without_namespaces(&format!("{SKIPPED_NAMESPACES}, a|b")).unwrap();
    let scope = scope.without_apis("x.io;y.io/v1;z.io/v1/A,B;v1/Pod,Node").unwrap();
    let subject = |text: &str| {
        let [api_version, kind, namespace, name] = text.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{text}")
        };
        Subject::of(
            &json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}}),
        )
    };
    let barred = "v1 Event n x,events.k8s.io/v1 Event n x,coordination.k8s.io/v1 Lease n x,work.karmada.io/v1alpha1 Work n x,\
        v1 Secret kube-system x,v1 Secret karmada-es-a x,v1 Secret karmada-cluster x,v1 Secret b x,v1 Namespace  kube-public,\
        x.io/v2 K n x,y.io/v1 K n x,z.io/v1 B n x,v1 Node  x";
    let open = "v1 Secret my-kube-x x,v1 Secret ab x,y.io/v2 K n x,z.io/v1 C n x,example.com/v1 Event n x,v1 Namespace  default";
    for (all, wanted) in [(barred, true), (open, false)] {
        all.split(',')
            .for_each(|it| assert_eq!(scope.bars(&subject(it)).is_some(), wanted, "{it}"));
    }
    let everywhere = ["shop", "default", "kube-x", "karmada-system"]
        .map(|it| scope.goes_everywhere(&subject(&format!("v1 Namespace  {it}"))));
    assert_eq!(everywhere, [true, false, false, false]);
    assert!(Scope::without_namespaces("a)(b").is_err());
    for bad in ["a//b", "a/b/c/d", "a.io,b.io", "v1/"] {
        assert!(scope.clone().without_apis(bad).is_err(), "{bad}");
    }
}

#[test]
fn what_kubernetes_makes_is_selected_only_by_name() {
    let owned = |by: &str| json!({"name": "x", "ownerReferences": [{"apiVersion": by, "controller": true}]});
    for (api_version, kind, metadata, wanted) in [
        ("apps/v1", "ReplicaSet", owned("apps/v1"), true),
        ("v1", "Pod", owned("batch/v1"), true),
        ("v1", "Pod", owned("example.com/v1"), false),
        ("v1", "ConfigMap", owned("apps/v1"), false),
        ("v1", "ServiceAccount", json!({"name": "default"}), true),
        ("v1", "Service", json!({"name": "kubernetes", "namespace": "shop"}), false),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        assert_eq!(is_generated(&object), wanted, "{object}");
    }
    let (all, subject) = (["a:9:labels", "b:0:name"].map(policy), web());
    assert_eq!(contenders(&all, &[&subject], true).len(), 1);
}
