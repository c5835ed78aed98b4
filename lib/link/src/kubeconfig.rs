//! Reads kubeconfig files.

use std::{os::unix::fs::FileTypeExt, path::Path};

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::{Error, Server};

const MAX_BYTES: u64 = 4 << 20;

/// Loads one context of the kubeconfig at `path`; by default its current one. `server` takes the
/// place of the file's own.
///
/// The result's `proxy_url` is the file's alone: a link reads the environment for each server.
pub async fn load(
    path: &Path,
    context: Option<&str>,
    server: Option<&Server>,
) -> Result<kube::Config, Error> {
    // A YAML error goes on to quote the lines around it, which may hold a key.
    let bad = |why: &dyn std::fmt::Display| {
        Error::Config(format!(
            "kubeconfig {path:?}: {}",
            why.to_string().lines().next().unwrap_or_default()
        ))
    };
    let file = std::fs::metadata(path).map_err(|e| bad(&e))?;
    if file.len() > MAX_BYTES || file.file_type().is_char_device() {
        return Err(bad(&"expected a file of at most 4 MiB"));
    }
    let mut file = Kubeconfig::read_from(path).map_err(|e| bad(&e))?;

    let context =
        context.map(String::from).or(file.current_context.clone()).filter(|name| !name.is_empty());
    let context = context.ok_or_else(|| bad(&"it has no current-context"))?;
    let chosen = file
        .contexts
        .iter()
        .find(|named| named.name == context)
        .and_then(|named| named.context.clone());
    let chosen = chosen.ok_or_else(|| bad(&format!("it has no context named {context:?}")))?;
    // kube would go on anonymously, and every request would then be refused for no visible reason.
    if let Some(user) = chosen.user.filter(|user| !user.is_empty())
        && !file.auth_infos.iter().any(|named| named.name == user)
    {
        return Err(bad(&format!("it has no user named {user:?}")));
    }
    let cluster = file.clusters.iter_mut().find(|named| named.name == chosen.cluster);
    let cluster = cluster.and_then(|named| named.cluster.as_mut());
    let cluster =
        cluster.ok_or_else(|| bad(&format!("it has no cluster named {:?}", chosen.cluster)))?;
    if let Some(server) = server {
        cluster.server = Some(server.to_string());
    }
    let names_a_proxy = cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty());

    let options = KubeConfigOptions { context: Some(context), ..Default::default() };
    let mut config =
        kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|e| bad(&e))?;
    config.proxy_url = config.proxy_url.filter(|_| names_a_proxy);
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "apiVersion: v1\nkind: Config\ncurrent-context: edge\n\
        clusters:\n- name: centre\n  cluster:\n    server: https://api.example:6443\n\
        users:\n- name: node\n  user:\n    token: hunter2\n\
        contexts:\n- name: edge\n  context:\n    cluster: centre\n    user: node\n";

    async fn read(content: &[u8]) -> Result<kube::Config, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        load(file.path(), None, None).await
    }

    #[tokio::test]
    async fn files_saved_on_windows_read_like_clean_ones() {
        let crlf = CLEAN.replace('\n', "\r\n");
        let utf16: Vec<u8> =
            format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in
            [CLEAN.into(), format!("\u{feff}{CLEAN}").into_bytes(), crlf.into_bytes(), utf16]
        {
            let config = read(&content).await.unwrap();
            assert_eq!(config.cluster_url, "https://api.example:6443/");
            assert_eq!(serde_json::to_value(&config.auth_info).unwrap()["token"], "hunter2");
        }
    }

    #[tokio::test]
    async fn errors_name_the_cause_and_never_quote_a_secret() {
        for (content, cause) in [
            (String::new(), "no current-context"),
            (
                CLEAN.replace("current-context: edge", "current-context: gone"),
                "no context named \"gone\"",
            ),
            (CLEAN.replace("user: node", "user: gone"), "no user named \"gone\""),
            (CLEAN.replace("cluster: centre", "cluster: gone"), "no cluster named \"gone\""),
            (CLEAN.replace("token: hunter2", "token: hunter2\n     x: ["), "line"),
            ("[".repeat(100_000), "YAML"),
            ("#".repeat(5 << 20), "4 MiB"),
        ] {
            let error = read(content.as_bytes()).await.unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
