//! Turns the flags given into settings that are known to be in range and to fit together.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use bothy_daemon::logging::Format;
use bothy_flags::common;
use bothy_hub::{FilterSettings, SharedResource};
use bothy_link::{Balance, Heartbeat, Server};

use super::{
    Credentials, Enrolment, Error, certificate,
    cluster::{self, Controllers},
    filters,
    flag::Role,
    given::{Entry, Given},
    neighbours::{self, Neighbours},
    pace,
    ports::{self, PodPort},
    values,
};
use crate::works::{Limiter, queue::Retries};

#[derive(Debug)]
pub struct Settings {
    pub node: Option<Node>,
    pub member: Option<Member>,
    pub common: Common,
    pub verbosity: u8,
    pub log_format: Format,
    /// What has no effect, to be logged once logging has started.
    pub warnings: Vec<String>,
}

/// What both roles use.
#[derive(Debug)]
pub struct Common {
    pub root_dir: PathBuf,
    /// Whether nobody chose `root_dir`.
    pub default_root: bool,
    /// Why `root_dir` would not outlast a reboot. Known once it is settled.
    pub volatile: Option<String>,
    pub key_file: PathBuf,
    pub heartbeat: Heartbeat,
    /// What certificate requests ask for.
    pub certificate_lifetime: Option<Duration>,
}

#[derive(Debug)]
pub struct Node {
    pub name: String,
    pub credentials: Credentials,
    pub enrolment: Enrolment,
    pub yurthub_dir: PathBuf,
    /// Empty for the kubeconfig's own.
    pub servers: Vec<Server>,
    pub balance: Balance,
    pub keeps_store: bool,
    pub proxy: Listener,
    pub admin: Listener,
    pub allowed_uids: Vec<u32>,
    pub pods: Option<PodPort>,
    pub neighbours: Option<Neighbours>,
    pub cache_limit: u64,
    pub gc_every: Duration,
    pub access_check_every: Duration,
    pub min_request_timeout: Duration,
    pub filters: FilterSettings,
    pub shared: Vec<SharedResource>,
    pub static_pods: StaticPods,
}

#[derive(Debug)]
pub struct StaticPods {
    pub manifest_dir: PathBuf,
    pub cri_socket: PathBuf,
    pub health_timeout: Duration,
}

#[derive(Debug)]
pub struct Member {
    pub cluster_name: String,
    pub credentials: crate::member::Credentials,
    /// None for the pod's ServiceAccount.
    pub kubeconfig: Option<PathBuf>,
    pub controllers: Controllers,
    pub cluster: crate::cluster::Settings,
    pub election: Option<crate::cluster::Election>,
    pub interpreter_dir: Option<PathBuf>,
    pub workers: usize,
    pub retries: Retries,
    pub resync: Option<Duration>,
    pub control_plane_limit: Limiter,
    pub member_limit: Limiter,
    pub metrics: Option<Listener>,
    pub probes: Option<Listener>,
    /// Who is shown the status on the probe port.
    pub allowed_uids: Vec<u32>,
}

/// An address to listen on, and the flag that moves it.
#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub address: SocketAddr,
    pub flag: &'static str,
}

impl Settings {
    pub fn new(given: &Given) -> Result<Self, Error> {
        let (node, member) = (switch(given, Role::Node), switch(given, Role::Member));
        let idle = match (node, member) {
            (Some(_), None) => Some(Role::Member),
            (None, Some(_)) => Some(Role::Node),
            _ => None,
        };
        let warnings = given.entries().filter_map(|entry| judge(entry, idle).transpose());
        let mut settings = Self {
            warnings: warnings.collect::<Result<_, _>>()?,
            common: Common::new(given)?,
            verbosity: given.number("v", 0..=u8::MAX)?,
            log_format: common::log_format(given)?,
            node: node.map(|switch| Node::new(given, switch)).transpose()?,
            member: member.map(|switch| Member::new(given, switch)).transpose()?,
        };
        match (&settings.node, &settings.member) {
            (None, None) => {
                return Err(Error(
                    "no role: give --node-name and --node-kubeconfig, \
                     or --cluster-name and --karmada-kubeconfig; see --help"
                        .into(),
                ));
            }
            (Some(Node { keeps_store: false, .. }), member) => {
                let disk = member.is_none().then_some("cache-key-file");
                let unused =
                    ["gc-frequency"].into_iter().chain(disk).filter_map(|name| given.entry(name));
                settings.warnings.extend(unused.map(|entry| {
                    format!("{} has no effect: a cloud node keeps no cache", entry.label())
                }));
            }
            _ => {}
        }
        if let Some(node) = &settings.node {
            settings.warnings.extend(node.credentials.warnings(given));
            settings.warnings.extend(node.enrolment.warning());
            settings.warnings.extend(filters::warnings(given, &node.filters));
            settings.warnings.extend(neighbours::warnings(given));
            settings.warnings.extend(ports::warnings(
                given,
                &node.allowed_uids,
                node.pods.as_ref(),
            ));
        }
        if let Some(member) = &settings.member {
            settings.warnings.extend(cluster::idle(
                given,
                &member.cluster,
                member.election.is_some(),
            ));
            settings.warnings.extend(certificate::idle(given, &member.credentials));
            settings.warnings.extend(pace::idle_bursts(given));
        }
        common::tls_versions(given)?;
        settings.warnings.extend(settings.idle_in_either_role(given));
        settings.check_listeners()?;
        Ok(settings)
    }

    fn idle_in_either_role(&self, given: &Given) -> Vec<String> {
        let has_tls_port =
            self.node.as_ref().is_some_and(|node| node.pods.is_some() || node.neighbours.is_some());
        let renews = self.node.is_some()
            || self.member.as_ref().is_some_and(|member| member.credentials.policy.is_some());
        let uses = [
            ("tls-min-version", has_tls_port, "there is no TLS port"),
            ("certificate-lifetime", renews, "certRotation is off"),
        ];
        let idle = uses.into_iter().filter_map(|(name, used, why)| {
            let entry = given.entry(name).filter(|entry| !used && !entry.value.is_empty())?;
            Some(format!("{} has no effect: {why}", entry.label()))
        });
        idle.collect()
    }

    fn check_listeners(&self) -> Result<(), Error> {
        let node = self.node.iter().flat_map(|node| [node.proxy, node.admin]);
        let node =
            node.chain(self.node.iter().filter_map(|node| Some(node.pods.as_ref()?.listener)));
        let member = self.member.iter().flat_map(|member| [member.metrics, member.probes]);
        let listeners: Vec<_> = node.chain(member.flatten()).collect();
        for (i, one) in listeners.iter().enumerate() {
            for other in &listeners[..i] {
                let (port, a, b) = (one.address.port(), one.address.ip(), other.address.ip());
                let overlap = a == b || a.is_unspecified() || b.is_unspecified();
                if overlap && port == other.address.port() {
                    let (first, second) = (other.flag, one.flag);
                    return Err(Error(format!("--{first} and --{second} both use port {port}")));
                }
            }
        }
        Ok(())
    }
}

/// A flag that switches `role` on, if any was given.
fn switch(given: &Given, role: Role) -> Option<&Entry> {
    given.entries().find(|Entry { flag, value, .. }| {
        // YurtHub has flags of these names too.
        let shared = flag.name.starts_with("leader-elect");
        let switches = !shared && !neighbours::FLAGS.contains(&flag.name);
        flag.role == role && flag.is_used() && switches && !value.is_empty()
    })
}

/// The warning or the refusal that a flag earns. `idle` is the role that is off, if only one is.
fn judge(entry: &Entry, idle: Option<Role>) -> Result<Option<String>, Error> {
    let role = entry.flag.role;
    // YurtHub's --leader-elect, which only served its coordinator, is harmless in this way.
    if idle == Some(role) {
        return Ok(Some(format!("{} has no effect: {} is off", entry.label(), role.name())));
    }
    entry.judge()
}

fn period(given: &Given, name: &'static str) -> Result<Duration, Error> {
    given.get(name, |text| {
        let allowed = Duration::from_secs(1)..=Duration::from_hours(24);
        let period = u64::try_from(values::nanoseconds(text)?).map(Duration::from_nanos);
        let period = period.ok().filter(|period| allowed.contains(period));
        period.ok_or_else(|| "it must be from 1s to 24h".into())
    })
}

fn required<'a>(given: &'a Given, name: &str, switch: &Entry) -> Result<&'a str, Error> {
    given.text(name).ok_or_else(|| {
        let (label, role) = (switch.label(), switch.flag.role.name());
        Error(format!("--{name} is required, since {label} switches on {role}"))
    })
}

impl Common {
    fn new(given: &Given) -> Result<Self, Error> {
        let root_dir = given.get("root-dir", directory)?;
        let seconds = |name, most| given.number(name, 1..=most).map(Duration::from_secs);
        Ok(Self {
            key_file: given.path("cache-key-file").unwrap_or_else(|| root_dir.join("cache.key")),
            root_dir,
            volatile: None,
            default_root: given.entry("root-dir").is_none(),
            certificate_lifetime: given.get("certificate-lifetime", |text| {
                (!text.is_empty()).then(|| common::certificate_lifetime(text)).transpose()
            })?,
            heartbeat: Heartbeat {
                interval: seconds("heartbeat-interval-seconds", 3600)?,
                timeout: seconds("heartbeat-timeout-seconds", 600)?,
                failed_retry: given.number("heartbeat-failed-retry", 1..=100)?,
                healthy_threshold: given.number("heartbeat-healthy-threshold", 1..=100)?,
            },
        })
    }
}

impl Node {
    fn new(given: &Given, switch: &Entry) -> Result<Self, Error> {
        const YEAR_IN_MINUTES: u64 = 365 * 24 * 60;
        let listener = |ip, flag| -> Result<_, Error> {
            Ok(Listener { address: SocketAddr::new(ip, given.number(flag, 1..=u16::MAX)?), flag })
        };
        let proxy = listener(given.get("bind-proxy-address", loopback)?, "proxy-port")?;
        let admin = listener(given.get("bind-address", values::ip)?, "serve-port")?;
        let servers = given.get("server-addr", servers)?;
        Ok(Self {
            keeps_store: given.get("working-mode", keeps_store)?,
            balance: given.get("lb-mode", |mode| match mode {
                // YurtHub's help gives the long spelling.
                "rr" | "round-robin" => Ok(Balance::RoundRobin),
                "priority" => Ok(Balance::Priority),
                _ => Err("expected rr or priority".into()),
            })?,
            proxy,
            admin,
            allowed_uids: ports::allowed_uids(given)?,
            pods: ports::pod_port(given, proxy.address.ip(), admin.address.ip())?,
            neighbours: neighbours::settings(given)?,
            cache_limit: given.get("cache-size-limit", |text| match values::bytes(text)? {
                bytes if (1 << 10..=1 << 40).contains(&bytes) => Ok(bytes.unsigned_abs()),
                _ => Err("it must be from 1Ki to 1Ti".into()),
            })?,
            gc_every: Duration::from_mins(given.number("gc-frequency", 1..=YEAR_IN_MINUTES)?),
            access_check_every: period(given, "access-check-interval")?,
            min_request_timeout: period(given, "min-request-timeout")?,
            filters: filters::settings(given)?,
            shared: filters::shared(given)?,
            static_pods: StaticPods {
                manifest_dir: given.get("manifest-dir", directory)?,
                cri_socket: given.get("cri-socket", socket)?,
                health_timeout: period(given, "static-pod-health-timeout")?,
            },
            name: required(given, "node-name", switch)
                .and_then(|_| given.get("node-name", object_name))?,
            credentials: Credentials::new(given, !servers.is_empty())?,
            enrolment: Enrolment::new(given)?,
            yurthub_dir: given.get("yurthub-dir", directory)?,
            servers,
        })
    }
}

impl Member {
    fn new(given: &Given, switch: &Entry) -> Result<Self, Error> {
        let listener = |flag| -> Result<_, Error> {
            Ok(given.get(flag, values::listener)?.map(|address| Listener { address, flag }))
        };
        required(given, "cluster-name", switch)?;
        let cluster_name = given.get("cluster-name", cluster_name)?;
        Ok(Self {
            workers: given.number("concurrent-work-syncs", 1..=1000)?,
            retries: pace::retries(given)?,
            resync: pace::resync(given)?,
            control_plane_limit: pace::limiter(given, pace::CONTROL_PLANE)?,
            member_limit: pace::limiter(given, pace::MEMBER)?,
            metrics: listener("metrics-bind-address")?,
            probes: listener("health-probe-bind-address")?,
            allowed_uids: ports::allowed_uids(given)?,
            controllers: cluster::controllers(given)?,
            cluster: cluster::settings(given, &cluster_name)?,
            election: cluster::election(given)?,
            cluster_name,
            credentials: certificate::credentials(given)?,
            kubeconfig: given.path("kubeconfig"),
            interpreter_dir: given.path("interpreter-dir"),
        })
    }
}

pub(super) fn directory(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("expected a directory".into()) } else { Ok(text.into()) }
}

/// Also as kubelet's `--container-runtime-endpoint` has it.
fn socket(text: &str) -> Result<PathBuf, String> {
    let path = text.strip_prefix("unix://").unwrap_or(text);
    if path.is_empty() || path.contains("://") {
        return Err("expected the path of a Unix socket, such as /run/crio/crio.sock".into());
    }
    Ok(path.into())
}

fn keeps_store(mode: &str) -> Result<bool, String> {
    match mode {
        "edge" => Ok(true),
        "cloud" => Ok(false),
        "local" => Err("the agent does not balance a tenant's API servers; \
            use edge or cloud, or keep YurtHub for its local mode"
            .into()),
        _ => Err("expected edge or cloud".into()),
    }
}

pub(super) fn servers(list: &str) -> Result<Vec<Server>, String> {
    let mut servers = Vec::new();
    for address in values::items(list) {
        let server = address.parse::<Server>().map_err(|error| error.to_string())?;
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    Ok(servers)
}

fn loopback(text: &str) -> Result<std::net::IpAddr, String> {
    Some(values::ip(text)?).filter(|ip| ip.is_loopback()).ok_or_else(|| {
        "the proxy port has no TLS and is for local users; use a loopback address such as 127.0.0.1"
            .into()
    })
}

pub(super) fn object_name(name: &str) -> Result<String, String> {
    if name.len() <= 253 && name.split('.').all(values::is_label) {
        return Ok(name.into());
    }
    Err("expected at most 253 lower-case letters, digits, dashes and dots, as in edge-1.example"
        .into())
}

/// Karmada's limit, which leaves room for the prefix of the execution namespace.
fn cluster_name(name: &str) -> Result<String, String> {
    if name.len() <= 48 && values::is_label(name) {
        return Ok(name.into());
    }
    Err("expected at most 48 lower-case letters, digits and dashes, as in member-1".into())
}
