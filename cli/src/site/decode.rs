//! Turns a cached object into JSON. kubelet and kube-proxy read protobuf, which has no names, so
//! those of their kinds are listed here. Of any other kind it knows the metadata.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_api::status::cache::Content;
use bothy_link::Timestamp;
use bothy_wire::{Encoding, Field, Message};
use bytes::Bytes;
use serde_json::{Map, Value, json};

/// Lists the numbers of the fields that are there, and have no name here.
const UNKNOWN: &str = "(protobuf fields not shown)";

/// Each field is `NUMBER NAME [TYPE]`, and a string without a type. A type that starts with `*`
/// repeats, and one with `?` is shown even if it is zero, as a pointer is in Go.
const MESSAGES: &[(&str, &str)] = &[
    ("", "1 metadata Meta"),
    (
        "Meta",
        "1 name,2 generateName,3 namespace,5 uid,6 resourceVersion,7 generation int,\
        8 creationTimestamp time,9 deletionTimestamp time,10 deletionGracePeriodSeconds ?int,\
        11 labels map,12 annotations map,13 ownerReferences *Owner,14 finalizers *text,17 managedFields hidden",
    ),
    ("Owner", "1 kind,3 name,4 uid,5 apiVersion,6 controller ?bool,7 blockOwnerDeletion ?bool"),
    ("ConfigMap", "1 metadata Meta,2 data map,3 binaryData binaries,4 immutable ?bool"),
    ("Service", "1 metadata Meta,2 spec ServiceSpec,3 status ?ServiceStatus"),
    (
        "ServiceSpec",
        "1 ports *ServicePort,2 selector map,3 clusterIP,4 type,5 externalIPs *text,\
        7 sessionAffinity,8 loadBalancerIP,9 loadBalancerSourceRanges *text,10 externalName,\
        11 externalTrafficPolicy,12 healthCheckNodePort int,13 publishNotReadyAddresses bool,\
        17 ipFamilyPolicy,18 clusterIPs *text,19 ipFamilies *text,20 allocateLoadBalancerNodePorts ?bool,\
        21 loadBalancerClass,22 internalTrafficPolicy,23 trafficDistribution",
    ),
    (
        "ServicePort",
        "1 name,2 protocol,3 port int,4 targetPort either,5 nodePort int,6 appProtocol",
    ),
    ("ServiceStatus", "1 loadBalancer ?Balancer"),
    ("Balancer", "1 ingress *Ingress"),
    ("Ingress", "1 ip,2 hostname,3 ipMode"),
    ("EndpointSlice", "1 metadata Meta,2 endpoints *Endpoint,3 ports *EndpointPort,4 addressType"),
    (
        "Endpoint",
        "1 addresses *text,2 conditions ?Readiness,3 hostname,4 targetRef Reference,6 nodeName,7 zone",
    ),
    ("Readiness", "1 ready ?bool,2 serving ?bool,3 terminating ?bool"),
    ("EndpointPort", "1 name ?text,2 protocol,3 port int,4 appProtocol"),
    ("Reference", "1 kind,2 namespace,3 name,4 uid,5 apiVersion,6 resourceVersion,7 fieldPath"),
    ("Node", "1 metadata Meta,2 spec NodeSpec,3 status NodeStatus"),
    ("NodeSpec", "1 podCIDR,3 providerID,4 unschedulable bool,5 taints *Taint,7 podCIDRs *text"),
    ("Taint", "1 key,2 value,3 effect,4 timeAdded time"),
    (
        "NodeStatus",
        "1 capacity quantities,2 allocatable quantities,4 conditions *NodeCondition,\
        5 addresses *NodeAddress,7 nodeInfo NodeInfo,8 images *Image,9 volumesInUse *text",
    ),
    (
        "NodeCondition",
        "1 type,2 status,3 lastHeartbeatTime time,4 lastTransitionTime time,5 reason,6 message",
    ),
    ("NodeAddress", "1 type,2 address"),
    (
        "NodeInfo",
        "1 machineID,2 systemUUID,3 bootID,4 kernelVersion,5 osImage,6 containerRuntimeVersion,\
        7 kubeletVersion,9 operatingSystem,10 architecture",
    ),
    ("Image", "1 names *text,2 sizeBytes int"),
    ("RuntimeClass", "1 metadata Meta,2 handler"),
    ("PersistentVolumeClaim", "1 metadata Meta,2 spec ClaimSpec,3 status ClaimStatus"),
    ("ClaimSpec", "1 accessModes *text,3 volumeName,5 storageClassName ?text,6 volumeMode"),
    ("ClaimStatus", "1 phase,2 accessModes *text,3 capacity quantities"),
];

/// Without `managedFields`, as kubectl shows it.
pub fn object(content: &Content) -> Result<Value> {
    let mut object = match content {
        Content::Json(text) => serde_json::from_str(text)?,
        Content::Protobuf(base64) => protobuf(&BASE64_STANDARD.decode(base64)?.into())?,
    };
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    Ok(object)
}

fn protobuf(object: &Bytes) -> Result<Value> {
    let envelope = object.strip_prefix(b"k8s\0").context("a cached object is not protobuf")?;
    let envelope = message(object.slice_ref(envelope));
    let [api_version, kind] = [1, 2].map(|number| envelope.text(&[at(1), at(number)]).into_owned());
    let known =
        MESSAGES.iter().any(|(name, fields)| *name == kind && fields.starts_with("1 metadata"));
    let mut fields = decode(if known { &kind } else { "" }, &envelope.get(&[at(2)]));
    fields.extend([("apiVersion".into(), api_version.into()), ("kind".into(), kind.into())]);
    Ok(fields.into())
}

fn decode(name: &str, message: &Message) -> Map<String, Value> {
    let schema = MESSAGES.iter().find(|(known, _)| *known == name).map_or("", |(_, fields)| fields);
    let (mut object, mut unknown) = (Map::new(), Vec::new());
    for (number, integer, bytes) in message.protobuf_fields() {
        let field = schema.split(',').find_map(|it| it.strip_prefix(&format!("{number} ")));
        let Some((name, kind)) = field.map(|it| it.split_once(' ').unwrap_or((it, "text"))) else {
            if (integer != 0 || !bytes.is_empty()) && !unknown.contains(&number) {
                unknown.push(number);
            }
            continue;
        };
        let value = value(kind.trim_start_matches(['*', '?']), integer, bytes);
        let is_zero = [json!(null), json!(""), json!(0), json!(false), json!({})].contains(&value);
        match (object.get_mut(name), value) {
            (Some(Value::Array(all)), value) => all.push(value),
            (Some(Value::Object(all)), Value::Object(entry)) => all.extend(entry),
            (_, value) if kind.starts_with('*') => drop(object.insert(name.into(), json!([value]))),
            (_, value) if kind.starts_with('?') || !is_zero => {
                drop(object.insert(name.into(), value))
            }
            _ => {}
        }
    }
    object.extend((!unknown.is_empty()).then(|| (UNKNOWN.into(), json!(unknown))));
    object
}

fn value(kind: &str, integer: u64, bytes: Bytes) -> Value {
    let inner = message(bytes.clone());
    let number = |place| inner.number(&[at(place)]).map(u64::cast_signed);
    let entry = |value: &str| json!({inner.text(&[at(1)]): value});
    match kind {
        "hidden" => Value::Null,
        "text" => String::from_utf8_lossy(&bytes).into(),
        "int" => integer.cast_signed().into(),
        "bool" => (integer != 0).into(),
        "time" => {
            json!(number(1).and_then(|it| Some(Timestamp::from_second(it).ok()?.to_string())))
        }
        "either" if number(1) == Some(1) => inner.text(&[at(3)]).into(),
        "either" => number(2).into(),
        "map" => entry(&inner.text(&[at(2)])),
        "quantities" => entry(&inner.text(&[at(2), at(1)])),
        "binaries" => entry(&BASE64_STANDARD.encode(inner.get(&[at(2)]).into_bytes())),
        name => decode(name, &inner).into(),
    }
}

fn message(bytes: Bytes) -> Message {
    Message::new(Encoding::Protobuf, bytes)
}

fn at(number: u64) -> Field<'static> {
    Field("", number)
}
