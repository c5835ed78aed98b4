//! What the hub's tests share.

mod decode;
mod objects;
pub mod protobuf;
mod reflector;
mod site;
mod tamper;

pub use decode::{
    ENCODINGS, Event, Events, FORMS, Form, List, METADATA_JSON, Object, PREFER_PROTOBUF, list,
    read, try_list,
};
pub use objects::{Collection, grant, noise, pod, settle};
pub use reflector::{Reflector, Style};
pub use site::{Site, assert_unavailable, with};
pub use tamper::{Fault, Tamperer};
