//! A bearer token, and what it says of itself. None of that counts until the token is vouched for.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bothy_link::Timestamp;
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::escape;

const KUBE_PROXY: &str = "system:serviceaccount:kube-system:kube-proxy";
const POD_UID: &str = "authentication.kubernetes.io/pod-uid";
/// It differs from one token to the next.
const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

#[derive(Clone)]
pub(crate) struct Token {
    pub header: HeaderValue,
    pub digest: String,
    claims: Claims,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Claims {
    sub: String,
    aud: Value,
    exp: Option<f64>,
    #[serde(rename = "kubernetes.io")]
    bound: Bound,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Bound {
    namespace: String,
    serviceaccount: Object,
    pod: Option<Object>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Object {
    pub name: String,
    pub uid: String,
}

/// Who upstream says that a token's holder is.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct User {
    pub username: String,
    uid: String,
    groups: Vec<String>,
    extra: std::collections::BTreeMap<String, Vec<String>>,
}

/// A token that is vouched for, with the name under which its holder's answers are cached.
#[derive(Debug)]
pub(crate) struct Holder {
    pub identity: Arc<str>,
    pub token: Token,
}

/// How the identities of a pod's tokens begin.
pub(crate) fn pod_identities(uid: &str) -> String {
    format!("pod:{}:", escape(uid))
}

/// Whether all tokens of `identity` are one pod's, and so are revoked together.
pub(crate) fn is_pod(identity: &str) -> bool {
    identity.starts_with("pod:")
}

/// A short digest, as stored names and headers have them.
pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, bytes).as_ref()[..18])
}

impl Token {
    /// The token of a request's only `Authorization` header, unless upstream could read that
    /// header otherwise.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(AUTHORIZATION).iter();
        let (scheme, text) = values.next()?.to_str().ok()?.split_once(' ')?;
        Self::new(text).filter(|_| scheme.eq_ignore_ascii_case("bearer") && values.next().is_none())
    }

    pub fn new(text: &str) -> Option<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return None;
        }
        let payload = text.split('.').nth(1).and_then(|p| BASE64_URL_SAFE_NO_PAD.decode(p).ok());
        Some(Self {
            header: format!("Bearer {text}").parse().ok()?,
            digest: fingerprint(text.as_bytes()),
            claims: payload.and_then(|p| serde_json::from_slice(&p).ok()).unwrap_or_default(),
        })
    }

    pub fn text(&self) -> &str {
        self.header.to_str().unwrap_or_default().trim_start_matches("Bearer ")
    }

    /// By the node's clock.
    pub fn has_expired(&self) -> bool {
        self.had_expired(None)
    }

    /// At `time`, or else now.
    pub fn had_expired(&self, time: Option<Timestamp>) -> bool {
        self.expiry() <= time.unwrap_or_else(Timestamp::now).as_second() as f64
    }

    /// In Unix seconds.
    pub fn expiry(&self) -> f64 {
        self.claims.exp.unwrap_or(f64::INFINITY)
    }

    pub fn is_of_service_account(&self) -> bool {
        self.claims.sub.starts_with("system:serviceaccount:")
    }

    /// The pod that the token is bound to, with its namespace.
    pub fn pod(&self) -> Option<(&str, &Object)> {
        let bound = &self.claims.bound;
        Some((&bound.namespace, bound.pod.as_ref().filter(|pod| !pod.uid.is_empty())?))
    }

    /// The identity that all tokens of one pod, ServiceAccount and audience share. It follows from
    /// the claims, so that a token which only the hub has seen issued finds the pod's views.
    pub fn pod_identity(&self) -> Option<String> {
        let (Claims { sub, aud, bound, .. }, (_, pod)) = (&self.claims, self.pod()?);
        let rest = json!([sub, bound.serviceaccount.uid, aud]).to_string();
        Some(pod_identities(&pod.uid) + &fingerprint(rest.as_bytes()))
    }

    /// The identity of a token that upstream takes for `user`.
    pub fn identity(&self, mut user: User) -> String {
        let pod = user.extra.get(POD_UID).and_then(|uids| uids.first());
        let borne_out = user.username == self.claims.sub
            && user.uid == self.claims.bound.serviceaccount.uid
            && pod == self.pod().map(|(_, pod)| &pod.uid);
        self.pod_identity().filter(|_| borne_out).unwrap_or_else(|| {
            user.extra.remove(CREDENTIAL_ID);
            user.groups.sort();
            format!("user:{}", fingerprint(json!(user).to_string().as_bytes()))
        })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a token")
    }
}

impl Holder {
    pub fn new(identity: impl Into<Arc<str>>, token: Token) -> Arc<Self> {
        Arc::new(Self { identity: identity.into(), token })
    }

    pub fn is_pod(&self) -> bool {
        is_pod(&self.identity)
    }

    pub fn is_kube_proxy(&self) -> bool {
        self.is_pod() && self.token.claims.sub == KUBE_PROXY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims() -> Value {
        json!({
            "sub": "system:serviceaccount:n:robot", "aud": ["api"], "exp": 4e9, "jti": "1",
            "kubernetes.io": {
                "namespace": "n", "serviceaccount": {"uid": "s"}, "pod": {"name": "web", "uid": "p"},
            },
        })
    }

    fn user() -> Value {
        json!({
            "username": "system:serviceaccount:n:robot", "uid": "s", "groups": ["a", "b"],
            "extra": {POD_UID: ["p"], CREDENTIAL_ID: ["JTI=1"]},
        })
    }

    fn with(mut value: Value, pointer: &str, new: Value) -> Value {
        *value.pointer_mut(pointer).unwrap() = new;
        value
    }

    fn token(claims: &Value) -> Token {
        Token::new(&format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())))
            .unwrap()
    }

    fn identity(claims: Value, user: Value) -> String {
        token(&claims).identity(serde_json::from_value(user).unwrap())
    }

    #[test]
    fn a_pods_tokens_share_an_identity_with_no_other_token() {
        let pod = identity(claims(), user());
        assert!(pod.starts_with(&pod_identities("p")));
        for (pointer, new, same) in [
            ("/jti", json!("2"), true),
            ("/exp", json!(1), true),
            ("/aud", json!(["vault"]), false),
            ("/sub", json!("system:serviceaccount:n:other"), false),
            ("/kubernetes.io/serviceaccount/uid", json!("recreated"), false),
            ("/kubernetes.io/pod/uid", json!("recreated"), false),
        ] {
            let other = token(&with(claims(), pointer, new)).pod_identity().unwrap();
            assert_eq!(other == pod, same, "{pointer}");
        }
    }

    #[test]
    fn claims_that_upstream_does_not_bear_out_name_no_pod() {
        for (pointer, new) in
            [("/username", json!("eve")), ("/uid", json!("")), ("/extra", json!({}))]
        {
            assert!(
                identity(claims(), with(user(), pointer, new)).starts_with("user:"),
                "{pointer}"
            );
        }
    }

    #[test]
    fn other_tokens_share_an_identity_only_if_upstream_sees_no_difference() {
        for (pointer, new, same) in [
            ("/extra/authentication.kubernetes.io~1credential-id", json!(["JTI=2"]), true),
            ("/groups", json!(["b", "a"]), true),
            ("/groups", json!(["a"]), false),
            ("/uid", json!("t"), false),
            ("/extra/authentication.kubernetes.io~1pod-uid", json!(["q"]), false),
        ] {
            let other = identity(json!({}), with(user(), pointer, new));
            assert_eq!(other == identity(json!({}), user()), same, "{pointer}");
        }
    }

    #[test]
    fn only_one_plain_bearer_header_is_a_token() {
        for (values, text) in [
            (&["Bearer a.b"][..], Some("a.b")),
            (&["bEARER a"], Some("a")),
            (&["Bearer "], None),
            (&["Bearer  a"], None),
            (&["Bearer a b"], None),
            (&["Basic a"], None),
            (&["Bearer a", "Bearer b"], None),
            (&[], None),
        ] {
            let headers = values.iter().map(|v| (AUTHORIZATION, v.parse().unwrap())).collect();
            assert_eq!(Token::of(&headers).as_ref().map(Token::text), text, "{values:?}");
        }
    }

    #[test]
    fn a_token_expires_only_if_it_says_so() {
        assert!(token(&with(claims(), "/exp", json!(1))).has_expired());
        assert!(!token(&claims()).has_expired());
        assert!(token(&claims()).had_expired(Timestamp::from_second(4_000_000_000).ok()));
        assert!(!Token::new("opaque").unwrap().has_expired());
    }
}
