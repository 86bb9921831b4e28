//! Undefined bits on their way between lanes. What is read from a lane that takes no part is
//! undefined too.

use super::Uninit;
use super::shadow::Taint;
use crate::checks::report::Report;
use crate::machine::{FrameId, Member, Threads};
use crate::program::{Exchange, ExchangeKind, Site};
use crate::registers::{LANES, Lanes, Reg};

impl Uninit<'_> {
    pub(super) fn offer(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        value: Reg,
    ) {
        let is_defined =
            (self.frames[self.frame].registers.lanes(value) & threads.lanes).is_empty();
        if is_defined && self.groups[threads.group_slot].offers.is_empty() {
            return;
        }
        let size = report.grid.shape.threads();
        self.groups[threads.group_slot].offers.resize(size, Taint::default());
        for lane in threads.lanes.iter() {
            let taint = self.taint_of(report, site, value, lane);
            self.groups[threads.group_slot].offers[threads.index(lane)] = taint;
        }
    }

    fn offered(&self, group_slot: usize, thread: usize) -> Taint {
        self.groups[group_slot].offers.get(thread).copied().unwrap_or_default()
    }

    fn absent(&mut self, report: &mut Report<'_>, site: Site, lane: usize) -> Taint {
        let origin =
            self.device.origins.number(report.place(site), Some(lane as u64), |is_detailed| {
                let lane = if is_detailed { format!("lane {lane}") } else { "a lane".into() };
                format!("a value from {lane}, which takes no part")
            });
        Taint { origin, ..Taint::FRESH }
    }

    pub(super) fn exchanged(
        &mut self,
        report: &mut Report<'_>,
        (site, threads): (Site, Threads),
        (frame, exchange): (FrameId, &Exchange),
        partners: Lanes,
        sources: Option<&[usize; LANES]>,
    ) {
        let offered = |this: &Self, lane| this.offered(threads.group_slot, threads.index(lane));
        let mut common = Taint::default();
        if sources.is_none() {
            let open = partners.such_that(|lane| offered(self, lane).bits != 0);
            let bits = if exchange.kind == ExchangeKind::Ballot { open.0.into() } else { u64::MAX };
            common = open.first().map_or(common, |lane| Taint { bits, ..offered(self, lane) });
        }
        for lane in threads.lanes.iter() {
            let taint = match sources.map(|sources| sources[lane]) {
                Some(source) if partners.contains(source) => offered(self, source),
                Some(source) => self.absent(report, site, source),
                None => common,
            };
            let registers = &mut self.frames[frame.storage].registers;
            registers.set(exchange.flag, lane, common);
            registers.set(exchange.result, lane, taint);
        }
    }

    pub(super) fn gathered(&mut self, report: &mut Report<'_>, members: &[Member<'_>]) {
        let takes_part = |thread: usize| {
            let mut all = members.iter().map(|member| member.threads);
            all.any(|some| some.warp == thread / LANES && some.lanes.contains(thread % LANES))
        };
        for &Member { threads, site, frame, instruction, ref sources } in members {
            let width = report.grid.sub_group_width;
            for lane in threads.lanes.iter() {
                let taint = match takes_part(sources[lane]) {
                    true => self.offered(threads.group_slot, sources[lane]),
                    false => {
                        self.absent(report, site, sources[lane] - threads.first() / width * width)
                    }
                };
                self.frames[frame.storage].registers.set(instruction.result, lane, taint);
            }
        }
    }
}
