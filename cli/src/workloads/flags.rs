//! What several of these commands take.

use anyhow::{Context, Result, bail, ensure};
pub use bothy_flags::common::namespace;
use bothy_policy::scope::{SKIPPED_NAMESPACES, Scope};
use clap::Args;

use crate::{connect::Api, objects::some};

pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

/// The manager's flags that keep objects at the control plane.
#[derive(Args)]
#[command(next_help_heading = "As given to the manager")]
pub struct Skipped {
    /// Regular expressions for the namespaces that are not propagated
    #[arg(long, value_name = "LIST", default_value = SKIPPED_NAMESPACES)]
    skipped_propagating_namespaces: String,
    /// The APIs that are not propagated
    #[arg(long, value_name = "LIST", default_value = "", hide_default_value = true)]
    skipped_propagating_apis: String,
}

impl Skipped {
    pub fn scope(&self) -> Result<Scope> {
        Scope::without_namespaces(&self.skipped_propagating_namespaces)
            .context("--skipped-propagating-namespaces")?
            .without_apis(&self.skipped_propagating_apis)
            .context("--skipped-propagating-apis")
    }
}

/// The namespace of what names none: the flag's, or the context's.
pub fn home<'a>(flag: Option<&'a str>, api: Option<&'a Api>) -> &'a str {
    flag.or(api.and_then(|api| api.namespace.as_deref())).unwrap_or("default")
}

/// Whether `text` can be an object's name, which is one segment of a path.
pub fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

/// The kind and the names in `KIND NAME...` or `KIND/NAME...`.
pub fn kind_and_names(words: &[String]) -> Result<(&str, Vec<&str>)> {
    let (first, rest) = words.split_first().context("name a kind, such as deployments")?;
    let (kind, names) = match first.split_once('/') {
        None => (first.as_str(), Vec::from_iter(rest.iter().map(String::as_str))),
        Some((kind, _)) => {
            let names = words.iter().map(|word| word.strip_prefix(kind)?.strip_prefix('/'));
            let names = names.collect::<Option<_>>();
            (kind, names.context("write KIND NAME... or KIND/NAME..., with one kind")?)
        }
    };
    ensure!(!kind.is_empty() && !kind.contains(','), "name one kind, such as deployments");
    match names.iter().find(|name| !is_name(name)) {
        Some(name) => bail!("{name:?} is no name of an object"),
        None => Ok((kind, names)),
    }
}

/// Refuses those of `wanted` that are not among the `known` members.
pub fn check_members(wanted: &[String], known: &[&str]) -> Result<()> {
    let unknown = wanted.iter().map(String::as_str).filter(|name| !known.contains(name));
    let unknown = Vec::from_iter(unknown).join(" or ");
    let known = if known.is_empty() { "none".into() } else { some(known.iter().copied()) };
    ensure!(unknown.is_empty(), "there is no cluster {unknown}. There are: {known}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_named_as_for_kubectl() {
        for (line, meant) in [
            ("deploy", Some("deploy:")),
            ("deploy a b", Some("deploy:a,b")),
            ("roles/system:a roles/b", Some("roles:system:a,b")),
            ("deploy/a b", None),
            ("deploy/a svc/b", None),
            ("deploy svc/b", None),
            ("deploy,svc", None),
            ("deploy/", None),
            ("deploy ..", None),
            ("/a", None),
        ] {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            let found =
                kind_and_names(&words).map(|(kind, all)| format!("{kind}:{}", all.join(",")));
            assert_eq!(found.ok().as_deref(), meant, "{line}");
        }
    }
}
