//! One comparison of a Work with the member, and the writes that follow from it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use bothy_api::work::{APPLIED, WorkSpec};
use bothy_interpreter::Interpreter;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    claims::Claimant,
    conditions::{Verdict, find},
    digest,
    entry::{Entry, Presence},
    kinds::{Kind, Kinds},
    manifest::{self, Target},
    options::{self, Options},
    plan::Standing,
    queue::Next,
    replica::Ledger,
    rest::{Error, Rest, Result},
    state::State,
    status::Reflection,
};

/// Tries at an object that keeps changing between our read and our write.
const ATTEMPTS: usize = 5;
/// How long a CRD that this pass wrote is given to be served.
const ESTABLISHING: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(1500);

/// Whether the member refused a new object for its content alone. Pruning may be the cure, as
/// when a dropped object has the port or the quota that the new one needs.
fn accepts_the_name(error: &Error) -> bool {
    match error.code {
        422 => !error.message.contains("metadata.name"),
        403 => error.message.contains("exceeded quota"),
        _ => false,
    }
}

pub struct Outcome {
    pub ledger: Ledger,
    pub verdict: Verdict,
    pub next: Next,
    /// A Namespace or CRD was made, which other Works may be waiting for.
    pub laid_foundations: bool,
}

pub struct Pass<'a> {
    pub(super) state: &'a State,
    pub(super) member: &'a Rest,
    pub(super) kinds: &'a Kinds,
    pub(super) entry: &'a Entry,
    pub(super) interpreter: Arc<Interpreter>,
    pub(super) ledger: Ledger,
    /// By key, the objects that were read or written. `None` for one that is absent.
    pub(super) read: HashMap<String, Option<Value>>,
    errors: Vec<String>,
    notes: Vec<String>,
    seen: HashSet<String>,
    retry_after: Option<Duration>,
    pub(super) crd_written: Option<Instant>,
    pub(super) laid_foundations: bool,
    /// Something will come about with no event to tell of it: a kind, or the end of a deletion.
    pub(super) awaiting: bool,
    pub(super) blind: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        state: &'a State,
        member: &'a Rest,
        kinds: &'a Kinds,
        entry: &'a Entry,
        interpreter: Arc<Interpreter>,
    ) -> Self {
        Self {
            state,
            member,
            kinds,
            entry,
            interpreter,
            ledger: Ledger::default(),
            read: HashMap::new(),
            errors: Vec::new(),
            notes: Vec::new(),
            seen: HashSet::new(),
            retry_after: None,
            crd_written: None,
            laid_foundations: false,
            awaiting: false,
            blind: false,
        }
    }

    pub async fn run(mut self) -> Outcome {
        let (entry, settings) = (self.entry, &self.state.settings);
        let spec = entry.work.spec();
        let verdict = match &spec {
            _ if entry.cleaned => Verdict::Cleaned,
            _ if !settings.execution && entry.presence != Presence::Listed => Verdict::Cleaned,
            _ if !settings.execution => Verdict::Suspended,
            Err(error) => Verdict::Waiting(error.clone()),
            Ok(spec) if !entry.is_wanted() => self.clean_up(spec).await,
            Ok(_) if entry.suspended => Verdict::Suspended,
            Ok(spec) => self.apply(spec).await,
        };
        // A Work that has never been applied, such as one that the agent made, has no objects.
        let has_objects = verdict != Verdict::Suspended
            || !entry.receipts.is_empty()
            || find(entry.work.conditions(), APPLIED).is_some();
        if let Ok(spec) = &spec
            && settings.work_status
            && entry.is_wanted()
            && has_objects
        {
            self.reflect(spec).await;
        }
        let reflections = self.ledger.reflections.as_deref().unwrap_or_default();
        let sound = reflections.iter().all(Reflection::is_sound);
        let next = if self.awaiting && self.retry_after.is_none() {
            Next::RetryWithin(POLL)
        } else if verdict.problem().is_some() || self.blind || !sound {
            Next::Retry(self.retry_after)
        } else {
            Next::Rest
        };
        Outcome { ledger: self.ledger, verdict, next, laid_foundations: self.laid_foundations }
    }

    pub(super) fn standing<'c>(&self, target: &Target, claimants: &'c [Claimant]) -> Standing<'c>
    where
        'a: 'c,
    {
        let work = &self.entry.work;
        Standing {
            uid: work.uid(),
            namespace: &self.state.namespace,
            name: work.name(),
            conflict_resolution: work.conflict_resolution(),
            receipt: self.entry.receipts.get(&target.key()).map(Box::as_ref),
            claimants,
        }
    }

    async fn apply(&mut self, spec: &WorkSpec) -> Verdict {
        let total = spec.workload.manifests.len();
        let mut manifests = Vec::new();
        for (ordinal, manifest) in spec.workload.manifests.iter().enumerate() {
            match Target::of_manifest(manifest.0.get()) {
                Ok(target) => manifests.push((target, manifest.0.get())),
                Err(error) => self.errors.push(format!("manifest {ordinal}: {error}")),
            }
        }
        manifests.sort_by_key(|(target, _)| !target.of.is_foundation());
        let mut all_named = manifests.len() == total;
        for (target, manifest) in &manifests {
            if let Err(error) = self.deliver(target, manifest).await {
                let exists = matches!(self.read.get(&target.key()), Some(Some(_)));
                all_named &= exists || accepts_the_name(&error);
                self.fail(target, error);
            }
        }
        let applied = total - self.errors.len();
        // A manifest that names no object may be a misspelling of one that seems dropped.
        if all_named {
            let preserve = spec.preserve_resources_on_deletion == Some(true);
            self.remove_all(self.entry.dropped.iter().collect(), preserve).await;
        }
        if !self.errors.is_empty() {
            return Verdict::Failed { applied, total, errors: self.errors.join("; ") };
        }
        let unknown = self.entry.work.unknown_fields();
        if !unknown.is_empty() {
            self.notes.push(format!("this agent does not act on {}", unknown.join(", ")));
        }
        Verdict::Applied { notes: std::mem::take(&mut self.notes) }
    }

    async fn clean_up(&mut self, spec: &WorkSpec) -> Verdict {
        let preserve = spec.preserve_resources_on_deletion == Some(true)
            || self.entry.presence == Presence::Abandoned;
        let entry = self.entry;
        self.remove_all(entry.targets.iter().chain(&entry.dropped).collect(), preserve).await;
        match self.errors.is_empty() {
            true => Verdict::Cleaned,
            false => Verdict::Undeletable(self.errors.join("; ")),
        }
    }

    async fn remove_all(&mut self, mut targets: Vec<&Target>, preserve: bool) {
        targets.reverse();
        targets.sort_by_key(|target| target.of.is_foundation());
        for target in targets {
            let mut attempts = 1..ATTEMPTS;
            loop {
                match self.try_remove(target, preserve).await {
                    Ok(()) => self.ledger.removed.push(target.key()),
                    Err(Error { code: 409, .. }) if attempts.next().is_some() => continue,
                    Err(error) => self.fail(&format!("cannot remove {target}"), error),
                }
                break;
            }
        }
    }

    fn fail(&mut self, what: &impl std::fmt::Display, error: Error) {
        self.retry_after = self.retry_after.max(error.retry_after);
        self.errors.push(format!("{what}: {error}"));
    }

    async fn kind(&mut self, target: &Target) -> Result<Arc<Kind>> {
        loop {
            if let Some(kind) = self.kinds.watch(&target.of).await? {
                return Ok(kind);
            }
            if self.crd_written.is_none_or(|at| at.elapsed() > ESTABLISHING) {
                self.awaiting = true;
                let version = &target.of.api_version;
                return Err(Error::other(format!("the member has no such kind in {version}")));
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn deliver(&mut self, target: &Target, manifest: &str) -> Result<()> {
        let kind = self.kind(target).await?;
        if !self.seen.insert(kind.resource.scoped(target).key()) {
            return Err(Error::other("the Work names it more than once"));
        }
        let (namespace, name) = (&self.state.namespace, self.entry.work.name());
        let desired = manifest::desired(manifest, kind.resource.namespaced, namespace, name);
        let desired = desired.map_err(Error::other)?;

        let options = Options::of(&desired).map_err(Error::other)?;
        for key in options::unknown(&desired) {
            self.notes.push(format!("this agent does not act on the annotation {key} of {target}"));
        }

        let watched = kind.fingerprint(target).await;
        self.blind |= kind.is_blind();
        let before = self.entry.receipts.get(&target.key()).map(Box::as_ref);
        let same = before.filter(|before| before.desired == digest::of([&desired]));
        let receipt = match same.filter(|before| self.is_current(target, before, watched)) {
            Some(before) => before.clone(),
            None => {
                let (mut attempts, mut live) = (1..ATTEMPTS, None);
                let result = loop {
                    match self.converge(&kind, target, (&desired, options), same, &mut live).await {
                        Err(Error { code: 409, .. }) if attempts.next().is_some() => {}
                        result => break result,
                    }
                };
                self.read.extend(live.map(|live| (target.key(), live)));
                result?
            }
        };
        if let Some(refusal) = &receipt.refusal {
            self.notes
                .push(format!("{target} was written whole, since apply refused it: {refusal}"));
        }
        if before != Some(&receipt) {
            self.ledger.receipts.push((target.key(), Some(receipt)));
        }
        Ok(())
    }
}
