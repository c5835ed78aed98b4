//! Reads kubeconfig files.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_daemon::BoxError;
use kube::config::{AuthInfo, Context, KubeConfigOptions, Kubeconfig};

use crate::{Error, Server, unsaved};

pub(crate) const MAX_BYTES: u64 = 4 << 20;

/// Loads one context of the kubeconfig at `path`; by default its current one. `server` takes the
/// place of the file's own.
///
/// The result's `proxy_url` is the file's alone: a link reads the environment for each server.
pub async fn load(
    path: &Path,
    context: Option<&str>,
    server: Option<&Server>,
) -> Result<kube::Config, Error> {
    let file = parse(path).map_err(|e| unusable(path, &e))?;
    let Chosen { mut config, names_a_proxy, .. } = choose(file, path, context, server).await?;
    config.proxy_url = config.proxy_url.filter(|_| names_a_proxy);
    Ok(config)
}

/// One context of a kubeconfig.
pub struct Chosen {
    /// Its `proxy_url` is the file's, or else the environment's.
    pub config: kube::Config,
    /// The context as the file has it.
    pub context: Context,
    /// Whether the file names a proxy.
    pub names_a_proxy: bool,
}

/// Loads one context of several kubeconfigs. As in kubectl, the first to set a value wins.
pub async fn load_merged(paths: &[PathBuf], context: Option<&str>) -> Result<Chosen, Error> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let mut file = parse(path).map_err(|e| unusable(path, &e))?;
        file.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(file).map_err(|e| unusable(path, &e))?;
    }
    choose(merged, std::env::join_paths(paths).unwrap_or_default().as_ref(), context, None).await
}

/// A YAML error goes on to quote the lines around it, which may hold a key.
fn unusable(path: &Path, why: &dyn std::fmt::Display) -> Error {
    let why = why.to_string();
    Error::Config(format!("kubeconfig {path:?}: {}", why.lines().next().unwrap_or_default()))
}

async fn choose(
    mut file: Kubeconfig,
    path: &Path,
    context: Option<&str>,
    server: Option<&Server>,
) -> Result<Chosen, Error> {
    let bad = |why: &dyn std::fmt::Display| unusable(path, why);
    embed_unsaved(&mut file);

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
    if let Some(user) = chosen.user.clone().filter(|user| !user.is_empty())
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
    tidy_token(&mut config.auth_info).map_err(|why| bad(&why))?;
    Ok(Chosen { config, context: chosen, names_a_proxy })
}

/// The server of the current context. It reads no credentials, and runs no plugin.
pub fn server(path: &Path) -> Result<String, String> {
    // A YAML error goes on to quote the lines around it, which may hold a key.
    let file = parse(path).map_err(|why| why.to_string().lines().take(1).collect::<String>())?;
    let context = file.contexts.iter().find(|it| Some(&it.name) == file.current_context.as_ref());
    let name = context.and_then(|it| Some(&it.context.as_ref()?.cluster));
    let cluster = file.clusters.iter().find(|it| Some(&it.name) == name);
    let server = cluster.and_then(|it| it.cluster.as_ref()?.server.clone());
    server.ok_or_else(|| "its current context names no server".into())
}

/// The kubeconfig at `path`, and the certificates, keys and tokens that it names.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let Kubeconfig { clusters, auth_infos, .. } = parse(path).unwrap_or_default();
    let authorities = clusters.into_iter().filter_map(|named| named.cluster?.certificate_authority);
    let users = auth_infos.into_iter().filter_map(|named| named.auth_info);
    let proofs = users.flat_map(|user| [user.client_certificate, user.client_key, user.token_file]);
    authorities.chain(proofs.flatten()).map(PathBuf::from).chain([path.into()]).collect()
}

/// kube reads the files that a kubeconfig names from the disk alone.
fn embed_unsaved(file: &mut Kubeconfig) {
    let take = |name: &mut Option<String>| {
        let content = unsaved::get(name.as_ref()?.as_ref())?;
        *name = None;
        Some(BASE64_STANDARD.encode(content))
    };
    for cluster in file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        if let Some(data) = take(&mut cluster.certificate_authority) {
            cluster.certificate_authority_data.get_or_insert(data);
        }
    }
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        if let Some(data) = take(&mut user.client_certificate) {
            user.client_certificate_data.get_or_insert(data);
        }
        if let Some(data) = take(&mut user.client_key) {
            user.client_key_data.get_or_insert(data.into());
        }
    }
}

/// `text` as if it were at `path`, beside the certificates and keys that it names.
fn parse_unsaved(text: &str, path: &Path) -> Result<Kubeconfig, BoxError> {
    let mut file = Kubeconfig::from_yaml(text)?;
    let clusters = file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    let users = file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut());
    let proofs = users.flat_map(|user| [&mut user.client_certificate, &mut user.client_key]);
    for name in clusters.map(|cluster| &mut cluster.certificate_authority).chain(proofs).flatten() {
        *name = path.with_file_name(&name).to_string_lossy().into();
    }
    Ok(file)
}

fn parse(path: &Path) -> Result<Kubeconfig, BoxError> {
    if let Some(text) = unsaved::get(path) {
        return parse_unsaved(&text, path);
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err("expected a file of at most 4 MiB".into());
    }
    // kube panics on half a UTF-16 character.
    if bytes.len() % 2 == 1 && matches!(bytes[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return Err("its UTF-16 text is cut short".into());
    }
    // Only from a path does kube resolve the files that it names, but a pipe reads only once.
    if path.is_file() {
        return Ok(Kubeconfig::read_from(path)?);
    }
    Ok(Kubeconfig::from_yaml(str::from_utf8(&bytes)?)?)
}

/// kube sends a token as it finds it. With a line end, which editors add, an inline token makes
/// it panic and a token file fails every request.
fn tidy_token(user: &mut AuthInfo) -> Result<(), &'static str> {
    let fields = serde_json::to_value(&user).unwrap_or_default();
    let inline = fields["token"].as_str().filter(|token| !token.trim().is_empty());
    let file = user.token_file.as_ref().filter(|_| inline.is_none());
    let in_file = file.and_then(|path| std::fs::read_to_string(path).ok());
    user.token = None;
    let Some(found) = inline.or(in_file.as_deref()) else { return Ok(()) };
    let token = found.trim_start_matches('\u{feff}').trim();
    if token.contains(char::is_control) {
        return Err("its token has a line break or another control character in it");
    }
    if file.is_some() && token == found {
        return Ok(());
    }
    user.token = Some(token.into());
    user.token_file = None;
    Ok(())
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
    async fn a_pipe_is_read_and_checked_like_a_file() {
        use std::{io::Write, os::fd::AsRawFd};
        for (content, good) in [(CLEAN.as_bytes(), true), (b"\xff\xfea\0p", false)] {
            let (reader, mut writer) = std::io::pipe().unwrap();
            writer.write_all(content).unwrap();
            drop(writer);
            let path = format!("/dev/fd/{}", reader.as_raw_fd());
            assert_eq!(load(path.as_ref(), None, None).await.is_ok(), good);
        }
    }

    #[tokio::test]
    async fn half_a_utf16_character_is_an_error() {
        assert!(read(b"\xff\xfea\0p").await.unwrap_err().to_string().contains("cut short"));
    }

    #[tokio::test]
    async fn a_token_loses_its_line_end_and_a_bare_token_file_stays_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let from_file = format!("token: ''\n    tokenFile: {}", file.path().display());
        for (user, in_file, inline) in [
            ("token: |\n      hunter2", "", Some("hunter2")),
            (&from_file, "\u{feff}hunter2\r\n", Some("hunter2")),
            (&from_file, "hunter2", None),
        ] {
            std::fs::write(&file, in_file).unwrap();
            let config = read(CLEAN.replace("token: hunter2", user).as_bytes()).await.unwrap();
            assert_eq!(serde_json::to_value(&config.auth_info).unwrap()["token"].as_str(), inline);
            assert_eq!(config.auth_info.token_file.is_some(), inline.is_none());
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
            (CLEAN.replace("hunter2", r#""hunter2\nmore""#), "line break"),
            ("[".repeat(100_000), "YAML"),
            ("#".repeat(5 << 20), "4 MiB"),
        ] {
            let error = read(content.as_bytes()).await.unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
