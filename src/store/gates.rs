//! A project's gate slots. Each slot is a lock, so a gate that is killed frees its slot.

use std::time::Duration;

use anyhow::Result;

use super::lock::wait_while;
use super::{Lock, ProjectDir};
use crate::job::{Interrupt, Step};

pub struct GateSlots {
    project: ProjectDir,
    count: usize,
    held: Vec<Lock>,
}

impl GateSlots {
    pub fn new(project: ProjectDir, count: usize) -> GateSlots {
        GateSlots { project, count, held: Vec::new() }
    }

    /// Takes a slot if one is free. Returns whether we hold one.
    pub fn try_one(&mut self) -> Result<bool> {
        let mut slots = 0..self.count;
        while self.held.is_empty()
            && let Some(slot) = slots.next()
        {
            self.held.extend(Lock::take_within(&self.project.gate_lock(slot), Duration::ZERO)?);
        }
        Ok(!self.held.is_empty())
    }

    /// Waits for one slot.
    pub fn one(&mut self, may_go_on: impl Fn() -> Result<(), Interrupt>) -> Step<()> {
        wait_while(may_go_on, || Ok(self.try_one()?.then_some(())))
    }

    /// Waits for every slot, for a gate that must run alone. Slots are taken in order, so two such
    /// gates never deadlock.
    pub fn all(&mut self, may_go_on: impl Fn() -> Result<(), Interrupt>) -> Step<()> {
        if self.held.len() < self.count {
            self.release();
        }
        for slot in self.held.len()..self.count {
            self.held.push(Lock::take_while(&self.project.gate_lock(slot), &may_go_on)?);
        }
        Ok(())
    }

    pub fn release(&mut self) {
        self.held.clear();
    }
}
