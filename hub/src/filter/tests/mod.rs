//! Seeded property tests. `tests/e2e/filters` checks the fields' numbers against a real API server.

mod encodings;
mod expected;
mod samples;
mod tree;
mod watchers;
