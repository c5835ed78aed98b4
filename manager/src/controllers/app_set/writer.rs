//! The requests that make, change and delete one workload.
//!
//! Each write is first a dry run. That shows what the API server will store, which goes in the seal.

use bothy_api::app_set::RENDERED;
use bothy_rest::{Detail, Error, Rest, Result, Verb, found};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    draft::{Draft, name},
    history::{Revision, earlier_goal, essence},
    objects::{Kind, Set, Workload},
    render::Goal,
    seal::{self, Digests, RESTARTED, Seal},
};
use crate::{cache::Pool, context::Context};

const OPTIONS: &str = "fieldManager=bothy-manager&fieldValidation=Strict";

pub struct Writer<'a> {
    pub context: &'a Context,
    pub set: &'a Set,
    pub kind: Kind,
    /// The name of the present revision.
    pub revision: &'a str,
    /// All revisions, if there is a workload to adopt.
    pub history: &'a [Revision],
}

/// Whether a write rested on what is no longer so.
pub fn is_stale(error: &Error) -> bool {
    matches!(error.code, 404 | 409)
}

impl Writer<'_> {
    pub async fn create(&self, pool: &Pool, goal: &Goal) -> Result<Workload> {
        let Self { set, kind, revision, .. } = *self;
        let draft = Draft { set, goal, live: &Value::Null, keeps_pods: false, revision };
        let (collection, name) =
            (kind.collection(&set.metadata.namespace), name(set, kind, &pool.name));
        let body = |seal: Option<&Seal>| {
            let mut object = draft.object(seal);
            object["metadata"]["name"] = name.as_str().into();
            object
        };
        let stored = match self.rehearse(Verb::Create, &collection, &body(None)).await {
            Err(error @ Error { code: 409, .. }) => {
                let holder =
                    Workload::new(kind, &self.api().get(&format!("{collection}/{name}")).await?);
                let message =
                    format!("the name {name} is taken by a {} that is not this set's", kind.name());
                let is_own = holder.metadata.is_owned_by(set) && holder.pool == pool.name;
                return Err(if is_own { error } else { Error { code: 422, message, ..error } });
            }
            other => other?,
        };
        let seal = Seal::new(goal, revision, &stored);
        let made = self.write(Verb::Create, &collection, &body(Some(&seal))).await?;
        self.reseal(goal, &seal, &made).await
    }

    pub async fn update(&self, pool: &Pool, goal: &Goal, known: &Workload) -> Result<Workload> {
        let (set, path) = (self.set, known.path());
        let live: Value = self.api().get(&path).await?;
        let now = Workload::new(self.kind, &live);
        let (old, new) = (&known.metadata, &now.metadata);
        // Another manager has been at it, or the set is being deleted without its workloads.
        if now.seal != known.seal || new.uid != old.uid || new.controller() != old.controller() {
            return Err(Error { code: 409, ..Error::other("it has changed meanwhile") });
        }
        let sealed = now.seal.as_ref();
        let is_same_goal = sealed.is_some_and(|it| it.goal.pods == Digests::of(goal).pods);
        let is_edited = sealed.is_some_and(|it| it.live.pods != seal::pods(&live));
        let revision = if now.revision.is_empty() { self.revision } else { &now.revision };
        let mut draft =
            Draft { set, goal, live: &live, keeps_pods: is_same_goal && !is_edited, revision };
        let first = self.rehearse(Verb::Merge, &path, &draft.patch(None)).await;
        let mut stored = first.map_err(|error| self.advise(&now, error))?;
        let mut rehearsed = match sealed {
            Some(seal) if draft.keeps_pods => seal.rehearsed.clone(),
            _ => seal::pods(&stored),
        };
        // A repair keeps the revision, and so goes back to the pods that were there.
        if !is_same_goal && rehearsed != seal::pods(&live) {
            let [asked, done] = [&stored, &live]
                .map(|it| &it["spec"]["template"]["metadata"]["annotations"][RESTARTED]);
            let is_unchanged = asked == done
                && match sealed {
                    Some(seal) => seal.rehearsed == rehearsed,
                    None => {
                        now.is_theirs()
                            && self.had_asked_for(&rehearsed, pool, &draft, &path).await?
                    }
                };
            match is_unchanged {
                true => draft.keeps_pods = !is_edited,
                false => draft.revision = self.revision,
            }
            stored = self.rehearse(Verb::Merge, &path, &draft.patch(None)).await?;
            if !draft.keeps_pods {
                rehearsed = seal::pods(&stored);
            }
        }
        let seal = Seal { rehearsed, ..Seal::new(goal, draft.revision, &stored) };
        let written = self.write(Verb::Merge, &path, &draft.patch(Some(&seal))).await?;
        if draft.keeps_pods && sealed.is_none() {
            let text = format!(
                "The pod template of {} differs from the spec. It stays until it is edited, or the \
                 spec changes for {}",
                new.name, pool.name
            );
            self.context.events.warn_about(set.subject(), "AdoptedAsItIs", &text);
        }
        self.reseal(goal, &seal, &written).await
    }

    pub async fn delete(&self, workload: &Workload) -> Result<()> {
        // By its version too, since it may have been orphaned meanwhile.
        let (uid, version) = (&workload.metadata.uid, &workload.metadata.resource_version);
        let options = json!({
            "preconditions": {"uid": uid, "resourceVersion": version}, "propagationPolicy": "Background",
        });
        let path = workload.path();
        found(self.api().write::<IgnoredAny>(Verb::Delete, &path, &options, Detail::Whole).await)
            .map(drop)
    }

    /// Whether the spec for which yurt-manager last wrote a workload asked for the `rehearsed` pods.
    async fn had_asked_for(
        &self,
        rehearsed: &str,
        pool: &Pool,
        draft: &Draft<'_>,
        path: &str,
    ) -> Result<bool> {
        let Some(earlier) = earlier_goal(self.set, pool, draft.goal, draft.live, self.history)
        else {
            return Ok(false);
        };
        if essence(earlier.pods()) == essence(draft.goal.pods()) {
            return Ok(true);
        }
        // They may differ only in defaults.
        let patch = Draft { goal: &earlier, ..*draft }.patch(None);
        match self.rehearse(Verb::Merge, path, &patch).await {
            Err(Error { code: 400 | 403 | 422, .. }) => Ok(false),
            stored => Ok(seal::pods(&stored?) == rehearsed),
        }
    }

    /// An admission webhook may do to a write what it did not do to the dry run.
    async fn reseal(&self, goal: &Goal, seal: &Seal, written: &Value) -> Result<Workload> {
        let workload = Workload::new(self.kind, written);
        if workload.is_intact {
            return Ok(workload);
        }
        let rehearsed = seal.rehearsed.clone();
        let seal =
            json!(Seal { rehearsed, ..Seal::new(goal, &seal.revision, written) }).to_string();
        let version = &workload.metadata.resource_version;
        let patch =
            json!({"metadata": {"resourceVersion": version, "annotations": {RENDERED: seal}}});
        Ok(Workload::new(self.kind, &self.write(Verb::Merge, &workload.path(), &patch).await?))
    }

    /// Says what to do about a field that cannot be changed.
    fn advise(&self, workload: &Workload, error: Error) -> Error {
        let message = &error.message;
        if !["field is immutable", "updates to statefulset spec"]
            .iter()
            .any(|it| message.contains(it))
        {
            return error;
        }
        let is_renamed = workload.metadata.name != name(self.set, self.kind, &workload.pool);
        let advice = match self.kind == Kind::StatefulSet && is_renamed {
            true => {
                "undo the change, and do not delete this adopted StatefulSet, which would come back under another name with empty volumes"
            }
            false => "undo the change, or delete the workload to have it made anew",
        };
        Error { message: format!("{advice}: {message}"), ..error }
    }

    async fn rehearse(&self, verb: Verb, path: &str, body: &Value) -> Result<Value> {
        self.api().write(verb, &format!("{path}?{OPTIONS}&dryRun=All"), body, Detail::Whole).await
    }

    async fn write(&self, verb: Verb, path: &str, body: &Value) -> Result<Value> {
        self.api().write(verb, &format!("{path}?{OPTIONS}"), body, Detail::Whole).await
    }

    fn api(&self) -> &Rest {
        &self.context.api
    }
}
