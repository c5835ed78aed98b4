//! Three nodes that act as one site.
