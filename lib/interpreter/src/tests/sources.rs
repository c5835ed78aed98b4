use serde_json::json;

use super::{customization, kiln, object};
use crate::{Interpreter, Operation, Sources};

#[tokio::test]
async fn scripts_come_before_webhooks_and_those_before_files() {
    let status = |name: &str| {
        let script = format!("function ReflectStatus() return {{by = '{name}'}} end");
        customization(name, "statusReflection", &script)
    };
    // It has no address, so nothing is dialled.
    let hooks = json!({"metadata": {"name": "c"}, "webhooks": [{
        "name": "h", "clientConfig": {}, "interpreterContextVersions": ["v1alpha1"],
        "rules": [{"operations": ["*"], "apiGroups": ["example.com"], "apiVersions": ["*"], "kinds": ["Kiln"]}],
    }]});
    let mut sources = Sources {
        customizations: vec![status("b"), status("a")],
        webhooks: vec![serde_json::from_value(hooks).unwrap()],
        directory: vec![status("file")],
        services: vec![],
    };
    let interpreter = Interpreter::new(&sources);
    assert!(interpreter.problems()[0].starts_with("customization b: its InterpretStatus script"));
    assert_eq!(interpreter.problems()[1], "webhook c/h: clientConfig needs a url or a service");
    assert_eq!(interpreter.revision("v1", "Kiln"), 0);
    assert!(!interpreter.customizes("example.com/v1", "Oven", Operation::Retain));

    let mut revisions = Vec::new();
    let steps: [(_, fn(&mut Sources)); 5] = [
        ("\"a\"", |s| drop(s.customizations.pop())),
        ("\"b\"", |s| s.customizations.clear()),
        ("InterpretStatus webhook c/h", |s| s.webhooks.clear()),
        ("\"file\"", |s| s.directory.clear()),
        ("\"itself\"", |_| ()),
    ];
    for (answer, remove) in steps {
        let interpreter = Interpreter::new(&sources);
        let status = interpreter.reflect_status(&kiln(json!({"status": {"by": "itself"}}))).await;
        assert!(format!("{status:?}").contains(answer), "{status:?}");
        let revision = interpreter.revision("example.com/v1", "Kiln");
        assert!(!revisions.contains(&revision));
        revisions.push(revision);
        remove(&mut sources);
    }
    assert_eq!(revisions.pop(), Some(0));
}

#[tokio::test]
async fn the_dependencies_of_all_scripts_are_united() {
    let needs = |name: &str| {
        let script = format!(
            "local function secret(name) return {{apiVersion = 'v1', kind = 'Secret', name = name}} end
             function GetDependencies() return {{secret('shared'), secret('{name}')}} end"
        );
        customization(name, "dependencyInterpretation", &script)
    };
    let sources = Sources { customizations: vec![needs("z"), needs("a")], ..Default::default() };
    let interpreter = Interpreter::new(&sources);
    let found = interpreter.dependencies(&kiln(json!({}))).await.unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|d| &d.name)), ["a", "shared", "z"]);
    assert!(interpreter.problems().is_empty());
    let other_version = object("example.com/v2 Kiln", json!({}));
    assert_eq!(interpreter.dependencies(&other_version).await.unwrap(), []);
}
