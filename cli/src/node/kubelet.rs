//! How this machine's kubelet is set up.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use bothy_enrol::{Certificate, Held};
use bothy_flags::values;
use bothy_link::kubeconfig;
use serde_json::Value;

use super::{
    config,
    systemctl::{self, KUBELET},
    unit::Service,
};

pub struct Kubelet {
    pub service: Service,
    pub standing: Standing,
    /// The file of `--config` and then those of `--config-dir`, each with its path.
    files: Vec<(PathBuf, Value)>,
}

pub enum Standing {
    /// It has no kubeconfig yet.
    New,
    /// It talks to the API server.
    Direct { path: PathBuf, config: Box<kube::Config>, certificate: Option<Certificate> },
    /// It talks plain HTTP, and so to a hub.
    BehindHub,
}

impl Kubelet {
    pub async fn find() -> Result<Self> {
        let service = systemctl::service(KUBELET).await?;
        let service = service.context("there is no kubelet.service: install kubelet first")?;
        service.check_program("kubelet").context(
            "cannot add flags to kubelet.service; put it behind the agent by hand, as docs/hub.md says",
        )?;
        Ok(Self { files: files(&service)?, standing: standing(&service).await?, service })
    }

    pub fn manifest_dir(&self) -> Option<PathBuf> {
        self.path("pod-manifest-path", "/staticPodPath")
    }

    pub fn client_authority(&self) -> Option<PathBuf> {
        self.path("client-ca-file", "/authentication/x509/clientCAFile")
    }

    pub fn cri_socket(&self) -> Option<String> {
        let set = || Some(self.field("/containerRuntimeEndpoint")?.1.as_str()?.into());
        self.service.flag("container-runtime-endpoint").or_else(set).filter(|it| !it.is_empty())
    }

    pub fn rotates(&self) -> bool {
        match self.service.flag("rotate-certificates") {
            Some(value) => values::boolean(&value) == Ok(true),
            None => self.field("/rotateCertificates").is_some_and(|(_, value)| value == true),
        }
    }

    /// Where it keeps the client certificate that it renews.
    pub fn rotated_certificate(&self) -> PathBuf {
        let dir = self.service.path("cert-dir").unwrap_or("/var/lib/kubelet/pki".into());
        dir.join("kubelet-client-current.pem")
    }

    /// The name that it would give itself.
    pub fn host_name(&self) -> String {
        let name = self.service.flag("hostname-override").filter(|name| !name.is_empty());
        name.unwrap_or(self.service.host.clone()).trim().to_lowercase()
    }

    /// The name in its certificate, which differs from the host's under some cloud providers.
    pub fn certified_name(&self) -> Option<&str> {
        let Standing::Direct { certificate, .. } = &self.standing else { return None };
        certificate.as_ref()?.subject.common_name.strip_prefix("system:node:")
    }

    fn path(&self, flag: &str, field: &str) -> Option<PathBuf> {
        if self.service.flag(flag).is_some() {
            return self.service.path(flag);
        }
        let (file, value) = self.field(field)?;
        Some(file.parent()?.join(value.as_str().filter(|path| !path.is_empty())?))
    }

    fn field(&self, pointer: &str) -> Option<(&Path, &Value)> {
        self.files.iter().rev().find_map(|(path, file)| Some((&**path, file.pointer(pointer)?)))
    }
}

fn files(service: &Service) -> Result<Vec<(PathBuf, Value)>> {
    let main = service.path("config");
    if let Some(path) = main.as_ref().filter(|path| !path.exists()) {
        bail!(
            "kubelet is not configured: its --config {path:?} is missing. \
             Run `kubeadm join` or write that file, and then run this again"
        );
    }
    let entries = service.path("config-dir").and_then(|dir| fs::read_dir(dir).ok());
    let mut more: Vec<_> = entries.into_iter().flatten().flatten().map(|it| it.path()).collect();
    more.retain(|path| path.extension().is_some_and(|end| end == "conf"));
    more.sort();
    let read = |path: PathBuf| {
        let content = config::read(&path)?.unwrap_or_default();
        let file = config::parse(&content).with_context(|| format!("kubelet's {path:?}"))?;
        Ok((path, Value::Object(file)))
    };
    main.into_iter().chain(more).map(read).collect()
}

async fn standing(service: &Service) -> Result<Standing> {
    let Some(path) = service.path("kubeconfig").filter(|path| path.exists()) else {
        return Ok(Standing::New);
    };
    // YurtHub's names a user that it lacks, and so would not load.
    let clusters = kube::config::Kubeconfig::read_from(&path).unwrap_or_default().clusters;
    let mut servers = clusters.into_iter().filter_map(|named| named.cluster?.server);
    if servers.next().is_some_and(|only| only.starts_with("http://") && servers.next().is_none()) {
        return Ok(Standing::BehindHub);
    }
    let config = kubeconfig::load(&path, None, None).await.context("kubelet's --kubeconfig")?;
    let certificate = Held::of(&config).await.certificate;
    Ok(Standing::Direct { path, config: Box::new(config), certificate })
}
