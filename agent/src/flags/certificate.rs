//! The flags by which the member gets its certificate for the control plane, and renews it.

use bothy_enrol::{Bootstrap, Policy};
use bothy_flags::common::{SECOND, duration, namespace};

use super::{Error, cluster, credentials, given::Given, settings::servers};
use crate::member::{Credentials, Place};

const KUBECONFIG: &str = "karmada-kubeconfig";
const SERVERS: &str = "karmada-server-addr";
const FILE: &str = "karmada-bootstrap-file";
const TOKEN: &str = "karmada-join-token";
const PINS: &str = "karmada-discovery-token-ca-cert-hash";
const UNPINNED: &str = "karmada-discovery-token-unsafe-skip-ca-verification";
const INTERVAL: &str = "cert-rotation-checking-interval";
const THRESHOLD: &str = "cert-rotation-remaining-time-threshold";
const NAMESPACE: &str = "karmada-kubeconfig-namespace";

pub fn credentials(given: &Given) -> Result<Credentials, Error> {
    let (kubeconfig, servers) = (given.path(KUBECONFIG), given.get(SERVERS, servers)?);
    let token = token(given, kubeconfig.is_some())?;
    if kubeconfig.is_none() && servers.is_empty() {
        if token.is_some() {
            return Err(Error(format!("--{TOKEN} needs --{SERVERS} or --{KUBECONFIG}")));
        }
        if given.text(FILE).is_none() {
            let others = format!("--{FILE}, or --{SERVERS} and --{TOKEN}");
            return Err(Error(format!("--{KUBECONFIG} is required, or else {others}")));
        }
    }
    let pins = credentials::trust(given, PINS, UNPINNED)?.pins;
    let file = given.path(FILE).map(|path| Bootstrap::File(path, pins));
    let bootstrap = Vec::from_iter(file.into_iter().chain(token));
    let enrols = kubeconfig.is_none() || !bootstrap.is_empty();
    let named = cluster::mention(given, "certRotation")?;
    if enrols && named == Some(false) {
        let why = "an agent that enrols renews its certificate too";
        return Err(Error(format!("-certRotation in --controllers is refused: {why}")));
    }
    let policy = Policy {
        pause: duration(given, INTERVAL, SECOND)?,
        threshold: given.get(THRESHOLD, |text| {
            let part = text.parse::<f64>().ok().filter(|part| *part > 0.0 && *part <= 1.0);
            part.ok_or_else(|| "it must be above 0 and at most 1".into())
        })?,
    };
    let policy = (enrols || named == Some(true)).then_some(policy);
    let in_pod = given.text("kubeconfig").is_none();
    let place = Place {
        namespace: given.get(NAMESPACE, namespace)?,
        assigned: in_pod || given.entry(NAMESPACE).is_some(),
    };
    let secret = (policy.is_some() && (place.assigned || kubeconfig.is_some())).then_some(place);
    let context = given.text("karmada-context").filter(|_| kubeconfig.is_some()).map(String::from);
    Ok(Credentials { kubeconfig, context, servers, bootstrap, policy, secret })
}

/// `knows_authority` says that a kubeconfig names one, by which the token's cluster is known.
fn token(given: &Given, knows_authority: bool) -> Result<Option<Bootstrap>, Error> {
    let trust = credentials::trust(given, PINS, UNPINNED)?;
    let Some(token) = credentials::token(given, TOKEN)? else { return Ok(None) };
    if trust.pins.is_empty() && !trust.any && !knows_authority {
        return Err(Error(format!("--{TOKEN} needs --{PINS}, or else --{UNPINNED}")));
    }
    Ok(Some(Bootstrap::Token(token, trust)))
}

/// Warnings for the flags that these settings leave unused.
pub fn idle(given: &Given, credentials: &Credentials) -> Vec<String> {
    let entries = given.entries().filter(|entry| !entry.value.is_empty());
    let warnings = entries.filter_map(|entry| {
        let why = match entry.flag.name {
            INTERVAL | THRESHOLD | NAMESPACE if credentials.policy.is_none() => {
                "certRotation is off"
            }
            PINS if given.text(FILE).is_some() => return None,
            PINS | UNPINNED if given.text(TOKEN).is_none() => "there is no --karmada-join-token",
            UNPINNED if given.is_true(UNPINNED) && given.text(PINS).is_some() => "a hash is given",
            UNPINNED if given.is_true(UNPINNED) => {
                let risk = "whoever knows the token can pose as the control plane";
                return Some(format!("with {}, {risk}", entry.label()));
            }
            "karmada-context" if credentials.kubeconfig.is_none() => {
                "there is no --karmada-kubeconfig"
            }
            _ => return None,
        };
        Some(format!("{} has no effect: {why}", entry.label()))
    });
    warnings.collect()
}
