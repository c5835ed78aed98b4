//! The agent's configuration file, to which a join adds.

use std::{
    fs,
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bothy_flags::values;
use serde_json::{Map, Value};

pub const PATH: &str = "/etc/bothy/agent.yaml";
pub const TEMPLATE: &str = include_str!("../../../systemd/agent.yaml");
const MAX_BYTES: u64 = 1 << 20;
const CREDENTIALS: [&str; 4] =
    ["node-kubeconfig", "bootstrap-mode", "bootstrap-file", "join-token"];

/// Flags of the agent, with their values.
pub type Settings = Vec<(&'static str, String)>;

pub struct Config {
    pub content: Vec<u8>,
    /// The lines that are new. They hold no secret, which the others may.
    pub added: String,
    settings: Map<String, Value>,
}

impl Config {
    /// `old` with those of `wanted` that it lacks. What it has is never changed.
    pub fn merge(old: &[u8], wanted: &Settings) -> Result<Self> {
        let before = parse(old).context(PATH)?;
        let named = |(key, value): (&String, &Value)| (key.replace('_', "-"), value.clone());
        let mut settings: Map<_, _> = before.iter().map(named).collect();
        let is_wanted = |key: &str| wanted.iter().any(|(name, _)| *name == key);
        if let Some(key) =
            CREDENTIALS.iter().find(|key| settings.contains_key(**key) && !is_wanted(key))
        {
            bail!("{PATH} gives the agent other credentials: take {key} out of it");
        }
        let mut added = String::new();
        for (key, value) in wanted {
            match settings.insert((*key).into(), value.clone().into()).as_ref().map(text) {
                None => added += &line(key, &value.clone().into()),
                Some(set) => ensure!(
                    set == *value,
                    "{PATH} has {key}: {set}, but this join needs {value}. Change or remove that line"
                ),
            }
        }
        let more = format!("\n# Added by `bothy join`.\n{added}");
        let mut content = [old, more.as_bytes()].concat();
        // Nothing can be appended to JSON or UTF-16.
        if !parse(&content).is_ok_and(|after| after.len() == settings.len()) {
            let lines: String = before.iter().map(|(key, value)| line(key, value)).collect();
            content = (lines + &more).into();
        }
        Ok(Self { content, added, settings })
    }

    pub fn get(&self, key: &str, default: &str) -> String {
        self.settings.get(key).map(text).filter(|it| !it.is_empty()).unwrap_or(default.into())
    }

    /// Where a client on the node finds the port that these two keys set.
    pub fn address(&self, ip: &str, port: &str, default: &str) -> Result<SocketAddr> {
        let bad = |key: &str| anyhow!("{PATH}: {key} is not valid");
        let ip = match values::ip(&self.get(ip, "127.0.0.1")).map_err(|_| bad(ip))? {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        Ok(SocketAddr::new(ip, self.get(port, default).parse().map_err(|_| bad(port))?))
    }
}

/// The content of a small file, if there is one.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() || found.len() > MAX_BYTES => {
            bail!("{path:?} is not a file of at most 1 MiB")
        }
        _ => fs::read(path).map(Some).with_context(|| format!("cannot read {path:?}")),
    }
}

/// The YAML mappings of a file as one, which may be empty.
pub fn parse(mut content: &[u8]) -> Result<Map<String, Value>> {
    // A snippet might show a token.
    let options = serde_saphyr::options! { with_snippet: false };
    let mut all = Map::new();
    for parsed in serde_saphyr::read_with_options(&mut content, options) {
        let settings = match parsed
            .map_err(|e| anyhow!(e.render_with_formatter(&serde_saphyr::UserMessageFormatter)))?
        {
            Value::Null => continue,
            Value::Object(settings) => settings,
            _ => bail!("expected lines such as `key: value`"),
        };
        for (key, value) in settings {
            ensure!(all.insert(key.clone(), value).is_none(), "two documents have the key {key}");
        }
    }
    Ok(all)
}

fn line(key: &str, value: &Value) -> String {
    format!("{key}: {value}\n")
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
