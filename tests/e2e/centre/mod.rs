//! The tests of centre.
