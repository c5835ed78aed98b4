//! Gives each pool its turn, so that one's failure holds up no other.

use std::time::Instant;

use bothy_rest::{Error, Result};
use serde_json::json;

use super::{
    objects::{Set, Workload},
    plan::{Place, Plan},
    recipe::Form,
    status::{Action, some},
    writer::{Writer, is_stale},
};
use crate::{controllers::repairs, events::fingerprint};

/// Few follow at once, since each may restart pods.
pub type Repairs = repairs::Repairs<5>;

pub struct Round<'a> {
    set: &'a Set,
    repairs: &'a mut Repairs,
    began: Instant,
    tally: Tally,
}

#[derive(Default)]
pub struct Tally {
    pub faults: Vec<(Action, String)>,
    /// Whether a write is left for later.
    pub is_unfinished: bool,
    /// The writes whose workloads had changed since they were read. Most pass at the next try.
    pub overtaken: Vec<(Action, String)>,
    /// That of the last workload that was written.
    pub version: String,
    done: Vec<(Action, String)>,
}

impl<'a> Round<'a> {
    pub fn new(set: &'a Set, repairs: &'a mut Repairs, began: Instant) -> Self {
        Self { set, repairs, began, tally: Tally::default() }
    }

    pub fn is_due(&self, place: &Place) -> bool {
        self.aim(place).is_some_and(|aim| self.pause(&place.pool.name, aim).is_none())
    }

    pub fn has_work(&self, plan: &Plan) -> bool {
        plan.places.iter().any(|place| self.is_due(place))
            || plan.surplus.iter().any(|it| self.pause(&it.metadata.uid, 0).is_none())
    }

    /// A digest of the write that a pool needs, if it needs one.
    fn aim(&self, place: &Place) -> Option<u64> {
        let (goal, metadata) =
            (place.goal.as_ref().ok()?, place.workload.as_ref().map(|it| &it.metadata));
        let is_going = metadata.is_some_and(|it| it.deletion_timestamp.is_some());
        (!is_going && !place.is_settled(self.set)).then(|| {
            fingerprint(&json!([self.set.metadata.uid, metadata.map(|it| &it.uid), goal.object]))
        })
    }

    /// Why this write has to wait, if it has to.
    fn pause(&self, key: &str, aim: u64) -> Option<&str> {
        let contested = "something keeps changing its workload, so repairs are slowed";
        self.repairs
            .pause(key, aim, self.began)
            .map(|_| self.repairs.refusal(key).unwrap_or(contested))
    }

    /// Leaves in `plan` what there is afterwards. It fails only if the API server gives no answer.
    pub async fn run(
        &mut self,
        writer: &Writer<'_>,
        plan: &mut Plan,
        is_superseded: &dyn Fn() -> bool,
    ) -> Result<Tally> {
        for place in plan.places.iter_mut().take_while(|_| !is_superseded()) {
            let action = if place.workload.is_some() { Action::Update } else { Action::Create };
            let (aim, Place { pool, goal, workload }) = (self.aim(place), place);
            match (&*goal, aim) {
                (Err(cause), _) => {
                    self.tally.faults.push((action, format!("{}: {cause}", pool.name)))
                }
                (Ok(goal), Some(aim)) => {
                    let write = async {
                        match &*workload {
                            Some(known) => writer.update(pool, goal, known).await,
                            None => writer.create(pool, goal).await,
                        }
                    };
                    if let Some(new) =
                        self.turn(action, &pool.name, (&pool.name, aim), write).await?
                    {
                        self.tally.version = new.metadata.resource_version.as_str().into();
                        *workload = Some(new);
                    }
                }
                (Ok(_), None) => {}
            }
        }
        let mut left = Vec::<Workload>::new();
        for workload in plan.surplus.drain(..).take_while(|_| !is_superseded()) {
            let (row, write) = ((&*workload.metadata.uid, 0), writer.delete(&workload));
            if self.turn(Action::Delete, &workload.pool, row, write).await?.is_none() {
                left.push(workload);
            }
        }
        plan.surplus = left;
        self.tell(writer);
        Ok(std::mem::take(&mut self.tally))
    }

    async fn turn<T>(
        &mut self,
        action: Action,
        pool: &str,
        (key, aim): (&str, u64),
        write: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let cause = match self.pause(key, aim) {
            Some(cause) => Some(cause.into()),
            None => match write.await {
                Err(error @ Error { code: 0 | 429, .. }) => return Err(error),
                Err(error) if is_stale(&error) => None,
                answer => {
                    let refusal = answer.as_ref().err().map(explain);
                    self.repairs.note(key, aim, refusal.clone(), Instant::now());
                    if let Ok(written) = answer {
                        self.tally.done.push((action, pool.into()));
                        return Ok(Some(written));
                    }
                    refusal
                }
            },
        };
        let (list, cause) = match &cause {
            Some(cause) => (&mut self.tally.faults, cause.as_str()),
            None => {
                (&mut self.tally.overtaken, "its workload keeps changing before it can be written")
            }
        };
        list.push((action, format!("{pool}: {cause}")));
        self.tally.is_unfinished = true;
        Ok(None)
    }

    fn tell(&self, writer: &Writer) {
        let (events, subject, form) =
            (&writer.context.events, self.set.subject(), Form::of(self.set));
        for action in [Action::Create, Action::Update, Action::Delete] {
            let [done, faults] = [&self.tally.done, &self.tally.faults].map(|all| {
                Vec::from_iter(all.iter().filter(|(its, _)| *its == action).map(|(_, text)| text))
            });
            if !done.is_empty() {
                let text = format!(
                    "{action:?} {} {}: {}",
                    done.len(),
                    writer.kind.name(),
                    some(&done, ", ")
                );
                events.inform(subject, &action.reason(form, true), &text);
            }
            if !faults.is_empty() {
                events.warn_about(subject, &action.reason(form, false), &some(faults, "; "));
            }
        }
    }
}

fn explain(Error { message, .. }: &Error) -> String {
    // The API server first repeats the whole object, with its version.
    match message.rsplit_once("strict decoding error: ") {
        Some((_, fields)) => fields.into(),
        None => message.clone(),
    }
}
