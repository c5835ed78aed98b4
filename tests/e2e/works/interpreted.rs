//! Works whose kinds have scripts or webhooks, sound and not.

use bothy_tests::{Link, crd, unique};
use serde_json::{Value, json};

use super::site::{Site, install_interpreters, patch_as, path};

/// Makes a kind that is this test's alone, and returns its group.
async fn widgets(site: &Site<'_>) -> String {
    install_interpreters(site.control_plane).await;
    let group = format!("{}.example.com", unique("g"));
    let definition = crd(&format!("{group}/v1"), "Widget");
    site.local().apply(&path(&definition), definition).await;
    group
}

/// Returns the customization's path.
async fn customize(site: &Site<'_>, group: &str, scripts: &[(&str, &str)]) -> String {
    let scripts = scripts.iter().map(|(rule, script)| (*rule, json!({"luaScript": script})));
    let customization = json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": group},
        "spec": {
            "target": {"apiVersion": format!("{group}/v1"), "kind": "Widget"},
            "customizations": Value::from_iter(scripts),
        },
    });
    site.central().apply(&path(&customization), customization.clone()).await;
    path(&customization)
}

#[tokio::test]
async fn a_customization_takes_effect_at_once_and_its_retained_fields_are_not_drift() {
    let site = Site::shared().await;
    let group = widgets(&site).await;
    let _agent = site.agent().start().await;
    let widget = |colour: &str| {
        let content = json!({"spec": {"size": 1, "colour": colour}});
        [site.manifest(&format!("{group}/v1"), "Widget", "w", content)]
    };
    let (at, local) = (path(&widget("")[0]), site.local());
    site.deliver("app", &widget("red")).await;
    patch_as(&local, "operator", &at, json!({"status": {"phase": "Down", "noise": 1}})).await;
    site.reports("app", |all| all[0]["status"]["noise"] == 1 && all[0]["health"] == "Healthy")
        .await;

    let scripts = [
        ("retention", "function Retain(d, o) d.spec.size = o.spec.size return d end"),
        ("statusReflection", "function ReflectStatus(o) return {phase = o.status.phase} end"),
        ("healthInterpretation", "function InterpretHealth(o) return o.status.phase == 'Up' end"),
    ];
    let customization = customize(&site, &group, &scripts).await;
    let all = site.reports("app", |all| all[0]["health"] == "Unhealthy").await;
    assert_eq!(all[0]["status"], json!({"phase": "Down"}));

    let to_member = || site.writes().iter().filter(|write| write.contains("/widgets/")).count();
    let writes = to_member();
    patch_as(&local, "kubectl-patch", &at, json!({"spec": {"size": 4}})).await;
    patch_as(&local, "operator", &at, json!({"spec": {"size": 5}, "status": {"phase": "Up"}}))
        .await;
    site.reports("app", |all| all[0]["health"] == "Healthy").await;
    assert_eq!(to_member(), writes);
    site.set_manifests("app", &widget("blue")).await;
    site.applied("app").await;
    patch_as(&local, "kubectl-edit", &at, json!({"spec": {"colour": "green", "more": 1}})).await;
    site.sees(&at, |live| live["spec"] == json!({"size": 5, "colour": "blue"})).await;

    site.central().delete(&customization).await;
    site.sees(&at, |live| live["spec"]["size"] == 1).await;
    site.reports("app", |all| all[0]["status"]["noise"] == 1).await;
}

#[tokio::test]
async fn a_script_or_webhook_that_misbehaves_fails_its_own_object_and_nothing_else() {
    const MISCHIEF: &str = "
        local function act(o, when)
          if o.spec.when ~= when then return end
          if o.spec.what == 'loop' then while true do end end
          if o.spec.what == 'grow' then local s = 'x' while true do s = s .. s end end
          if o.spec.what == 'os' then os.getenv('HOME') end
          if o.spec.what == 'io' then io.write('x') end
        end
        function Retain(d, o) act(d, 'retain') return d end
        function ReflectStatus(o) act(o, 'status') return {seen = true} end
        function InterpretHealth(o) act(o, 'health') return true end";
    let site = Site::shared().await;
    let (group, hooked) = (widgets(&site).await, widgets(&site).await);
    let rules = ["retention", "statusReflection", "healthInterpretation"];
    customize(&site, &group, &rules.map(|rule| (rule, MISCHIEF))).await;
    let silent = Link::to(site.member);
    silent.cut();
    let hook = json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterWebhookConfiguration",
        "metadata": {"name": hooked},
        "webhooks": [{
            "name": "silent.example.com",
            "clientConfig": {"url": silent.url()},
            "rules": [{
                "operations": ["InterpretHealth"],
                "apiGroups": [hooked], "apiVersions": ["v1"], "kinds": ["Widget"],
            }],
            "interpreterContextVersions": ["v1alpha1"],
            "timeoutSeconds": 1,
        }],
    });
    site.central().apply(&path(&hook), hook.clone()).await;
    let agent = site.agent().flag("rate-limiter-base-delay", "30s").start().await;
    let widget = |group: &str, name: &str, when: &str, what: &str| {
        let content = json!({"spec": {"when": when, "what": what}});
        site.manifest(&format!("{group}/v1"), "Widget", name, content)
    };
    let sound = |name: &str| widget(&group, name, "never", "");
    site.deliver("retain", &[sound("retain"), sound("beside")]).await;
    let manifests = [
        widget(&group, "loops", "health", "loop"),
        widget(&group, "grows", "status", "grow"),
        widget(&group, "os", "health", "os"),
        widget(&hooked, "hooked", "", ""),
        sound("sound"),
    ];
    site.deliver("mixed", &manifests).await;
    let message = site.condition("mixed", "Interpreted", "False", "").await;
    let faults: Vec<_> = message.split("; cannot ").collect();
    let causes = [
        ("loops", "time"),
        ("grows", "memory"),
        ("os", "getenv"),
        ("hooked", "silent.example.com"),
    ];
    assert_eq!(faults.len(), causes.len(), "{message}");
    for (fault, (name, cause)) in faults.iter().zip(causes) {
        assert!(fault.contains(&format!("/{name}: ")) && fault.contains(cause), "{message}");
    }
    let all = site.reports("mixed", |_| true).await;
    let health = Vec::from_iter(all.iter().map(|status| status["health"].as_str().unwrap()));
    assert_eq!(health, ["Unknown", "Healthy", "Unknown", "Unknown", "Healthy"]);
    assert_eq!(all[4]["status"], json!({"seen": true}));
    site.told("mixed", "ReflectStatusFailed").await;

    let beside = widget(&group, "beside", "later", "");
    site.set_manifests("retain", &[widget(&group, "retain", "retain", "io"), beside.clone()]).await;
    let message = site.failed("retain", "(1/2)").await;
    assert!(message.contains("cannot retain") && message.contains("io"), "{message}");
    assert_eq!(site.local().get(&path(&beside)).await["spec"]["when"], "later");

    // A minute's worth of loops, which a repair must overtake.
    site.deliver("bystander", &[site.config_map("bystander", "1")]).await;
    for name in (0..60).map(|n| format!("many-{n}")) {
        site.create(&name, &[widget(&group, &name, "health", "loop")]).await;
    }
    site.local().delete(&site.config_map_path("bystander")).await;
    site.has("bystander", "1").await;
    let last = path(&sound("many-59"));
    assert_eq!(site.local().status(&last).await, 404, "the repair waited for the loops");

    site.central().delete(&path(&hook)).await;
    let mended = [("healthInterpretation", "function InterpretHealth(o) return true end")];
    customize(&site, &group, &mended).await;
    site.applied("retain").await;
    site.reports("mixed", |all| all.iter().all(|status| status["health"] == "Healthy")).await;
    let work = site.central().get(&site.work_path("mixed")).await;
    assert_eq!(work["status"]["conditions"].as_array().unwrap().len(), 2, "{work}");
    assert!(agent.is_running());
}
