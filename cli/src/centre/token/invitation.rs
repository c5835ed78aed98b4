//! The commands that `token create` prints.

use std::time::Duration;

use anyhow::{Context, Result};
use bothy_enrol::{Authority, Token};
use bothy_link::Server;

use crate::{
    centre::{
        cluster_info::{self, Published},
        manifests::BINDING,
        record::Record,
        rights,
    },
    connect::{self, Api, unless},
    objects::{
        Id, RBAC,
        flags::{self, quote},
        workload::{self, MANAGER},
    },
    output::{harmless, note},
    progress::{Look, wait},
};

/// The signer takes well under a second.
const SIGNING: Duration = Duration::from_secs(20);

pub struct Invitation {
    server: Server,
    authority: Authority,
    record: Record,
}

impl Invitation {
    pub async fn read(api: &Api, endpoint: Option<&Server>) -> Result<Self> {
        let map = api.get(&cluster_info::id().path()).await?;
        let Published { server: published, authority } = map.as_ref().and_then(Published::read).context(
            "kube-public/cluster-info publishes no CA, so nobody could join. Run bothy init first",
        )?;
        let record = unless(&[403], Record::read(api).await)?.unwrap_or_else(|| {
            note("warning: you may not read the settings of bothy init, so the command lacks them");
            None
        });
        if record.is_none() && lacks_manager(api).await.unwrap_or(false) {
            note(
                "warning: no manager seems to be set up here, and without one nobody approves the \
                 newcomer's certificate. Run bothy init",
            );
        }
        let record = record.unwrap_or_default();
        let recorded = record.api_server_endpoint.as_deref().and_then(|url| url.parse().ok());
        // A tunnel's address, or a pod's way to the API server, is of no use to others.
        let own = connect::server(&api.config);
        let public = own.clone().filter(|own| !own.is_loopback() && api.cluster.is_some());
        let server = endpoint.cloned().or(recorded).or(public).or(published).or(own);
        let server =
            server.context("the API server's address is unknown. Give --api-server-endpoint")?;
        if server.is_loopback() {
            note(&format!(
                "warning: only this machine reaches {server}. See --api-server-endpoint"
            ));
        }
        Ok(Self { server, authority, record })
    }

    /// The token is of no use to a newcomer until then.
    pub async fn await_signature(api: &Api, token: &Token) {
        let look = async || {
            let map = api.get(&cluster_info::id().path()).await?.unwrap_or_default();
            Ok(match map["data"][format!("jws-kubeconfig-{}", token.id())].is_string() {
                true => Look::Done(()),
                false => Look::NotYet("the token has not signed it yet".into()),
            })
        };
        if let Err(error) = wait("cluster-info", SIGNING, look).await {
            note(&harmless(&format!(
                "warning: {error:#}. The command works once kube-controller-manager runs with \
                 --controllers=*,bootstrapsigner,tokencleaner"
            )));
        }
    }

    pub fn join(&self, token: &str) -> String {
        self.line("join", token, &[])
    }

    pub async fn register(
        &self,
        api: &Api,
        token: &str,
        name: Option<&str>,
        image: Option<&str>,
    ) -> String {
        let mut image = image.map(String::from).or(self.record.image.clone());
        if image.is_none() {
            // A chart's manager has the same image.
            let managers = workload::all(api, MANAGER).await.unwrap_or_default();
            let found = managers
                .first()
                .and_then(|one| one.pointer("/spec/template/spec/containers/0/image"));
            image = found.and_then(|image| flags::image(image.as_str()?).ok());
        }
        if image.is_none() {
            note(
                "warning: no image is known. Add --bothy-image IMAGE or --write-config DIR to the command",
            );
        }
        self.line(
            "register",
            token,
            &[("--cluster-name", name), ("--bothy-image", image.as_deref())],
        )
    }

    fn line(&self, verb: &str, token: &str, more: &[(&str, Option<&str>)]) -> String {
        let (url, pins) = (self.server.to_string(), self.authority.to_string());
        let bare = url.trim_start_matches("https://");
        let has_port = bare.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let endpoint = if has_port && !bare.contains('/') { bare } else { &url };
        let lifetime = self.record.certificate_lifetime_seconds.map(flags::spell);
        let usual = [
            ("--token", Some(token)),
            ("--discovery-token-ca-cert-hash", Some(&pins)),
            ("--certificate-lifetime", lifetime.as_deref()),
        ];
        let given = usual.iter().chain(more).filter_map(|(flag, value)| Some([*flag, (*value)?]));
        let words = ["bothy", verb, endpoint].into_iter().chain(given.flatten());
        harmless(&Vec::from_iter(words.map(quote)).join(" "))
    }
}

/// Whether there is no sign of Bothy's manager, however it runs, or of a peer's.
async fn lacks_manager(api: &Api) -> Result<bool> {
    Ok(api.get(&Id::new(RBAC, "ClusterRoleBinding", "", BINDING).path()).await?.is_none()
        && workload::all(api, "yurt-manager").await?.is_empty()
        && !rights::is_karmada(api).await?)
}
