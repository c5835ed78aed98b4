use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::{merged, pulled};
use crate::works::{
    conditions::Verdict,
    entry::Entry,
    events::news,
    exported,
    status::{Reflection, update},
};

fn report(status: Value, health: &str) -> Value {
    let id = json!({"ordinal": 0, "version": "v1", "kind": "K", "resource": "", "name": "a"});
    json!({"identifier": id, "status": status, "health": health})
}

fn seen(status: Value, health: &str) -> Reflection {
    Reflection::of(serde_json::from_str(&report(status, health).to_string()).unwrap())
}

/// Writes the status that is due, and returns the reasons of its Events.
fn write(work: &mut Value, verdict: Verdict, reflection: Reflection) -> Option<String> {
    let mut entry = Entry::new(pulled(work));
    (entry.suspended, entry.reflections) =
        (verdict == Verdict::Suspended, Some([reflection].into()));
    let update = update(&entry, Some(&verdict), &Time(Timestamp::UNIX_EPOCH))?;
    *work = merged(work, &json!({"status": update}));
    Some(Vec::from_iter(news(&entry.work, &update).into_iter().map(|it| it.reason)).join(" "))
}

fn applied() -> Verdict {
    Verdict::Applied { notes: Vec::new() }
}

#[test]
fn a_status_is_written_and_events_are_sent_only_on_change() {
    let failed = || Verdict::Failed { applied: 0, total: 1, errors: "no".into() };
    let up = |ready: Value| seen(json!({"ready": ready}), "Healthy");
    let fault = || Some("it loops".to_owned());
    let sick = || Reflection { health_fault: fault(), ..seen(json!({"ready": 2}), "Unknown") };
    let mute = || Reflection { status_fault: fault(), ..up(json!(2)) };
    let first = "SyncSucceed ReflectStatusSucceed InterpretHealthSucceed";
    let mut work = json!({"metadata": {}, "spec": {}});
    let story = [
        (1, applied(), seen(json!({}), "Unhealthy"), Some(first)),
        (1, applied(), seen(json!({"gone": null}), "Unhealthy"), None),
        (1, applied(), up(json!(1)), Some("InterpretHealthSucceed")),
        (1, applied(), up(json!(1.0)), None),
        (1, applied(), up(json!(2)), Some("")),
        (1, applied(), sick(), Some("InterpretHealthFailed")),
        (1, applied(), sick(), None),
        (1, applied(), up(json!(2)), Some("InterpretHealthSucceed")),
        (1, applied(), mute(), Some("ReflectStatusFailed")),
        (1, applied(), up(json!(2)), Some("ReflectStatusSucceed")),
        (2, applied(), up(json!(2)), Some("SyncSucceed")),
        (3, failed(), up(json!(2)), Some("SyncFailed")),
        (3, failed(), up(json!(2)), None),
        (4, Verdict::Suspended, up(json!(2)), Some("WorkDispatching")),
        (5, applied(), up(json!(2)), Some("WorkDispatching SyncSucceed")),
    ];
    for (step, (generation, verdict, reflection, wanted)) in story.into_iter().enumerate() {
        work["metadata"]["generation"] = json!(generation);
        assert_eq!(write(&mut work, verdict, reflection).as_deref(), wanted, "at {step}");
    }
    assert_eq!(work["status"]["conditions"].as_array().unwrap().len(), 2);
}

fn applied_by_karmada() -> Value {
    json!([{
        "type": "Applied", "status": "True", "reason": "AppliedSuccessful",
        "message": "Manifest has been successfully applied",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }])
}

#[test]
fn taking_over_from_karmada_agent_is_one_write_and_no_event() {
    let reports = [report(json!({"ready": 1}), "Healthy")];
    let status = json!({"conditions": applied_by_karmada(), "manifestStatuses": reports});
    let mut work = json!({"metadata": {"generation": 4}, "spec": {}, "status": status});
    for wanted in [Some(""), None] {
        let events = write(&mut work, applied(), seen(json!({"ready": 1}), "Healthy"));
        assert_eq!(events.as_deref(), wanted);
    }
}

#[test]
fn a_service_counts_as_exported_while_its_work_is_applied() {
    let names = json!({"namespace": "a", "name": "b"});
    let manifests = ["multicluster.x-k8s.io/v1alpha1", "other/v1"]
        .map(|version| json!({"apiVersion": version, "kind": "ServiceExport", "metadata": names}));
    let mut work = json!({"metadata": {}, "spec": {"workload": {"manifests": manifests}}});
    let exports = |work: &Value| Vec::from_iter(exported::of(&Entry::new(pulled(work))));
    assert_eq!(exports(&work), []);
    work["status"] = json!({"conditions": applied_by_karmada()});
    assert_eq!(exports(&work), [("a".into(), "b".into())]);
    work["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    assert_eq!(exports(&work), []);
}
