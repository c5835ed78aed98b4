//! The systemd unit, the packages, and `bothy join`, `reset` and `renew`.

mod flags;
mod machine;
mod nodes;
mod unit;
