//! `policy.karmada.io/v1alpha1`: which objects go to which members, and with what changes.

mod failover;
mod overrides;
mod placement;
mod propagation;
pub(crate) mod schema;

pub use failover::*;
pub use overrides::*;
pub use placement::*;
pub use propagation::*;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
