//! `bothy convert kubefed`.
