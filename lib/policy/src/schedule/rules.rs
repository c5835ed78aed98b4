//! A placement, checked and with its defaults filled in. It may have passed no API server.

use bothy_api::{
    binding::BindingSpec,
    policy::{
        AffinityTerm, ClusterAffinity, Division, Placement, SpreadConstraint, SpreadField,
        StaticWeight,
    },
};

use crate::binding::is_divided;

pub(super) struct Rules<'a> {
    pub placement: &'a Placement,
    pub strategy: Strategy<'a>,
    /// One at least.
    pub terms: Vec<Term<'a>>,
    /// Without them, every member that passes the filters is selected.
    pub clusters: Option<Bounds>,
    pub regions: Option<Bounds>,
    /// What the placement asks for in vain.
    pub unheeded: Vec<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum Strategy<'a> {
    Duplicated,
    Static(&'a [StaticWeight]),
    Available,
    Aggregated,
}

impl Strategy<'_> {
    pub fn needs_room(self) -> bool {
        matches!(self, Self::Available | Self::Aggregated)
    }
}

/// One set of members to try.
pub(super) struct Term<'a> {
    /// Empty unless it is one of `clusterAffinities`.
    pub name: &'a str,
    /// Its own affinity, then those for overflow. With none, it takes every member.
    pub tiers: Vec<&'a ClusterAffinity>,
}

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub min: usize,
    pub max: usize,
}

impl<'a> Rules<'a> {
    pub fn of(spec: &'a BindingSpec) -> Result<Self, String> {
        let placement = spec.placement.as_ref().ok_or("there is none")?;
        require(spec.replicas.unwrap_or(0) >= 0, "the number of replicas is negative")?;
        for toleration in &placement.cluster_tolerations {
            let operator = toleration.operator.as_deref().unwrap_or_default();
            if !["", "Equal", "Exists"].contains(&operator) {
                return Err(format!(
                    "a toleration's operator is {operator:?}, not Equal or Exists"
                ));
            }
        }
        let strategy = strategy(spec, placement)?;
        let terms = terms(placement, strategy, spec.replicas.is_some())?;
        let spread = &placement.spread_constraints;
        let (mut clusters, mut regions) = bounds(spread)?;
        let mut unheeded = Vec::new();
        if matches!(strategy, Strategy::Static(_)) && !spread.is_empty() {
            (clusters, regions) = (None, None);
            unheeded.push("minGroups and maxGroups have no effect with static weights");
        } else if spread.iter().any(|it| !it.spread_by_label.is_empty()) {
            require(clusters.is_some(), "spreadByLabel is not supported")?;
            unheeded.push("spreadByLabel has no effect");
        }
        if placement.workload_affinity.is_some() {
            unheeded.push("workloadAffinity has no effect");
        }
        Ok(Self { placement, strategy, terms, clusters, regions, unheeded })
    }
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn strategy<'a>(spec: &BindingSpec, placement: &'a Placement) -> Result<Strategy<'a>, String> {
    let Some(division) = placement.replica_scheduling.as_ref().filter(|_| is_divided(spec)) else {
        return Ok(Strategy::Duplicated);
    };
    Ok(match &division.weight_preference {
        _ if division.replica_division_preference == Some(Division::Aggregated) => {
            Strategy::Aggregated
        }
        Some(weights) if weights.dynamic_weight.is_some() => Strategy::Available,
        Some(weights) => {
            for rule in &weights.static_weight_list {
                require(rule.weight >= 1, "a static weight is below 1")?;
                check_selectors(&rule.target_cluster)?;
            }
            Strategy::Static(&weights.static_weight_list)
        }
        None => Strategy::Static(&[]),
    })
}

fn terms<'a>(
    placement: &'a Placement,
    strategy: Strategy,
    has_replicas: bool,
) -> Result<Vec<Term<'a>>, String> {
    let Placement { cluster_affinity: single, cluster_affinities: ordered, .. } = placement;
    if ordered.is_empty() {
        single.iter().try_for_each(check_selectors)?;
        return Ok(vec![Term { name: "", tiers: single.iter().collect() }]);
    }
    require(single.is_none(), "clusterAffinity and clusterAffinities are both set")?;
    let mut terms = Vec::<Term>::new();
    for AffinityTerm { affinity_name: name, affinity, overflow_affinities: overflow } in ordered {
        require(!name.is_empty(), "one of clusterAffinities has no affinityName")?;
        if terms.iter().any(|earlier| earlier.name == name) {
            return Err(format!("two of clusterAffinities are named {name:?}"));
        }
        require(
            overflow.is_empty() || strategy.needs_room(),
            "overflowAffinities need dynamicWeight or Aggregated",
        )?;
        let mut tiers = vec![affinity];
        tiers.extend(overflow.iter().map(|tier| &tier.affinity));
        tiers.iter().copied().try_for_each(check_selectors)?;
        if !has_replicas {
            tiers.truncate(1);
        }
        terms.push(Term { name, tiers });
    }
    Ok(terms)
}

/// A mistyped selector matches nothing, which would take the object from every member.
pub(super) fn check_selectors(affinity: &ClusterAffinity) -> Result<(), String> {
    for test in affinity.field_selector.iter().flat_map(|all| &all.match_expressions) {
        let (key, operator) = (test.key.as_str(), test.operator.as_str());
        if !["provider", "region", "zone"].contains(&key) {
            return Err(format!("a fieldSelector's key is {key:?}, not provider, region or zone"));
        }
        if !["In", "NotIn"].contains(&operator) {
            return Err(format!("a fieldSelector's operator is {operator:?}, not In or NotIn"));
        }
    }
    let labels = affinity.label_selector.iter();
    for test in labels.flat_map(|all| all.match_expressions.iter().flatten()) {
        let has_values = test.values.as_ref().is_some_and(|values| !values.is_empty());
        match test.operator.as_str() {
            "In" | "NotIn" => require(has_values, "a labelSelector's In or NotIn has no values")?,
            "Exists" | "DoesNotExist" => {}
            other => {
                return Err(format!(
                    "a labelSelector's operator is {other:?}, not In, NotIn, Exists or DoesNotExist"
                ));
            }
        }
    }
    Ok(())
}

/// Those for clusters and for regions.
fn bounds(constraints: &[SpreadConstraint]) -> Result<(Option<Bounds>, Option<Bounds>), String> {
    let mut all = Vec::new();
    for constraint in constraints {
        let count = |groups| usize::try_from(groups).or(Err("minGroups or maxGroups is negative"));
        let min = count(constraint.min_groups)?.max(1);
        let max = Some(count(constraint.max_groups)?).filter(|max| *max > 0).unwrap_or(usize::MAX);
        require(min <= max, "maxGroups is below minGroups")?;
        if constraint.spread_by_label.is_empty() {
            let field = constraint.spread_by_field.unwrap_or_default();
            let is_first = all.iter().all(|(earlier, _)| *earlier != field);
            require(is_first, "two spreadConstraints have the same spreadByField")?;
            all.push((field, Bounds { min, max }));
        } else {
            let is_alone = constraint.spread_by_field.is_none();
            require(is_alone, "spreadByField and spreadByLabel are both set")?;
        }
    }
    let of = |wanted| all.iter().find(|(field, _)| *field == wanted).map(|(_, bounds)| *bounds);
    let (clusters, regions) = (of(SpreadField::Cluster), of(SpreadField::Region));
    require(
        all.is_empty() || clusters.is_some(),
        "spreading by region, zone or provider needs a constraint by cluster too",
    )?;
    require(
        clusters.zip(regions).is_none_or(|(clusters, regions)| regions.min <= clusters.max),
        "minGroups for regions is above maxGroups for clusters",
    )?;
    Ok((clusters, regions))
}
