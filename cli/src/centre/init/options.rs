//! The flags of `init`, and how they combine with those of earlier runs.

use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_flags::{common::namespace, values::boolean};
use bothy_link::Server;
use clap::Args;

use crate::{
    centre::{
        manifests::DEFAULT_NAMESPACE,
        record::{Record, VERSION},
    },
    connect::Connection,
    objects::{Mode, flags},
    output::{harmless, note},
    progress::duration,
};

const SIGNER: &str = "kube-controller-manager's --cluster-signing-duration caps it";
const RESERVED: &[(&[&str], &str)] = &[
    (&["working-namespace", "leader-elect-resource-namespace"], "use --namespace"),
    (
        &[
            "kubeconfig",
            "config",
            "webhook-url",
            "webhook-service",
            "cert-dir",
            "leader-elect-resource-name",
        ],
        "use --external-manager, and run the manager yourself",
    ),
    (
        &[
            "webhook-port",
            "metrics-addr",
            "metrics-bind-address",
            "health-probe-addr",
            "health-probe-bind-address",
        ],
        "the Deployment's probes and Service rely on its default",
    ),
    (&["leader-elect", "enable-leader-election"], "replicas overlap in every upgrade"),
    (&["help", "version"], "the manager would exit"),
];

#[derive(Args)]
#[command(after_help = "The settings are remembered in the cluster until they are given again. \
    An empty value, as in --manager-arg=, forgets one.")]
pub struct Options {
    /// The image with Bothy's programs, such as registry.example/bothy:0.1.0
    #[arg(long, value_parser = flags::image, visible_alias = "bothy-image")]
    image: Option<String>,
    /// The manager's namespace [default: the context's, or else kube-system]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// How many managers run [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=16))]
    replicas: Option<u32>,
    /// A Secret in that namespace for pulling the image. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| or_empty(text, flags::object_name))]
    image_pull_secret: Option<Vec<String>>,
    /// A further flag for the manager, as in --manager-arg=--v=4. Repeatable
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    #[arg(value_parser = |text: &str| or_empty(text, |text| flags::extra_flag(text, RESERVED)))]
    manager_arg: Option<Vec<String>>,
    /// Make no Deployment and no Service: the manager runs elsewhere
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = boolean)]
    external_manager: Option<bool>,
    /// Let the manager read and patch every kind, Secrets too, so that policies can propagate any [default: true]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = boolean)]
    pub(super) template_rights: Option<bool>,
    /// Where nodes and members reach the API server [default: as the kubeconfig does]
    #[arg(long, value_name = "HOST:PORT", value_parser = |text: &str| optional(text, flags::endpoint))]
    pub(super) api_server_endpoint: Option<Given<Server>>,
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| optional(text, flags::lifetime))]
    #[arg(help = format!("The lifetime that nodes and members are told to ask for. {SIGNER}"))]
    certificate_lifetime: Option<Given<Duration>>,
    /// Take over Bothy's objects that were applied by hand. Never Helm's, nor other projects' CRDs
    #[arg(long)]
    pub(super) adopt: bool,
    /// Go on although a later release has set the cluster up
    #[arg(long)]
    allow_downgrade: bool,
    /// Wait until the CRDs are served and the manager's Deployment has rolled out
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = boolean, default_value = "false", action = clap::ArgAction::Set)]
    pub(super) wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration, requires = "wait")]
    pub(super) timeout: Duration,
    #[command(flatten)]
    pub(super) mode: Mode,
    #[command(flatten)]
    pub(super) connection: Connection,
}

/// A flag's value, which is None if it was empty.
type Given<T> = Option<T>;

fn optional<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Given<T>, String> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

fn or_empty(text: &str, parse: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
    optional(text, parse).map(Option::unwrap_or_default)
}

impl Options {
    /// The earlier settings, with those that were given in their place.
    pub(super) fn settings(&self, earlier: Option<&Record>, usual: Option<&str>) -> Result<Record> {
        let mut new = earlier.cloned().unwrap_or_default();
        ensure!(
            self.allow_downgrade || !new.is_from_a_later_release(),
            "Bothy {} set this cluster up, and this is {VERSION}. Use that release, or give \
             --allow-downgrade",
            new.version
        );
        let remembered = earlier.map(|record| record.namespace.as_str());
        let chosen =
            self.namespace.as_deref().or(remembered).or(usual).unwrap_or(DEFAULT_NAMESPACE);
        new.namespace = namespace(chosen)
            .map_err(|why| anyhow::anyhow!("the namespace {chosen:?}: {why}. Give --namespace"))?;
        new.external_manager = self.external_manager.unwrap_or(new.external_manager);
        new.template_rights = self.template_rights.or(new.template_rights);
        new.image = self.image.clone().or(new.image);
        new.replicas = self.replicas.or(new.replicas);
        for (given, setting) in [
            (&self.image_pull_secret, &mut new.image_pull_secrets),
            (&self.manager_arg, &mut new.manager_args),
        ] {
            if let Some(given) = given {
                *setting = given.iter().filter(|one| !one.is_empty()).cloned().collect();
            }
        }
        if let Some(endpoint) = &self.api_server_endpoint {
            new.api_server_endpoint = endpoint.as_ref().map(Server::to_string);
        }
        if let Some(lifetime) = self.certificate_lifetime {
            new.certificate_lifetime_seconds = lifetime.map(|lifetime| lifetime.as_secs());
        }

        let for_pods = self.replicas.is_some()
            || self.image_pull_secret.is_some()
            || self.manager_arg.is_some();
        ensure!(
            !(new.external_manager && for_pods),
            "--replicas, --image-pull-secret and --manager-arg are for a Deployment, and the manager \
             is external. Leave them out, or give --external-manager=false"
        );
        ensure!(
            new.external_manager || new.image.is_some(),
            "give --image, such as registry.example/bothy:{VERSION}, or --external-manager if you \
             run the manager yourself"
        );
        if new.external_manager && self.image.is_some() {
            note(
                "The manager is external, so the image is only for members. \
                  --external-manager=false makes a Deployment",
            );
        }
        if let Some(image) =
            new.image.as_ref().filter(|_| self.image.is_none() && new.version != VERSION)
        {
            note(&harmless(&format!(
                "warning: the image stays {image}. Give --image for that of {VERSION}"
            )));
        }
        Ok(Record { version: VERSION.into(), ..new })
    }
}
