//! Images, commands and arguments.

use serde_json::{Value, json};

use super::overridden;

const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

fn pod(containers: Value) -> Value {
    json!({"kind": "Pod", "spec": {"containers": containers}})
}

fn image(old: &str, component: &str, operator: &str, value: &str) -> Result<Value, String> {
    let overrider = json!({"component": component, "operator": operator, "value": value});
    let new = overridden(pod(json!([{"image": old}])), json!({"imageOverrider": [overrider]}))?;
    Ok(new["spec"]["containers"][0]["image"].clone())
}

#[test]
fn each_part_of_an_image_can_be_changed() {
    for row in [
        ["nginx", "Registry", "replace", "r.io:5000", "r.io:5000/nginx"],
        ["library/nginx:1", "Registry", "add", "r.io", "r.io/library/nginx:1"],
        ["localhost/nginx", "Registry", "add", ":5000", "localhost:5000/nginx"],
        ["host:5000/a/b:1", "Registry", "remove", "ignored", "a/b:1"],
        ["[::1]:5000/a", "Registry", "replace", "r.io/mirror", "r.io/mirror/a"],
        ["R.io/a@DIGEST", "Registry", "replace", "", "a@DIGEST"],
        ["r.io", "Registry", "remove", "", "r.io"],
        ["r.io/a/b:1", "Repository", "replace", "c", "r.io/c:1"],
        ["a__b/c--d.e:1", "Repository", "add", "-arm", "a__b/c--d.e-arm:1"],
        ["r.io/a:1", "Repository", "remove", "", "r.io/:1"],
        ["host:5000/a", "Tag", "add", "v1", "host:5000/a:v1"],
        ["a:1", "Tag", "add", "-alpine", "a:1-alpine"],
        ["a:1", "Tag", "replace", "DIGEST", "a@DIGEST"],
        ["a@DIGEST", "Tag", "replace", "2", "a:2"],
        ["a@DIGEST", "Tag", "remove", "", "a"],
        // As in Karmada: a tag displaces a digest, and a bad tag is skipped.
        ["a:1@DIGEST", "Registry", "add", "r.io", "r.io/a:1"],
        ["a:1@DIGEST", "Tag", "remove", "", "a"],
        ["a:1", "Tag", "replace", "1+build", "a:1"],
        ["a:1", "Tag", "replace", "", "a:1"],
        ["a", "Tag", "add", "-alpine", "a"],
        ["a@DIGEST", "Tag", "add", "-alpine", "a@DIGEST"],
    ] {
        let [old, component, operator, value, new] = row.map(|it| it.replace("DIGEST", DIGEST));
        assert_eq!(image(&old, &component, &operator, &value), Ok(new.into()), "{row:?}");
    }
}

#[test]
fn what_is_no_image_is_refused_and_not_quoted() {
    let long = ["a".repeat(256), format!("a:{}", "1".repeat(129))];
    let short =
        ["", "Nginx", "a:", "a b", "a//b", "/a", "a..b", "a@sha256:12", "h:x/a", "é", "a:-1"];
    for old in short.into_iter().chain(long.iter().map(String::as_str)) {
        let error = r#"imageOverrider[0]: "/spec/containers/0/image" is not the name of an image"#;
        assert_eq!(image(old, "Tag", "replace", "1"), Err(error.into()), "{old}");
    }
}

#[test]
fn without_a_predicate_only_the_containers_of_six_kinds_change() {
    let tag = json!({"component": "Tag", "operator": "replace", "value": "2"});
    let spec = |image: &str| json!({"containers": [{"image": image}, {"image": image}], "initContainers": [{"image": "a"}]});
    let workload = |kind, image| json!({"kind": kind, "spec": {"template": {"spec": spec(image)}}});
    let overriders = json!({"imageOverrider": [tag]});
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"] {
        assert_eq!(overridden(workload(kind, "a"), overriders.clone()), Ok(workload(kind, "a:2")));
    }
    let job = workload("Job", "a");
    for other in [workload("Widget", "a"), json!({"kind": "CronJob", "spec": {"jobTemplate": job}})]
    {
        assert_eq!(overridden(other.clone(), overriders.clone()), Ok(other));
    }

    let at = |path: &str| {
        let mut overriders = overriders.clone();
        overriders["imageOverrider"][0]["predicate"] = json!({"path": path});
        overridden(json!({"kind": "Pod", "spec": spec("a")}), overriders)
    };
    let mut wanted = spec("a");
    wanted["initContainers"][0]["image"] = "a:2".into();
    assert_eq!(at("/spec/initContainers/0/image").unwrap()["spec"], wanted);
    for (path, cause) in [
        ("/spec/containers/2/image", r#""/spec/containers/2" does not exist"#),
        ("/spec/containers", r#""/spec/containers" is not a string"#),
        ("spec", r#""spec": a path must start with /"#),
    ] {
        assert_eq!(at(path), Err(format!("imageOverrider[0]: {cause}")));
    }
}

#[test]
fn words_are_appended_to_or_removed_from_the_named_container() {
    for list in ["command", "args"] {
        let with =
            |words: Value| pod(json!([{"name": "a", list: ["x"]}, {"name": "b", list: words}]));
        let after = |old: Value, name: &str, operator: &str| {
            let overrider =
                json!({"containerName": name, "operator": operator, "value": ["x", "y"]});
            overridden(with(old), json!({format!("{list}Overrider"): [overrider]}))
        };
        for (old, name, operator, new) in [
            (json!(["x"]), "b", "add", json!(["x", "x", "y"])),
            (json!(null), "b", "add", json!(["x", "y"])),
            (json!(["x", "z", "x", "y=1"]), "b", "remove", json!(["z", "y=1"])),
            (json!(null), "b", "remove", json!([])),
            (json!(["z"]), "absent", "add", json!(["z"])),
        ] {
            assert_eq!(after(old, name, operator), Ok(with(new)));
        }
        assert!(after(json!([]), "b", "replace").unwrap_err().ends_with("must be add or remove"));
        assert!(after(json!("x"), "b", "add").unwrap_err().ends_with("is not a list"));
    }
}

#[test]
fn a_long_value_is_not_multiplied_by_the_containers_without_limit() {
    let (many, long) =
        (pod(vec![json!({"name": "a", "image": "a"}); 100].into()), "a".repeat(1 << 20));
    for overriders in [
        json!({"imageOverrider": [{"component": "Registry", "operator": "add", "value": long}]}),
        json!({"argsOverrider": [{"containerName": "a", "operator": "add", "value": [long]}]}),
    ] {
        assert!(overridden(many.clone(), overriders).unwrap_err().ends_with("more than 32 MiB"));
    }
}
