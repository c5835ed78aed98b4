//! One term of a placement, tried: filter, score, select, assign.

use std::{cmp::Reverse, collections::HashMap};

use bothy_api::binding::Target;

use super::{
    Reason, Request, Step, bounded,
    divide::divide,
    due::is_triggered,
    estimate::room,
    filter::FILTERS,
    limits::Limits,
    rules::{Rules, Strategy, Term},
    spread::select,
};
use crate::{Member, select::mismatch, words::counted};

const NO_FIT: &str = "no cluster fits";

/// What all attempts for one binding share.
pub(super) struct Case<'a> {
    pub request: Request<'a>,
    pub rules: Rules<'a>,
    /// None for a kind without replicas.
    limits: Option<Limits>,
    /// Whether the trigger has fired.
    pub is_fresh: bool,
    /// By name.
    members: &'a [&'a Member],
    held: HashMap<&'a str, i64>,
}

/// A member that has passed the filters.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub member: &'a Member,
    /// Its place among all members, by name.
    pub index: usize,
    /// 0, unless it only takes overflow.
    pub tier: usize,
    pub is_target: bool,
    pub held: i64,
    /// How many more replicas it could take.
    pub room: i64,
}

/// How one term fared.
pub(super) struct Attempt<'a> {
    pub term: &'a str,
    pub result: Result<Placed, Failure>,
    /// For each member, by name. After a failure, these do not move with what members have free.
    pub whys: Vec<String>,
    /// After a failure for want of room, the figures of the members with these indices.
    pub figures: HashMap<usize, String>,
}

pub(super) struct Placed {
    pub targets: Vec<Target>,
    /// The replicas that the limits leave no place for.
    pub unplaced: i64,
    /// What the limits stood in the way of.
    pub note: Option<String>,
}

pub(super) struct Failure {
    pub reason: Reason,
    pub cause: String,
}

impl Candidate<'_> {
    pub fn capacity(&self) -> i64 {
        self.held + self.room
    }

    pub fn describe_room(&self) -> String {
        let role = if self.tier > 0 { "for overflow, " } else { "" };
        match (self.held, &self.member.summary) {
            (0, None) => format!("{role}no resources reported"),
            (0, Some(_)) => format!("{role}room for {}", self.room),
            (held, None) => format!("{role}had {held}, no resources reported"),
            (held, Some(_)) => format!("{role}had {held}, room for {} more", self.room),
        }
    }
}

pub(super) fn capacity(candidates: &[Candidate]) -> i64 {
    candidates.iter().map(Candidate::capacity).sum()
}

impl<'a> Case<'a> {
    pub fn new(
        request: Request<'a>,
        rules: Rules<'a>,
        limits: Option<Limits>,
        members: &'a [&'a Member],
    ) -> Self {
        let targets = request.spec.clusters.iter();
        let held = targets.map(|it| (it.name.as_str(), it.replicas.max(0).into())).collect();
        let limits = limits.filter(|_| request.spec.replicas.is_some());
        Self { request, rules, limits, is_fresh: is_triggered(request), members, held }
    }

    pub fn replicas(&self) -> i64 {
        self.request.spec.replicas.unwrap_or(0).into()
    }

    /// Its replicas, if it is a target.
    pub fn held(&self, member: &Member) -> Option<i64> {
        self.held.get(member.name.as_str()).copied()
    }

    /// Whether these hold all the replicas, by this very placement.
    pub fn is_settled_in(&self, candidates: &[Candidate]) -> bool {
        !self.is_fresh
            && self.request.applied == Some(self.rules.placement)
            && candidates.iter().map(|it| it.held).sum::<i64>() == self.replicas()
    }

    pub fn attempt(&self, term: &Term<'a>, ended: &mut dyn FnMut(Step)) -> Attempt<'a> {
        let mut ended = |extension_point, plugin| ended(Step { extension_point, plugin });
        let leaving =
            |member: &&Member| if member.is_leaving { "being deleted" } else { "" }.into();
        let mut whys: Vec<String> = self.members.iter().map(leaving).collect();
        for (plugin, filter) in FILTERS {
            for (member, why) in self.members.iter().zip(&mut whys).filter(|it| it.1.is_empty()) {
                *why = filter(self, term, member).unwrap_or_default();
            }
            ended("Filter", Some(plugin));
        }
        ended("Filter", None);
        let mut figures = HashMap::new();
        let result = self.place(term, &mut whys, &mut figures, &mut ended);
        Attempt { term: term.name, result, whys, figures }
    }

    /// Among the members against which `whys` has nothing yet.
    fn place(
        &self,
        term: &Term,
        whys: &mut [String],
        figures: &mut HashMap<usize, String>,
        ended: &mut dyn FnMut(&'static str, Option<&'static str>),
    ) -> Result<Placed, Failure> {
        let passed = (0..whys.len()).filter(|index| whys[*index].is_empty());
        let mut ranked = Vec::from_iter(passed.map(|index| self.candidate(term, index)));
        if ranked.is_empty() {
            let cause = if whys.is_empty() { "there are no clusters" } else { NO_FIT };
            return Err(Failure { reason: Reason::NoClusterFit, cause: cause.into() });
        }
        // Only the trigger brings replicas back from overflow.
        ranked.sort_by_key(|it| {
            let stays = it.is_target && !self.is_fresh;
            (Reverse(stays), it.tier, Reverse((it.is_target, it.capacity())))
        });
        ended("Score", Some("ClusterLocality"));
        ended("Score", None);

        let selected = select(self, &ranked);
        ended("Select", None);
        let mut say = |why: &str| ranked.iter().for_each(|it| whys[it.index] = why.into());
        let unschedulable = |cause| Failure { reason: Reason::Unschedulable, cause };
        let selected = selected.inspect_err(|_| say("fits")).map_err(unschedulable)?;

        let (shares, note) = match (&self.limits, self.rules.strategy) {
            (Some(limits), Strategy::Static(weights)) => {
                let (shares, note) = bounded::divide(self, &selected, weights, limits);
                (Some(shares), note)
            }
            _ => (divide(self, &selected), None),
        };
        ended("AssignReplicas", None);
        let Some(mut shares) = shares else {
            for it in &ranked {
                let has_reported = it.member.summary.is_some();
                let why = if has_reported { "too little room" } else { "no resources reported" };
                whys[it.index] = why.into();
                figures.extend(has_reported.then(|| (it.index, it.describe_room())));
            }
            let replicas = counted(self.replicas() as usize, "replica");
            let limit = if selected.len() < ranked.len() { " within the spread" } else { "" };
            return Err(unschedulable(format!("not enough room for {replicas}{limit}")));
        };
        if shares.len() < ranked.len() {
            say("not needed for the spread constraints");
        }
        shares.sort_by_key(|share| share.candidate.index);
        let keeps_all = self.request.keeps_empty || self.request.spec.replicas.is_none();
        let given: i64 = shares.iter().map(|share| share.replicas).sum();
        if given == 0 && !keeps_all {
            shares.into_iter().for_each(|share| whys[share.candidate.index] = share.why);
            return Err(Failure { reason: Reason::NoClusterFit, cause: NO_FIT.into() });
        }
        let mut targets = Vec::with_capacity(shares.len());
        for share in shares {
            let Candidate { member, index, .. } = share.candidate;
            whys[index] = share.why;
            if share.replicas > 0 || keeps_all {
                targets.push(Target { name: member.name.clone(), replicas: share.replicas as i32 });
            } else {
                whys[index].insert_str(0, "gets no replica: ");
            }
        }
        Ok(Placed { targets, unplaced: (self.replicas() - given).max(0), note })
    }

    fn candidate(&self, term: &Term, index: usize) -> Candidate<'a> {
        let (member, spec) = (self.members[index], self.request.spec);
        let held = self.held(member);
        let tier = match &term.tiers[..] {
            [] | [_] => None,
            tiers => tiers.iter().position(|tier| mismatch(tier, member).is_none()),
        };
        let room_matters = self.rules.strategy.needs_room() || self.rules.clusters.is_some();
        let is_measured = room_matters && spec.replicas.is_some();
        Candidate {
            member,
            index,
            tier: tier.unwrap_or(0),
            is_target: held.is_some(),
            held: held.unwrap_or(0),
            room: if is_measured { room(member, spec.replica_requirements.as_ref()) } else { 0 },
        }
    }
}
