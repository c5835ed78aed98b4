use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::json;

use super::pulled;
use crate::works::conditions::{Verdict, update};

fn time(second: i64) -> Time {
    Time(Timestamp::from_second(second).unwrap())
}

fn failed(errors: &str) -> Verdict {
    Verdict::Failed { applied: 1, total: 2, errors: errors.into() }
}

#[test]
fn conditions_are_written_once_for_each_change() {
    let applied = || Verdict::Applied { notes: Vec::new() };
    let mut work = json!({"metadata": {}, "spec": {}});
    // The generation and verdict at each second; then Applied's reason and transition time.
    let story = [
        (1, failed("a"), Some(("AppliedFailed", 0))),
        (1, failed("a"), None),
        (1, failed("b"), Some(("AppliedFailed", 0))),
        (1, applied(), Some(("AppliedSuccessful", 3))),
        (1, applied(), None),
        (2, applied(), Some(("AppliedSuccessful", 3))),
        (3, Verdict::Suspended, Some(("AppliedSuccessful", 3))),
        (3, Verdict::Suspended, None),
        (4, Verdict::Undeletable("no".into()), Some(("DeletionFailed", 8))),
    ];
    for (second, (generation, verdict, wanted)) in (0..).zip(story) {
        work["metadata"]["generation"] = json!(generation);
        if matches!(verdict, Verdict::Undeletable(_)) {
            work["metadata"]["deletionTimestamp"] = json!(time(second));
        }
        let suspended = verdict == Verdict::Suspended;
        let conditions = update(&pulled(&work), suspended, &verdict, &time(second));
        let applied = conditions.as_ref().map(|all| &all[1]);
        let found = applied.map(|c| (c.reason.as_str(), c.last_transition_time.0.as_second()));
        assert_eq!(found, wanted, "at {second}");
        if let Some(conditions) = conditions {
            assert_eq!(conditions[0].status == "False", suspended);
            work["status"] = json!({"conditions": conditions});
        }
    }
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let work = pulled(&json!({"metadata": {}, "spec": {}}));
    let conditions = update(&work, false, &failed(&"€".repeat(20_000)), &time(0)).unwrap();
    assert!((4094..=4096).contains(&conditions[1].message.len()));
}
