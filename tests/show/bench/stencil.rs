//! Copies of an object that the API server made, for writing straight to etcd.

use bothy_tests::{Api, PROTOBUF};
use bothy_wire::{Encoding, Meta};
use bytes::Bytes;

/// An object in protobuf, and the places where each of some texts stands in it.
pub struct Stencil {
    object: Bytes,
    places: Vec<Vec<usize>>,
    uid: Vec<usize>,
}

impl Stencil {
    pub async fn cut(api: &Api, path: &str, texts: &[&String]) -> Self {
        let reply = api.request("GET", path).header("accept", PROTOBUF).send().await;
        let object = reply.success().unwrap().body;
        let find = |text: &str| -> Vec<usize> {
            (0..object.len()).filter(|at| object[*at..].starts_with(text.as_bytes())).collect()
        };
        let uid = find(&Meta::of_object(Encoding::Protobuf, &object).unwrap().uid);
        Self { places: texts.iter().map(|text| find(text)).collect(), uid, object }
    }

    /// The object with a fresh UID and other texts, which must be as long as the first.
    pub fn fill(&self, texts: &[&String]) -> Vec<u8> {
        let (mut object, uid) = (self.object.to_vec(), uid());
        for (places, text) in self.places.iter().zip(texts).chain([(&self.uid, &&uid)]) {
            for at in places {
                object[*at..at + text.len()].copy_from_slice(text.as_bytes());
            }
        }
        object
    }
}

/// Up to 16 random digits.
pub fn hex(length: usize) -> String {
    format!("{:016x}", fastrand::u64(..))[..length].into()
}

/// A random UUID, as the API server makes them.
pub fn uid() -> String {
    format!("{}-{}-4{}-{:x}{}-{}", hex(8), hex(4), hex(3), fastrand::u8(8..12), hex(3), hex(12))
}
