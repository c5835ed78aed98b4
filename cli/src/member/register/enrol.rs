//! The control plane's side of a registration: the certificate, the rights and the name.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bothy_api::{cluster::LEASE_NAMESPACE, names::execution_namespace};
use bothy_daemon::lock;
use bothy_enrol::{Bootstrap, Cluster, Error, Names, Purpose, Request, Subject, Token, Trust};
use bothy_link::{Heartbeat, Settings, Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Registration;
use crate::{
    centre::rights::{self, CLUSTERS},
    connect::{Api, unless},
    member::credentials::Credentials,
    objects::{Changes, flags, is_leaving, name, text},
    output::note,
    progress::{Look, wait},
};

const YEAR: Duration = Duration::from_hours(365 * 24);
/// How long a new token may take to be signed and accepted. After that, it is a wrong one.
const NEW_TOKEN: Duration = Duration::from_secs(10);
/// Karmada lets this "member" do anything.
const GENERATOR: &str = "rbac-generator";
const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

#[derive(Default)]
pub struct Admitted {
    /// What the member's Secret has, if that is still good.
    pub held: Option<Credentials>,
    /// What it is to get.
    pub fresh: Option<Credentials>,
}

impl Admitted {
    /// None in a dry run that would have asked for a certificate.
    pub fn current(&self) -> Option<&Credentials> {
        self.fresh.as_ref().or(self.held.as_ref())
    }
}

impl Registration<'_> {
    pub(super) async fn enrol(
        &self,
        token: Option<&Token>,
        changes: &mut Changes,
    ) -> Result<Admitted> {
        let deadline = self.options.connection.request_timeout;
        let mut admitted = self.resume()?;
        if admitted.held.is_none() {
            let token =
                token.context("give --token, from bothy token create --print-register-command")?;
            let cluster = self.discover(token).await?;
            self.check_name_early(&cluster, token).await?;
            if changes.is_dry() {
                return Ok(admitted);
            }
            let lifetime = self.options.lifetime().unwrap_or(YEAR);
            let (credentials, _) = self.obtain(&cluster, token, &self.name, lifetime).await?;
            let left = credentials.pair.certificate.not_after - Timestamp::now().as_second();
            if let Ok(left) = u64::try_from(left)
                && self.options.lifetime().is_some_and(|asked| left < asked.as_secs() / 10 * 9)
            {
                note(&format!(
                    "warning: the signer's --cluster-signing-duration caps the certificate at {}m",
                    left.div_ceil(60)
                ));
            }
            admitted.fresh = Some(credentials);
        }
        let Some(credentials) = admitted.current() else { return Ok(admitted) };
        let own = credentials.open(deadline).await?;
        // A review is a POST, which a dry run does not make.
        if !changes.is_dry()
            && let Some(lack) = self.lacks(&own).await?
        {
            self.get_rights(&credentials.cluster, token, &lack, changes).await?;
            let look = async || Ok(self.lacks(&own).await?.map_or(Look::Done(()), Look::NotYet));
            wait("the member's rights", self.options.discovery_timeout, look).await?;
        }
        self.check_clusters(&own).await?;
        Ok(admitted)
    }

    /// Takes up the certificate of an earlier run.
    fn resume(&self) -> Result<Admitted> {
        let Some(held) = self.installed.credentials() else { return Ok(Admitted::default()) };
        let (pins, known) =
            (&self.options.discovery_token_ca_cert_hash, held.cluster.authority.pins());
        ensure!(
            pins.is_empty() || pins.iter().any(|pin| known.contains(pin)),
            "this cluster is registered already, with {}, whose CA has none of these hashes. Run \
             bothy unregister {} first",
            held.cluster.server,
            self.name
        );
        if held.has_expired() {
            note("The member's certificate has expired, so it needs a token");
            return Ok(Admitted::default());
        }
        if self.options.token.is_some() {
            note("The member's certificate is still valid, so none is asked for");
        }
        let authority = held.cluster.authority.clone();
        let cluster = Cluster { authority, ..Cluster::at(&self.options.endpoint) };
        let fresh =
            (cluster != held.cluster).then(|| Credentials { cluster, pair: held.pair.clone() });
        Ok(Admitted { held: Some(held), fresh })
    }

    fn link(&self) -> Settings {
        let timeout = self.options.connection.request_timeout / 3;
        let heartbeat = Heartbeat { timeout, failed_retry: 3, ..Heartbeat::default() };
        Settings { servers: vec![self.options.endpoint.clone()], heartbeat, ..Settings::default() }
    }

    async fn discover(&self, token: &Token) -> Result<Cluster> {
        let pins = self.options.discovery_token_ca_cert_hash.iter().cloned().collect();
        let trust = Trust {
            pins,
            known: false,
            any: self.options.discovery_token_unsafe_skip_ca_verification,
        };
        let (bootstrap, link, start) =
            (Bootstrap::Token(token.clone(), trust), self.link(), Instant::now());
        let may_be_new = |why: &str| {
            start.elapsed() < NEW_TOKEN && (why.contains("no signature") || why.contains("(401)"))
        };
        let look = async || match bootstrap.check(&link, None).await {
            Ok(cluster) => Ok(Look::Done(cluster)),
            Err(Error::Unreachable(why)) => Ok(Look::NotYet(why)),
            Err(Error::Failed(why)) if may_be_new(&why) => Ok(Look::NotYet(why)),
            Err(error) => Err(error.into()),
        };
        let found = wait("the control plane", self.options.discovery_timeout, look).await;
        found.map_err(|error| anyhow!("{error:#}\nCheck the address, or get a new command from bothy token create --print-register-command"))
    }

    async fn as_token(&self, cluster: &Cluster, token: &Token) -> Result<Api> {
        let kubeconfig = cluster.kubeconfig(None, json!({"token": token.expose()}));
        Api::of_kubeconfig(&kubeconfig, self.options.connection.request_timeout).await
    }

    /// bothy-manager does not deny a request for a name that is taken. It leaves it waiting.
    async fn check_name_early(&self, cluster: &Cluster, token: &Token) -> Result<()> {
        let (name, api) = (&self.name, self.as_token(cluster, token).await?);
        let lease = unless(&[403], api.get(&rights::lease(name).path()).await)?.flatten();
        ensure!(
            lease.is_none() || self.installed.name().is_some(),
            "a member named {name} is registered already. Choose another --cluster-name, or, if it \
             is gone, have an administrator run bothy unregister {name} --only control-plane \
             --karmada-config FILE"
        );
        Ok(())
    }

    /// Also returns the name of the CSR.
    async fn obtain(
        &self,
        cluster: &Cluster,
        token: &Token,
        member: &str,
        lifetime: Duration,
    ) -> Result<(Credentials, String)> {
        let request = Request {
            prefix: member.into(),
            subject: Subject {
                common_name: format!("system:karmada:agent:{member}"),
                organizations: ["system:karmada:agents".into()].into(),
            },
            names: Names::default(),
            signer: Request::CLIENT_SIGNER,
            purpose: Purpose::Client,
            lifetime: Some(lifetime),
        };
        let api = bothy_enrol::Api::connect(
            &cluster.config(json!({"token": token.expose()}))?,
            &self.link(),
        )
        .await?;
        let (state, start) = (Mutex::new("it is being asked for".to_owned()), Instant::now());
        let tell = |news| *lock(&state) = news;
        let look = async || {
            let mut state = lock(&state).clone();
            if state.ends_with("not approved") && start.elapsed() > Duration::from_secs(5) {
                state += ". kubectl describe csr on the control plane says why: the name may be \
                          taken, the token may be for nodes, or no manager may run";
            }
            Ok(Look::<Infallible>::NotYet(state))
        };
        tokio::select! {
            issued = api.certificate(&request, &tell) => {
                let (pair, csr) = issued?;
                Ok((Credentials { cluster: cluster.clone(), pair }, csr))
            }
            Err(error) = wait("a certificate", self.options.discovery_timeout, look) => Err(error),
        }
    }

    /// A right without which the agent would not work, in words.
    async fn lacks(&self, own: &Api) -> Result<Option<String>> {
        let mut needed = vec![
            ("watch", "work.karmada.io", "works", execution_namespace(&self.name)),
            ("list", "cluster.karmada.io", "clusters", String::new()),
            ("create", "coordination.k8s.io", "leases", LEASE_NAMESPACE.into()),
        ];
        if !self.options.report_secrets.is_empty() {
            needed.push(("create", "", "secrets", self.options.cluster_namespace.clone()));
        }
        for (verb, group, resource, namespace) in needed {
            if !own.may(json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace})).await? {
                let place = if namespace.is_empty() { "" } else { " in " };
                return Ok(Some(format!("it may not {verb} {resource}{place}{namespace}")));
            }
        }
        Ok(None)
    }

    /// Karmada lets a token's holder make the rights. bothy-manager leaves that to administrators.
    async fn get_rights(
        &self,
        cluster: &Cluster,
        token: Option<&Token>,
        lack: &str,
        changes: &mut Changes,
    ) -> Result<()> {
        let (name, options) = (&self.name, self.options);
        let refusal = || {
            anyhow!(
                "the member {name} has no rights on the control plane: {lack}. Have an administrator \
                 run this there, and use the command that it prints:\n  bothy token create \
                 --print-register-command --cluster-name {name}"
            )
        };
        let token = token.ok_or_else(refusal)?;
        // The question that Karmada's approver asks.
        let approval = json!({"verb": "create", "group": "certificates.k8s.io", "resource": "certificatesigningrequests", "subresource": "clusteragent"});
        if !self.as_token(cluster, token).await?.may(approval).await? {
            return Err(refusal());
        }
        let shortest = Duration::from_secs(*flags::LIFETIMES.start());
        let (generator, csr) = self.obtain(cluster, token, GENERATOR, shortest).await?;
        let api = generator.open(options.connection.request_timeout).await?;
        api.delete(&format!("{CSRS}/{csr}"), None).await?;
        self.check_clusters(&api).await?;
        let secrets = if options.report_secrets.is_empty() {
            LEASE_NAMESPACE
        } else {
            &options.cluster_namespace
        };
        rights::grant(&api, changes, name, secrets).await
    }

    async fn check_clusters(&self, centre: &Api) -> Result<()> {
        ensure!(
            centre.get("/apis/cluster.karmada.io/v1alpha1").await?.is_some(),
            "{} does not know the kind Cluster. Run bothy init there",
            centre.url()
        );
        centre
            .list(CLUSTERS)
            .await?
            .iter()
            .try_for_each(|one| admits(one, &self.name, &self.installed.id))
    }
}

/// Whether `cluster` leaves room for a member of this name and ID.
fn admits(cluster: &Value, member: &str, id: &str) -> Result<()> {
    let (other, its_id) = (name(cluster), text(&cluster["spec"]["id"]));
    match (other == member, its_id == id) {
        (false, false) => Ok(()),
        (false, true) => bail!(
            "this cluster is registered already, as {other}. Run bothy unregister {other} first"
        ),
        (true, false) if !its_id.is_empty() => bail!(
            "another member named {member} is registered already. Choose another --cluster-name"
        ),
        _ if cluster["spec"]["syncMode"] == "Push" => {
            bail!("the control plane pushes to {member}. Run karmadactl unjoin first")
        }
        _ if is_leaving(cluster) => {
            bail!("Cluster {member} is being deleted. Try again once it has gone")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_an_id_is_had_only_once() {
        for (name, id, mode, refusal) in [
            ("other", "other", "Push", ""),
            ("site", "mine", "Pull", ""),
            ("site", "", "Pull", ""),
            ("other", "mine", "Pull", "already, as other"),
            ("site", "other", "Pull", "another member"),
            ("site", "mine", "Push", "unjoin"),
        ] {
            let cluster = json!({"metadata": {"name": name}, "spec": {"id": id, "syncMode": mode}});
            let told = admits(&cluster, "site", "mine")
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default();
            assert!(
                told.contains(refusal) && told.is_empty() == refusal.is_empty(),
                "{cluster}: {told}"
            );
        }
    }
}
