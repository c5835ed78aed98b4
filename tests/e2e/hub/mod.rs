//! The hub as its clients see it: a real agent in front of a real API server, over a link that breaks.

mod access;
mod admin;
mod bad_clients;
mod bad_upstream;
mod budget;
mod convergence;
mod disk;
mod holders;
mod kubectl;
mod link;
mod offline;
mod reads;
mod reconnect;
mod splitters;
pub mod support;
mod tokens;
mod watches;
mod writes;
