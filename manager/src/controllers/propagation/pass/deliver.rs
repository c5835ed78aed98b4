//! Creates, updates and deletes the Works of one template.

use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use anyhow::{Error, Result, anyhow, bail};
use bothy_api::names::execution_namespace;
use bothy_policy::{
    Member,
    binding::{destinations, measure},
    names::{self, key},
    work::{self, Bound, RENDERED, Renderer},
};
use bothy_rest::{Verb, Written, escape};
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    super::{
        records::{MANAGED_BY, Override, SHARE, Site, Work},
        templates::Template,
    },
    Pass, Stale,
    claim::Standing,
    is_stale,
    status::put_condition,
};
use crate::events::Subject;

/// What the Works of one pass share. Each is rendered when its turn comes, so that few are in memory.
struct Delivery<'a> {
    pass: &'a Pass<'a>,
    template: &'a Template,
    name: String,
    overrides: &'a [Arc<Override>],
    sites: &'a [Arc<Site>],
    /// The members whose Clusters go into their Works.
    overridden: Vec<&'a str>,
    /// Whether all of that, and the binding, are as this pass has seen them, once a write needs to know.
    is_confirmed: OnceCell<bool>,
    /// The highest version that was written, or 0.
    latest: Cell<u64>,
}

impl Pass<'_> {
    pub(super) async fn deliver(&self, standing: &mut Standing, is_frozen: bool) -> Result<()> {
        let (template, object) = self.whole(&standing.template).await?;
        standing.template = template.clone();
        let subject = &template.subject;
        let mut binding = self.binding.clone();
        if let Some(binding) = binding.as_mut().filter(|it| is_frozen && it.spec.replicas.is_some())
        {
            // A Work that is missing must get its share, whatever the template has come to ask for.
            let _ = measure(&mut Arc::make_mut(binding).spec, &object, &self.interpreter).await;
        }
        let records = self.caches.overrides.reaching(&subject.namespace);
        let overrides = || records.iter().map(|record| &record.policy);
        let bound =
            binding.as_ref().map(|it| Bound { named: &it.named, id: it.id(), spec: &it.spec });
        let by_binding = Renderer::new(&object, bound, overrides(), &self.interpreter);
        let by_itself = standing
            .goes_everywhere
            .then(|| Renderer::new(&object, None, overrides(), &self.interpreter));
        let chosen = BTreeSet::from_iter(binding.iter().flat_map(|it| destinations(&it.spec)));

        let (sites, works) = (self.sites(), self.caches.works.group(self.key));
        let delivery = Delivery {
            overrides: &records,
            sites: &sites,
            // Only overrides make a Work depend on its member's labels.
            overridden: match by_binding.has_overrides() {
                true if by_itself.is_none() => Vec::from_iter(chosen.iter().copied()),
                true => sites.iter().map(|site| site.member.name.as_str()).collect(),
                false => Vec::new(),
            },
            pass: self,
            template: &template,
            name: names::work(&subject.kind, &subject.namespace, &subject.name),
            is_confirmed: OnceCell::new(),
            latest: Cell::new(0),
        };
        let members = sites.iter().map(|site| &site.member).filter(|member| !member.is_leaving);
        let wanted = members.filter_map(|member| match chosen.contains(member.name.as_str()) {
            true => Some((member, &by_binding, is_frozen)),
            false => by_itself.as_ref().map(|renderer| (member, renderer, false)),
        });
        let at_once = self.settings.workers.work_writes.into();
        let writes = wanted.map(async |(member, renderer, is_frozen)| {
            let outcome = delivery.keep(member, renderer, is_frozen).await;
            outcome.err().map(|error| error.context(format!("cluster {}", member.name)))
        });
        let mut faults: Vec<Error> =
            stream::iter(writes).buffered(at_once).filter_map(async |it| it).collect().await;

        let is_preserved =
            binding.as_ref().is_some_and(|it| it.spec.preserve_resources_on_deletion == Some(true));
        let is_unwanted = |work: &&Arc<Work>| {
            let is_due = by_itself.is_some() || chosen.contains(work.member());
            let site = sites.binary_search_by(|site| site.member.name.as_str().cmp(work.member()));
            work.is_bound
                && !work.is_deleted
                && (!is_due || *work.name != delivery.name)
                && site.is_ok_and(|at| sites[at].can_disown(work))
        };
        let removals = works.iter().filter(is_unwanted).map(async |work| {
            let removal = async {
                delivery.confirm().await?;
                delivery.note(self.remove_work(work, is_preserved).await?);
                anyhow::Ok(())
            };
            removal.await.err().map(|error| error.context(format!("cluster {}", work.member())))
        });
        faults.extend(
            stream::iter(removals)
                .buffered(at_once)
                .filter_map(async |it| it)
                .collect::<Vec<_>>()
                .await,
        );

        self.caches.works.reaches(&delivery.latest.get().to_string()).await;
        faults.sort_by_key(is_stale);
        match faults.into_iter().next() {
            Some(fault) if is_stale(&fault) => Err(fault),
            Some(fault) => {
                self.tell(&template, "SyncWork", Err(&format!("{fault:#}")));
                Err(fault)
            }
            None if delivery.latest.get() > 0 => {
                self.tell(&template, "SyncWork", Ok("Its Works are written"));
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Whether a member that the binding does not name has been spared so far.
    pub(super) fn has_spare_work(&self) -> bool {
        let Some(binding) = &self.binding else { return false };
        let (chosen, works) = (destinations(&binding.spec), self.caches.works.group(self.key));
        works
            .iter()
            .any(|it| it.is_bound && !it.is_deleted && chosen.binary_search(&it.member()).is_err())
    }

    pub(super) fn work_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.caches.works.served().within(namespace), escape(name))
    }

    pub(super) async fn write_work(&self, verb: Verb, path: &str, body: &Value) -> Result<Written> {
        let _turn = self.work_writes.acquire().await;
        Ok(self.context.api.write_tersely(verb, path, body).await?)
    }
}

impl Delivery<'_> {
    /// Sees to the Work of one member.
    async fn keep(&self, member: &Member, renderer: &Renderer<'_>, is_frozen: bool) -> Result<()> {
        let (pass, namespace) = (self.pass, execution_namespace(&member.name));
        let old = pass.caches.works.get(&key(&namespace, &self.name));
        match &old {
            Some(old) if old.binding.as_deref() != Some(pass.key) => {
                bail!("the Work {} is there already, and is not for this object", self.name)
            }
            // Its end brings another pass.
            Some(old) if old.is_deleted || is_frozen => return Ok(()),
            _ => {}
        }
        let id = old.as_ref().map(|old| old.id.to_string()).filter(|id| !id.is_empty());
        let id = id.unwrap_or_else(|| renderer.new_id(&member.name));
        let mut rendered = match renderer.render(member, &id).await {
            Ok(rendered) => rendered,
            Err(error) => {
                return self
                    .block(member, old.as_deref(), renderer.empty(&member.name, &id), error)
                    .await;
            }
        };
        let mut targets = pass.binding.iter().flat_map(|binding| &binding.spec.clusters);
        if let Some(target) = targets.find(|it| it.name == member.name && it.replicas > 0) {
            rendered.work["metadata"]["annotations"][SHARE] = target.replicas.to_string().into();
        }
        if self.write(old.as_deref(), rendered.work).await? {
            for applied in &rendered.applied {
                let text = format!(
                    "The override policy {} applies",
                    key(&applied.policy.namespace, &applied.policy.name)
                );
                pass.inform(self.template, "ApplyOverridePolicySucceed", &text);
            }
        }
        match old {
            Some(old) if old.blocked.is_some() => {
                self.set_blocked(&namespace, None).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// True if there was anything to write.
    async fn write(&self, old: Option<&Work>, mut work: Value) -> Result<bool> {
        work["metadata"]["labels"][MANAGED_BY] = crate::NAME.into();
        let (verb, path) = match old {
            Some(old) if old.digest == Work::digest_of(&mut work) => return Ok(false),
            Some(old) => {
                old.pass_on(&mut work);
                (Verb::Replace, self.pass.work_path(&old.namespace, &old.name))
            }
            None => {
                let namespace = bothy_interpreter::text(&work["metadata"]["namespace"]);
                (Verb::Create, self.pass.caches.works.served().within(namespace))
            }
        };
        self.confirm().await?;
        self.note(Some(self.pass.write_work(verb, &path, &work).await?));
        Ok(true)
    }

    /// Leaves the member with what it has, and says why on its Work, which is made empty if need be.
    async fn block(
        &self,
        member: &Member,
        old: Option<&Work>,
        mut empty: Value,
        error: work::Error,
    ) -> Result<()> {
        let (pass, namespace, message) =
            (self.pass, execution_namespace(&member.name), error.to_string());
        let is_override = !matches!(error, work::Error::Interpreter(_));
        let reason = if is_override { "ApplyOverridePolicyFailed" } else { "ReviseReplicaFailed" };
        if old.is_none() {
            empty["spec"]["suspendDispatching"] = true.into();
            self.write(None, empty).await?;
        }
        if old.and_then(|old| old.blocked.as_deref()) != Some(&message) {
            let uid = self.set_blocked(&namespace, Some((reason, &message))).await?;
            let (api_version, namespace) = ("work.karmada.io/v1alpha1", Some(namespace.as_str()));
            let work = Subject {
                api_version,
                kind: "Work",
                namespace,
                name: &self.name,
                uid: &uid,
                generation: None,
            };
            pass.context.events.warn_about(work, reason, &message);
            // Without the member's name, so that a hundred of them make one Event.
            pass.warn(self.template, reason, &message);
            if let work::Error::Override(error) = &error
                && let Some(policy) =
                    pass.caches.overrides.get(&key(&error.policy.0, &error.policy.1))
            {
                pass.context.events.warn_about(
                    policy.subject(),
                    reason,
                    &format!("For {}: {message}", pass.key),
                );
            }
        }
        // A webhook may come back by itself. A patch stays wrong until something changes.
        if is_override { Ok(()) } else { Err(anyhow!(message)) }
    }

    /// Sets or removes the condition `Rendered`, and returns the Work's UID.
    async fn set_blocked(&self, namespace: &str, why: Option<(&str, &str)>) -> Result<String> {
        self.confirm().await?;
        let path = self.pass.work_path(namespace, &self.name);
        let work: Value = self.pass.context.api.get(&path).await?;
        let mut conditions = Option::<Vec<Condition>>::deserialize(&work["status"]["conditions"])?
            .unwrap_or_default();
        match why {
            Some((reason, message)) => {
                put_condition(&mut conditions, RENDERED, false, reason, message);
            }
            None => conditions.retain(|condition| condition.type_ != RENDERED),
        }
        let patch = json!({"metadata": {"resourceVersion": work["metadata"]["resourceVersion"]}, "status": {"conditions": conditions}});
        let written = self.pass.write_work(Verb::Merge, &format!("{path}/status"), &patch).await?;
        let uid = written.uid.clone();
        self.note(Some(written));
        Ok(uid)
    }

    async fn confirm(&self) -> Result<()> {
        let (pass, known) = (self.pass, &self.pass.confirmed);
        let check = async || {
            let both = async {
                if !known.template {
                    pass.reread(self.template).await?;
                }
                if !known.binding {
                    pass.confirm_binding(pass.key, pass.binding.as_deref()).await?;
                }
                pass.confirm_overrides(&self.template.subject.namespace, self.overrides).await?;
                pass.confirm_members(&self.overridden, self.sites).await?;
                anyhow::Ok(true)
            };
            both.await.or_else(|error| if is_stale(&error) { Ok(false) } else { Err(error) })
        };
        anyhow::ensure!(*self.is_confirmed.get_or_try_init(check).await?, Stale);
        Ok(())
    }

    fn note(&self, written: Option<Written>) {
        let version = written.and_then(|it| it.version.parse().ok()).unwrap_or(1);
        self.latest.set(self.latest.get().max(version));
    }
}
