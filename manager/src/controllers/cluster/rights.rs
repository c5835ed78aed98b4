//! A member's rights, as `deploy/rbac/member.yaml` has them.
//!
//! What is missing is made. Only what the manager has made is put right after an edit.

use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, Result, anyhow};
use bothy_api::names::label::{MADE_BY, MEMBER};
use bothy_interpreter::{files::documents, text};
use bothy_rest::{Detail, Error, Rest, Verb, escape, found};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    cache::{Cache, Cached, Needed, Source},
    context::Context,
    events::fingerprint,
};

const FILE: &str = include_str!("../../../../deploy/rbac/member.yaml");
const MAKER: &str = "manager";
const ROOT: &str = "/apis/rbac.authorization.k8s.io/v1";
const COLLECTIONS: [&str; 4] = [
    "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "/apis/rbac.authorization.k8s.io/v1/roles",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "/apis/rbac.authorization.k8s.io/v1/rolebindings",
];

/// The namespaces, roles and bindings of this member, in the order in which they are made.
pub fn objects(member: &str) -> Result<Vec<Value>> {
    // As JSON, since YAML would take a name such as `123` or `no` for something else.
    static JSON: LazyLock<Option<String>> =
        LazyLock::new(|| Some(json!(documents(FILE.as_bytes()).ok()?).to_string()));
    let all = JSON.as_ref().ok_or_else(|| anyhow!("the built-in member.yaml cannot be read"))?;
    Ok(serde_json::from_str(&all.replace("member1", member))?)
}

/// Whose rights an object of this name holds. `bothy token create` makes the second sort.
pub fn holder(name: &str) -> Option<&str> {
    match name.split(':').collect::<Vec<_>>()[..] {
        [
            "system",
            "karmada",
            member,
            "agent" | "agent-election" | "agent-secret" | "agent-work",
        ]
        | ["bothy", member, "name-check"] => Some(member),
        _ => None,
    }
}

/// A role or a binding.
#[derive(PartialEq)]
pub struct Right {
    path: String,
    member: Option<String>,
    pub is_ours: bool,
    is_helms: bool,
    content: u64,
}

impl Right {
    fn of(plural: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let (name, labels) = (text(&metadata["name"]), &metadata["labels"]);
        let is_helms = metadata["annotations"]["meta.helm.sh/release-name"].is_string();
        let place = match text(&metadata["namespace"]) {
            "" => String::new(),
            namespace => format!("/namespaces/{namespace}"),
        };
        let member = holder(name);
        Self {
            path: format!("{ROOT}{place}/{plural}/{}", escape(name)),
            is_ours: labels[MADE_BY] == MAKER && labels[MEMBER].as_str() == member && !is_helms,
            member: member.map(Into::into),
            is_helms,
            content: content(object),
        }
    }
}

/// A digest of what it grants, whatever the order of the fields.
fn content(object: &Value) -> u64 {
    let mut content = json!([object["rules"], object["roleRef"], object["subjects"]]);
    content.sort_all_objects();
    fingerprint(&content)
}

/// A [`Right`] from one of [`COLLECTIONS`].
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
struct Of<const KIND: usize>(Arc<Right>);

impl<const KIND: usize> From<Value> for Of<KIND> {
    fn from(object: Value) -> Self {
        let plural = COLLECTIONS[KIND].rsplit('/').next().unwrap_or_default();
        Self(Arc::new(Right::of(plural, &object)))
    }
}

impl<const KIND: usize> Cached for Of<KIND> {
    const SOURCE: Source = Source::BuiltIn(COLLECTIONS[KIND]);

    fn group(&self) -> Option<&str> {
        self.0.member.as_deref()
    }

    /// Those that were applied by hand have no label to select by.
    fn is_wanted(&self) -> bool {
        self.0.member.is_some()
    }
}

pub struct Rights {
    api: Rest,
    caches: (Cache<Of<0>>, Cache<Of<1>>, Cache<Of<2>>, Cache<Of<3>>),
}

impl Rights {
    pub fn new(context: &Context) -> Self {
        let caches = (context.cache(), context.cache(), context.cache(), context.cache());
        Self { api: context.api.clone(), caches }
    }

    pub fn needed(&self) -> [&dyn Needed; 4] {
        let (a, b, c, d) = &self.caches;
        [a, b, c, d]
    }

    /// Calls `each` with the member of every right that changes.
    pub async fn follow(&self, each: impl Fn(&str)) {
        async fn one<T: Cached>(cache: &Cache<T>, each: &impl Fn(&str)) {
            cache
                .follow(|old, new| new.or(old).and_then(T::group).into_iter().for_each(each))
                .await;
        }
        let (a, b, c, d) = &self.caches;
        tokio::join!(one(a, &each), one(b, &each), one(c, &each), one(d, &each));
    }

    /// Bindings first.
    fn of(&self, member: &str) -> Vec<Arc<Right>> {
        fn one<const KIND: usize>(cache: &Cache<Of<KIND>>, member: &str) -> Vec<Arc<Right>> {
            cache.group(member).iter().map(|right| right.0.clone()).collect()
        }
        let (a, b, c, d) = &self.caches;
        [one(d, member), one(c, member), one(b, member), one(a, member)].concat()
    }

    /// Sees to the roles and bindings among `objects`.
    pub async fn grant(&self, member: &str, objects: Vec<Value>) -> Result<()> {
        let present = self.of(member);
        let mut versions: [String; 4] = Default::default();
        for mut object in objects {
            let plural = format!("{}s", text(&object["kind"]).to_lowercase());
            let is_its = |path: &&str| path.rsplit('/').next() == Some(&plural);
            let Some(kind) = COLLECTIONS.iter().position(is_its) else { continue };
            object["metadata"]["labels"] =
                json!({MADE_BY: MAKER, MEMBER: member, "karmada.io/system": "true"});
            let Right { path, content, .. } = Right::of(&plural, &object);
            let written = match present.iter().find(|live| live.path == path) {
                Some(live) if !live.is_ours || live.content == content => continue,
                Some(_) => match self.api.write_tersely(Verb::Replace, &path, &object).await {
                    // A binding's role cannot be changed. Its deletion brings another look.
                    Err(Error { code: 422, .. }) => {
                        delete(&self.api, &path).await?;
                        continue;
                    }
                    written => written,
                },
                None => {
                    let collection = path.rsplit_once('/').unwrap_or_default().0;
                    self.api.write_tersely(Verb::Create, collection, &object).await
                }
            };
            match written {
                Ok(written) => versions[kind] = written.version,
                Err(Error { code: 409, .. }) => {}
                Err(error) => {
                    let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
                    return Err(error).context(format!("cannot write the {kind} {name}"));
                }
            }
        }
        let ((a, b, c, d), [w, x, y, z]) = (&self.caches, &versions);
        tokio::join!(a.reaches(w), b.reaches(x), c.reaches(y), d.reaches(z));
        Ok(())
    }

    /// Deletes those that are `chosen`, but for Helm's.
    pub async fn revoke(&self, member: &str, chosen: impl Fn(&Right) -> bool) -> Result<()> {
        for right in self.of(member).iter().filter(|right| !right.is_helms && chosen(right)) {
            delete(&self.api, &right.path).await.context("cannot remove the member's rights")?;
        }
        Ok(())
    }
}

/// Deletes an object, if it is there.
pub async fn delete(api: &Rest, path: &str) -> bothy_rest::Result<()> {
    found(api.write::<IgnoredAny>(Verb::Delete, path, &json!({}), Detail::Whole).await).map(drop)
}
