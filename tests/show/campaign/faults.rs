//! Inflicts one trial's faults on a lane.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bothy_tests::{Storm as RunningStorm, temp_dir};
use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::sleep;

use super::damage::spoil;
use super::disk::shell;
use super::lane::Lane;
use super::plan::Fault::{self, *};
use super::plan::Trial;

const ROUND_TRIP: Duration = Duration::from_millis(600);
/// In milliseconds. With its default flags the agent gives a link up after 6.5 s of silence.
const UNTIL_NOTICED: Range<u64> = 7000..9000;
const DAY: i64 = 86_400;
const JUMPS: [i64; 6] = [-3600, 3600, -400 * DAY, 400 * DAY, -3 * DAY, 7000 * DAY];
const STORES: [&str; 2] = ["hub", "works"];

const WRITE_LOST: &str = "power cuts: an unsynced write was lost";
const STORE_BEHIND: &str = "bad disks: a store was behind";
const PACKETS_DROPPED: &str = "delay and loss: packets dropped";
const MET_A_429: &str = "storms: the member role met a 429";
/// The counts that show that a fault has bitten, and after how many trials one must have.
pub const EFFECTS: [(Fault, &str, usize); 5] = [
    (PowerCut, WRITE_LOST, 1),
    (FullDisk, STORE_BEHIND, 10),
    (ReadOnlyDisk, STORE_BEHIND, 10),
    (DelayAndLoss, PACKETS_DROPPED, 5),
    (Storm, MET_A_429, 5),
];

async fn pause(random: &mut Rng, milliseconds: Range<u64>) {
    sleep(Duration::from_millis(random.u64(milliseconds))).await;
}

/// Replaces a directory with a copy of another.
pub async fn copy_over(from: &Path, to: &Path) {
    shell(r#"rm -rf "$2" && cp -r "$1" "$2""#, &[from, to]).await;
}

impl Lane<'_> {
    /// Runs a trial under churn, and checks the lane.
    pub async fn undergo(&mut self, trial: Trial) -> Result<()> {
        let random = &mut Rng::with_seed(trial.seed);
        self.notes.clear();
        if random.u8(..4) == 0 {
            self.replace_a_client(random);
        }
        self.churn.resume();
        pause(random, 100..1000).await;
        let lost = self.world.packets.lost(&self.link);
        self.inflict(trial, random).await?;
        pause(random, 0..600).await;
        // Delay and loss are no outage, so they last through the check.
        self.check().await?;
        self.world.packets.heal(&self.link);
        if trial.condition() == Some(DelayAndLoss) {
            let lost = self.world.packets.lost(&self.link) - lost;
            self.world.count(PACKETS_DROPPED, lost);
        }
        Ok(())
    }

    async fn inflict(&mut self, trial: Trial, random: &mut Rng) -> Result<()> {
        let (world, packets) = (self.world, &self.world.packets);
        match trial.condition() {
            Some(FullDisk) => {
                let spare = if random.bool() { 0 } else { random.u64(..1500 << 10) };
                self.notes.push(format!("{spare} bytes free"));
                self.disk.fill(spare).await;
                self.with_a_bad_disk(trial, random).await?;
                self.disk.free().await;
            }
            Some(ReadOnlyDisk) => {
                if trial.blow() == Some(Kill) {
                    self.agent.kill();
                    self.disk.mount_read_only().await;
                } else {
                    self.disk.protect().await;
                }
                self.with_a_bad_disk(trial, random).await?;
                self.disk.allow_writes().await;
            }
            Some(SilentCut) => {
                let (noticed, forgotten) =
                    random.choice([(false, false), (true, false), (true, true)]).unwrap();
                self.notes.extend(forgotten.then(|| "old connections stay silent".into()));
                packets.cut(&self.link);
                self.meanwhile(trial, random, if noticed { UNTIL_NOTICED } else { 500..3000 })
                    .await?;
                if forgotten {
                    self.link.heal_for_new_connections();
                }
                packets.heal(&self.link);
            }
            Some(Flapping) => {
                self.flap(random).await;
                self.strike(trial, random).await?;
                self.flap(random).await;
            }
            Some(DelayAndLoss) => {
                let percent = random.u8(2..=10);
                self.notes.push(format!("{percent}% loss"));
                packets.impair(&self.link, ROUND_TRIP, f64::from(percent) / 100.0, random.u64(..));
                self.meanwhile(trial, random, 1500..3000).await?;
            }
            Some(Storm) => {
                let before = self.refusals().await;
                let storm = RunningStorm::begin(&world.central.cluster, self.name).await;
                // A watch that is open needs no seat.
                self.link.refuse();
                self.link.heal();
                self.meanwhile(trial, random, 2000..4000).await?;
                let after = self.refusals().await;
                world.count(MET_A_429, (after.1.is_some() && after != before).into());
                storm.end().await;
            }
            Some(ClockJump) => {
                // A node with no battery starts in 1970, when no certificate is valid yet.
                let to_1970 =
                    -std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed() + 60;
                let jumps = [
                    random.choice(JUMPS.into_iter().chain([to_1970; 2]).collect::<Vec<_>>()),
                    random.choice([0, 0, JUMPS[0], JUMPS[3]]),
                ];
                let [first, second] = jumps.map(Option::unwrap);
                self.notes.push(format!("clock off by {first} s, then {second} s"));
                self.clock.shift(first);
                self.in_1970 = first == to_1970;
                self.meanwhile(trial, random, 1000..2500).await?;
                self.clock.shift(second);
                self.in_1970 = false;
            }
            _ => self.strike(trial, random).await?,
        }
        Ok(())
    }

    /// The agent's process, and how many 429s its member role has had.
    async fn refusals(&self) -> (u32, Option<f64>) {
        (self.agent.pid(), self.agent.metric(r#"rest_client_requests_total{code="429"}"#).await)
    }

    /// Lets a condition last for so many milliseconds, with the trial's blow among them.
    async fn meanwhile(&mut self, trial: Trial, random: &mut Rng, lasts: Range<u64>) -> Result<()> {
        let half = lasts.start / 2..lasts.end / 2;
        pause(random, half.clone()).await;
        self.strike(trial, random).await?;
        pause(random, half).await;
        Ok(())
    }

    async fn with_a_bad_disk(&mut self, trial: Trial, random: &mut Rng) -> Result<()> {
        self.meanwhile(trial, random, 1500..3000).await?;
        let behind = self.agent.metric("bothy_store_behind").await > Some(0.0);
        self.world.count(STORE_BEHIND, behind.into());
        Ok(())
    }

    /// Takes the link down and up a few times: silently, or with resets.
    async fn flap(&self, random: &mut Rng) {
        for _ in 0..random.u8(2..5) {
            if random.bool() {
                self.world.packets.cut(&self.link)
            } else {
                self.link.refuse()
            }
            pause(random, 20..700).await;
            self.world.packets.heal(&self.link);
            self.link.heal();
            pause(random, 20..700).await;
        }
    }

    async fn strike(&mut self, trial: Trial, random: &mut Rng) -> Result<()> {
        let world = self.world;
        match trial.blow() {
            Some(Compaction) => {
                self.link.refuse();
                pause(random, 300..2000).await;
                let _turn = world.central.turn.lock().await;
                world.central.cluster.compact().await;
                self.link.heal();
            }
            Some(ServerRestart) => {
                let central = random.u8(..3) > 0;
                self.notes.push(if central { "control plane" } else { "member" }.into());
                let upstream = if central { &world.central } else { &world.member };
                let _turn = upstream.turn.lock().await;
                upstream.cluster.restart_api_server().await;
            }
            Some(blow) => self.crash(blow, trial.condition(), random).await?,
            None => {}
        }
        Ok(())
    }

    async fn crash(&mut self, blow: Fault, during: Option<Fault>, random: &mut Rng) -> Result<()> {
        if random.bool() && self.agent.is_running() {
            self.kill_while_writing(random).await;
        }
        self.agent.kill();
        self.started_damaged = blow == Damage;
        match blow {
            PowerCut => self.cut_power().await,
            Damage => self.damage(random).await,
            _ => {}
        }
        let offline = match during {
            Some(SilentCut) => true,
            Some(Flapping | DelayAndLoss | Storm) => false,
            _ => random.u8(..4) > 0,
        };
        if offline {
            self.notes.push("starts with no link".into());
            self.link.refuse();
        }
        if random.u8(..4) == 0 {
            self.notes.push("again while it starts".into());
            self.agent.respawn();
            pause(random, 0..150).await;
            self.agent.kill();
            if blow == PowerCut {
                self.cut_power().await;
            }
        }
        self.agent.restart().await;
        self.world.count("starts", 1);
        if offline {
            self.check_offline(random).await?;
            self.link.heal();
        }
        Ok(())
    }

    /// Commits take a few of every 600 ms, so a blind blow would seldom meet one.
    async fn kill_while_writing(&mut self, random: &mut Rng) {
        let (pid, next_write) =
            (Pid::from_raw(self.agent.pid().cast_signed()), self.disk.next_write());
        let later = Duration::from_micros(random.u64(..3000));
        let aimed = tokio::task::spawn_blocking(move || {
            let aimed = next_write();
            std::thread::sleep(later);
            kill(pid, Signal::SIGKILL).unwrap();
            aimed
        });
        if aimed.await.unwrap() {
            self.notes.push("just after a write".into());
            self.world.count("starts: after a blow aimed at a write", 1);
        }
    }

    async fn cut_power(&self) {
        let lost = self.disk.lose_power().await;
        self.world.count("power cuts: images copied", 1);
        self.world.count(WRITE_LOST, lost.into());
    }

    async fn damage(&mut self, random: &mut Rng) {
        let state = self.disk.state();
        // As an operator would, or the small disk would fill up.
        shell(r#"rm -rf "$1"/*/aside-*"#, &[&state]).await;
        match random.u8(..20) {
            0 => {
                fs::remove_file(state.join("cache.key")).unwrap();
                self.damaged.add("cache.key");
                self.notes.push("removed cache.key".into());
            }
            1..4 => {
                let part = random.choice(["", "hub/data", "works/data"]).unwrap();
                self.damaged.add(part);
                self.roll_back(&state.join(part), random).await;
                self.notes.push(format!("put back an older state/{part}"));
            }
            _ => {
                for _ in 0..random.u8(1..=3) {
                    let store = random.choice(STORES).unwrap();
                    self.damaged.add(store);
                    self.notes.push(spoil(&state.join(store), random));
                }
            }
        }
        self.disk.sync().await;
    }

    /// Lets the agent run on for a while, and then puts back what a directory held before.
    async fn roll_back(&self, dir: &Path, random: &mut Rng) {
        let home = temp_dir();
        let backup = home.path().join("backup");
        copy_over(dir, &backup).await;
        self.agent.restart().await;
        pause(random, 2000..4000).await;
        self.agent.kill();
        copy_over(&backup, dir).await;
    }
}
