//! Finds an image's registry logins in Docker's configuration, as kubelet would.

use std::path::PathBuf;

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use crate::pod::string;

/// Where a kubelet with the usual root directory looks for registry logins.
pub const KUBELET_LOGINS: &[&str] = &[
    "/var/lib/kubelet/config.json",
    "/root/.docker/config.json",
    "/.docker/config.json",
    "/var/lib/kubelet/.dockercfg",
    "/root/.dockercfg",
    "/.dockercfg",
];
const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
    pub token: String,
}

/// The content of the first of `files` that can be read.
pub async fn of_node(files: &[PathBuf]) -> Option<Vec<u8>> {
    for file in files {
        if let Ok(content) = tokio::fs::read(file).await {
            return Some(content);
        }
    }
    None
}

/// The logins in one configuration that are meant for `image`, the most particular first.
pub fn for_image(configuration: &[u8], image: &str) -> Vec<Login> {
    let all: Value = serde_json::from_slice(configuration).unwrap_or_default();
    let entries = all.get("auths").unwrap_or(&all).as_object().into_iter().flatten();
    let mut found: Vec<_> = entries.filter(|(key, _)| covers(key, image)).collect();
    found.sort_by_key(|(key, _)| std::cmp::Reverse(place(key).1.len()));
    found.into_iter().filter_map(|(_, entry)| login(entry)).collect()
}

fn login(entry: &Value) -> Option<Login> {
    let joined = BASE64_STANDARD_NO_PAD.decode(string(&entry["auth"]).trim().trim_end_matches('='));
    let joined = String::from_utf8(joined.ok()?).ok()?;
    let apart = (string(&entry["username"]), string(&entry["password"]));
    let (user, password) = joined.split_once(':').unwrap_or(apart);
    let token = string(&entry["identitytoken"]);
    let login = || Login { user: user.into(), password: password.into(), token: token.into() };
    (!user.is_empty() || !token.is_empty()).then(login)
}

/// The host and the path that a key names.
fn place(key: &str) -> (&str, &str) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = ["v1/", "v2/"].iter().find_map(|api| path.strip_prefix(api)).unwrap_or(path);
    (host.strip_prefix("index.").filter(|rest| *rest == DOCKER_HUB).unwrap_or(host), path)
}

fn covers(key: &str, image: &str) -> bool {
    let has_host = |(host, _): &(&str, &str)| host.contains(['.', ':']) || *host == "localhost";
    let (host, path) = image.split_once('/').filter(has_host).unwrap_or((DOCKER_HUB, image));
    let (pattern, prefix) = place(key);
    let [(pattern, wanted_port), (host, port)] =
        [pattern, place(host).0].map(|name| name.rsplit_once(':').unwrap_or((name, "")));
    let fits = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
        Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == label,
    };
    port == wanted_port
        && path.starts_with(prefix)
        && pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(fits)
}
