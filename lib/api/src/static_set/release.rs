//! From a YurtStaticSet, as the API server sends it, to a manifest.

use serde_json::{Map, Value};

use super::HASH;

/// With `.yaml`, the longest file name.
pub(super) const MAX_NAME: usize = 250;

/// Whether `staticPodManifest` is a ConfigMap's key, and names a file that kubelet reads.
pub fn is_bare_name(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=MAX_NAME).contains(&name.len()) && !name.starts_with('.') && name.bytes().all(plain)
}

/// The Pod that `set` puts on its nodes as the release `hash`.
pub fn render(set: &Value, hash: &str) -> Result<Value, &'static str> {
    let template = &set["spec"]["template"];
    if template["spec"]["containers"].as_array().is_none_or(Vec::is_empty) {
        return Err("spec.template.spec.containers is missing or empty");
    }
    let mut metadata = map(&template["metadata"]).ok_or("spec.template.metadata is not a map")?;
    let mut annotations = map(&template["metadata"]["annotations"])
        .ok_or("spec.template.metadata.annotations is not a map")?;
    annotations.insert(HASH.into(), hash.into());
    metadata.insert("annotations".into(), annotations.into());
    // Go's clients write it as null.
    metadata.remove("creationTimestamp");
    for field in ["name", "namespace"] {
        metadata.insert(field.into(), set["metadata"][field].clone());
    }
    let mut pod = Map::new();
    pod.insert("apiVersion".into(), "v1".into());
    pod.insert("kind".into(), "Pod".into());
    pod.insert("metadata".into(), metadata.into());
    pod.insert("spec".into(), template["spec"].clone());
    Ok(pod.into())
}

fn map(value: &Value) -> Option<Map<String, Value>> {
    if value.is_null() { Some(Map::new()) } else { value.as_object().cloned() }
}

/// Changes with the template and with `staticPodManifest`, and with nothing else. Managers and
/// agents of all versions must agree on it. A release's hash is its digest, unless it was adopted.
pub fn digest(set: &Value) -> String {
    let mut digest = Fnv::default();
    digest.value(&set["spec"]["staticPodManifest"]);
    digest.value(&set["spec"]["template"]);
    digest.hex()
}

/// FNV-1a, of 64 bits.
pub(super) struct Fnv(u64);

impl Default for Fnv {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Fnv {
    pub(super) fn text(&mut self, text: &str) {
        // No text has the byte that ends it.
        for byte in text.bytes().chain([0xff]) {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }

    /// Keys come sorted, from the API server and from serde_json alike.
    fn value(&mut self, value: &Value) {
        self.text(&value.to_string());
    }

    pub(super) fn hex(&self) -> String {
        format!("{:016x}", self.0)
    }
}
