//! What the filters' tests share.

mod cases;
mod clusters;
mod edge;
mod reading;
mod watchers;

pub use cases::{Case, HUB, hub_cases, pool_cases};
pub use clusters::{Isolated, furnished, grant_nodes, shared};
pub use edge::{Edge, LISTEN, POOL, TOPOLOGY};
pub use reading::{ADDRESSES, Field, NAMES, Reading, SUBSETS};
pub use watchers::Watchers;
