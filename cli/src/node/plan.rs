//! Looks at the machine, and works out the steps of a join. It changes nothing.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bothy_api::{autonomy::EDGE_WORKER, pools::NODE_POOL};
use bothy_enrol::{Authority, Token};

use super::{
    change::{self, Change},
    config::{self, Config, Settings},
    credentials::Credentials,
    flags::{self, Join, NodeType},
    install::{self, MANIFEST_DIR, ROOT_DIR},
    kubelet::{Kubelet, Standing},
    obstacles,
    record::{Before, Record},
    redirect::{self, Flag},
    step::Step,
    systemctl::{self, AGENT, KUBE_PROXY, KUBELET},
    unit::Service,
    warn,
};
use crate::objects::flags::object_name;

pub const KUBECONFIG: &str = "/etc/bothy/kubelet.conf";
const THROUGH_THE_HUB: &str = include_str!("../../../systemd/kubelet.conf");

pub struct Plan {
    pub record: Record,
    pub token: Option<(Token, Authority)>,
    /// These start the agent.
    pub agent: Vec<Step>,
    /// These redirect kubelet, once the hub answers.
    pub clients: Vec<Step>,
    /// Whether kube-proxy is a service, and so among the clients.
    pub has_kube_proxy: bool,
}

impl Plan {
    pub async fn make(options: &Join, token: Option<Token>) -> Result<Self> {
        let kubelet = Kubelet::find().await?;
        obstacles::other_hubs(&kubelet).await?;
        let node = node_name(options, &kubelet)?;
        let flags = kubelet_flags(options, &kubelet, &node)?;
        let Credentials { settings, token } = Credentials::choose(options, token, &kubelet).await?;
        let settings =
            [vec![("node-name", node.clone())], settings, agent_settings(options, &kubelet)];
        let old = config::read(config::PATH.as_ref())?.unwrap_or(config::TEMPLATE.into());
        let config = Config::merge(&old, &settings.concat())?;
        let record = Record {
            request: request(options),
            node,
            admin: config.address("bind-address", "serve-port", "10267")?,
            proxy: config.address("bind-proxy-address", "proxy-port", "10261")?,
            root_dir: Path::new(config::PATH).with_file_name(config.get("root-dir", ROOT_DIR)),
            before: match &kubelet.standing {
                Standing::New => Before::NotAtAll,
                Standing::Direct { path, .. } => Before::Kubeconfig(path.clone()),
                Standing::BehindHub => Before::AnotherHub,
            },
            complete: false,
            changes: Vec::new(),
        };
        let agent = start_agent(config, &record, &kubelet).await?;

        let hub = record.proxy.to_string();
        let mut clients =
            vec![Step::public(KUBECONFIG, THROUGH_THE_HUB.replace("127.0.0.1:10261", &hub))];
        // kubelet does not start without the CA by which it knows the API server's calls.
        let lacking = kubelet.client_authority().filter(|path| !change::exists(path));
        if let Some((path, (_, authority))) = lacking.zip(token.as_ref()) {
            let (content, shown) = (authority.to_pem().into(), format!("The CA {authority}"));
            clients.push(Step::Write { path, content, mode: 0o644, shown });
        }
        clients.extend(put_behind(KUBELET, &kubelet.service, &flags).await?);
        let kube_proxy = kube_proxy().await?;
        if let Some(service) = &kube_proxy {
            // Unlike --kubeconfig, this counts beside --config too.
            clients.extend(
                put_behind(KUBE_PROXY, service, &[("master", format!("http://{hub}"))]).await?,
            );
        }
        Ok(Self { record, token, agent, clients, has_kube_proxy: kube_proxy.is_some() })
    }
}

/// What tells a repeated join from another one.
pub fn request(options: &Join) -> Vec<(String, String)> {
    let servers: Vec<_> = options.servers.iter().map(ToString::to_string).collect();
    let own = [
        ("ENDPOINT", servers.join(",")),
        ("token", if options.token.is_given() { "given" } else { "" }.into()),
        ("node-name", options.node_name.clone().unwrap_or_default()),
        ("node-labels", options.node_labels.join(",")),
    ];
    let given =
        own.into_iter().chain(asked_settings(options)).filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| (name.into(), value)).collect()
}

fn node_name(options: &Join, kubelet: &Kubelet) -> Result<String> {
    let own = kubelet.certified_name().map_or_else(|| kubelet.host_name(), String::from);
    let name = options.node_name.clone().unwrap_or(own.clone());
    ensure!(
        name == own || matches!(kubelet.standing, Standing::New),
        "kubelet is in the cluster as {own}, and a Node cannot be renamed: leave out --node-name"
    );
    object_name(&name)
        .map_err(|why| anyhow!("{name:?} is no name for a Node: {why}; give --node-name"))
}

fn asked_settings(options: &Join) -> Settings {
    let settings = [
        ("working-mode", (options.node_type == NodeType::Cloud).then(|| "cloud".into())),
        ("nodepool-name", options.nodepool_name.clone()),
        ("hub-cert-organizations", options.organizations.clone()),
        ("certificate-lifetime", options.certificate_lifetime.clone()),
        ("namespace", options.namespace.clone()),
        ("bind-address", options.yurthub_server_addr.map(|ip| ip.to_string())),
        ("cri-socket", options.cri_socket.clone()),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn agent_settings(options: &Join, kubelet: &Kubelet) -> Settings {
    let socket = kubelet.cri_socket().filter(|_| options.cri_socket.is_none());
    let manifests =
        kubelet.manifest_dir().filter(|dir| dir != Path::new(MANIFEST_DIR) && !dir.is_file());
    let mut settings = asked_settings(options);
    settings.extend(socket.map(|socket| ("cri-socket", socket)));
    settings.extend(manifests.map(|dir| ("manifest-dir", dir.display().to_string())));
    settings
}

fn kubelet_flags(options: &Join, kubelet: &Kubelet, node: &str) -> Result<Vec<Flag>> {
    // Given a bootstrap file, kubelet would replace a kubeconfig that has no certificate.
    let mut flags =
        vec![("bootstrap-kubeconfig", String::new()), ("kubeconfig", KUBECONFIG.into())];
    let pool =
        options.nodepool_name.as_ref().map(|pool| flags::label(&format!("{NODE_POOL}={pool}")));
    let mut labels =
        Vec::from_iter(pool.transpose().map_err(|why| anyhow!("--nodepool-name: {why}"))?);
    labels.extend(options.node_labels.iter().cloned());
    if !matches!(kubelet.standing, Standing::New) {
        if !labels.is_empty() {
            warn(&format!(
                "--node-labels and --nodepool-name label only a new Node. \
                 For this one, run: kubectl label node {node} {}",
                labels.join(" ")
            ));
        }
        return Ok(flags);
    }
    labels.insert(0, format!("{EDGE_WORKER}={}", options.node_type == NodeType::Edge));
    flags.push(("node-labels", labels.join(",")));
    // It has no certificate to rotate, and would exit every five minutes for want of one.
    flags.push(("rotate-certificates", "false".into()));
    if node != kubelet.host_name() {
        flags.push(("hostname-override", node.into()));
    }
    Ok(flags)
}

async fn start_agent(config: Config, record: &Record, kubelet: &Kubelet) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    if systemctl::is_running(AGENT).await? {
        steps.push(Step::Expect(Change::Disturbed(AGENT.into())));
    } else {
        obstacles::ports([record.admin, record.proxy])?;
    }
    if !change::exists(&record.root_dir) {
        steps.push(Step::MakeState(record.root_dir.clone()));
    }
    let interface = config.get("dummy-if-name", "hub-dummy0");
    if !change::interface(&interface).exists() {
        steps.push(Step::Expect(Change::Interface(interface)));
    }
    let manifests =
        Path::new(config::PATH).with_file_name(config.get("manifest-dir", MANIFEST_DIR));
    steps.extend(install::service().await?);
    steps.extend(install::writable([&record.root_dir, &manifests])?);
    steps.extend(install::proxy(&kubelet.service));
    let Config { content, added, .. } = config;
    steps.push(Step::Write { path: config::PATH.into(), content, mode: 0o600, shown: added });
    if !systemctl::is_enabled(AGENT).await? {
        steps.push(Step::Enable(AGENT));
    }
    steps.push(Step::Start(AGENT));
    Ok(steps)
}

async fn put_behind(unit: &'static str, service: &Service, flags: &[Flag]) -> Result<Vec<Step>> {
    let write = Step::public(redirect::path(unit), redirect::drop_in(service, flags));
    let mut steps = match systemctl::is_running(unit).await? {
        true => vec![Step::Expect(Change::Disturbed(unit.into())), write, Step::Restart(unit)],
        false => vec![write, Step::Start(unit)],
    };
    if !systemctl::is_enabled(unit).await? {
        steps.push(Step::Enable(unit));
    }
    Ok(steps)
}

/// kube-proxy, where it is a service in use and not a pod.
async fn kube_proxy() -> Result<Option<Service>> {
    if !(systemctl::is_running(KUBE_PROXY).await? || systemctl::is_enabled(KUBE_PROXY).await?) {
        return Ok(None);
    }
    let service =
        systemctl::service(KUBE_PROXY).await?.context("kube-proxy.service has no file")?;
    let usable = service.check_program("kube-proxy").inspect_err(|why| {
        warn(&format!(
            "{KUBE_PROXY} is left alone, since {why}. Give it the kubeconfig {KUBECONFIG}"
        ));
    });
    Ok(usable.is_ok().then_some(service))
}
