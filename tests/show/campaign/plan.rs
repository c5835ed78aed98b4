//! Which faults a seed stands for. No I/O.

use std::fmt;

use clap::ValueEnum;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    Kill,
    PowerCut,
    Damage,
    Compaction,
    ServerRestart,
    FullDisk,
    ReadOnlyDisk,
    SilentCut,
    Flapping,
    DelayAndLoss,
    Storm,
    ClockJump,
}

use Fault::*;

/// These happen at one moment.
const BLOWS: [Fault; 5] = [Kill, PowerCut, Damage, Compaction, ServerRestart];
/// These last a while.
const CONDITIONS: [Fault; 7] =
    [FullDisk, ReadOnlyDisk, SilentCut, Flapping, DelayAndLoss, Storm, ClockJump];

pub const KINDS: u32 = (BLOWS.len() + CONDITIONS.len()) as u32;

impl Fault {
    /// Its share of the faults that are drawn. A restart costs seconds of CPU, and hits every lane.
    fn weight(self) -> usize {
        match self {
            PowerCut => 0,
            ServerRestart => 1,
            Kill | Damage => 10,
            _ => 5,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().unwrap().get_name())
    }
}

/// One fault, and the check that follows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    pub fault: Fault,
    /// One that comes at the same time, and is not counted.
    pub beside: Option<Fault>,
    /// Decides its timing and details.
    pub seed: u64,
}

impl Trial {
    pub fn blow(&self) -> Option<Fault> {
        [self.fault].into_iter().chain(self.beside).find(|fault| BLOWS.contains(fault))
    }

    pub fn condition(&self) -> Option<Fault> {
        [self.fault].into_iter().chain(self.beside).find(|fault| CONDITIONS.contains(fault))
    }

    fn of(fault: Fault, random: &mut Rng) -> Self {
        let companions: &[Fault] = match fault {
            // Files cannot be damaged on a disk that takes no writes.
            Damage => &CONDITIONS[2..],
            Kill | PowerCut | Compaction | ServerRestart => &CONDITIONS,
            _ => &[Kill, Compaction],
        };
        let beside = random.choice(companions).copied().filter(|_| random.u8(..3) == 0);
        Self { fault, beside, seed: random.u64(..) }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.fault)?;
        self.beside.map_or(Ok(()), |beside| write!(f, " with {beside}"))
    }
}

/// So many faults, of which so many are power cuts. Every kind comes once before any is drawn.
pub fn mixed(faults: u32, power_cuts: u32, seed: u64) -> Vec<Trial> {
    let mut random = Rng::with_seed(seed);
    let others = || Fault::value_variants().iter().copied().filter(|fault| *fault != PowerCut);
    let urn: Vec<_> = others().flat_map(|fault| vec![fault; fault.weight()]).collect();
    let drawn = std::iter::repeat_with(|| urn[random.usize(..urn.len())]);
    let all = vec![PowerCut; power_cuts as usize].into_iter().chain(others()).chain(drawn);
    let mut all: Vec<_> = all.take(faults as usize).collect();
    random.shuffle(&mut all);
    all.into_iter().map(|fault| Trial::of(fault, &mut random)).collect()
}

/// So many faults of these kinds, in turn.
pub fn only(kinds: &[Fault], faults: u32, seed: u64) -> Vec<Trial> {
    let mut random = Rng::with_seed(seed);
    kinds.iter().cycle().take(faults as usize).map(|&fault| Trial::of(fault, &mut random)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_one_plan_with_every_kind_and_the_power_cuts_asked_for() {
        for (faults, power_cuts) in [(KINDS, 1), (1000, 200)] {
            let plan = mixed(faults, power_cuts, 7);
            let count = |kind| plan.iter().filter(|trial| trial.fault == kind).count() as u32;
            assert_eq!((plan.len() as u32, count(PowerCut)), (faults, power_cuts));
            assert!(Fault::value_variants().iter().all(|&kind| count(kind) > 0));
            assert!(plan == mixed(faults, power_cuts, 7) && plan != mixed(faults, power_cuts, 8));
        }
    }
}
