//! The annotation [`ROLLOUT`](crate::names::ROLLOUT).

use std::{num::NonZeroUsize, time::Duration};

use bothy_api::policy::ClusterAffinity;
use bothy_flags::values::{nanoseconds, quoted};
use serde::Deserialize;

use crate::{Member, annotation, select::mismatch};

const TIMEOUT: Duration = Duration::from_mins(10);
const MOST_WAVES: usize = 100;

/// The order and the pace in which a change reaches the members.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    waves: Vec<ClusterAffinity>,
    /// How many members may be changing at once.
    pub max_concurrent: usize,
    /// How long each has to become healthy.
    pub timeout: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    #[serde(default)]
    waves: Vec<serde_json::Value>,
    max_concurrent: Option<NonZeroUsize>,
    timeout: Option<String>,
}

impl Plan {
    /// Reads JSON or YAML.
    pub fn parse(text: &str) -> Result<Self, String> {
        let Written { waves, max_concurrent, timeout } = annotation::read(text)?;
        if waves.len() > MOST_WAVES {
            return Err(format!("it has more than {MOST_WAVES} waves"));
        }
        if waves.is_empty() && max_concurrent.is_none() {
            return Err("it needs waves, or maxConcurrent".into());
        }
        let wave = |(index, wave)| {
            annotation::affinity(wave).map_err(|why| format!("wave {}: {why}", index + 1))
        };
        let span = |text: String| {
            let span = nanoseconds(&text).ok().and_then(|it| u64::try_from(it).ok());
            let span = span.map(Duration::from_nanos).filter(|it| it.as_secs() > 0);
            span.ok_or_else(|| {
                format!("the timeout {} is no duration of 1s or more", quoted(&text))
            })
        };
        Ok(Self {
            waves: waves.iter().enumerate().map(wave).collect::<Result<_, _>>()?,
            max_concurrent: max_concurrent.map_or(usize::MAX, NonZeroUsize::get),
            timeout: timeout.map_or(Ok(TIMEOUT), span)?,
        })
    }

    /// The first wave that selects `member`, from 1. Those that none selects make one more.
    pub fn wave_of(&self, member: &Member) -> usize {
        1 + self.waves.iter().take_while(|wave| mismatch(wave, member).is_some()).count()
    }
}
