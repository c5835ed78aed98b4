//! From manifests and policies to bindings and Works. The manager and `bothy explain` both decide here.
//!
//! A *template* is an object at the control plane that a policy selects. The steps are [`matching`],
//! [`binding`], [`schedule`] and [`work`], which applies the [`overrides`].

mod annotation;
pub mod binding;
pub mod failover;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod matching;
mod member;
pub mod names;
pub mod overrides;
pub mod prune;
pub mod quota;
pub mod rollout;
pub mod schedule;
pub mod scope;
pub mod select;
pub mod taints;
pub mod words;
pub mod work;

pub use member::Member;
