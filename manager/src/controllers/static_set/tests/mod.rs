mod fleet;
mod plans;
mod records;

use bothy_api::static_set::{Action, Order};

use super::{objects::Strategy, plan::Goal};

fn goal(hash: &str, strategy: Strategy) -> Goal {
    let (namespace, name, manifest) = ("shop".into(), "till".into(), "till".into());
    let (action, hash, digest, retry) = (Action::Apply, hash.into(), hash.into(), String::new());
    let order = Order { namespace, name, manifest, action, hash, digest, retry };
    Goal { order, strategy: Ok(strategy) }
}
