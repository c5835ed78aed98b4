//! The authorities whose client certificates the API server takes. They are read only on demand.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result};
use bothy_rest::{Rest, found};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

const PATH: &str = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const KEPT_FOR: Duration = Duration::from_secs(10);

/// Each in DER.
type Bundle = Rc<[Vec<u8>]>;

#[derive(Default)]
pub struct Authorities(Mutex<Option<(Instant, Bundle)>>);

impl Authorities {
    /// None if the cluster publishes none.
    pub async fn get(&self, api: &Rest) -> Result<Bundle> {
        let mut known = self.0.lock().await;
        if let Some((_, bundle)) = known.as_ref().filter(|(at, _)| at.elapsed() < KEPT_FOR) {
            return Ok(bundle.clone());
        }
        let map = found(api.get::<Value>(PATH).await).context("cannot read the client CA")?;
        let pem = map.as_ref().and_then(|map| map["data"]["client-ca-file"].as_str());
        let all = CertificateDer::pem_slice_iter(pem.unwrap_or_default().as_bytes());
        let bundle = Bundle::from_iter(all.flatten().map(|der| der.to_vec()));
        *known = Some((Instant::now(), bundle.clone()));
        Ok(bundle)
    }
}
