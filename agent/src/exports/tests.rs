use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    plan::{Exporter, MANAGED_BY, MULTI_CLUSTER_SERVICE, Report, SERVICE_EXPORT, Step, step},
    slice::{PERMANENT_ID, Service, Slice},
};

const SPACE: &str = "karmada-es-edge";

fn slice(address: &str, version: &str) -> Slice {
    Slice::new(json!({
        "metadata": {
            "name": "web-j7f96",
            "namespace": "demo",
            "uid": "of-the-slice",
            "resourceVersion": version,
            "ownerReferences": [{"kind": "Service", "name": "web"}],
            "labels": {"kubernetes.io/service-name": "web"},
        },
        "endpoints": [{"addresses": [address]}],
    }))
}

fn by(exporter: &'static Exporter, names: &[&str]) -> (&'static Exporter, BTreeSet<Service>) {
    (exporter, names.iter().map(|name| ("demo".into(), (*name).into())).collect())
}

fn body(step: Option<Step>) -> Value {
    match step {
        Some(Step::Create(work) | Step::Replace(work)) => work,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_work_has_karmadas_name_and_none_of_the_members_bookkeeping() {
    let work = body(step(SPACE, &[by(&SERVICE_EXPORT, &["web"])], Some(&slice("a", "1")), None));
    assert_eq!(work["metadata"]["name"], "web-j7f96-8cdd6c9b");
    let metadata = work["spec"]["workload"]["manifests"][0]["metadata"].as_object().unwrap();
    assert_eq!(Vec::from_iter(metadata.keys()), ["annotations", "labels", "name", "namespace"]);
    assert_eq!(metadata["annotations"]["resourcetemplate.karmada.io/uid"], "of-the-slice");
}

#[test]
fn only_a_change_of_substance_is_written() {
    let exported = [by(&SERVICE_EXPORT, &["web"])];
    let mut work = body(step(SPACE, &exported, Some(&slice("a", "1")), None));
    work["metadata"]["labels"][PERMANENT_ID] = "id".into();
    work["spec"]["workload"]["manifests"][0] = slice("a", "1").manifest(SPACE, Some("id"));
    let next = |slice, work: &Value| {
        step(SPACE, &exported, Some(&slice), Some(&Report::new(work.clone())))
    };
    assert_eq!(next(slice("a", "2"), &work), None);

    let moved = body(next(slice("b", "3"), &work));
    assert_eq!(moved["metadata"], work["metadata"]);
    assert_eq!(moved["spec"]["workload"]["manifests"][0]["metadata"]["labels"][PERMANENT_ID], "id");

    work["spec"]["suspendDispatching"] = false.into();
    assert_eq!(body(next(slice("a", "2"), &work))["spec"]["suspendDispatching"], true);
    work["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(next(slice("b", "3"), &work), None);
}

#[test]
fn a_work_lasts_while_any_exporter_wants_it_or_may() {
    let slice = slice("a", "1");
    let both = [by(&SERVICE_EXPORT, &["web"]), by(&MULTI_CLUSTER_SERVICE, &["web"])];
    let mut work = body(step(SPACE, &both, Some(&slice), None));
    assert_eq!(work["metadata"]["labels"][MANAGED_BY], "MultiClusterService.ServiceExport");
    work["metadata"]["labels"][MANAGED_BY] = "ServiceExport.MultiClusterService".into();
    let report = Report::new(work.clone());
    assert_eq!(step(SPACE, &both, Some(&slice), Some(&report)), None);
    assert_eq!(step(SPACE, &[], None, Some(&report)), None);

    let left = body(step(SPACE, &[by(&SERVICE_EXPORT, &["other"])], None, Some(&report)));
    let labels = json!({
        MANAGED_BY: "MultiClusterService",
        MULTI_CLUSTER_SERVICE.namespace_label: "demo",
        MULTI_CLUSTER_SERVICE.name_label: "web",
    });
    assert_eq!(left["metadata"]["labels"], labels);
    assert_eq!(left["metadata"]["finalizers"], work["metadata"]["finalizers"]);
    assert_eq!(left["spec"], work["spec"]);

    assert!(matches!(step(SPACE, &both, None, Some(&report)), Some(Step::Delete(_))));
    let neither = [by(&SERVICE_EXPORT, &[]), by(&MULTI_CLUSTER_SERVICE, &[])];
    assert!(matches!(step(SPACE, &neither, Some(&slice), Some(&report)), Some(Step::Delete(_))));
    assert_eq!(step(SPACE, &neither, Some(&slice), None), None);
}
