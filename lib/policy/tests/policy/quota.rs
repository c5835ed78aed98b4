//! What bindings use of a FederatedResourceQuota.

use bothy_api::{
    quantity::Quantity,
    quota::{MemberUsage, QuotaSpec, Resources},
};
use bothy_policy::{names::Named, quota::*};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde::de::DeserializeOwned;
use serde_json::json;

/// `fields` is the inside of a YAML map.
fn read<T: DeserializeOwned>(fields: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()).unwrap()
}

#[test]
fn usage_is_what_the_placed_replicas_request() {
    let each = "replicaRequirements: {resourceRequest: {cpu: 250m, memory: 1Gi}}";
    let two = "clusters: [{name: a, replicas: 3}, {name: b, replicas: 4}]";
    let parts =
        format!("components: [{{name: head, replicas: 1}}, {{name: hands, replicas: 2, {each}}}]");
    let most = "clusters: [{name: a, replicas: 2147483647}, {name: b, replicas: 2147483647}]";
    for (fields, wanted) in [
        (format!("{each}, {two}"), "cpu: 1750m, memory: 7Gi, pods: 7"),
        (format!("{each}, replicas: 5"), ""),
        (two.into(), "pods: 7"),
        ("clusters: [{name: a}]".into(), ""),
        (format!("{parts}, {each}, {two}"), "cpu: 1, memory: 4Gi, pods: 6"),
        (parts, ""),
        (format!("{each}, {most}"), "cpu: 1073741823500m, memory: 4294967294Gi, pods: 4294967294"),
        // Nothing makes room for others.
        (format!("{each}, clusters: [{{name: a, replicas: -3}}]"), ""),
        (
            format!("replicaRequirements: {{resourceRequest: {{cpu: -1, pods: 9}}}}, {two}"),
            "pods: 7",
        ),
    ] {
        let spec = read(&format!("resource: {{apiVersion: v1, kind: A, name: a}}, {fields}"));
        assert_eq!(usage(&spec), read::<Resources>(wanted), "{fields}");
    }
}

#[test]
fn requests_and_pods_are_counted() {
    let counted = "cpu=cpu requests.cpu=cpu memory=memory requests.ephemeral-storage=ephemeral-storage \
        requests.hugepages-2Mi=hugepages-2Mi a.io/gpu=a.io/gpu requests.a.io/gpu=a.io/gpu pods=pods count/pods=pods";
    for (resource, name) in counted.split(' ').filter_map(|pair| pair.split_once('=')) {
        assert_eq!(counted_as(resource), Some(name));
    }
    let others = "limits.cpu limits.a.io/gpu requests.storage requests.pods services count/jobs.batch \
        gold.storageclass.storage.k8s.io/requests.storage";
    others.split(' ').for_each(|resource| assert_eq!(counted_as(resource), None, "{resource}"));
}

#[test]
fn only_what_a_change_raises_can_fall_short() {
    let overall = read("requests.cpu: 4, memory: 1Gi, limits.cpu: 0");
    let short = |old, new, others| {
        let change = Change { old: read(old), new: read(new) };
        Vec::from_iter(change.shortfalls(&overall, &read(others)).iter().map(ToString::to_string))
    };
    assert!(short("cpu: 1", "cpu: 3", "cpu: 1").is_empty());
    assert_eq!(
        short("cpu: 1", "cpu: 3", "cpu: 1500m"),
        ["requests.cpu is short by 500m (this needs 3, others use 1500m, overall is 4)"]
    );
    assert_eq!(
        short("cpu: 9", "cpu: 8, memory: 1536Mi", "cpu: 9"),
        ["memory is short by 512Mi (this needs 1536Mi, others use 0, overall is 1Gi)"]
    );
    let more_pods = Change { old: read("pods: 1, cpu: 2"), new: read("pods: 2, cpu: 2") };
    assert!(more_pods.grows() && !more_pods.concerns(&overall));
}

#[test]
fn overall_used_is_the_larger_of_what_is_scheduled_and_what_is_reported() {
    let overall = read("cpu: 9, memory: 9Gi, pods: 9, secrets: 9, services: 9");
    let reports: [MemberUsage; 2] = [
        read("clusterName: a, used: {cpu: 1, memory: 1Gi, secrets: 2, configmaps: 1}"),
        read("clusterName: b, used: {cpu: 500m, memory: 1Gi}"),
    ];
    let scheduled = read("cpu: 3, memory: 1Gi, a.io/gpu: 1");
    assert_eq!(overall_used(&overall, &reports, None), read("cpu: 1500m, memory: 2Gi, secrets: 2"));
    assert_eq!(
        overall_used(&overall, &reports, Some(&scheduled)),
        read("cpu: 3, memory: 2Gi, pods: 0, secrets: 2")
    );
}

#[test]
fn faulty_assignments_are_named() {
    for (a, b, wanted) in [
        ("cpu: 100m, pods: 1000m", "b, hard: {cpu: 0.2}", ""),
        (
            "cpu: 100m",
            "b, hard: {cpu: 200000001n}",
            "the assignments of cpu add up to 300000001n, and overall is 300m",
        ),
        ("", "a, hard: {}", "a has more than one assignment"),
        ("memory: 1", "b, hard: {}", "a is assigned memory=1, which overall lacks"),
        ("cpu: -1", "b, hard: {}", "a is assigned cpu=-1, which is negative"),
        ("pods: 1.5", "b, hard: {}", "a is assigned pods=1500m, which is not a whole number"),
    ] {
        let assignments = format!("[{{clusterName: a, hard: {{{a}}}}}, {{clusterName: {b}}}]");
        let spec: QuotaSpec =
            read(&format!("overall: {{cpu: 0.3, pods: 2}}, staticAssignments: {assignments}"));
        assert_eq!(problems(&spec).join("; "), wanted);
    }
}

#[tokio::test]
async fn an_assignment_becomes_a_work_with_karmadas_marks() {
    let quota = Named { namespace: "shop".into(), name: "team".into() };
    let work = work(&quota, &read("clusterName: a, hard: {cpu: 2}"), Some("kept")).await.unwrap();
    let labels = json!({
        "federatedresourcequota.karmada.io/namespace": "shop",
        "federatedresourcequota.karmada.io/name": "team",
        "work.karmada.io/permanent-id": "kept",
    });
    let name = bothy_policy::names::work("ResourceQuota", "shop", "team");
    let finalizers = ["karmada.io/execution-controller"];
    assert_eq!(
        work["metadata"],
        json!({"namespace": "karmada-es-a", "name": name, "labels": labels, "finalizers": finalizers})
    );
    assert_eq!(work["spec"]["workload"]["manifests"][0]["spec"], json!({"hard": {"cpu": "2"}}));
}

const LIMIT: i64 = 10;

/// The objects of one namespace, as the API server has them.
#[derive(Clone, Default)]
struct Store {
    clock: u64,
    ledger: Ledger,
    accounts: Accounts,
}

/// How far a writer has come. It may stop anywhere, or go on much later.
#[derive(Clone, Default)]
enum Writer {
    #[default]
    Idle,
    HasLedger(Ledger),
    HasBoth(Ledger, Accounts),
    MayWrite(Reservation),
}

fn cpus(count: i64) -> Resources {
    [("cpu".into(), Quantity::from_units(count))].into()
}

impl Store {
    fn tick(&mut self) -> String {
        self.clock += 1;
        self.clock.to_string()
    }

    fn step(&mut self, writer: Writer, binding: String, wanted: i64) -> Writer {
        match writer {
            Writer::Idle => Writer::HasLedger(self.ledger.clone()),
            Writer::HasLedger(ledger) => Writer::HasBoth(ledger, self.accounts.clone()),
            Writer::HasBoth(mut ledger, accounts) => {
                let old = accounts.get(&binding);
                let change =
                    Change { old: old.cloned().unwrap_or_default().usage, new: cpus(wanted) };
                let others = ledger.others(&accounts, &binding);
                let version = old.map(|it| it.version.clone());
                let write = Reservation { binding, version, usage: cpus(wanted), since: 0 };
                if change.grows() {
                    if !change.shortfalls(&cpus(LIMIT), &others).is_empty()
                        || ledger.mark != self.ledger.mark
                    {
                        return Writer::Idle;
                    }
                    ledger.settle(&accounts);
                    ledger.reserve(write.clone());
                    self.ledger = Ledger { mark: self.tick(), ..ledger };
                }
                Writer::MayWrite(write)
            }
            Writer::MayWrite(write) => {
                if write.stands(&self.accounts) {
                    let account = Account { version: self.tick(), usage: write.usage };
                    self.accounts.insert(write.binding, account);
                }
                Writer::Idle
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn writers_in_any_order_stay_within_the_limit(steps in vec((0..4_usize, 0..4_u8, 0..8_i64, 0..20_u8), 200)) {
        let (mut store, mut writers) = (Store::default(), vec![Writer::Idle; 4]);
        for (who, binding, wanted, luck) in steps {
            let writer = if luck == 0 { Writer::Idle } else { writers[who].clone() };
            writers[who] = store.step(writer, binding.to_string(), wanted);
            let used = sum(store.accounts.values().map(|it| &it.usage));
            prop_assert!(used.values().all(|cpu| cpu.units() <= LIMIT), "{used:?}");
        }
        prop_assert!(!store.accounts.is_empty());
    }
}

#[test]
fn a_reservation_tells_when_the_accounts_may_be_older_than_it() {
    let accounts = Accounts::from([("a".into(), Account { version: "10".into(), usage: cpus(1) })]);
    for (binding, version, is_ahead, stands) in [
        ("a", Some("9"), false, false),
        ("a", Some("10"), false, true),
        ("a", Some("11"), true, false),
        ("a", None, false, false),
        ("b", Some("1"), true, false),
        ("b", None, false, true),
    ] {
        let it = Reservation {
            binding: binding.into(),
            version: version.map(String::from),
            ..Default::default()
        };
        assert_eq!(
            (it.may_be_ahead_of(&accounts), it.stands(&accounts)),
            (is_ahead, stands),
            "{it:?}"
        );
    }
}
