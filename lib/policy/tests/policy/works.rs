//! Tests of `works`.
