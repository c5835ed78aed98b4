use bothy_api::{
    daemon_set::{self, IMAGE_READY, PULL_FAILED, PULLED, PULLING, REQUEST, Record},
    ota::{self, State},
    static_set::{
        self,
        Action::{self, Apply, Keep, Stage},
        Order, Report,
    },
};
use bothy_static_pods::{Failure, Phase, Reason, SetName, Status};
use bothy_wire::{Encoding, Message};
use serde_json::json;

use super::{
    Note,
    daemons::{Write, plan},
    decide::{self, Step},
    listing::{of_daemons, of_static},
    news,
    pod::{Condition, Owner, Pod},
    routes, seen, stock,
    upstream::Trouble,
};

fn order(action: Action, hash: &str) -> Order {
    Order { manifest: "web".into(), action, hash: hash.into(), ..Order::default() }
}

/// A set on the release "1".
fn at(phase: Phase, target: &str) -> Status {
    let target = (!target.is_empty()).then(|| target.into());
    Status {
        manifest: "web".into(),
        guarded: true,
        hash: "1".into(),
        phase,
        target,
        ..<_>::default()
    }
}

fn failed(hashes: &[&str], reason: Reason) -> Status {
    let failure = |hash: &&str| Failure {
        hash: (*hash).into(),
        reason,
        message: "why".into(),
        retry: "a".into(),
    };
    let failures = hashes.iter().map(failure).collect();
    Status { failures, retry: "a".into(), ..at(Phase::Settled, "") }
}

#[test]
fn an_order_and_a_status_give_the_step_the_report_and_the_state() {
    use {Phase::*, static_set::Phase as Says};
    let crashed = || failed(&["2"], Reason::Crashed);
    let retried = |retry: &str| Order { retry: retry.into(), ..order(Apply, "2") };
    let back = Status { taking_back: true, confirmed: true, ..at(Pulling, "0") };
    let adopted = Status { guarded: false, ..at(Settled, "") };
    #[rustfmt::skip]
    let rows = [
        (order(Keep, ""), adopted, Step::Manage, Says::Refused, State::Current),
        (order(Keep, "2"), at(Settled, ""), Step::Wait, Says::Idle, State::Current),
        (order(Keep, ""), at(Staged, "2"), Step::Withdraw, Says::Idle, State::Pulled),
        (order(Apply, "1"), at(Pulling, "2"), Step::Withdraw, Says::Idle, State::Pulling),
        (order(Stage, "2"), at(Settled, ""), Step::Fetch, Says::Idle, State::Pending),
        (order(Stage, "2"), at(Offered, "2"), Step::Wait, Says::Staged, State::Pending),
        (order(Stage, "2"), at(Staged, "2"), Step::Wait, Says::Staged, State::Pulled),
        (order(Apply, "3"), at(Staged, "2"), Step::Fetch, Says::Pulling, State::Pulled),
        (order(Apply, "2"), at(Offered, "2"), Step::Pull, Says::Pulling, State::Pending),
        (order(Apply, "2"), at(Staged, "2"), Step::Claim, Says::Pulling, State::Pulled),
        (order(Keep, ""), at(Verifying, "2"), Step::Wait, Says::Upgrading, State::Upgrading),
        (order(Apply, "3"), at(RollingBack, "2"), Step::Wait, Says::Upgrading, State::RollingBack),
        (order(Stage, "1"), back, Step::Wait, Says::Idle, State::RollingBack),
        (order(Apply, "2"), crashed(), Step::Wait, Says::Failed, State::Failed),
        (order(Keep, ""), crashed(), Step::Wait, Says::Failed, State::Failed),
        (retried("a"), crashed(), Step::Wait, Says::Failed, State::Failed),
        (retried("b"), crashed(), Step::Fetch, Says::Pulling, State::Failed),
        (Order { action: Stage, ..retried("b") }, at(Staged, "2"), Step::Fetch, Says::Staged, State::Pulled),
        (Order { action: Keep, ..retried("b") }, at(Settled, ""), Step::NoteRetry, Says::Idle, State::Current),
        (Order { action: Keep, ..retried("a") }, crashed(), Step::Wait, Says::Failed, State::Failed),
        (order(Apply, "3"), crashed(), Step::Fetch, Says::Pulling, State::Pending),
        (order(Stage, "1"), crashed(), Step::Wait, Says::Idle, State::Current),
        (order(Stage, "2"), failed(&["2"], Reason::RolledBack), Step::Wait, Says::Failed, State::RolledBack),
    ];
    for (order, status, step, phase, state) in rows {
        let found = (
            decide::next(&order, Some(&status)),
            decide::report(&order, Some(&status), None, &Report::default()).phase,
            of_static(Some(&order), &Note::default(), Some(&status)).unwrap().state,
        );
        assert_eq!(found, (step, phase, state), "{order:?} {status:?}");
    }
}

#[test]
fn a_set_is_listed_once_it_is_adopted_or_cannot_be() {
    let order = order(Stage, "2");
    assert_eq!(of_static(Some(&order), &Note::default(), None), None);
    let note = Note { trouble: Some(Trouble::Offline("why".into())), ..Note::default() };
    assert_eq!(of_static(Some(&order), &note, None).unwrap().state, State::Failed);
}

#[test]
fn a_halt_keeps_the_failure_that_caused_it() {
    let status = failed(&["2", "3"], Reason::NotReady);
    let cause = decide::report(&order(Apply, "2"), Some(&status), None, &Report::default());
    assert!(cause.has_failed("2", "a") && cause.reason == "NotReady: why" && cause.hash == "1");
    assert_eq!(decide::report(&order(Keep, ""), Some(&status), None, &cause), cause);
}

#[test]
fn a_failure_is_news_once_though_its_rollback_adds_to_it() {
    let (before, first) = (at(Phase::Verifying, "2"), failed(&["2"], Reason::Crashed));
    let mut second = first.clone();
    second.failures[0].message += "; the old pod is not Ready either";
    assert_eq!(news::between(&before, &first)[0].0, news::News::UpgradeFailed);
    assert_eq!(news::between(&first, &second), []);
}

#[test]
fn a_reason_is_cut_between_characters() {
    let trouble = Trouble::Refused("€".repeat(1000));
    let report = decide::report(&order(Keep, ""), None, Some(&trouble), &Report::default());
    assert_eq!((report.phase, report.reason), (static_set::Phase::Refused, "€".repeat(333)));
}

#[test]
fn a_mirror_pod_is_told_only_of_its_pending_releases_images() {
    for (status, said) in [
        (at(Phase::Offered, "2"), None),
        (at(Phase::Pulling, "2"), Some((false, PULLING))),
        (at(Phase::Staged, "2"), Some((true, PULLED))),
        (at(Phase::Staged, "3"), None),
        (failed(&["2"], Reason::ImagePullFailed), Some((false, PULL_FAILED))),
        (failed(&["2"], Reason::Crashed), None),
    ] {
        let found = decide::images("2", &status);
        assert_eq!(found.as_ref().map(|it| (it.holds, &*it.reason)), said, "{status:?}");
        assert!(found.is_none_or(|it| it.revision() == "2"));
    }
}

#[test]
fn an_order_whose_names_could_leave_their_path_is_none() {
    let named = |name: &str| Order { namespace: "a".into(), name: name.into(), ..Order::default() };
    let annotations = ["web", "..", "b?c"].map(named).map(|it| (it.key(), json!(it).to_string()));
    let node = json!({"metadata": {"annotations": serde_json::Value::from_iter(annotations)}});
    let node = seen::Node::new(&Message::new(Encoding::Json, node.to_string().into()), true);
    assert_eq!(node.orders.into_values().collect::<Vec<_>>(), [named("web")]);
}

#[test]
fn a_config_map_is_a_release_only_with_one_key_and_a_hash() {
    let set = SetName { namespace: "a".into(), name: "web".into() };
    let read = |hash, data| {
        let map = json!({"metadata": {"annotations": {static_set::HASH: hash}}, "data": data});
        stock::from_config_map(&set, &map).map(|(file, it)| [file, it.hash, it.text].join(" "))
    };
    assert_eq!(read("h", json!({"file": "pod"})).unwrap(), "file h pod");
    assert!(read("", json!({"file": "pod"})).unwrap_err().contains("no hash"));
    for data in [json!(null), json!({}), json!({"a": "", "b": ""})] {
        assert!(read("h", data).unwrap_err().contains("one key"));
    }
}

#[test]
fn a_release_from_the_set_alone_passes_for_neither_managers() {
    let set = SetName { namespace: "a".into(), name: "web".into() };
    let template = json!({"spec": {"containers": [{}]}});
    let object = json!({"spec": {"staticPodManifest": "file", "template": template}});
    let (file, release) = stock::from_set(&set, &object).unwrap();
    assert_eq!(file, "file");
    assert_ne!(release.hash, static_set::digest(&object));
    assert!(release.text.contains(&release.hash) && !release.text.contains(static_set::HASH));
}

fn said(holds: bool, reason: &str, hash: &str) -> Option<Condition> {
    Some(Condition { holds, reason: reason.into(), message: daemon_set::message(hash) })
}

/// On the revision "1", with "2" on offer.
fn daemon(images: Option<Condition>) -> Pod {
    let owner = Owner { name: "set".into(), ..Owner::default() };
    let (node, revision, need) = ("edge".into(), "1".into(), said(true, "", "2"));
    Pod { node, owner, revision, ready: true, need, images, ..Pod::default() }
}

fn record(phase: daemon_set::Phase, attempted: &str, previous: &str) -> Option<Record> {
    let (name, attempted, previous) = ("set".into(), attempted.into(), previous.into());
    Some(Record { name, phase, current: "1".into(), attempted, previous, ..Record::default() })
}

#[test]
fn a_daemons_pod_is_replaced_only_when_that_can_work() {
    use {daemon_set::Phase::*, ota::Action::*};
    let ask =
        |kind, holds, reason, hash| Ok(Write::Condition(kind, said(holds, reason, hash).unwrap()));
    let (pull, upgrade) =
        (|| ask(IMAGE_READY, false, "", "2"), || ask(REQUEST, true, "Upgrade", "2"));
    let back = || ask(REQUEST, true, "Rollback", "1");
    #[rustfmt::skip]
    let rows = [
        (Pull, None, None, pull(), State::Pending),
        (Pull, said(true, PULLED, "2"), None, Ok(Write::Nothing), State::Pulled),
        (Pull, said(true, PULLED, "0"), None, pull(), State::Pending),
        (Pull, said(false, PULL_FAILED, "2"), None, pull(), State::PullFailed),
        (Upgrade, None, None, Ok(Write::Delete), State::Pending),
        (Upgrade, said(true, PULLED, "0"), None, Err("not pulled yet"), State::Pending),
        (Retry, said(false, PULLING, "2"), None, Err("not pulled yet"), State::Pulling),
        (Upgrade, None, record(Idle, "", ""), upgrade(), State::Pending),
        (Upgrade, None, record(Pulling, "2", ""), Err("under way"), State::Pulling),
        (Upgrade, None, record(Failed, "2", ""), Err("--retry"), State::Failed),
        (Upgrade, None, record(RolledBack, "2", ""), Err("--retry"), State::RolledBack),
        (Upgrade, None, record(Failed, "0", ""), upgrade(), State::Pending),
        (Retry, said(false, PULL_FAILED, "2"), record(Failed, "2", ""), upgrade(), State::Failed),
        (Rollback, None, record(Idle, "", ""), Err("no revision"), State::Pending),
        (Rollback, None, record(Idle, "", "0"), back(), State::Pending),
        (Rollback, None, record(Upgrading, "1", ""), back(), State::Upgrading),
        (Rollback, None, record(Upgrading, "2", "0"), Err("under way"), State::Upgrading),
    ];
    for (action, images, record, write, state) in rows {
        let pod = daemon(images);
        let row = format!("{action:?} {:?} {record:?}", pod.images);
        match (plan(action, &pod, record.as_ref()), write) {
            (Err(why), Err(words)) => assert!(why.contains(words), "{row}: {why}"),
            (found, write) => assert_eq!(found, write.map_err(String::from), "{row}"),
        }
        let states: Vec<_> =
            of_daemons(&[pod], record.as_slice()).iter().map(|it| it.state).collect();
        assert_eq!(states, [state], "{row}");
    }
}

#[test]
fn a_pod_of_another_node_is_refused() {
    assert_eq!(routes::check(ota::Action::Upgrade, &daemon(None), "edge"), Ok(()));
    let refusal = routes::check(ota::Action::Rollback, &daemon(None), "other");
    assert!(matches!(refusal, Err(Trouble::Refused(why)) if why.contains("not on this node")));
}
