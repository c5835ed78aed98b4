//! The real kubectl, through the hub.

use bothy_tests::in_time;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::support::*;

#[tokio::test]
async fn kubectl_applies_gets_watches_and_deletes() {
    let site = Site::start().await;
    let (kubectl, namespace) = (site.agent.kubectl(), format!("--namespace={}", site.namespace));
    let manifest = |value| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {{value: {value}}}")
    };
    let apply = ["apply", &namespace, "--filename=-"];
    assert_eq!(kubectl.run_with_input(&apply, &manifest("one")).await, "configmap/a created\n");
    assert_eq!(kubectl.run_with_input(&apply, &manifest("two")).await, "configmap/a configured\n");
    let get = ["get", &namespace, "configmaps", "--output=yaml"];
    let listed = kubectl.run(&get).await;
    assert!(listed.contains("value: two"), "{listed}");
    assert_eq!(listed, site.cluster.kubectl().run(&get).await);

    // A table is relayed; names come from a view.
    for (output, name) in [("--no-headers", "b"), ("--output=name", "c")] {
        let watch = ["get", &namespace, "configmaps", "--watch", output];
        let mut child = kubectl.command(&watch).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut until = async |wanted: &str| loop {
            let line = in_time("kubectl", lines.next_line()).await.unwrap().expect("kubectl ended");
            if line.trim_start_matches("configmap/").split(' ').next() == Some(wanted) {
                break;
            }
        };
        until("a").await;
        site.maps.put(name, "1").await;
        until(name).await;
    }
    kubectl.run(&["delete", &namespace, "configmap", "a"]).await;
    assert_eq!(site.upstream.status(&site.maps.item("a")).await, 404);
}

#[tokio::test]
async fn kubectl_reads_offline_what_it_read_online_and_is_told_why_not_the_rest() {
    let site = Site::start().await;
    site.maps.fill("item", 2, 10).await;
    let namespace = format!("--namespace={}", site.namespace);
    let table = ["get", &namespace, "configmaps"];
    let object = ["get", &namespace, "configmap", "item-0001", "--output=json"];
    let online = site.agent.kubectl();
    let before = (online.run(&table).await, online.run(&object).await);
    site.reboot_offline().await;

    // This one has no discovery cache of its own.
    let offline = site.agent.kubectl();
    assert!(before.0.starts_with("NAME ") && before.0.contains("item-0001"), "{}", before.0);
    assert_eq!((offline.run(&table).await, offline.run(&object).await), before);
    let refusal = site.get(&site.path("secrets")).await.json();
    assert!(refusal["message"].as_str().unwrap().contains("unreachable"), "{refusal}");
}
