//! The tests of charts.
