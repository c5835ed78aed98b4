//! Asks upstream whose a token is.

use bothy_link::Link;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    request::{Holder, Proof, Token, User},
    upstream::{self, Failure},
};

const API: &str = "authentication.k8s.io/v1";

#[derive(Deserialize)]
struct Review {
    status: Verdict,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    #[serde(alias = "userInfo")]
    user: User,
    authenticated: bool,
}

/// Fails with 401 if upstream does not accept the token.
pub(super) async fn user_of(link: &Link, token: &Token) -> Result<User, Failure> {
    let itself = Proof::Token(Holder::new("", token.clone()));
    let user = match ask(link, &itself, "SelfSubjectReview", json!({})).await {
        Ok(verdict) => Some(verdict.user),
        // Before Kubernetes 1.28, or where users may not ask about themselves.
        Err(failure) if failure.is_verdict() => {
            let body = json!({"spec": {"token": token.text()}});
            let verdict = ask(link, &Proof::Node, "TokenReview", body).await;
            // A 401 here is the node's, and says nothing of the token.
            let verdict = verdict.map_err(|e| if e.code() == Some(401) { failure } else { e })?;
            verdict.authenticated.then_some(verdict.user)
        }
        Err(failure) => return Err(failure),
    };
    user.filter(|user| !["", "system:anonymous"].contains(&user.username.as_str()))
        .ok_or(Failure::Unauthorized(None))
}

async fn ask(link: &Link, proof: &Proof, kind: &str, mut body: Value) -> Result<Verdict, Failure> {
    (body["apiVersion"], body["kind"]) = (API.into(), kind.into());
    let path = format!("/apis/{API}/{}s", kind.to_lowercase());
    let answer = upstream::post(link, proof, &path, &body).await?;
    let review: Review = serde_json::from_slice(&answer).map_err(bothy_wire::Error::from)?;
    Ok(review.status)
}
