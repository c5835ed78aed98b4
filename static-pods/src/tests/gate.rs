//! The gate's verdicts, second by second.

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::pod;
use crate::{
    Reason,
    cri::{Container, Pod, Sandbox, State},
    gate::{Gate, Limits, Verdict},
};

const SECOND: Duration = Duration::from_secs(1);
const LIMITS: Limits = Limits {
    timeout: Duration::from_secs(120),
    steady: Duration::from_secs(30),
    grace: Duration::from_secs(200),
    exits_count: true,
};

fn probed() -> Value {
    let mut pod = pod("2");
    pod["spec"]["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 80}});
    pod
}

/// From words such as `2/web.1+`: the release, the container's name and run, and `+` for running or
/// `-` for exited. A `!` in front puts it in a sandbox that has stopped.
fn runtime(words: &str) -> Pod {
    let mut pod = Pod::default();
    for word in words.split_whitespace() {
        let (sandbox, rest) = word.split_once('/').unwrap();
        let (hash, ready) = (sandbox.trim_start_matches('!').into(), !sandbox.starts_with('!'));
        pod.sandboxes.push(Sandbox { id: sandbox.into(), uid: String::new(), hash, ready });
        pod.containers.push(Container {
            id: word[..word.len() - 1].into(),
            sandbox: sandbox.into(),
            name: rest.split('.').next().unwrap().into(),
            state: if word.ends_with('+') { State::Running } else { State::Exited },
        });
    }
    pod
}

/// When the gate decides, and what. `world` gives what runs, if the runtime answers, and whether
/// probes succeed. Containers named `init` exit with 0, and others with 3.
fn judge(pod: &Value, world: impl Fn(u32) -> (Option<String>, bool)) -> (u32, Verdict) {
    let mut gate = Gate::new(pod, LIMITS);
    for second in 1..1000 {
        let (running, healthy) = world(second);
        let verdict = match running {
            None => gate.miss(SECOND, "no runtime".into()),
            Some(words) => {
                let chores = gate.look(&runtime(&words), SECOND);
                for Container { name, .. } in chores.exited {
                    gate.exited(&name, if name == "init" { 0 } else { 3 }, "Error");
                }
                for due in chores.probes {
                    gate.probed(&due, if healthy { Ok(()) } else { Err("503".into()) });
                }
                gate.verdict()
            }
        };
        if !matches!(verdict, Verdict::Wait(_)) {
            return (second, verdict);
        }
    }
    panic!("the gate never decided");
}

fn always(words: &str) -> impl Fn(u32) -> (Option<String>, bool) {
    move |_| (Some(words.into()), true)
}

fn fail(reason: Reason, message: &str) -> Verdict {
    Verdict::Fail(reason, message.into())
}

#[test]
fn a_pod_passes_once_it_has_stayed_ready() {
    assert_eq!(judge(&probed(), always("2/web.1+")), (31, Verdict::Pass));
    assert_eq!(judge(&probed(), |at| (Some("2/web.1+".into()), at >= 119)), (149, Verdict::Pass));
    let restarted =
        |at| (Some(if at < 20 { "2/web.1+" } else { "2/web.1- 2/web.2+" }.into()), true);
    assert_eq!(judge(&probed(), restarted), (50, Verdict::Pass));
}

#[test]
fn no_other_pods_containers_are_taken_for_the_releases() {
    let late = |why: &str| fail(Reason::NotReady, &format!("not Ready within 120s: {why}"));
    let crowded = (320, late("the pod before it still runs"));
    for words in ["1/web.1+", "/web.1+", "1/web.1+ 2/web.1+", "!2/web.1+"] {
        assert_eq!(judge(&probed(), always(words)), crowded, "{words}");
    }
    assert_eq!(
        judge(&probed(), always("!2/web.1-")),
        (320, late("kubelet has not started the pod"))
    );
    // The dead of an earlier try or boot, and those of the pod that is leaving.
    let haunted = |at| {
        let leaving =
            if at > 2 { "1/web.1- 1/web.2- 1/web.3- !2/web.4- !2/web.5- !2/web.6-" } else { "" };
        (Some(format!("2/web.1- 2/web.2- 2/web.3- {leaving} 2/web.7+")), true)
    };
    assert_eq!(judge(&probed(), haunted), (31, Verdict::Pass));
}

#[test]
fn the_old_pods_grace_period_is_not_the_releases_time() {
    let slow = |at| (Some(if at <= 190 { "1/web.1+" } else { "2/web.1+" }.into()), true);
    assert_eq!(judge(&probed(), slow), (221, Verdict::Pass));
}

#[test]
fn only_a_container_that_kubelet_has_not_made_waits_for_a_registry() {
    let mut pod = probed();
    pod["spec"]["containers"][0]["imagePullPolicy"] = "Always".into();
    pod["spec"]["initContainers"] = json!([{"name": "init"}]);
    let mut gate = Gate::new(&pod, LIMITS);
    for (words, expected) in [
        ("1/web.1+", (true, 0)),
        ("2/init.1+", (true, 0)),
        ("2/init.1- !2/web.1-", (true, 1)),
        ("2/init.1- 2/web.1-", (false, 0)),
    ] {
        gate.look(&runtime(words), SECOND);
        assert_eq!((gate.needs_registry(), gate.unpulled().as_secs()), expected, "{words}");
    }
}

#[test]
fn failures_name_their_cause() {
    let looping =
        |at: u32| (Some(format!("2/web.{}{}", at / 10, if at % 10 < 5 { '+' } else { '-' })), true);
    let exit = "container web exited with code 3 (Error)";
    assert_eq!(judge(&probed(), looping), (25, fail(Reason::Crashed, &format!("{exit}, 3 times"))));
    let dead = |at| (Some(if at < 5 { "2/web.1+" } else { "2/web.1-" }.into()), true);
    assert_eq!(judge(&probed(), dead), (120, fail(Reason::Crashed, exit)));

    let probe = "the readiness probe of web fails: 503";
    let until = |end| judge(&probed(), move |at| (Some("2/web.1+".into()), at < end));
    assert_eq!(until(0), (120, fail(Reason::NotReady, &format!("not Ready within 120s: {probe}"))));
    assert_eq!(
        until(30),
        (120, fail(Reason::NotReady, &format!("the pod did not stay Ready: {probe}")))
    );
}

#[test]
fn a_pod_that_kubelet_is_going_to_kill_does_not_pass() {
    let live_from = |delay: u32, from: u32| {
        let mut pod = pod("2");
        pod["spec"]["containers"][0]["livenessProbe"] =
            json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": delay});
        judge(&pod, |at| (Some("2/web.1+".into()), at >= from))
    };
    let why = "the pod did not stay Ready: the liveness probe of web fails: 503";
    assert_eq!(live_from(60, 999), (180, fail(Reason::NotReady, why)));
    assert_eq!(live_from(60, 0), (31, Verdict::Pass));
    assert_eq!(live_from(60, 59), (59, Verdict::Pass));
    assert_eq!(live_from(300, 299), (31, Verdict::Pass));
}

#[test]
fn a_silent_runtime_pauses_the_gate_but_not_for_ever() {
    let stopped = |end| {
        judge(&probed(), move |at| ((!(20..end).contains(&at)).then(|| "2/web.1+".into()), true))
    };
    assert_eq!(stopped(300), (330, Verdict::Pass));
    assert_eq!(stopped(999), (379, fail(Reason::Interrupted, "no runtime")));
}

#[test]
fn delays_startup_probes_sidecars_and_init_containers_count_as_for_kubelet() {
    let mut pod = probed();
    pod["spec"]["initContainers"] =
        json!([{"name": "init"}, {"name": "side", "restartPolicy": "Always"}]);
    let after_init = |rest: &'static str| {
        move |at| {
            (Some(if at < 5 { "2/init.1+".into() } else { format!("2/init.1- {rest}") }), true)
        }
    };
    assert_eq!(judge(&pod, after_init("2/side.1+ 2/web.1+")), (35, Verdict::Pass));
    let idle = fail(Reason::NotReady, "not Ready within 120s: container side is not running");
    assert_eq!(judge(&pod, after_init("2/web.1+")), (120, idle));

    let mut pod = probed();
    let container = &mut pod["spec"]["containers"][0];
    container["startupProbe"] = json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": 10});
    container["readinessProbe"]["successThreshold"] = 3.into();
    assert_eq!(judge(&pod, always("2/web.1+")), (46, Verdict::Pass));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..<_>::default() })]

    #[test]
    fn the_gate_always_decides_and_passes_only_a_pod_that_ran_alone_and_unbroken(
        spells in prop::collection::vec((0..7_usize, any::<bool>(), 1..50_usize), 1..30),
    ) {
        let worlds = ["2/web.1+", "2/web.2+", "2/web.1-", "1/web.1+", "1/web.1+ 2/web.1+", ""];
        let seconds = spells.iter().flat_map(|&(world, healthy, length)| vec![(world, healthy); length]);
        let seconds: Vec<_> = seconds.collect();
        let at = |second: u32| seconds[second as usize % seconds.len()];
        let (end, verdict) = judge(&probed(), |second| (worlds.get(at(second).0).map(|it| it.to_string()), at(second).1));
        if verdict == Verdict::Pass {
            prop_assert!(at(end).0 < 2 && (end - 30..end).all(|second| at(second).0 == at(end).0));
            prop_assert!(at(end).1 || at(end - 1).1);
        }
    }
}
