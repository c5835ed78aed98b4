//! Hubs of one pool, on loopback addresses.
