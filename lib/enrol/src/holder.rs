//! The part that each role supplies.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::BoxFuture;

use crate::{Certificate, Cluster, Error, Pair, Request, files};

/// Knows what a certificate must say, and keeps it.
pub trait Holder: Send + Sync {
    /// What is in use. Asked at the start, whenever the link changes, after each try, and every
    /// ten seconds while the certificate is missing or out of date.
    fn held(&self) -> BoxFuture<'_, Held>;

    /// What to ask for, as the successor of `held`.
    fn request<'a>(&'a self, held: &'a Held) -> BoxFuture<'a, Result<Request, Error>>;

    /// Stores a certificate and puts it to use. After an error, the same one is offered again.
    fn keep<'a>(&'a self, issued: &'a Issued) -> BoxFuture<'a, Result<(), Error>>;

    /// Hears of each change in what is wrong, which is logged already. `usable` is false while the
    /// problem may be why the link is down.
    fn report(&self, _problem: Option<&str>, _usable: bool) {}
}

/// What a holder has.
#[derive(Clone, Default)]
pub struct Held {
    /// None before the first enrolment.
    pub certificate: Option<Certificate>,
    /// The control plane, as far as it is known. Its CA is the one that a token may rely on.
    pub cluster: Option<Cluster>,
    /// Whether the certificate should be replaced now, whatever its age.
    pub outdated: bool,
    /// Whether the request names groups that the certificate lacks. They may never be granted, so
    /// a renewal does without them.
    pub lacks_groups: bool,
    /// Whether someone else renews the certificate. One is then asked for only if it fails.
    pub lent: bool,
}

impl Held {
    /// The client certificate and the cluster of a loaded kubeconfig.
    pub async fn of(config: &kube::Config) -> Self {
        let user = &config.auth_info;
        let pem = match (&user.client_certificate_data, &user.client_certificate) {
            (Some(data), _) => BASE64_STANDARD.decode(data.trim()).ok(),
            (None, Some(path)) => files::read(path.as_ref()).await.ok().flatten(),
            (None, None) => None,
        };
        let certificate = pem.and_then(|pem| Certificate::from_pem(&pem));
        Self { certificate, cluster: Some(Cluster::of(config)), ..Self::default() }
    }
}

/// A certificate that was checked against its request.
pub struct Issued {
    /// The certificate and its key.
    pub pair: Pair,
    /// The cluster that a bootstrap credential led to. None after a renewal over the link.
    pub cluster: Option<Cluster>,
}
