//! What the MutatingWebhookConfiguration is to hold.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use x509_parser::pem::parse_x509_pem;

use super::{Hook, server::DEADLINE, settings::Route};

/// Each start of a replica adds a certificate. Beyond this many the first goes, and if it is still
/// in use its replica adds it again.
const MAX_CERTIFICATES: usize = 32;
const END: &str = "-----END CERTIFICATE-----\n";

/// Our fields of each webhook. Selectors are left to the administrator.
pub fn describe(hooks: &[&Hook], route: &Route) -> Vec<Value> {
    let describe = |hook: &&Hook| {
        json!({
            "name": format!("{}.bothy.dev", hook.name),
            "clientConfig": route.to(hook),
            "rules": [{
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": [hook.operation],
                "resources": [hook.resource],
                "scope": "*",
            }],
            "matchConditions": [{"name": "concerned", "expression": hook.condition}],
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Ignore",
            "reinvocationPolicy": "IfNeeded",
            "sideEffects": "None",
            "timeoutSeconds": DEADLINE.as_secs(),
        })
    };
    hooks.iter().map(describe).collect()
}

/// The webhooks that are to replace those `present`, trusting our certificates too. Only a replica
/// that `leads` changes more than that, so that two releases do not undo each other's work.
pub fn settle(
    present: &[Value],
    ours: &[Value],
    leads: bool,
    pems: &[&str],
    now: i64,
) -> Vec<Value> {
    let mut webhooks = present.to_vec();
    if leads || present.is_empty() {
        let overlay = |our: &Value| {
            let same = present.iter().find(|webhook| webhook["name"] == our["name"]);
            let fields = same.into_iter().chain([our]).filter_map(Value::as_object).flatten();
            fields.map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        webhooks = ours.iter().map(overlay).collect();
    }
    let bundle = BASE64_STANDARD.encode(bundle(present, pems, now));
    let clients =
        webhooks.iter_mut().filter_map(|one| one.get_mut("clientConfig")?.as_object_mut());
    clients.for_each(|client| drop(client.insert("caBundle".into(), bundle.clone().into())));
    webhooks
}

fn bundle(present: &[Value], ours: &[&str], now: i64) -> String {
    let encoded = present.iter().find_map(|one| one["clientConfig"]["caBundle"].as_str());
    let bytes = BASE64_STANDARD.decode(encoded.unwrap_or_default()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut pems: Vec<&str> = text.split_inclusive(END).collect();
    // Only while adding, or replicas whose clocks differ would never agree.
    if ours.iter().any(|pem| !pems.contains(pem)) {
        pems.retain(|pem| !ours.contains(pem) && expiry(pem).is_some_and(|end| end > now));
        pems.extend(ours);
        pems.drain(..pems.len().saturating_sub(MAX_CERTIFICATES));
    }
    pems.concat()
}

fn expiry(pem: &str) -> Option<i64> {
    let (_, block) = parse_x509_pem(pem.as_bytes()).ok().filter(|_| pem.ends_with(END))?;
    Some(block.parse_x509().ok()?.validity().not_after.timestamp())
}

#[cfg(test)]
mod tests {
    use super::{super::ALL, *};

    fn pem() -> String {
        rcgen::generate_simple_self_signed(["a".into()]).unwrap().cert.pem()
    }

    fn ours(port: u16) -> Vec<Value> {
        describe(&Vec::from_iter(ALL), &Route::Url { host: "a".into(), port, listen: port })
    }

    fn trusted(webhooks: &[Value]) -> String {
        bundle(webhooks, &[], 0)
    }

    #[test]
    fn replicas_that_disagree_come_to_rest_and_leave_selectors_alone() {
        let (first, second) = (pem(), pem());
        let mut present = settle(&[], &ours(1), false, &[&first], 0);
        present[0]["namespaceSelector"] = json!({"matchLabels": {"a": "b"}});
        let present = settle(&present, &ours(2), false, &[&second], 0);
        assert_eq!(trusted(&present), format!("{first}{second}"));
        assert_eq!(settle(&present, &ours(1), true, &[&first], 0), present);
        assert_eq!(settle(&present, &ours(2), false, &[&second], i64::MAX), present);

        let taken_over = settle(&present, &ours(2)[..1], true, &[&second], 0);
        let mut expected = present[0].clone();
        expected["clientConfig"]["url"] = ours(2)[0]["clientConfig"]["url"].clone();
        assert_eq!(taken_over, [expected]);
    }

    #[test]
    fn the_bundle_sheds_what_is_old_expired_or_damaged() {
        let pems: Vec<_> = (0..=MAX_CERTIFICATES).map(|_| pem()).collect();
        let add = |present: Vec<Value>, pem: &String| settle(&present, &ours(1), true, &[pem], 0);
        let full = pems.iter().fold(Vec::new(), add);
        assert_eq!(trusted(&full), pems[1..].concat());
        assert_eq!(trusted(&settle(&full, &ours(1), true, &[&pems[0]], i64::MAX)), pems[0]);
        for damaged in ["", "no PEM", pems[1].trim_end(), &pems[1][40..]] {
            let present = json!({"clientConfig": {"caBundle": BASE64_STANDARD.encode(damaged)}});
            assert_eq!(trusted(&add(vec![present], &pems[0])), pems[0]);
        }
    }
}
