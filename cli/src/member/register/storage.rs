//! Where the agent's pod keeps its state.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Registration;
use crate::{
    objects::{name, some, text, workload::AGENT},
    output::{harmless, note},
};

const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

impl Registration<'_> {
    /// The claim that is register's to make, if any, and the source of the volume.
    pub(super) async fn storage(&self) -> Result<(Option<Value>, Value)> {
        let options = self.options;
        let on_claim = |name: &str| json!({"persistentVolumeClaim": {"claimName": name}});
        if options.ephemeral_state {
            return Ok((None, json!({"emptyDir": {}})));
        }
        if let Some(name) = &options.existing_claim {
            let id = self.id("v1", "PersistentVolumeClaim", name);
            ensure!(
                self.member.get(&id.path()).await?.is_some(),
                "--existing-claim: there is no {id}. Make it first"
            );
            return Ok((None, on_claim(name)));
        }
        let id = self.id("v1", "PersistentVolumeClaim", AGENT);
        let mut claim = id.object();
        if let Some(live) = self.installed.get(&id) {
            let (class, size) = (
                &live["spec"]["storageClassName"],
                &live["spec"]["resources"]["requests"]["storage"],
            );
            let differs = |given: &Option<String>, live: &Value| {
                given.as_ref().is_some_and(|given| live != given)
            };
            ensure!(
                !differs(&options.storage_class, class) && !differs(&options.storage_size, size),
                "{id} has the class {class} and the size {size} already. Leave out --storage-class and \
                 --storage-size, or delete the Deployment {AGENT} and the claim, and with it the state"
            );
            return Ok((Some(claim), on_claim(AGENT)));
        }
        claim["spec"] = json!({
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.class().await?,
            "resources": {"requests": {"storage": options.storage_size.as_deref().unwrap_or("1Gi")}},
        });
        Ok((Some(claim), on_claim(AGENT)))
    }

    async fn class(&self) -> Result<String> {
        let classes = self.member.list_metadata(CLASSES).await?;
        let known = match some(classes.iter().map(name)) {
            names if names.is_empty() => "the member has none".into(),
            names => format!("the member has {names}"),
        };
        if let Some(given) = &self.options.storage_class {
            // Volumes made by hand may name a class that does not exist.
            let volumes = self.member.list("/api/v1/persistentvolumes").await?;
            let has_volume =
                volumes.iter().any(|volume| volume["spec"]["storageClassName"] == *given);
            ensure!(
                has_volume || classes.iter().any(|class| name(class) == given),
                "--storage-class: there is no StorageClass {given}, nor a volume of that class; {known}"
            );
            return Ok(given.clone());
        }
        let is_default = |class: &&Value| {
            class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"]
                == "true"
        };
        // Of several, Kubernetes takes the newest.
        let newest = classes
            .iter()
            .filter(is_default)
            .max_by_key(|class| text(&class["metadata"]["creationTimestamp"]));
        let Some(class) = newest else {
            bail!(
                "the member has no default StorageClass, and the agent needs a volume for its state. Give one of:\n  \
                 --storage-class NAME    a class, or that of a volume that you made; {known}\n  \
                 --existing-claim NAME   a claim of yours in {}\n  \
                 --ephemeral-state       no volume: a new pod repairs nothing until the link is up\n  \
                 --write-config DIR      no pod: the agent runs as a process",
                self.namespace
            );
        };
        note(&harmless(&format!(
            "The agent's volume gets the default StorageClass, {}",
            name(class)
        )));
        Ok(name(class).into())
    }
}
