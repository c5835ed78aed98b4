//! How the member comes by its certificate.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bothy_daemon::lock;
use bothy_enrol::{Bootstrap, Cluster, Error, Names, Purpose, Request, Subject, Token, Trust};
use bothy_link::{Heartbeat, Settings, Timestamp};
use serde_json::json;
use tokio::time::Instant;

use super::Registration;
use crate::{
    centre::rights,
    connect::{Api, unless},
    member::credentials::Credentials,
    objects::Changes,
    output::note,
    progress::{Look, wait},
};

const YEAR: Duration = Duration::from_hours(365 * 24);
/// How long a new token may take to be signed and accepted. After that, it is a wrong one.
const NEW_TOKEN: Duration = Duration::from_secs(10);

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
        self.admit(credentials, token, changes).await?;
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

    pub(super) async fn as_token(&self, cluster: &Cluster, token: &Token) -> Result<Api> {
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
    pub(super) async fn obtain(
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
}
