//! Tests of `overrides`.
