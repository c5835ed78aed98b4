//! Finds where the running kubelet sends its requests, whatever started it.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use bothy_api::status::Check;
use bothy_flags::values;
use bothy_link::kubeconfig;
use http::Uri;

const NAME: &str = "kubelet";
const JOIN: &str = "`bothy join` puts it behind the agent";

/// `hub` is the agent's plain port, if the agent has said.
pub async fn check(hub: Option<SocketAddr>) -> Check {
    let Some(process) = kubelet() else {
        return match hub {
            Some(_) => Check::failed(
                NAME,
                "none runs, or this user cannot see it",
                "see `systemctl status kubelet`",
            ),
            None => Check::skipped(NAME, "none runs here"),
        };
    };
    let line = fs::read(process.join("cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    let Some(path) = last_value(line.split('\0'), "--kubeconfig").filter(|path| !path.is_empty())
    else {
        return Check::failed(NAME, "it has no --kubeconfig, and so no API server", JOIN);
    };
    // As kubelet sees it, which may be from a container.
    let seen = match path.strip_prefix('/') {
        Some(absolute) => process.join("root").join(absolute),
        None => process.join("cwd").join(path),
    };
    let file = if seen.exists() { &seen } else { Path::new(path) };
    match kubeconfig::server(file) {
        Ok(server) => judge(path, &server, hub),
        Err(error) => {
            Check::warning(NAME, format!("cannot read its {path}: {error}"), "try it as root")
        }
    }
}

fn judge(path: &str, server: &str, hub: Option<SocketAddr>) -> Check {
    let uri = server.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"));
    let plain =
        uri.and_then(|uri| Some(SocketAddr::new(values::ip(uri.host()?).ok()?, uri.port_u16()?)));
    let detail = format!("its {path} names {server}");
    match (plain, hub) {
        (Some(plain), Some(hub)) if plain == hub => Check::ok(NAME, format!("{detail}, the hub")),
        (Some(_), None) => {
            let remedy =
                "it has no API server while the agent is down: start that, or `bothy reset`";
            Check::failed(NAME, detail, remedy)
        }
        (_, Some(hub)) => Check::failed(NAME, format!("{detail}, and not http://{hub}"), JOIN),
        (None, None) => {
            Check::warning(NAME, format!("{detail}, so it is not behind the agent"), JOIN)
        }
    }
}

/// The directory in /proc of the kubelet that shares our loopback.
fn kubelet() -> Option<PathBuf> {
    let network = |process: &Path| fs::read_link(process.join("ns/net")).ok();
    let ours = network("/proc/self".as_ref());
    let mut processes = fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path());
    processes.find(|process| {
        fs::read_to_string(process.join("comm")).is_ok_and(|name| name.trim() == NAME)
            && network(process).is_none_or(|theirs| Some(theirs) == ours)
    })
}

/// As in Go's programs, the last counts.
fn last_value<'a>(mut words: impl Iterator<Item = &'a str>, flag: &str) -> Option<&'a str> {
    let mut value = None;
    while let Some(word) = words.next() {
        match word.strip_prefix(flag) {
            Some("") => value = words.next(),
            Some(rest) => value = rest.strip_prefix('=').or(value),
            None => {}
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use bothy_api::status::Outcome::{Failed, Ok, Warning};

    use super::*;

    #[test]
    fn the_last_kubeconfig_counts() {
        for (line, value) in [
            (
                "kubelet --bootstrap-kubeconfig=a --kubeconfig=b --kubeconfig c --kubeconfigs=d",
                Some("c"),
            ),
            ("kubelet --kubeconfig b --kubeconfig=", Some("")),
            ("kubelet --bootstrap-kubeconfig=a", None),
        ] {
            assert_eq!(last_value(line.split(' '), "--kubeconfig"), value, "{line}");
        }
    }

    #[test]
    fn only_the_hubs_own_port_passes() {
        let hub = "127.0.0.1:10261".parse().ok();
        for (server, hub, result) in [
            ("http://127.0.0.1:10261", hub, Ok),
            ("http://localhost:10261/", hub, Ok),
            ("http://127.0.0.1:10262", hub, Failed),
            ("https://127.0.0.1:10261", hub, Failed),
            ("http://127.0.0.1:10261", None, Failed),
            ("https://api.example:6443", None, Warning),
        ] {
            assert_eq!(judge("file", server, hub).result, result, "{server}");
        }
    }
}
