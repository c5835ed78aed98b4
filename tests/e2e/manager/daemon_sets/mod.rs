//! daemonpodupdater and imagepreheat, beside Kubernetes' own DaemonSet and Job controllers and scheduler.

mod fleet;
mod ota;
mod rolling;
pub mod set;

use bothy_tests::{Cluster, ControllerManager, Manager, Scheduler};
use serde_json::Value;
use tokio::sync::OnceCell;

use fleet::Fleet;

pub const CONTROLLERS: [&str; 3] = ["daemonset", "job", "garbagecollector"];

async fn shared() -> &'static (Cluster, Manager, ControllerManager, Scheduler) {
    static SHARED: OnceCell<(Cluster, Manager, ControllerManager, Scheduler)> =
        OnceCell::const_new();
    let start = async {
        let cluster = Cluster::builder().audit().start().await;
        let builder = ControllerManager::builder(&cluster);
        let controllers = CONTROLLERS.into_iter().fold(builder, |all, one| all.controller(one));
        let (controllers, scheduler) = (controllers.spawn(), Scheduler::spawn(&cluster));
        let only = "--controllers=daemonpodupdater,imagepreheat";
        let manager = Manager::on(&cluster).await.arg(only).start().await;
        (cluster, manager, controllers, scheduler)
    };
    SHARED.get_or_init(|| start).await
}

async fn fleet(size: usize, annotations: Value) -> Fleet {
    Fleet::new(&shared().await.0, size, annotations).await
}
