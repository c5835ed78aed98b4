//! The flags of `register`: karmadactl's, and those for the agent's state.

use std::{path::PathBuf, time::Duration};

use bothy_api::cluster::LEASE_NAMESPACE;
use bothy_enrol::Pin;
use bothy_flags::{common::namespace, values::boolean};
use bothy_link::Server;
use clap::{ArgAction, ArgGroup, Args};

use crate::{
    connect::Connection,
    objects::{Mode, flags},
    progress::duration,
};

const RESERVED: &[(&[&str], &str)] = &[
    (
        &[
            "cluster-name",
            "cluster-namespace",
            "cluster-provider",
            "cluster-region",
            "cluster-zones",
            "proxy-server-address",
            "report-secrets",
            "certificate-lifetime",
        ],
        "register has that flag itself",
    ),
    (
        &[
            "kubeconfig",
            "karmada-kubeconfig",
            "karmada-context",
            "karmada-kubeconfig-namespace",
            "leader-elect-resource-namespace",
            "karmada-bootstrap-file",
            "karmada-join-token",
            "config",
        ],
        "register sees to the agent's credentials and namespace",
    ),
    (
        &["root-dir", "metrics-bind-address", "health-probe-bind-address"],
        "the Deployment's volume and probes rely on its default",
    ),
    (&["help", "version"], "the agent would exit"),
];

#[derive(Args)]
#[command(group = ArgGroup::new("state"))]
#[command(group = ArgGroup::new("pods").multiple(true).conflicts_with("write_config"))]
pub struct Options {
    /// The control plane's API server
    #[arg(value_name = "HOST:PORT", value_parser = flags::endpoint)]
    pub(super) endpoint: Server,
    /// A bootstrap token for members. A repeat needs none while the certificate is valid
    #[arg(long)]
    pub(super) token: Option<String>,
    /// The hash of the control plane's CA. Repeatable
    #[arg(long, value_name = "sha256:HEX", value_delimiter = ',')]
    pub(super) discovery_token_ca_cert_hash: Vec<Pin>,
    /// Without a hash, believe any CA. Whoever has the token can then pose as the control plane
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = boolean, default_value = "false", action = ArgAction::Set)]
    pub(super) discovery_token_unsafe_skip_ca_verification: bool,
    /// How long to wait for each of: the control plane, a certificate, the agent
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    #[arg(visible_alias = "timeout")]
    pub(super) discovery_timeout: Duration,
    /// The member's name [default: that of the context's cluster]
    #[arg(long, value_name = "NAME", value_parser = flags::member_name)]
    pub(super) cluster_name: Option<String>,
    /// The agent's namespace in the member [default: the context's, or else bothy-system]
    #[arg(short, long, value_parser = namespace)]
    pub(super) namespace: Option<String>,
    /// The member's provider, for its Cluster
    #[arg(long, value_name = "NAME")]
    pub(super) cluster_provider: Option<String>,
    /// Its region
    #[arg(long, value_name = "NAME")]
    pub(super) cluster_region: Option<String>,
    /// Its zones
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) cluster_zones: Vec<String>,
    /// A proxy by which the control plane reaches the member
    #[arg(long, value_name = "URL")]
    pub(super) proxy_server_address: Option<String>,
    /// The tokens for the member that the control plane gets, as Karmada's cluster proxy needs
    #[arg(long, value_name = "WHICH", value_delimiter = ',', value_parser = ["KubeCredentials", "KubeImpersonator"])]
    pub(super) report_secrets: Vec<String>,
    /// The namespace of those tokens, in both clusters
    #[arg(long, value_name = "NAME", default_value = LEASE_NAMESPACE, value_parser = namespace)]
    pub(super) cluster_namespace: String,
    /// Whether the agent renews its certificate
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = boolean, default_value = "true", action = ArgAction::Set)]
    pub(super) enable_cert_rotation: bool,
    /// The certificate's lifetime, which the signer may cap [default: a year]
    #[arg(long, value_name = "DURATION", value_parser = flags::lifetime)]
    certificate_lifetime: Option<Duration>,
    /// The same, in seconds
    #[arg(long, value_name = "N", conflicts_with = "certificate_lifetime")]
    #[arg(value_parser = clap::value_parser!(u64).range(flags::LIFETIMES))]
    cert_expiration_seconds: Option<u64>,
    /// The image with Bothy's programs, such as registry.example/bothy:0.1.0
    #[arg(long, value_name = "IMAGE", value_parser = flags::image, visible_aliases = ["image", "karmada-agent-image"])]
    #[arg(overrides_with = "bothy_image")]
    pub(super) bothy_image: Option<String>,
    /// How many agents run. More than one needs --ephemeral-state [default: 1]
    #[arg(long, value_name = "N", visible_alias = "karmada-agent-replicas", group = "pods")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=16))]
    pub(super) replicas: Option<u32>,
    /// A Secret in the agent's namespace for pulling the image. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = flags::object_name, group = "pods")]
    pub(super) image_pull_secret: Vec<String>,
    /// A further flag for the agent, as in --agent-arg=--v=4. Repeatable
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, group = "pods")]
    #[arg(value_parser = |text: &str| flags::extra_flag(text, RESERVED))]
    pub(super) agent_arg: Vec<String>,
    /// The StorageClass of the agent's volume [default: the member's default class]
    #[arg(long, value_name = "NAME", value_parser = flags::object_name, groups = ["state", "pods"])]
    pub(super) storage_class: Option<String>,
    /// The size of that volume [default: 1Gi]
    #[arg(long, value_name = "SIZE", value_parser = size, group = "pods")]
    #[arg(conflicts_with_all = ["existing_claim", "ephemeral_state"])]
    pub(super) storage_size: Option<String>,
    /// Keep the state on this PersistentVolumeClaim of yours
    #[arg(long, value_name = "NAME", value_parser = flags::object_name, groups = ["state", "pods"])]
    pub(super) existing_claim: Option<String>,
    /// Keep the state in an emptyDir. A new pod then repairs nothing until the link is up
    #[arg(long, groups = ["state", "pods"])]
    pub(super) ephemeral_state: bool,
    /// Deploy nothing: write the files with which bothy-agent runs as a process
    #[arg(long, value_name = "DIR")]
    pub(super) write_config: Option<PathBuf>,
    /// Wait until the agent has rolled out and its Cluster is Ready [default: true]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = boolean, group = "pods")]
    pub(super) wait: Option<bool>,
    #[command(flatten)]
    pub(super) mode: Mode,
    #[command(flatten)]
    pub(super) connection: Connection,
}

fn size(text: &str) -> Result<String, String> {
    let enough = bothy_flags::values::bytes(text)? >= 64 << 20;
    enough.then(|| text.into()).ok_or_else(|| "it must be at least 64Mi".into())
}

impl Options {
    /// None unless it was given.
    pub(super) fn lifetime(&self) -> Option<Duration> {
        self.certificate_lifetime.or(self.cert_expiration_seconds.map(Duration::from_secs))
    }
}
