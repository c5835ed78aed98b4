//! A container's probes, read from its manifest. The runtime knows nothing of readiness, and
//! kubelet tells only the control plane.

mod run;
mod tls;

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use crate::pod::{list, string};
pub use run::run;

#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub action: Action,
    pub delay: Duration,
    pub timeout: Duration,
    pub period: Duration,
    pub successes: u64,
    pub failures: u64,
}

/// An empty host is the pod's address.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Exec(Vec<String>),
    Tcp { host: String, port: u16 },
    Http { host: String, port: u16, tls: bool, path: String, headers: HeaderMap },
    Grpc { port: u16, service: String },
}

impl Probe {
    pub fn read(container: &Value, field: &str) -> Result<Option<Self>, String> {
        let probe = &container[field];
        if probe.is_null() {
            return Ok(None);
        }
        let number = |name: &str, default: u64| match probe[name].as_u64() {
            None if probe[name].is_null() => Ok(default),
            Some(0) => Ok(default),
            Some(number) if i32::try_from(number).is_ok() => Ok(number),
            _ => Err(format!("{field}.{name} is not a whole number from 0 to {}", i32::MAX)),
        };
        Ok(Some(Self {
            action: action(probe, container).map_err(|fault| format!("{field} {fault}"))?,
            delay: Duration::from_secs(number("initialDelaySeconds", 0)?),
            timeout: Duration::from_secs(number("timeoutSeconds", 1)?),
            period: Duration::from_secs(number("periodSeconds", 10)?),
            successes: number("successThreshold", 1)?,
            failures: number("failureThreshold", 3)?,
        }))
    }
}

fn action(probe: &Value, container: &Value) -> Result<Action, String> {
    let kinds = ["exec", "tcpSocket", "httpGet", "grpc"].into_iter();
    let [kind] = kinds.filter(|kind| !probe[kind].is_null()).collect::<Vec<_>>()[..] else {
        return Err("needs exactly one of exec, tcpSocket, httpGet and grpc".into());
    };
    let it = &probe[kind];
    let (host, port) = (string(&it["host"]).to_owned(), port(&it["port"], container));
    Ok(match kind {
        "exec" if list(&it["command"]).is_empty() => return Err("has no command".into()),
        "exec" => Action::Exec(
            list(&it["command"]).iter().map(|it| expand(string(it), container)).collect(),
        ),
        "tcpSocket" => Action::Tcp { host, port: port? },
        "grpc" => Action::Grpc { port: port?, service: string(&it["service"]).into() },
        _ => {
            let tls = match string(&it["scheme"]) {
                "" | "HTTP" => false,
                "HTTPS" => true,
                _ => return Err("has a scheme other than HTTP and HTTPS".into()),
            };
            Action::Http {
                host,
                port: port?,
                tls,
                path: path(string(&it["path"])),
                headers: headers(it)?,
            }
        }
    })
}

fn port(port: &Value, container: &Value) -> Result<u16, String> {
    let named = list(&container["ports"]).iter().find(|it| port.is_string() && it["name"] == *port);
    let number = named.map_or(port, |it| &it["containerPort"]).as_u64();
    let number = number.and_then(|number| u16::try_from(number).ok()).filter(|number| *number > 0);
    number.ok_or_else(|| format!("has the port {port}, which is not one of the container's"))
}

fn path(path: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
    format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), UNSAFE))
}

fn headers(get: &Value) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for header in list(&get["httpHeaders"]) {
        let name = HeaderName::try_from(string(&header["name"])).ok();
        let value = HeaderValue::from_bytes(string(&header["value"]).as_bytes()).ok();
        let added = name.zip(value).and_then(|(name, value)| headers.try_append(name, value).ok());
        added.ok_or_else(|| format!("cannot send the header {}", header["name"]))?;
    }
    Ok(headers)
}

/// Puts the container's variables in place of `$(NAME)`, and `$` in place of `$$`.
fn expand(word: &str, container: &Value) -> String {
    let (mut out, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        out.push_str(before);
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(')'));
        if let Some((name, after)) = reference {
            match list(&container["env"]).iter().rfind(|variable| variable["name"] == name) {
                Some(variable) => out.push_str(string(&variable["value"])),
                None => out.extend(["$(", name, ")"]),
            }
            rest = after;
        } else {
            out.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    out + rest
}
