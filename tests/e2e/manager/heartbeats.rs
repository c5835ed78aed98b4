//! Heartbeats by way of a neighbour.
