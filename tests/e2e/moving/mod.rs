//! The tests of moving.
