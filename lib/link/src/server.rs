//! The address of an API server, and the proxy through which it is reached.

use std::{fmt, net::IpAddr, str::FromStr};

use http::{
    HeaderValue, Uri,
    uri::{Authority, Scheme},
};
use hyper_util::client::proxy::matcher::Matcher;

use crate::Error;

/// The `https` URL of an API server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub(crate) authority: Authority,
    /// What a gateway in front of the server wants before every path. It ends in no slash.
    pub(crate) prefix: String,
}

/// An HTTP proxy that takes CONNECT.
#[derive(Debug)]
pub(crate) struct Proxy {
    pub uri: Uri,
    pub authorization: Option<HeaderValue>,
}

impl FromStr for Server {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = |why: &str| Error::Config(format!("{text:?} is not a server address: {why}"));
        let uri: Uri = text.trim().parse().map_err(|_| bad("expected https://HOST[:PORT]"))?;
        let authority = uri.authority().filter(|_| uri.scheme() == Some(&Scheme::HTTPS));
        let authority = authority.ok_or_else(|| bad("it must start with https://"))?;
        if authority.host().is_empty() || authority.as_str().contains('@') || uri.query().is_some()
        {
            return Err(bad("expected https://HOST[:PORT]"));
        }
        if authority.as_str() != authority.host()
            && authority.port_u16().is_none_or(|port| port == 0)
        {
            return Err(bad("the port must be from 1 to 65535"));
        }
        Ok(Self { authority: authority.clone(), prefix: uri.path().trim_end_matches('/').into() })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "https://{}{}", self.authority, self.prefix)
    }
}

impl Server {
    /// Whether only this machine can reach it.
    pub fn is_loopback(&self) -> bool {
        is_loopback(self.host())
    }

    /// The host, without the brackets of an IPv6 address.
    pub(crate) fn host(&self) -> &str {
        unbracketed(self.authority.host())
    }

    pub(crate) fn uri(&self, path_and_query: &str) -> Result<Uri, Error> {
        let uri = Uri::builder().scheme(Scheme::HTTPS).authority(self.authority.clone());
        let uri = uri.path_and_query([&self.prefix, path_and_query].concat());
        uri.build().map_err(|e| Error::failed(&e))
    }

    /// The proxy that `rules` choose for this server.
    pub(crate) fn proxy(&self, rules: &Matcher) -> Result<Option<Proxy>, Error> {
        let Some(proxy) = rules.intercept(&self.uri("/")?) else { return Ok(None) };
        // A proxy on another machine would take this address for its own.
        if is_loopback(self.host())
            && !proxy.uri().host().is_some_and(|host| is_loopback(unbracketed(host)))
        {
            return Ok(None);
        }
        if proxy.uri().scheme() != Some(&Scheme::HTTP) {
            return Err(Error::Config(format!(
                "the proxy {} is not supported: use an http:// proxy",
                proxy.uri()
            )));
        }
        Ok(Some(Proxy { uri: proxy.uri().clone(), authorization: proxy.basic_auth().cloned() }))
    }
}

pub(crate) fn unbracketed(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_keep_their_port_and_prefix() {
        for (text, host, uri) in [
            ("https://api.example:6443", "api.example", "https://api.example:6443/api"),
            (" https://api.example/ ", "api.example", "https://api.example/api"),
            ("https://[::1]:6443/k8s/c1/", "::1", "https://[::1]:6443/k8s/c1/api"),
        ] {
            let server: Server = text.parse().unwrap();
            assert_eq!(
                (server.host(), server.uri("/api").unwrap().to_string().as_str()),
                (host, uri)
            );
        }
    }

    #[test]
    fn anything_but_an_https_url_is_refused() {
        for text in [
            "",
            "api:6443",
            "http://api",
            "https://",
            "https://u:p@api",
            "https://api:99999",
            "https://api?x",
        ] {
            assert!(text.parse::<Server>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_proxy_is_skipped_for_exempt_hosts_and_for_a_loopback_that_is_not_its_own() {
        for (proxy, server, proxied) in [
            ("http://proxy.example:3128", "https://api.example", true),
            ("proxy.example:3128", "https://api.example", true),
            ("http://proxy.example:3128", "https://api.internal", false),
            ("http://proxy.example:3128", "https://192.0.2.7", false),
            ("http://proxy.example:3128", "https://127.0.0.1:6443", false),
            ("http://proxy.example:3128", "https://[::1]:6443", false),
            ("http://127.0.0.1:3128", "https://localhost:6443", true),
        ] {
            let rules = Matcher::builder().https(proxy).no(".internal,192.0.2.0/24").build();
            let chosen = server.parse::<Server>().unwrap().proxy(&rules).unwrap();
            assert_eq!(chosen.is_some(), proxied, "{server} through {proxy}");
        }
    }

    #[test]
    fn an_unsupported_proxy_is_refused_without_showing_its_password() {
        let rules = Matcher::builder().https("socks5://me:hunter2@proxy.example:1080").build();
        let error =
            "https://api.example".parse::<Server>().unwrap().proxy(&rules).unwrap_err().to_string();
        assert!(error.contains("socks5://proxy.example") && !error.contains("hunter2"), "{error}");
    }
}
