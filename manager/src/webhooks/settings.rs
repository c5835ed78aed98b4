//! Which webhooks are on, and how the API server reaches them.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use bothy_flags::{
    Error,
    common::{TlsVersions, namespace, tls_versions},
    values::{self, items, quoted},
};
use http::Uri;
use serde_json::{Value, json};

use super::{ALL, Hook, mounted::Files, readiness};
use crate::flags::Given;

const DISABLE: &str = "disable-independent-webhooks";
const FILE_NAMES: [&str; 2] = ["tls-cert-file-name", "tls-private-key-file-name"];
/// yurt-manager's other webhooks, and why naming them has no effect.
const ABSENT: [(&str, &str); 2] = [
    ("node", "the nodepool controller labels nodes"),
    ("endpoints", "Endpoints follow EndpointSlices, whose switch is endpointslice"),
];

#[derive(Debug)]
pub struct Settings {
    pub(super) hooks: Vec<&'static Hook>,
    pub(super) route: Route,
    /// Whether a flag gave the route. Otherwise it leads only to a manager in a pod.
    pub(super) chosen: bool,
    pub(super) files: Option<Files>,
    pub(super) versions: TlsVersions,
}

#[derive(Debug)]
pub(super) enum Route {
    /// Its port is the one that the manager listens on.
    Service { namespace: String, name: String, port: u16 },
    /// `host` is written as in a URL.
    Url { host: String, port: u16, listen: u16 },
}

impl Settings {
    pub fn new(given: &Given, runs: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let off = given.get(DISABLE, switches)?;
        let on = |hook: &&Hook| is_on(hook, &off) && hook.controller.is_none_or(&runs);
        let port = given.number("webhook-port", 1..=u16::MAX)?;
        let (by_url, by_service) = (given.text("webhook-url"), given.entry("webhook-service"));
        let route = match (by_url, by_service) {
            (Some(_), Some(_)) => {
                return Err(Error("give only one of --webhook-url and --webhook-service".into()));
            }
            (Some(_), None) => {
                let (host, named) = given.get("webhook-url", url)?;
                let listen = named.filter(|_| given.entry("webhook-port").is_none());
                Route::Url { host, port: named.unwrap_or(port), listen: listen.unwrap_or(port) }
            }
            (None, _) => Route::Service {
                namespace: given.get("working-namespace", namespace)?,
                name: given.get("webhook-service", namespace)?,
                port,
            },
        };
        let chosen = by_url.is_some() || by_service.is_some();
        let (files, versions) = (files(given)?, tls_versions(given)?);
        Ok(Self { hooks: ALL.iter().filter(on).collect(), route, chosen, files, versions })
    }

    /// Whether `--working-namespace` matters to them.
    pub fn use_a_service(&self) -> bool {
        !self.hooks.is_empty() && matches!(self.route, Route::Service { .. })
    }

    /// What was asked of them and has no effect.
    pub fn warnings(&self, given: &Given) -> Vec<String> {
        let off = given.get(DISABLE, switches).unwrap_or_default();
        let named = ABSENT.iter().filter(|(name, _)| off.iter().any(|one| one == name));
        let absent = named.map(|(name, why)| format!("--{DISABLE}={name} has no effect: {why}"));
        let of_the_port = ["webhook-port", "cert-dir", "tls-min-version"].into_iter();
        let idle =
            of_the_port.filter_map(|name| given.entry(name)).filter(|_| self.hooks.is_empty());
        let idle = idle.map(|flag| format!("{} has no effect: no webhook is on", flag.label()));
        absent.chain(idle).collect()
    }
}

fn files(given: &Given) -> Result<Option<Files>, Error> {
    let Some(dir) = given.path("cert-dir") else {
        let named = FILE_NAMES.into_iter().find_map(|name| given.entry(name));
        return named
            .map_or(Ok(None), |flag| Err(Error(format!("{} needs --cert-dir", flag.label()))));
    };
    let [certificate, key] = FILE_NAMES.map(|flag| given.get(flag, |name| Ok(dir.join(name))));
    Ok(Some(Files { certificate: certificate?, key: key?, authorities: dir.join("ca.crt") }))
}

/// The switch of that webhook also stops the controller from doing its work.
pub fn keeps_endpoints_ready(given: &Given) -> Result<bool, Error> {
    Ok(is_on(&readiness::HOOK, &given.get(DISABLE, switches)?))
}

fn is_on(hook: &Hook, off: &[String]) -> bool {
    !off.iter().any(|name| name == "*" || name == hook.switch)
}

fn switches(list: &str) -> Result<Vec<String>, String> {
    let ours = ALL.iter().map(|hook| hook.switch);
    let known: Vec<_> = ours.chain(ABSENT.map(|(name, _)| name)).chain(["*"]).collect();
    match items(list).find(|name| !known.contains(name)) {
        Some(name) => Err(format!("{} is not one of {}", quoted(name), known.join(", "))),
        None => Ok(items(list).map(String::from).collect()),
    }
}

fn url(text: &str) -> Result<(String, Option<u16>), String> {
    let read = || {
        let uri: Uri = text.parse().ok()?;
        let (host, port) = (uri.host()?.to_lowercase(), uri.port_u16());
        let plain = format!("https://{host}{}", port.map(|n| format!(":{n}")).unwrap_or_default());
        let sound = match values::ip(&host) {
            Ok(address) => !address.is_unspecified(),
            Err(_) => host.split('.').all(values::is_label),
        };
        let whole = text.trim_end_matches('/').eq_ignore_ascii_case(&plain);
        (sound && whole && port != Some(0)).then_some((host, port))
    };
    read().ok_or("expected https://HOST or https://HOST:PORT".into())
}

impl Route {
    /// The name or address that the API server expects in the certificate.
    pub fn host(&self) -> String {
        match self {
            Self::Service { namespace, name, .. } => format!("{name}.{namespace}.svc"),
            Self::Url { host, .. } => host.trim_matches(['[', ']']).into(),
        }
    }

    /// Every address, unless the API server comes over loopback.
    pub fn listener(&self) -> SocketAddr {
        let (Self::Service { port, .. } | Self::Url { listen: port, .. }) = self;
        let loopback = values::ip(&self.host()).ok().filter(IpAddr::is_loopback);
        SocketAddr::new(loopback.unwrap_or(Ipv6Addr::UNSPECIFIED.into()), *port)
    }

    /// The `clientConfig` of a webhook, but for its `caBundle`.
    pub fn to(&self, hook: &Hook) -> Value {
        let path = format!("/{}", hook.name);
        match self {
            Self::Service { namespace, name, port } => {
                json!({"service": {"namespace": namespace, "name": name, "port": port, "path": path}})
            }
            Self::Url { host, port, .. } => json!({"url": format!("https://{host}:{port}{path}")}),
        }
    }
}

#[cfg(test)]
mod tests {
    use bothy_flags::Command;

    use super::*;

    fn parse(line: &str) -> Result<Settings, String> {
        match bothy_flags::parse(line.split(' ').map(Into::into), crate::flags::Settings::new) {
            Ok(Command::Run(settings)) => Ok(settings.webhooks),
            Ok(Command::Print(text)) => Err(text),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn the_route_gives_the_name_and_the_listener() {
        for (line, host, listener, url) in [
            ("", "bothy-manager.kube-system.svc", "[::]:10273", None),
            (
                "--webhook-service=a --working-namespace=b --webhook-port=1",
                "a.b.svc",
                "[::]:1",
                None,
            ),
            ("--webhook-url=https://A.b/", "a.b", "[::]:10273", Some("a.b:10273")),
            ("--webhook-url=https://a:443 --webhook-port=2", "a", "[::]:2", Some("a:443")),
            ("--webhook-url=https://[::1]:3", "::1", "[::1]:3", Some("[::1]:3")),
        ] {
            let route = parse(line).unwrap().route;
            assert_eq!([route.host(), route.listener().to_string()], [host, listener]);
            let url = url.map(|start| format!("https://{start}/{}", ALL[0].name));
            assert_eq!(route.to(&ALL[0])["url"], json!(url));
        }
        for url in ["a", "http://a", "https://a/b", "https://u@a", "https://a:0", "https://a:70000"]
        {
            let error = parse(&format!("--webhook-url={url}")).unwrap_err();
            assert!(error.contains("expected https://HOST"), "{url}: {error}");
        }
        let both = parse("--webhook-url=https://a --webhook-service=a");
        assert!(both.unwrap_err().contains("only one"));
    }

    #[test]
    fn they_are_switched_off_by_yurt_managers_names() {
        for (line, on) in [
            ("=node,endpoints", &["host-network", "readiness"][..]),
            ("=pod", &["readiness"]),
            ("=endpointslice", &["host-network"]),
            ("= --controllers=-podbinding,*", &["host-network"]),
            ("=*", &[]),
        ] {
            let hooks = parse(&format!("--{DISABLE}{line}")).unwrap().hooks;
            assert_eq!(Vec::from_iter(hooks.iter().map(|hook| hook.name)), on, "{line}");
        }
        assert!(parse(&format!("--{DISABLE}=pods")).unwrap_err().contains("\"pods\" is not one"));
    }
}
