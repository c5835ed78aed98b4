//! The node-local API proxy that keeps answering when the link is down.
