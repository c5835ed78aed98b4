//! What Bothy knows of each kind.
