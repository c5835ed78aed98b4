//! What a request asks for and who asks, read once into types. No I/O.

mod accept;
mod caller;
mod query;
mod target;
mod token;

use bothy_wire::Status;
use http::{Method, header::UPGRADE, request::Parts};

pub(crate) use accept::{Accept, Representation};
pub(crate) use caller::{Caller, Client, Door, Proof};
pub(crate) use query::{Query, Version};
pub(crate) use target::{Resource, Target, escape};
pub(crate) use token::{Holder, Token, User, fingerprint, is_pod, pod_identities};

/// A request, understood.
pub(crate) struct Call {
    pub head: Parts,
    pub caller: Caller,
    pub client: Client,
    pub target: Target,
    pub query: Query,
    pub accept: Accept,
    pub verb: Verb,
}

/// What the hub makes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    /// One object, or a discovery document.
    Get,
    List,
    Watch,
    /// Anything else that changes nothing, such as logs. Its answer may never end.
    Stream,
    /// SPDY or WebSocket.
    Upgrade,
    Write,
}

impl Call {
    pub fn new(head: Parts, caller: Caller) -> Result<Self, Status> {
        let target = Target::of(head.uri.path());
        let collection = matches!(&target, Target::Resource(r) if r.name.is_empty());
        let query = Query::of(head.uri.query().unwrap_or_default(), collection)
            .map_err(|why| Status::new(400, "BadRequest", why))?;
        let verb = match &target {
            _ if head.method == Method::CONNECT => {
                return Err(Status::new(405, "MethodNotAllowed", "the hub is not a forward proxy"));
            }
            // Some clients offer HTTP/2 on every plain request, and do without it.
            _ if head.headers.get(UPGRADE).is_some_and(|to| to != "h2c") => Verb::Upgrade,
            _ if !head.method.is_safe() => Verb::Write,
            _ if head.method != Method::GET => Verb::Stream,
            _ if collection && query.watch => Verb::Watch,
            _ if collection => Verb::List,
            Target::Resource(r) if ["", "status", "scale"].contains(&&*r.subresource) => Verb::Get,
            Target::Discovery(_) => Verb::Get,
            _ => Verb::Stream,
        };
        let (client, accept) = (Client::of(&head.headers), Accept::of(&head.headers));
        Ok(Self { head, caller, client, target, query, accept, verb })
    }

    pub fn resource(&self) -> Option<&Resource> {
        match &self.target {
            Target::Resource(resource) => Some(resource),
            _ => None,
        }
    }

    /// The caller's token, if who holds it decides what the cache may give or keep.
    pub fn token(&self) -> Option<Token> {
        let relayed = matches!(self.verb, Verb::Stream | Verb::Upgrade)
            || caller::impersonates(&self.head.headers);
        Token::of(&self.head.headers).filter(|_| !relayed)
    }

    /// Whether the node cannot run without what this call reads. No pod gets that by its User-Agent.
    pub fn is_essential(&self) -> bool {
        match &self.caller {
            Caller::Node(_) => matches!(self.client.0.as_str(), "kubelet" | "kube-proxy"),
            Caller::Token(holder) => holder.is_kube_proxy(),
            Caller::Impersonating | Caller::Credentialed => false,
        }
    }

    /// The verb in Kubernetes' own terms.
    pub fn verb_name(&self) -> &'static str {
        match (self.verb, &self.head.method) {
            (Verb::List, _) => "list",
            (Verb::Watch, _) => "watch",
            (_, &Method::POST) => "create",
            (_, &Method::PUT) => "update",
            (_, &Method::PATCH) => "patch",
            (_, &Method::DELETE) => "delete",
            _ => "get",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_sorted_by_what_the_hub_can_do_with_them() {
        for (method, uri, verb) in [
            ("GET", "/api/v1/pods", Verb::List),
            ("GET", "/api/v1/pods?watch=false", Verb::List),
            ("GET", "/api/v1/pods?watch=1", Verb::Watch),
            ("GET", "/api/v1/namespaces/a/pods/b?watch=true", Verb::Get),
            ("GET", "/api/v1/namespaces/a/pods/b/status", Verb::Get),
            ("GET", "/api/v1/namespaces/a/pods/b/log?follow=true", Verb::Stream),
            ("GET", "/api/v1/nodes/a/proxy/x?limit=all", Verb::Stream),
            ("GET", "/api/v1/watch/pods", Verb::Stream),
            ("GET", "/apis/apps/v1", Verb::Get),
            ("GET", "/healthz", Verb::Stream),
            ("HEAD", "/version", Verb::Stream),
            ("DELETE", "/api/v1/pods", Verb::Write),
        ] {
            let request = http::Request::builder().method(method).uri(uri).body(()).unwrap();
            let call = Call::new(request.into_parts().0, Caller::Credentialed).unwrap();
            assert_eq!(call.verb, verb, "{method} {uri}");
        }
    }
}
