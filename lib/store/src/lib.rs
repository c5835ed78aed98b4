//! Durable, sealed collections on sled.
