//! Checks a template, and finds its hash.
//!
//! yurt-manager's hash cannot be computed without its Go types. So a template keeps the hash under
//! which the same pod is already known: in the ConfigMap, in the history, or on the nodes.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use bothy_api::static_set::{HASH, is_bare_name};
use bothy_rest::{self as rest, Detail, Rest, Verb, found};
use serde_json::{Value, json};

use super::{
    likeness::{Form, is_adopted},
    objects::{Config, Revision, Set},
    records,
};
use crate::cache::Pod;

/// With a dash and a digest, the longest name of a revision.
const MAX_NAME: usize = 236;
/// How many different hashes on the nodes are tried, when nothing else is known of a set.
const MAX_TRIED: usize = 10;

pub enum Error {
    /// The template, as it is, cannot be rolled out.
    Invalid(String),
    Request(rest::Error),
}

impl From<rest::Error> for Error {
    fn from(error: rest::Error) -> Self {
        Self::Request(error)
    }
}

/// A template that the API server has accepted.
pub struct Release {
    pub digest: String,
    pub hash: String,
    form: Form,
    /// A manifest that is known to be this release's, as the ConfigMap had it.
    published: Option<String>,
    /// Whether the mirror pods that have no hash are this release's, by UID.
    unmarked: HashMap<String, bool>,
}

/// All that is known of a set.
pub struct Sources<'a> {
    pub api: &'a Rest,
    pub set: &'a Set,
    pub config: Option<&'a Config>,
    pub revisions: &'a [Arc<Revision>],
    pub pods: &'a [Arc<Pod>],
}

impl Release {
    /// The manifest to publish. yurt-manager's own stays as it is.
    pub fn manifest(&self, set: &Set) -> Option<String> {
        self.published.clone().or_else(|| records::yaml(&set.render(&self.hash).ok()?))
    }

    pub fn is_run_by(&self, pod: &Pod) -> bool {
        pod.static_hash == self.hash || self.unmarked.get(&pod.uid) == Some(&true)
    }
}

impl Sources<'_> {
    /// Brings `known` up to date. It asks the API server only about what has changed.
    pub async fn update(&self, known: &mut Option<Release>) -> Result<(), Error> {
        let digest = self.set.digest();
        let release = match known.take().filter(|known| known.digest == digest) {
            Some(release) => known.insert(release),
            None => known.insert(self.begin(digest).await?),
        };
        self.follow_config(release).await?;
        if release.hash.is_empty() {
            let earlier = self.earlier_hash(release).await?;
            release.hash = earlier.unwrap_or_else(|| release.digest.clone());
        }
        let mut unmarked = HashMap::new();
        for pod in self.pods.iter().filter(|pod| pod.is_mirror && pod.static_hash.is_empty()) {
            let is_met = match release.unmarked.get(&pod.uid) {
                Some(is_met) => *is_met,
                None => self.whole(pod).await?.is_some_and(|pod| release.form.is_met_by(&pod)),
            };
            unmarked.insert(pod.uid.clone(), is_met);
        }
        release.unmarked = unmarked;
        Ok(())
    }

    async fn begin(&self, digest: String) -> Result<Release, Error> {
        let invalid = |why: &str| Error::Invalid(why.into());
        if !is_bare_name(self.set.manifest()) {
            return Err(invalid("spec.staticPodManifest must be a bare file name"));
        }
        if self.set.metadata.name.len() > MAX_NAME {
            return Err(invalid(&format!("metadata.name has more than {MAX_NAME} characters")));
        }
        let form = self.form(&self.set.render(&digest).map_err(invalid)?, "Strict").await?;
        Ok(Release { digest, hash: String::new(), form, published: None, unmarked: HashMap::new() })
    }

    /// Takes the ConfigMap's hash, if its manifest is the template's pod.
    async fn follow_config(&self, release: &mut Release) -> Result<(), Error> {
        let Some(config) = self.config else { return Ok(()) };
        let (hash, text) = (config.metadata.annotation(HASH), config.data.get(self.set.manifest()));
        let Some(text) = text.filter(|text| release.published.as_ref() != Some(text)) else {
            return Ok(());
        };
        let pod: Value = serde_saphyr::from_str(text).unwrap_or_default();
        if !hash.is_empty()
            && pod["metadata"]["annotations"][HASH] == hash
            && (self.set.render(hash).as_ref() == Ok(&pod)
                || self.is_same(release, &pod, hash).await?)
        {
            (release.hash, release.published) = (hash.into(), Some(text.clone()));
        }
        Ok(())
    }

    async fn earlier_hash(&self, release: &Release) -> Result<Option<String>, Error> {
        let name = records::revision_name(self.set, &release.digest);
        let mut revisions = self.revisions.to_vec();
        revisions.sort_by_key(|one| (one.metadata.name != name, Reverse(one.number)));
        for revision in revisions {
            let hash = revision.metadata.annotation(HASH);
            let is_same = match self.set.render_from(&revision.spec, hash) {
                _ if hash.is_empty() => false,
                _ if revision.metadata.name == name => true,
                Ok(pod) if is_adopted(hash) => {
                    revision.spec["staticPodManifest"] == self.set.manifest()
                        && self.is_same(release, &pod, hash).await?
                }
                _ => false,
            };
            if is_same {
                return Ok(Some(hash.into()));
            }
        }
        if !self.revisions.is_empty() {
            return Ok(None);
        }
        // The set is new to us, as after a restore, and its nodes may not be.
        let marked = self.pods.iter().filter(|pod| pod.is_mirror && !pod.static_hash.is_empty());
        let mut by_hash = BTreeMap::<&str, Vec<&Pod>>::new();
        marked.for_each(|pod| by_hash.entry(&pod.static_hash).or_default().push(pod));
        let mut groups = Vec::from_iter(by_hash.into_values());
        groups.sort_by_key(|pods| Reverse(pods.len()));
        for pod in groups.iter().filter_map(|pods| pods.first()).take(MAX_TRIED) {
            let is_of = |whole: &Value| {
                whole["metadata"]["uid"] == *pod.uid && release.form.is_source_of(whole)
            };
            // A node writes its own mirror pods, and the hash goes to all the others.
            let is_plain = pod.static_hash.len() <= 16 && is_bare_name(&pod.static_hash);
            if is_plain && self.whole(pod).await?.as_ref().is_some_and(is_of) {
                return Ok(Some(pod.static_hash.clone()));
            }
        }
        Ok(None)
    }

    async fn is_same(&self, release: &Release, pod: &Value, hash: &str) -> Result<bool, Error> {
        match self.form(pod, "Ignore").await {
            Ok(form) => Ok(release.form.is_release(&form, hash)),
            Err(Error::Invalid(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// By a dry run. As a PodTemplate it is checked and defaulted, but nothing is injected into it.
    async fn form(&self, pod: &Value, unknown_fields: &str) -> Result<Form, Error> {
        let path = format!(
            "/api/v1/namespaces/{}/podtemplates?dryRun=All&fieldValidation={unknown_fields}",
            self.set.metadata.namespace
        );
        let template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
        let body = json!({"metadata": {"name": "bothy-dry-run"}, "template": template});
        match self.api.write::<Value>(Verb::Create, &path, &body, Detail::Whole).await {
            Ok(answer) => Ok(Form::new(pod, &answer["template"])),
            Err(rest::Error { code: 400 | 403 | 413 | 422, message, .. }) => {
                Err(Error::Invalid(format!("The API server refuses the template: {message}")))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn whole(&self, pod: &Pod) -> rest::Result<Option<Value>> {
        found(self.api.get(&pod.path()).await)
    }
}
