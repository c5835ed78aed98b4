//! The tests of status.
