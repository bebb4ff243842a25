//! Decides which of a plan's items are imported, what each depends on, and the order in which to
//! queue them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Error, Result};
use itertools::Itertools;

use super::{Item, State};
use crate::util::error::refusal;
use crate::util::text::clip;

/// A limit on dependencies, because two consecutive runs of parallel tasks need one for every pair.
const MAX_LINKS: usize = 1_000_000;

/// Each item to import, and the items that it waits for, all by their index in the plan.
type Waits = BTreeMap<usize, BTreeSet<usize>>;

pub struct Links {
    /// The items to import, each after its dependencies and otherwise in the plan's order.
    pub order: Vec<usize>,
    pub waits_for: Waits,
    /// Why each item that is neither done nor imported is left out.
    pub left_out: Vec<String>,
}

/// Links the open items, or with `all` every item.
pub fn link(items: &[Item], all: bool) -> Result<Links> {
    let mut waits_for = declared(items, all)?;
    let left_out = leave_out(items, &mut waits_for);
    let imported: BTreeSet<usize> = waits_for.keys().copied().collect();
    waits_for.values_mut().for_each(|needed| needed.retain(|other| imported.contains(other)));
    add_sequence_order(items, &mut waits_for)?;
    Ok(Links { order: sorted(items, &waits_for)?, waits_for, left_out })
}

fn name(Item { id, spec, .. }: &Item) -> String {
    if id.is_empty() { format!("`{}`", clip(&spec.title, 40)) } else { clip(id, 40).into() }
}

fn declared(items: &[Item], all: bool) -> Result<Waits> {
    let by_id = items.iter().map(|item| &item.id).zip(0..).into_group_map();
    let is_wanted = |item: &Item| !item.is_reference_only && (all || item.state == State::Open);
    let mut waits_for = Waits::new();
    let mut faults = Vec::new();
    for (at, item) in items.iter().enumerate().filter(|(_, item)| is_wanted(item)) {
        let needed = waits_for.entry(at).or_default();
        let (place, name) = (&item.place, name(item));
        for id in &item.needs {
            let fault = |why| format!("{place}: {name} depends on {}, which {why}", clip(id, 40));
            match by_id.get(id).map(Vec::as_slice) {
                Some([only]) => needed.extend([*only]),
                Some(_) => faults.push(fault("is the id of several tasks")),
                None => faults.push(fault("is not in the plan")),
            }
        }
    }
    match faults.is_empty() {
        true => Ok(waits_for),
        false => {
            Err(refusal(faults.iter().take(20).join("\n"), "correct the plan, then try again"))
        }
    }
}

fn dependents(items: &[Item], waits_for: &Waits) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); items.len()];
    for (at, needed) in waits_for {
        needed.iter().for_each(|other| dependents[*other].push(*at));
    }
    dependents
}

/// Drops each item that depends on one which is neither done nor imported. Returns a warning for
/// each.
fn leave_out(items: &[Item], waits_for: &mut Waits) -> Vec<String> {
    let mut reasons = BTreeMap::new();
    let undone = items.iter().positions(|item| item.state != State::Done);
    let mut missing = undone.filter(|at| !waits_for.contains_key(at)).collect_vec();
    for at in missing.iter().filter(|at| !items[**at].is_reference_only) {
        if let State::Skipped(word) = &items[*at].state {
            reasons.insert(*at, format!("it is {word}"));
        }
    }
    let dependents = dependents(items, waits_for);
    while let Some(needed) = missing.pop() {
        for at in &dependents[needed] {
            if waits_for.remove(at).is_some() {
                let other = name(&items[needed]);
                let why = format!("it depends on {other}, which is neither done nor imported");
                reasons.insert(*at, why);
                missing.push(*at);
            }
        }
    }
    let sentence = |(at, why): (usize, String)| {
        format!("{}: {} is left out, as {why}", items[at].place, name(&items[at]))
    };
    reasons.into_iter().map(sentence).collect()
}

/// Makes each item depend on the imported items at the nearest earlier position in its sequence.
fn add_sequence_order(items: &[Item], waits_for: &mut Waits) -> Result<()> {
    let turns =
        waits_for.keys().filter_map(|at| Some((items[*at].position?, *at))).into_group_map();
    let mut sequence = None;
    let mut required: Vec<usize> = Vec::new();
    let mut optional: Vec<usize> = Vec::new();
    let mut links = 0;
    for (position, members) in BTreeMap::from_iter(turns) {
        if sequence.replace(position.sequence) != Some(position.sequence) {
            required.clear();
            optional.clear();
        }
        links += members.len() * (required.len() + optional.len());
        if links > MAX_LINKS {
            let what = format!("the plan's order takes over {MAX_LINKS} dependencies");
            return Err(refusal(what, "split it into smaller plans"));
        }
        for at in &members {
            let optional = optional.iter().filter(|_| items[*at].is_optional);
            waits_for.entry(*at).or_default().extend(required.iter().chain(optional));
        }
        let (may, must): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|at| items[**at].is_optional);
        optional = may;
        if !must.is_empty() {
            required = must;
        }
    }
    Ok(())
}

fn sorted(items: &[Item], waits_for: &Waits) -> Result<Vec<usize>> {
    let dependents = dependents(items, waits_for);
    let mut unmet =
        (0..items.len()).map(|at| waits_for.get(&at).map_or(0, BTreeSet::len)).collect_vec();
    let mut ready: BTreeSet<usize> =
        waits_for.keys().copied().filter(|at| unmet[*at] == 0).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for at in &dependents[next] {
            unmet[*at] -= 1;
            ready.extend((unmet[*at] == 0).then_some(*at));
        }
    }
    match unmet.iter().position(|count| *count > 0) {
        Some(stuck) => Err(cycle(items, waits_for, &unmet, stuck)),
        None => Ok(order),
    }
}

/// Describes a cycle. Every stuck item depends on another stuck item, so a walk from `stuck` must
/// reach one.
fn cycle(items: &[Item], waits_for: &Waits, unmet: &[usize], stuck: usize) -> Error {
    let next = |at: usize| *waits_for[&at].iter().find(|other| unmet[**other] > 0).unwrap_or(&at);
    let mut seen = BTreeSet::new();
    let mut first = stuck;
    while seen.insert(first) {
        first = next(first);
    }
    let ring = std::iter::successors(Some(first), |at| Some(next(*at)).filter(|at| *at != first));
    let step = |at: usize| {
        let other = &items[next(at)];
        let verb = if items[at].needs.contains(&other.id) { "depends on" } else { "comes after" };
        format!("\n  {}: {} {verb} {}", items[at].place, name(&items[at]), name(other))
    };
    let what = format!("the plan has a dependency cycle:{}", ring.take(20).map(step).join(""));
    refusal(what, "take one of those dependencies out")
}
