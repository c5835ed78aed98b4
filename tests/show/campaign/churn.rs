//! A lane's steady writes to the control plane. Whether each one lands does not matter: etcd's record tells.

use std::sync::Arc;
use std::time::Duration;

use bothy_tests::{Api, eventually};
use fastrand::Rng;
use serde_json::json;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::objects::{Kind, PAYLOAD, PERMANENT, SELECTED, SLOTS, payload, slot_name, workload};

/// Pauses are spread evenly up to this, which makes about six writes a second.
const LONGEST_PAUSE_MS: u64 = 300;
/// From this slot on, a deleted object's successor has a new name.
const RENAMED: usize = 9;
/// The Works in these slots have no finalizer, so they vanish without waiting for the agent.
const UNGUARDED: [usize; 2] = [8, 9];

struct Writer {
    api: Api,
    lane: String,
    random: Rng,
    serial: u64,
    /// For each kind, by slot.
    names: [[String; SLOTS]; Kind::ALL.len()],
}

pub struct Churn {
    writer: Arc<Mutex<Writer>>,
    paused: Option<OwnedMutexGuard<Writer>>,
    task: JoinHandle<()>,
}

impl Churn {
    /// Fills every slot, and is then paused.
    pub async fn prepare(api: &Api, lane: &str, seed: u64) -> Self {
        let names = Kind::ALL.map(|_| std::array::from_fn(slot_name));
        let (api, random) = (api.keep_alive(), Rng::with_seed(seed));
        let mut writer = Writer { api, lane: lane.into(), random, serial: 0, names };
        for kind in Kind::ALL {
            for slot in 0..SLOTS {
                writer.put(kind, slot).await.expect("filling a slot");
            }
        }
        let writer = Arc::new(Mutex::new(writer));
        let (paused, shared) = (Some(writer.clone().lock_owned().await), writer.clone());
        let task = tokio::spawn(async move {
            loop {
                let pause = shared.lock().await.step().await;
                sleep(pause).await;
            }
        });
        Self { writer, paused, task }
    }

    pub fn resume(&mut self) {
        self.paused = None;
    }

    /// Returns once no write is under way.
    pub async fn pause(&mut self) {
        if self.paused.is_none() {
            self.paused = Some(self.writer.clone().lock_owned().await);
        }
    }

    /// Changes one Work, and is then paused.
    pub async fn change_a_work(&mut self) {
        self.pause().await;
        let writer = self.paused.as_mut().unwrap();
        eventually("a write of a Work", async || writer.put(Kind::Work, 0).await).await;
    }

    /// How many writes it has tried.
    pub async fn writes(&mut self) -> u64 {
        self.pause().await;
        self.paused.as_ref().unwrap().serial
    }
}

impl Drop for Churn {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Writer {
    async fn step(&mut self) -> Duration {
        let (kind, slot) = (self.random.choice(Kind::ALL).unwrap(), self.random.usize(..SLOTS));
        if self.random.u8(..3) == 0 && slot >= PERMANENT {
            self.delete(kind, slot).await;
        } else {
            self.put(kind, slot).await.ok();
        }
        Duration::from_millis(self.random.u64(..LONGEST_PAUSE_MS))
    }

    async fn put(&mut self, kind: Kind, slot: usize) -> anyhow::Result<()> {
        self.serial += 1;
        // The store cuts a record into pieces from 4,000 bytes on.
        let length = match self.random.u8(..100) {
            0 => 40_000,
            1..10 => 6000,
            _ => 300,
        };
        let noise: String = (0..length).map(|_| self.random.alphanumeric()).collect();
        let (payload, name) = (payload(self.serial, &noise), &self.names[kind as usize][slot]);
        let usual = self.random.u8(..4) > 0;
        let change = match kind {
            Kind::Work => json!({"spec": workload(&self.lane, name, &payload, !usual)}),
            _ => {
                let labels = json!({"group": if usual { SELECTED } else { "out" }});
                json!({"metadata": {"labels": labels, "annotations": {PAYLOAD: payload}}})
            }
        };
        let path = kind.path(&self.lane);
        let patch = self.api.request("PATCH", &format!("{path}/{name}")).json(&change);
        let reply = patch.header("content-type", "application/merge-patch+json").try_send().await?;
        if reply.status != 404 {
            return reply.success().map(drop);
        }
        let mut object = kind.blank(&self.lane);
        object.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        object["metadata"]["name"] = name.as_str().into();
        if kind == Kind::Work && !UNGUARDED.contains(&slot) {
            object["metadata"]["finalizers"] = json!(["karmada.io/execution-controller"]);
        }
        self.api.request("POST", &path).json(&object).try_send().await?.success().map(drop)
    }

    async fn delete(&mut self, kind: Kind, slot: usize) {
        self.serial += 1;
        let name = &mut self.names[kind as usize][slot];
        let path = format!("{}/{name}?gracePeriodSeconds=0", kind.path(&self.lane));
        let reply = self.api.request("DELETE", &path).try_send().await;
        if reply.is_ok_and(|reply| reply.status < 300) && slot >= RENAMED {
            *name = format!("{}-{}", slot_name(slot), self.serial);
        }
    }
}
