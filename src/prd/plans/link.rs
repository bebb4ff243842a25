//! Decides which of a plan's items are imported, what each depends on, and the order in which to
//! queue them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Error, Result};

use super::{Item, Position, State};
use crate::util::error::refusal;
use crate::util::text::clip;

/// A limit on dependencies, because two consecutive runs of parallel tasks need one for every pair.
const MAX_LINKS: usize = 1_000_000;

/// The result of linking. Items are given by their index in the plan.
pub struct Links {
    /// The items to import, each after its dependencies and otherwise in the plan's order.
    pub order: Vec<usize>,
    pub waits_for: Vec<BTreeSet<usize>>,
    /// Why each item that is neither done nor imported is left out.
    pub left_out: Vec<String>,
}

/// Links the open items, or with `all` every item.
pub fn link(items: &[Item], all: bool) -> Result<Links> {
    let mut is_imported: Vec<bool> = items
        .iter()
        .map(|item| !item.is_reference_only && (all || item.state == State::Open))
        .collect();
    let mut waits_for = declared(items, &is_imported)?;
    let left_out = leave_out(items, &waits_for, &mut is_imported);
    for (at, needed) in waits_for.iter_mut().enumerate() {
        needed.retain(|other| is_imported[at] && is_imported[*other]);
    }
    add_sequence_order(items, &is_imported, &mut waits_for)?;
    let order = sorted(items, &is_imported, &waits_for)?;
    Ok(Links { order, waits_for, left_out })
}

fn name(item: &Item) -> String {
    if item.id.is_empty() {
        format!("`{}`", clip(&item.spec.title, 40))
    } else {
        clip(&item.id, 40).into()
    }
}

fn declared(items: &[Item], is_imported: &[bool]) -> Result<Vec<BTreeSet<usize>>> {
    let mut by_id: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, item) in items.iter().enumerate() {
        by_id.entry(&item.id).or_default().push(at);
    }
    let mut waits_for = vec![BTreeSet::new(); items.len()];
    let mut faults = Vec::new();
    for (at, item) in items.iter().enumerate().filter(|(at, _)| is_imported[*at]) {
        for id in &item.needs {
            let fault = match by_id.get(&**id).map(Vec::as_slice) {
                Some([only]) => {
                    waits_for[at].insert(*only);
                    continue;
                }
                Some(_) => "is the id of several tasks",
                None => "is not in the plan",
            };
            let (place, id) = (&item.place, clip(id, 40));
            faults.push(format!("{place}: {} depends on {id}, which {fault}", name(item)));
        }
    }
    faults.truncate(20);
    match faults.is_empty() {
        true => Ok(waits_for),
        false => Err(refusal(faults.join("\n"), "correct the plan, then try again")),
    }
}

fn dependents(waits_for: &[BTreeSet<usize>]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); waits_for.len()];
    for (at, needed) in waits_for.iter().enumerate() {
        needed.iter().for_each(|other| dependents[*other].push(at));
    }
    dependents
}

/// Drops each item that depends on one which is neither done nor imported. Returns a warning for
/// each.
fn leave_out(
    items: &[Item],
    waits_for: &[BTreeSet<usize>],
    is_imported: &mut [bool],
) -> Vec<String> {
    let mut reasons = BTreeMap::new();
    let mut missing: Vec<usize> = (0..items.len())
        .filter(|at| !is_imported[*at] && items[*at].state != State::Done)
        .collect();
    for at in missing.iter().filter(|at| !items[**at].is_reference_only) {
        if let State::Skipped(word) = &items[*at].state {
            reasons.insert(*at, format!("it is {word}"));
        }
    }
    let dependents = dependents(waits_for);
    while let Some(needed) = missing.pop() {
        for at in &dependents[needed] {
            if std::mem::take(&mut is_imported[*at]) {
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
fn add_sequence_order(
    items: &[Item],
    is_imported: &[bool],
    waits_for: &mut [BTreeSet<usize>],
) -> Result<()> {
    let mut turns: BTreeMap<Position, Vec<usize>> = BTreeMap::new();
    for (at, item) in items.iter().enumerate().filter(|(at, _)| is_imported[*at]) {
        if let Some(position) = item.position {
            turns.entry(position).or_default().push(at);
        }
    }
    let mut sequence = None;
    let mut required: Vec<usize> = Vec::new();
    let mut optional: Vec<usize> = Vec::new();
    let mut links = 0;
    for (position, members) in turns {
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
            waits_for[*at].extend(&required);
            waits_for[*at].extend(optional.iter().filter(|_| items[*at].is_optional));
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

fn sorted(
    items: &[Item],
    is_imported: &[bool],
    waits_for: &[BTreeSet<usize>],
) -> Result<Vec<usize>> {
    let dependents = dependents(waits_for);
    let mut unmet: Vec<usize> = waits_for.iter().map(BTreeSet::len).collect();
    let mut ready: BTreeSet<usize> =
        (0..items.len()).filter(|at| is_imported[*at] && unmet[*at] == 0).collect();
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
fn cycle(items: &[Item], waits_for: &[BTreeSet<usize>], unmet: &[usize], stuck: usize) -> Error {
    let next =
        |at: usize| waits_for[at].iter().copied().find(|other| unmet[*other] > 0).unwrap_or(at);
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
    let steps: String = ring.take(20).map(step).collect();
    refusal(
        format!("the plan has a dependency cycle:{steps}"),
        "take one of those dependencies out",
    )
}
