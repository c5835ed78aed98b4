//! Resource types, and the names of labels and annotations.

pub mod app_set;
pub mod autonomy;
pub mod binding;
pub mod cluster;
pub mod crds;
pub mod daemon_set;
pub mod heartbeat;
pub mod hub_leader;
pub mod interpreter;
pub mod names;
pub mod networking;
pub mod node_bucket;
pub mod node_pool;
pub mod ota;
pub mod policy;
pub mod pool_service;
pub mod pools;
pub mod quantity;
pub mod quota;
pub mod static_set;
pub mod status;
pub mod taint_policy;
pub mod work;
pub mod workload;
