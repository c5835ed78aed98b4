//! `POST /v1/token`, by which a running node is given a bootstrap token.

use std::{collections::BTreeSet, sync::Arc};

use bothy_daemon::server::{Body, text};
use bothy_enrol::{Bootstrap, Error, Holder, Pin, Trust};
use bothy_link::Settings;
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header::ALLOW};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tracing::{info, warn};

use super::{
    client::not_ours,
    pki::{self, Pki},
    stand_in,
};
use crate::flags::Enrolment;

pub const PATH: &str = "/v1/token";
const TOKEN: &str = "jointoken";
const PINS: &str = "cacerthash";

/// The bootstrap credentials of a node that enrols by itself.
pub struct Tokens {
    client: Arc<dyn Holder>,
    /// Whether the CA is someone else's to replace.
    lent: bool,
    pki: Pki,
    settings: Settings,
    /// As the flags have it.
    trust: Trust,
    flags: Vec<Bootstrap>,
    /// The posted token that is on disk. Locked for a whole request, so that they take turns.
    stored: Mutex<Option<Bootstrap>>,
    pub offers: watch::Sender<Vec<Bootstrap>>,
}

impl Tokens {
    pub async fn load(
        client: Arc<dyn Holder>,
        lent: bool,
        pki: Pki,
        settings: Settings,
        enrolment: &Enrolment,
    ) -> Self {
        let (flags, trust) = (enrolment.offers.clone(), enrolment.trust.clone());
        let stored = pki.read(pki::TOKEN).await.and_then(|body| {
            let warn = |why: &String| warn!("ignoring {:?}: {why}", pki.path(pki::TOKEN));
            parse(&body, &trust).inspect_err(warn).ok()
        });
        let offers = watch::Sender::new(flags.iter().chain(&stored).cloned().collect());
        Self { client, lent, pki, settings, trust, flags, stored: Mutex::new(stored), offers }
    }

    /// Takes a token only once a cluster has, so that a bad one displaces nothing.
    async fn take(&self, offer: Bootstrap) -> Result<(), Error> {
        let mut stored = self.stored.lock().await;
        let known = self.client.held().await.cluster;
        if self.lent && known.is_none() {
            let why =
                "kubelet has no certificate. To do without, restart with --bootstrap-mode=token";
            return Err(Error::Failed(why.into()));
        }
        let trusted = known.as_ref().map(|known| &known.authority).filter(|ca| !ca.is_empty());
        let Bootstrap::Token(token, trust) = &offer else { return Err(not_ours()) };
        if trusted.is_none() && trust.pins.is_empty() && !trust.any {
            return Err(Error::Failed(format!("no CA is known: add \"{PINS}\": \"sha256:...\"")));
        }
        let cluster = offer.check(&self.settings, known.as_ref()).await?;
        if self.lent {
            stand_in::admit(known.as_ref(), &cluster)?;
        }
        // One under a new CA may yet turn out to be another cluster's.
        if trusted.is_none_or(|trusted| trusted.overlaps(&cluster.authority)) {
            let pins = (!trust.known).then(|| cluster.authority.to_string());
            let body = json!({TOKEN: token.expose(), PINS: pins}).to_string();
            self.pki.write(pki::TOKEN, body).await;
            *stored = Some(offer.clone());
        }
        info!("took {offer} from {PATH}");
        let others = stored.iter().chain(&self.flags).filter(|&other| *other != offer);
        self.offers.send_replace([&offer].into_iter().chain(others).cloned().collect());
        Ok(())
    }
}

/// The statuses and the words of success are YurtHub's.
pub async fn answer(tokens: Option<Arc<Tokens>>, request: Request<Bytes>) -> Response<Body> {
    if ![Method::POST, Method::PUT].contains(request.method()) {
        let mut refusal = text(StatusCode::METHOD_NOT_ALLOWED, "use POST or PUT\n");
        refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("POST, PUT"));
        return refusal;
    }
    let trust = tokens.as_ref().map(|tokens| tokens.trust.clone()).unwrap_or_default();
    let outcome = match (parse(request.body(), &trust), tokens) {
        (Err(why), _) => return text(StatusCode::BAD_REQUEST, why + "\n"),
        (Ok(_), None) => Err(not_ours()),
        (Ok(offer), Some(tokens)) => tokens.take(offer).await,
    };
    match outcome {
        Ok(()) => text(StatusCode::OK, "update bootstrap token successfully"),
        Err(error) => {
            warn!(%error, "refused a token at {PATH}");
            text(StatusCode::INTERNAL_SERVER_ERROR, format!("the token was not taken: {error}\n"))
        }
    }
}

/// No error quotes the body.
pub fn parse(body: &[u8], flags: &Trust) -> Result<Bootstrap, String> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let token = body[TOKEN].as_str().ok_or(format!("expected {{\"{TOKEN}\": \"ID.SECRET\"}}"))?;
    let token = token.parse().map_err(|why| format!("{TOKEN}: {why}"))?;
    if body.as_object().is_some_and(|body| body.keys().any(|key| key != TOKEN && key != PINS)) {
        return Err(format!("only {TOKEN} and {PINS} are understood"));
    }
    if body[PINS].is_null() {
        return Ok(Bootstrap::Token(token, flags.clone()));
    }
    let pins = body[PINS].as_str().unwrap_or_default().split(',').map(str::parse);
    let pins: Result<BTreeSet<Pin>, _> = pins.collect();
    let pins = pins.map_err(|why| format!("{PINS}: {why}"))?;
    Ok(Bootstrap::Token(token, Trust { pins, known: false, any: false }))
}
