use bothy_api::static_set::{Action, Order, Phase, Report};

use super::{
    super::{
        member::{Member, Mirror, Worker},
        objects::{Limit, Strategy},
        plan::{Fault, Goal, Step, plan},
        status::Account,
    },
    goal,
};

/// Each is a Ready node with an idle agent and a Ready pod of the release `old`, but for its words.
fn members(fleet: &str) -> Vec<Member> {
    let member = |(place, words): (usize, &str)| {
        let has = |word| words.split(' ').any(|one| one == word);
        let hash = String::from(if has("new") { "new" } else { "old" });
        let phases = [
            ("pulling", Phase::Pulling),
            ("upgrading", Phase::Upgrading),
            ("failed", Phase::Failed),
            ("refused", Phase::Refused),
        ];
        let report = Report {
            phase: phases.into_iter().find(|(word, _)| has(word)).unwrap_or_default().1,
            hash: if has("unmarked") { String::new() } else { hash.clone() },
            attempted: if has("earlier") { "earlier" } else { "new" }.into(),
            reason: if ["failed", "refused", "stuck"].into_iter().any(has) { "why" } else { "" }
                .into(),
            retry: String::new(),
        };
        let mut order = goal("new", Strategy::Ota).order;
        order.action = if has("apply") { Action::Apply } else { Action::Keep };
        order.hash.retain(|_| has("apply") || has("probation"));
        let pod =
            Mirror { hash: report.hash.clone(), is_current: has("new"), is_ready: !has("unready") };
        let workers = [("worker", Worker::Running), ("dead-worker", Worker::Failed)];
        Member {
            node: format!("n{place}"),
            is_online: !has("offline"),
            is_leaving: has("leaving"),
            order: Some(order),
            is_promised: has("promised"),
            report: (!has("yurthub")).then_some(report),
            pod: (!has("podless")).then_some(pod),
            worker: workers.into_iter().find(|(word, _)| has(word)).map(|(_, worker)| worker),
            is_settled: has("settled"),
        }
    };
    fleet.split(", ").enumerate().map(member).collect()
}

/// Apply, Stage, Keep, Keep on probation, Keep with the report in doubt, or no order.
fn letters(goal: &Goal, fleet: &str) -> String {
    let letter = |step: &Step| match &step.order {
        None => '-',
        Some(Order { action: Action::Apply, .. }) => 'A',
        Some(Order { action: Action::Stage, .. }) => 'S',
        Some(_) if step.doubts_report => '?',
        Some(order) if order.hash.is_empty() => 'k',
        Some(_) => 'p',
    };
    plan(goal, &members(fleet)).iter().map(letter).collect()
}

fn rolling(count: usize) -> Goal {
    goal("new", Strategy::Rolling(Limit::Count(count)))
}

#[test]
fn turns_go_to_those_that_can_take_them_while_there_is_room() {
    for (limit, fleet, expected) in [
        (2, "old, old, old", "AAk"),
        (0, "old, old", "kk"),
        (1, "offline, yurthub, refused, leaving, yurthub podless, new, old", "kkk--kA"),
        // Who has a turn keeps it, and otherwise who is down anyway, or has failed before, is first.
        (1, "unready, apply pulling", "kA"),
        (1, "old, promised", "kA"),
        (1, "old, failed earlier, podless", "kkA"),
        (1, "old, failed earlier", "kA"),
        (1, "apply, apply", "Ak"),
        // A pod with no hash may be up to date, though its mirror pod is missing for now.
        (1, "unmarked podless, old", "kA"),
        (1, "unmarked podless settled, old", "Ak"),
        // A turn is free only once it is withdrawn.
        (1, "apply offline, old", "kk"),
        (1, "apply leaving, old", "-k"),
        (1, "apply settled, old", "?k"),
        (1, "apply pulling settled, old", "Ak"),
        // What counts.
        (1, "apply upgrading, old", "Ak"),
        (1, "upgrading earlier, old", "kk"),
        (1, "worker yurthub, old", "kk"),
        (1, "new unready, old", "kk"),
        (1, "new podless, old", "kk"),
        (1, "apply upgrading offline settled, old", "Ak"),
        (1, "upgrading earlier offline, old", "kk"),
        (1, "new probation offline settled, old", "pk"),
        // What does not.
        (1, "upgrading earlier offline settled, old", "kA"),
        (1, "new offline unready, old", "kA"),
        (1, "yurthub unready, old", "kA"),
        (1, "new unmarked, old", "kA"),
        (2, "new apply, old", "pA"),
        (1, "new probation, old", "pA"),
        (1, "new probation settled, old", "kA"),
        // A failure takes back every turn that has not begun.
        (4, "failed offline, apply pulling, apply upgrading, old", "kkAk"),
        (2, "dead-worker, old", "kk"),
    ] {
        assert_eq!(letters(&rolling(limit), fleet), expected, "{fleet}");
    }
}

#[test]
fn a_retry_resumes_and_a_fault_stops() {
    let mut goal = rolling(1);
    goal.order.retry = "1".into();
    assert_eq!(letters(&goal, "old, failed"), "kA");
    assert_eq!(plan(&goal, &members("new"))[0].order.as_ref().unwrap().retry, "1");
    goal.strategy = Err(Fault { reason: "InvalidStrategy", message: String::new() });
    assert_eq!(letters(&goal, "old, apply"), "kk");
}

#[test]
fn a_percentage_is_of_all_members_and_is_rounded_up() {
    let fleet = "old, old, old, offline, yurthub, leaving";
    for (percent, expected) in [(0, "kkkkk-"), (1, "Akkkk-"), (20, "Akkkk-"), (21, "AAkkk-")] {
        let goal = goal("new", Strategy::Rolling(Limit::Percent(percent)));
        assert_eq!(letters(&goal, fleet), expected, "{percent}");
    }
}

#[test]
fn ota_offers_the_release_until_it_fails_and_then_only_there() {
    let goal = goal("new", Strategy::Ota);
    for (fleet, orders, marks) in [
        ("old, new, offline, yurthub, new unmarked, leaving", "SSSSk-", "TFTTF-"),
        ("old, failed, yurthub", "kSk", "FTF"),
    ] {
        let mark = |step: &Step| step.needs_upgrade.map_or('-', |is| if is { 'T' } else { 'F' });
        let found = String::from_iter(plan(&goal, &members(fleet)).iter().map(mark));
        assert_eq!((&*letters(&goal, fleet), &*found), (orders, marks), "{fleet}");
    }
}

#[test]
fn conditions_say_what_the_rollout_waits_for() {
    let ota = goal("new", Strategy::Ota);
    let many = ["failed"; 32].join(", ");
    for (goal, fleet, reasons, text) in [
        (rolling(1), "new, new offline", "Complete", "2 of 2 nodes have release new"),
        (rolling(1), "leaving", "NoMembers LeftAlone", "leave-static-sets: n0"),
        (rolling(1), "new, apply", "Rolling", "Waiting for n1"),
        (rolling(1), "new probation offline", "Rolling", "counted against maxUnavailable: n0"),
        (rolling(1), "apply pulling stuck, failed earlier", "Rolling", "Held up on n0 (why)"),
        (rolling(0), "old", "Paused", "0 of 1"),
        (
            rolling(1),
            "offline, refused",
            "Skipping Offline",
            "later: n0. The agent refuses the manifest on n1 (why)",
        ),
        (
            rolling(1),
            "yurthub",
            "Skipping NoAgent NoAgent",
            "n0, which may still run YurtHub. A rolling",
        ),
        (ota, "yurthub", "AwaitingConfirmation NoAgent", "no health gate"),
        (
            rolling(1),
            "failed, old, failed",
            "Halted UpgradeFailed",
            "new failed on n0 (why), n2 (why).",
        ),
        (rolling(1), &many, "Halted UpgradeFailed", "n29 (why) and 2 more"),
    ] {
        let members = members(fleet);
        let verdicts =
            Account { goal: &goal, members: &members, steps: &plan(&goal, &members) }.verdicts();
        let news = verdicts.iter().map(|verdict| verdict.2);
        let news =
            news.filter(|reason| !["NoFailure", "NoneSkipped", "AgentsAnswer"].contains(reason));
        assert_eq!(Vec::from_iter(news).join(" "), reasons, "{fleet}");
        assert!(verdicts.iter().any(|verdict| verdict.3.contains(text)), "{verdicts:?}");
    }
}
