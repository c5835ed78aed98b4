//! Runs the central controllers.

fn main() {}
