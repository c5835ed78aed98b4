//! The flags that say how the node comes by its credentials.

use std::{collections::BTreeSet, path::PathBuf};

use bothy_enrol::{Bootstrap, Pin, Token, Trust};

use super::{Error, given::Given, settings::directory, values};

const KUBELET_FLAGS: [&str; 2] = ["kubelet-ca-file", "kubelet-client-certificate"];
const PINS: &str = "discovery-token-ca-cert-hash";
const UNSAFE: &str = "discovery-token-unsafe-skip-ca-verification";
const ORGANIZATIONS: &str = "hub-cert-organizations";

#[derive(Debug, PartialEq)]
pub enum Credentials {
    Kubeconfig(PathBuf),
    /// Kubelet's files, which kubelet renews.
    Kubelet {
        authority: PathBuf,
        certificate: PathBuf,
    },
    /// A certificate of the agent's own.
    Enrolled,
}

/// How the agent asks for a client certificate: its own, or one in place of a lent one that fails.
#[derive(Debug, PartialEq)]
pub struct Enrolment {
    pub offers: Vec<Bootstrap>,
    pub trust: Trust,
    pub organizations: BTreeSet<String>,
}

impl Credentials {
    pub(super) fn new(given: &Given, has_servers: bool) -> Result<Self, Error> {
        let kubelet = given.get("bootstrap-mode", |mode| match mode {
            "" | "token" => Ok(false),
            "kubeletcertificate" => Ok(true),
            _ => Err("expected token or kubeletcertificate".into()),
        })?;
        let chosen = ["join-token", "bootstrap-file", "bootstrap-mode"]
            .into_iter()
            .find(|name| given.text(name).is_some());
        let chosen = match (given.path("node-kubeconfig"), chosen) {
            (Some(_), _) if given.text("bootstrap-mode").is_some() => {
                return Err(Error("give either --node-kubeconfig or --bootstrap-mode".into()));
            }
            (Some(path), _) => return Ok(Self::Kubeconfig(path)),
            (None, Some(chosen)) => chosen,
            (None, None) => {
                return Err(Error(
                    "the node role needs credentials: give --node-kubeconfig, --bootstrap-file, \
                     --join-token or --bootstrap-mode"
                        .into(),
                ));
            }
        };
        if !has_servers && (kubelet || chosen != "bootstrap-file") {
            let name = if kubelet { "bootstrap-mode" } else { chosen };
            return Err(Error(format!("--server-addr is required with --{name}")));
        }
        if kubelet {
            let [authority, certificate] = KUBELET_FLAGS.map(|name| {
                given.get(name, |path| std::path::absolute(path).map_err(|why| why.to_string()))
            });
            return Ok(Self::Kubelet { authority: authority?, certificate: certificate? });
        }
        let trust = trust(given, PINS, UNSAFE)?;
        let unpinned = trust.pins.is_empty() && !trust.any;
        if token(given, "join-token")?.is_some() && unpinned && !knows_authority(given)? {
            return Err(Error(format!("--join-token needs --{PINS}, or else --{UNSAFE}")));
        }
        Ok(Self::Enrolled)
    }

    pub(super) fn warnings(&self, given: &Given) -> Vec<String> {
        let unused = KUBELET_FLAGS.into_iter().filter(|_| !matches!(self, Self::Kubelet { .. }));
        let idle = unused.filter_map(|name| given.entry(name)).filter(|it| !it.value.is_empty());
        let why = "--bootstrap-mode is not kubeletcertificate";
        idle.map(|it| format!("{} has no effect: {why}", it.label())).collect()
    }
}

impl Default for Enrolment {
    fn default() -> Self {
        let trust = Trust { known: true, ..Trust::default() };
        Self { offers: Vec::new(), trust, organizations: BTreeSet::new() }
    }
}

impl Enrolment {
    pub(super) fn new(given: &Given) -> Result<Self, Error> {
        let trust = trust(given, PINS, UNSAFE)?;
        let file =
            given.path("bootstrap-file").map(|path| Bootstrap::File(path, trust.pins.clone()));
        let token = token(given, "join-token")?.map(|token| Bootstrap::Token(token, trust.clone()));
        let organizations = given.get(ORGANIZATIONS, organizations)?;
        Ok(Self { offers: file.into_iter().chain(token).collect(), trust, organizations })
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.trust.any.then(|| match self.trust.pins.len() {
            0 => format!("with --{UNSAFE}, whoever knows the token can pose as the cluster"),
            _ => format!("--{UNSAFE} has no effect: --{PINS} is given"),
        })
    }
}

/// YurtHub 1.3 was given tokens without hashes. The CA that it left does the same work.
fn knows_authority(given: &Given) -> Result<bool, Error> {
    let holds = |flag| Ok(given.get(flag, directory)?.join("pki/ca.crt").is_file());
    Ok(holds("root-dir")? || holds("yurthub-dir")?)
}

/// Not by `Given::get`, whose error quotes the value.
pub(super) fn token(given: &Given, name: &str) -> Result<Option<Token>, Error> {
    let Some(entry) = given.entry(name).filter(|it| !it.value.is_empty()) else { return Ok(None) };
    let invalid = |why| Error(format!("invalid value for {}: {why}", entry.label()));
    entry.value.parse().map(Some).map_err(invalid)
}

pub(super) fn trust(given: &Given, pins: &str, skip: &str) -> Result<Trust, Error> {
    let parse = |list: &str| values::items(list).map(|pin| Ok(pin.parse::<Pin>()?)).collect();
    Ok(Trust { pins: given.get(pins, parse)?, known: true, any: given.is_true(skip) })
}

fn organizations(list: &str) -> Result<BTreeSet<String>, String> {
    let names: BTreeSet<_> = values::items(list).map(String::from).collect();
    if names.contains("system:masters") {
        return Err("no API server lets a request ask for system:masters".into());
    }
    Ok(names)
}
