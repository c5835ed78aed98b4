//! The agent in a pod that was written for karmada-agent.

use bothy_tests::{needs_root, temp_dir};

use super::fleet::Fleet;

#[tokio::test]
async fn stock_arguments_work_where_the_default_root_directory_is_read_only() {
    if needs_root("to give the agent a read-only /var/lib") {
        return;
    }
    let (fleet, temporary) = (Fleet::take().await, temp_dir());
    let agent = fleet.agent().read_only_default_root().env("TMPDIR", temporary.path());
    let arguments = "--karmada-context= --cluster-api-endpoint= --cluster-provider= \
        --cluster-region= --cluster-zones= --controllers=* --proxy-server-address= \
        --leader-elect-resource-namespace=karmada-system --cluster-namespace=karmada-cluster \
        --feature-gates=CustomizedClusterResourceModeling=true,MultiClusterService=true \
        --logging-format=json --v=4";
    let agent = arguments.split_whitespace().fold(agent, |agent, one| agent.arg(one)).start().await;
    fleet.ready().await;
    fleet.deliver("kept", &[fleet.config_map("kept", "1")]).await;
    assert!(agent.log().contains("repairs nothing until the link is up"));
    assert!(!agent.log().contains("has no effect"));

    fleet.link.refuse();
    agent.kill();
    fleet.local().delete(&fleet.config_map_path("kept")).await;
    agent.restart().await;
    fleet.has("kept", "1").await;
}
