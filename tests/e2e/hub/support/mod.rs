//! What the hub's tests share.

mod objects;
mod site;
mod tamper;

pub use bothy_tests::decode::{
    ENCODINGS, Event, Events, FORMS, Form, List, METADATA_JSON, Object, PREFER_PROTOBUF, list,
    read, try_list, with,
};
pub use bothy_tests::{Reflector, Style, protobuf};
pub use objects::{Collection, grant, noise, pod, settle};
pub use site::{Site, assert_unavailable};
pub use tamper::{Fault, Tamperer};
