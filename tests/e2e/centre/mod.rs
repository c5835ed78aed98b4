//! `bothy init`, `deinit`, `token`, `register` and `unregister`, on real clusters.

mod connecting;
mod fleet;
mod init;
pub mod support;
