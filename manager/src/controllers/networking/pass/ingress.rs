//! One pass over a MultiClusterIngress: its Ingress, and its status.

use std::collections::BTreeSet;

use bothy_api::networking::ServiceLocation;
use bothy_policy::names::key;
use bothy_rest::{Result, Verb};
use serde_json::{Value, json};

use super::{
    super::{
        ingress::render,
        keeper::Keeper,
        records::{INGRESSES, Ingress, Kind, MultiIngress},
    },
    all_of, is_refusal, stale,
};
use crate::{
    cache::{Cache, Cached, is_installed},
    reconcile::Next,
};

const FAILED: &str = "SyncIngressFailed";

impl Keeper<'_> {
    pub async fn ingress_pass(&self, key: &str) -> anyhow::Result<Next> {
        let Some(wishes) = self.wishes.known() else { return Ok(Next::Rest) };
        match (wishes.get(key), self.ingresses.get(key)) {
            (Some(wish), live) => all_of([
                self.write_ingress(&wish, live.as_deref()).await,
                self.write_status(wishes, &wish, live.as_deref()).await,
            ]),
            (None, Some(live)) => all_of([self.remove_ingress(&live).await]),
            (None, None) => Ok(Next::Rest),
        }
    }

    async fn write_ingress(&self, wish: &MultiIngress, live: Option<&Ingress>) -> Result<()> {
        let (id, events) = (&wish.id, &self.context.events);
        let port_of = |backend: &str, port: &Value| {
            let key = key(&id.namespace, backend);
            Some(self.survey(&key)).filter(|it| !it.is_taken)?.derived_port(port)
        };
        let mut object = render(wish, live, port_of);
        let (verb, path) = match live {
            Some(live) if live.metadata == object["metadata"] && live.spec == object["spec"] => {
                return Ok(());
            }
            Some(live) => {
                object["metadata"]["resourceVersion"] = json!(live.id.version);
                (Verb::Replace, id.path(Kind::INGRESS))
            }
            None => (Verb::Create, Kind::INGRESS.within(&id.namespace)),
        };
        let subject = id.subject(Kind::MULTI_INGRESS);
        if live.is_none()
            && let Some(holder) = self.read::<Ingress>(&id.path(Kind::INGRESS)).await?
        {
            if !holder.is_wanted() {
                let text = format!("The Ingress {} is somebody else's, and is left alone", id.name);
                events.warn_about(subject, FAILED, &text);
            }
            return Err(stale());
        }
        let written = self.write(&self.ingresses, verb, &path, &object).await;
        match &written {
            Ok(()) => _ = events.inform(subject, "SyncIngressSucceed", "Wrote the Ingress"),
            Err(error) if is_refusal(error) => {
                events.warn_about(subject, FAILED, &format!("Cannot write the Ingress: {error}"));
            }
            Err(_) => {}
        }
        written
    }

    async fn write_status(
        &self,
        wishes: &Cache<MultiIngress>,
        wish: &MultiIngress,
        live: Option<&Ingress>,
    ) -> Result<()> {
        let (mut locations, mut blocked) = (Vec::new(), BTreeSet::new());
        for name in &wish.backends {
            let service = key(&wish.id.namespace, name);
            let survey = self.survey(&service);
            blocked.extend(self.blocked(&survey).await?);
            let clusters = survey.sources.into_iter().collect();
            locations.push(ServiceLocation { name: name.clone(), clusters });
        }
        let (old, addresses) = (&wish.status, live.map_or(&Value::Null, |it| &it.addresses));
        let locations = json!((!locations.is_empty()).then_some(locations));
        let blocked = json!((!blocked.is_empty()).then_some(blocked));
        if old["loadBalancer"]["ingress"] == *addresses
            && old["serviceLocations"] == locations
            && old["trafficBlockClusters"] == blocked
        {
            return Ok(());
        }
        let patch = json!({
            "metadata": {"resourceVersion": wish.id.version},
            "status": {
                "loadBalancer": {"ingress": addresses},
                "serviceLocations": locations,
                "trafficBlockClusters": blocked,
            },
        });
        let path = wish.id.path(Kind::MULTI_INGRESS) + "/status";
        self.write(wishes, Verb::Merge, &path, &patch).await
    }

    async fn remove_ingress(&self, live: &Ingress) -> Result<()> {
        let wish = self.read::<MultiIngress>(&live.id.path(Kind::MULTI_INGRESS)).await?;
        if wish.is_some_and(|it| it.is_wanted())
            || !is_installed(&self.context.api, INGRESSES).await?
        {
            return Err(stale());
        }
        self.delete(Kind::INGRESS, &live.id).await
    }
}
