//! Reads a manifest. Pods stay untyped, so fields newer than this build pass through.

use std::{borrow::Cow, time::Duration};

use bothy_api::static_set::HASH;
use serde_json::Value;

use crate::{SetName, brief};

/// Names the release in a manifest that has no `openyurt.io/static-pod-hash`.
pub const RELEASE: &str = "bothy.dev/release";
pub const MAX_MANIFEST: usize = 1 << 20;
const LISTS: [&str; 2] = ["initContainers", "containers"];

/// Those that hold an image's name and its policy.
type Fields = [&'static str; 2];
const CONTAINER_IMAGE: Fields = ["image", "imagePullPolicy"];
const VOLUME_IMAGE: Fields = ["reference", "pullPolicy"];

/// When kubelet pulls an image. The order is that of how much each asks of a registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Policy {
    Never,
    IfNotPresent,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub name: String,
    pub policy: Policy,
}

pub fn parse(text: &str) -> Result<Value, String> {
    if text.len() > MAX_MANIFEST {
        return Err(format!("it is larger than {} MiB", MAX_MANIFEST >> 20));
    }
    if let Ok(pod) = serde_json::from_str(text) {
        return Ok(pod);
    }
    // As kubelet reads it: 0644 is octal, and a key may come twice. A snippet might show a secret.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    let mut bytes = text.as_bytes();
    // This passes over empty documents.
    let mut documents = serde_saphyr::read_with_options(&mut bytes, options);
    let cause = match (documents.next(), documents.next()) {
        (Some(Ok(pod)), None) => return Ok(pod),
        (Some(Err(error)), _) | (_, Some(Err(error))) => {
            brief(&error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
        }
        (None, _) => "it is empty".into(),
        _ => "it has several".into(),
    };
    Err(format!("it is not one YAML or JSON document: {cause}"))
}

/// The pod in a manifest, if that is the set's.
pub fn of_set(text: &str, set: &SetName) -> Result<Value, String> {
    let pod = parse(text)?;
    if pod["apiVersion"] != "v1" || pod["kind"] != "Pod" {
        return Err("it is not a v1 Pod".into());
    }
    if name(&pod) != *set {
        return Err(brief(&format!("it holds the pod {}, not {set}", name(&pod))));
    }
    if list(&pod["spec"]["containers"]).is_empty() {
        return Err("spec.containers is missing or empty".into());
    }
    Ok(pod)
}

pub fn name(pod: &Value) -> SetName {
    let namespace = Some(string(&pod["metadata"]["namespace"])).filter(|name| !name.is_empty());
    let name = string(&pod["metadata"]["name"]).into();
    SetName { namespace: namespace.unwrap_or("default").into(), name }
}

pub fn hash(pod: &Value) -> String {
    hash_among(|key| string(&pod["metadata"]["annotations"][key]).into())
}

/// The release that a pod's annotations name, or nothing.
pub fn hash_among<'a>(annotation: impl Fn(&str) -> Cow<'a, str>) -> String {
    Some(annotation(HASH))
        .filter(|hash| !hash.is_empty())
        .unwrap_or_else(|| annotation(RELEASE))
        .into()
}

/// How long kubelet lets the pod take to stop.
pub fn grace(pod: &Value) -> Duration {
    Duration::from_secs(pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(30))
}

/// Every container, and whether it is one that runs to its end before the others.
pub fn containers(spec: &Value) -> impl Iterator<Item = (&Value, bool)> {
    let [first, main] = LISTS.map(|name| list(&spec[name]).iter());
    first.map(|it| (it, it["restartPolicy"] != "Always")).chain(main.map(|it| (it, false)))
}

/// The images of containers and of image volumes, each once, with the policy that asks most.
pub fn images(spec: &Value) -> Vec<Image> {
    let of_containers = containers(spec).map(|(it, _)| image(it, CONTAINER_IMAGE));
    let of_volumes = list(&spec["volumes"]).iter().map(|it| image(&it["image"], VOLUME_IMAGE));
    let mut images: Vec<Image> = Vec::new();
    for image in of_containers.chain(of_volumes).flatten() {
        match images.iter_mut().find(|known| known.name == image.name) {
            Some(known) => known.policy = known.policy.max(image.policy),
            None => images.push(image),
        }
    }
    images
}

/// Whether kubelet needs a registry to start the container, for its image or for a volume's.
pub fn always_pulls(spec: &Value, container: &Value) -> bool {
    is_always(container, CONTAINER_IMAGE)
        || list(&spec["volumes"]).iter().any(|volume| is_always(&volume["image"], VOLUME_IMAGE))
}

fn is_always(owner: &Value, fields: Fields) -> bool {
    image(owner, fields).is_some_and(|image| image.policy == Policy::Always)
}

fn image(owner: &Value, [name, policy]: Fields) -> Option<Image> {
    let name = Some(string(&owner[name])).filter(|name| !name.is_empty())?;
    let last = name.rsplit('/').next().unwrap_or(name);
    let (tagged, digest) = last.split_once('@').map_or((last, false), |(tagged, _)| (tagged, true));
    let tag = tagged.split_once(':').map(|(_, tag)| tag);
    let bare = tag.is_none() && !digest;
    let policy = match string(&owner[policy]) {
        "Never" => Policy::Never,
        "Always" => Policy::Always,
        "" if bare || tag == Some("latest") => Policy::Always,
        _ => Policy::IfNotPresent,
    };
    let name = if bare { format!("{name}:latest") } else { name.into() };
    Some(Image { name, policy })
}

/// The manifest with which kubelet starts the pod from the images that the node has. None if this
/// one does that.
pub fn without_pulls(text: &str) -> Option<String> {
    let (mut pod, mut changed) = (parse(text).ok()?, false);
    for (name, items) in pod.get_mut("spec")?.as_object_mut()? {
        for item in items.as_array_mut().into_iter().flatten() {
            let (owner, fields @ [_, policy]) = match name.as_str() {
                "volumes" => (item.get_mut("image"), VOLUME_IMAGE),
                name if LISTS.contains(&name) => (Some(item), CONTAINER_IMAGE),
                _ => break,
            };
            if let Some(owner) = owner.filter(|owner| is_always(owner, fields)) {
                owner.as_object_mut()?.insert(policy.into(), "IfNotPresent".into());
                changed = true;
            }
        }
    }
    changed.then(|| format!("{pod:#}\n"))
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
