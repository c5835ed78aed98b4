use serde_json::json;

use super::{answer, assert_refused, run, text};

const KILN: &str = "-f kiln.customization.yaml --operation";
const HEALTH: &str = "-f - --operation InterpretHealth --observed-file kiln.yaml";

fn health_script(script: &str) -> String {
    let spec = json!({
        "target": {"apiVersion": "example.com/v1", "kind": "Kiln"},
        "customizations": {"healthInterpretation": {"luaScript": script}},
    });
    let kind = "ResourceInterpreterCustomization";
    json!({"apiVersion": "config.karmada.io/v1alpha1", "kind": kind, "metadata": {"name": "mine"}, "spec": spec})
        .to_string()
}

#[test]
fn every_operation_runs_on_either_object() {
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "namespace": "pottery", "name": "potter"});
    for (operation, pointer, wanted) in [
        (
            "InterpretReplica",
            "",
            json!({"replica": 2, "requires": {"resourceRequest": {"cpu": "250m"}}}),
        ),
        ("InterpretComponent", "/components/1", json!({"name": "fan", "replicas": 1})),
        ("reviseReplica --desired-replica 7", "/revised/spec/burners", json!(7)),
        ("InterpretStatus", "", json!({"status": {"lit": 2}})),
        (
            "AggregateStatus --status-file kiln.statuses.yaml",
            "/aggregatedStatus/status/lit",
            json!(5),
        ),
        // An empty file is no items, and no file is nil.
        ("AggregateStatus --status-file -", "/aggregatedStatus/status/lit", json!(0)),
        ("AggregateStatus", "/aggregatedStatus/status/lit", json!(2)),
        ("InterpretHealth", "", json!({"healthy": true})),
        ("InterpretDependency", "", json!({"dependencies": [account]})),
    ] {
        for flag in ["--desired-file", "--observed-file"] {
            let found = answer(&format!("{KILN} {operation} {flag} kiln.yaml"), "");
            assert_eq!(found.pointer(pointer), Some(&wanted), "{operation}");
        }
    }
    let live = "{apiVersion: example.com/v1, kind: Kiln, spec: {temperature: 1200}}";
    let retain = "-f . --operation Retain --desired-file kiln.yaml --observed-file -";
    assert_eq!(answer(retain, live)["retained"]["spec"]["temperature"], 1200);
}

#[test]
fn results_are_yaml_by_default_and_printed_lines_stay_out_of_them() {
    let output = run(
        HEALTH,
        &health_script("function InterpretHealth(o) print(o.kind, nil, 1) return false end"),
    );
    assert!(output.status.success());
    assert_eq!(text(&output.stdout), "---\n# [1/1] healthy:\nfalse\n");
    assert_eq!(text(&output.stderr), "Kiln nil 1\n");
}

#[test]
fn kubernetes_own_kinds_need_no_script() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 4}}";
    for sources in ["--operation", KILN] {
        let found = answer(&format!("{sources} InterpretReplica --desired-file -"), deployment);
        assert_eq!(found, json!({"replica": 4, "requires": null}));
    }
}

#[test]
fn a_script_that_loops_allocates_or_reaches_out_fails_clearly() {
    for (body, cause) in [
        ("while true do end", "stopped at the time limit"),
        ("local s = 'x' while true do s = s .. s end", "stopped at the memory limit"),
        ("os.getenv('HOME')", "script:1: os.getenv is not available"),
        ("io.write('x')", "script:1: io is not available"),
    ] {
        let input = health_script(&format!("function InterpretHealth() {body} return true end"));
        let cause = format!("error: InterpretHealth script of customization mine: {cause}");
        assert_refused(HEALTH, &input, &cause);
    }
}

#[test]
fn check_judges_each_script() {
    let good = run("--check -f kiln.customization.yaml", "");
    assert!(good.status.success());
    assert_eq!(text(&good.stdout).matches(" PASS\n").count(), 8);
    assert_eq!(answer("--check -f .", "")["customizations"][0]["scripts"]["Retain"], "PASS");
    for (script, cause) in [
        ("\nfunction InterpretHealth(", "ERROR: script:2: "),
        ("function Health() end", "ERROR: it does not define the function InterpretHealth"),
    ] {
        let bad = run("--check -f -", &health_script(script));
        assert_eq!(bad.status.code(), Some(1));
        assert!(text(&bad.stdout).contains(cause), "{bad:?}");
        assert_eq!(text(&bad.stdout).matches(" UNSET\n").count(), 7);
    }
}

#[test]
fn bad_input_is_refused_by_name() {
    let typo = health_script("x").replace("healthInterpretation", "health");
    let object = "--operation InterpretHealth --observed-file";
    for (arguments, input, cause) in [
        ("-f kiln.customization.yaml".into(), "", "--check|--operation"),
        (format!("{KILN} Prune"), "", "expected one of Retain, "),
        (format!("{KILN} Retain --desired-file kiln.yaml"), "", "needs both"),
        (format!("{KILN} InterpretHealth"), "", "takes one object"),
        (format!("{KILN} ReviseReplica --desired-replica -1"), "", "--desired-replica"),
        (
            format!("{KILN} InterpretHealth --desired-file -"),
            "{apiVersion: example.com/v2, kind: Kiln}",
            "no InterpretHealth script or webhook for example.com/v2 Kiln\n  it has scripts for \"example.com/v1\"",
        ),
        (
            format!("{KILN} AggregateStatus --desired-file kiln.yaml --status-file -"),
            "applied: 7",
            "-: item 1: ",
        ),
        (format!("{object} absent.yaml"), "", "absent.yaml: No such file"),
        (format!("{object} kiln.statuses.yaml"), "", "expected one object, found 2"),
        (format!("{object} -"), "just words", "an apiVersion and a kind"),
        (format!("{object} -"), "a: 1\nb: [", "line 2"),
        (format!("{object} - -f -"), "", "only one file"),
        ("--check -f kiln.yaml".into(), "", "kiln.yaml: expected apiVersion"),
        ("--check -f -".into(), "", "holds no ResourceInterpreterCustomization"),
        (HEALTH.into(), &typo, "unknown field customizations.health"),
    ] {
        assert_refused(&arguments, input, cause);
    }
}
