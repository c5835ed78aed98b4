//! The tests of packages.
