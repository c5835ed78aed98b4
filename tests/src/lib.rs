//! Real clusters to test against, and the means to break the link to them.
//!
//! ```text
//! let cluster = Cluster::shared().await;
//! let namespace = cluster.namespace().await;
//! let link = Link::to(cluster);
//! let agent = Agent::builder().node("edge", &link.url(), &cluster.kubeconfig(&User::admin())).start().await;
//! link.cut();
//! let pods = agent.api().get(&format!("/api/v1/namespaces/{namespace}/pods")).await;
//! ```
//!
//! Whatever fails panics with its cause; the `try_` forms are for failures that a test expects.
//! Processes and files go when their handle is dropped, or at the latest when this process ends, however it ends.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod agent;
mod api;
mod background;
mod cli;
mod clock;
mod cluster;
mod controller_manager;
mod csr;
pub mod decode;
mod definition;
mod etcd;
mod gate;
mod joined;
mod joining;
mod kubectl;
mod link;
mod manager;
mod members;
mod metered_disk;
mod packets;
mod pki;
mod port;
mod process;
pub mod programs;
pub mod protobuf;
mod proxy;
mod reflector;
mod reply;
mod scheduler;
mod scratch;
mod site;
mod storm;
mod tokens;
mod traefik;
mod volume;
mod wait;

pub use agent::{Agent, AgentBuilder};
pub use api::{Api, JSON, PROTOBUF, Request};
pub use cli::{Ran, bothy};
pub use clock::Clock;
pub use cluster::{Cluster, ClusterBuilder};
pub use controller_manager::{ControllerManager, ControllerManagerBuilder, SigningCluster};
pub use csr::{Csr, der};
pub use definition::crd;
pub use etcd::Backup;
pub use gate::{long, needs_root, skip};
pub use joined::{HubProcess, Joined};
pub use joining::{BootstrapToken, CSRS, MEMBER_TOKENS, NODE_TOKENS};
pub use kubectl::Kubectl;
pub use link::{Link, Traffic};
pub use manager::{Manager, ManagerBuilder, webhooks_work};
pub use metered_disk::MeteredDisk;
pub use packets::Packets;
pub use pki::User;
pub use port::Port;
pub use process::Process;
pub use proxy::{ConnectProxy, Tunnel};
pub use reflector::{Reflector, Sent, Style};
pub use reply::{Reply, Stream, Watch};
pub use scheduler::Scheduler;
pub use scratch::{repository, temp_dir, unique};
pub use site::{Meter, Network, Node, NodeBuilder, Registry, Site, SiteBuilder, StaticPod, WebPod};
pub use storm::{Storm, insist};
pub use traefik::Traefik;
pub use volume::Volume;
pub use wait::{Outcome, PATIENCE, eventually, eventually_within, in_some_round, in_time};
