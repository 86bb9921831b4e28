//! Undefined bits on their way between lanes. What is read from a lane that takes no part is
//! undefined too.

use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{FrameId, Member};
use coincide_ptx::program::{Exchange, ExchangeKind, Reg, Site};

use super::Follower;
use super::taint::Taint;

impl Follower<'_, '_> {
    pub(super) fn offer(&mut self, value: Reg) {
        let (threads, size) = (self.threads, self.report.grid.shape.threads());
        if self.open_lanes(value).is_empty() && self.offers().is_empty() {
            return;
        }
        self.offers().resize(size, Taint::default());
        for lane in threads.lanes.iter() {
            self.offers()[threads.index(lane)] = self.taint_of(value, lane);
        }
    }

    fn offers(&mut self) -> &mut Vec<Taint> {
        &mut self.state.groups[self.threads.group_slot].offers
    }

    fn offered(&self, thread: usize) -> Taint {
        self.state.groups[self.threads.group_slot].offers.get(thread).copied().unwrap_or_default()
    }

    fn absent(&mut self, site: Site, lane: usize) -> Taint {
        let origin = self.origins.number(
            (self.report, site),
            (Some(lane as u64), None),
            |_, is_detailed| {
                let lane = if is_detailed { format!("lane {lane}") } else { "a lane".into() };
                format!("a value from {lane}, which takes no part")
            },
        );
        Taint { origin, ..Taint::FRESH }
    }

    pub(super) fn exchanged(
        &mut self,
        frame: FrameId,
        exchange: &Exchange,
        partners: Lanes,
        sources: Option<&[usize; LANES]>,
    ) {
        let (threads, mut common) = (self.threads, Taint::default());
        if self.offers().is_empty() && (sources.is_none() || partners == Lanes::ALL) {
            return;
        }
        let offered = |this: &Self, lane| this.offered(threads.index(lane));
        if sources.is_none() {
            let open = partners.such_that(|lane| offered(self, lane).bits != 0);
            let bits = if exchange.kind == ExchangeKind::Ballot { open.0.into() } else { u64::MAX };
            common = open.first().map_or(common, |lane| Taint { bits, ..offered(self, lane) });
        }
        for lane in threads.lanes.iter() {
            let taint = match sources.map(|sources| sources[lane]) {
                Some(source) if partners.contains(source) => offered(self, source),
                Some(source) => self.absent(self.site, source),
                None => common,
            };
            let registers = &mut self.state.frames[frame.storage].registers;
            registers.set(exchange.flag, lane, common);
            registers.set(exchange.result, lane, taint);
        }
    }

    pub(super) fn gathered(&mut self, members: &[Member<'_>]) {
        let takes_part = |thread: usize| {
            let mut all = members.iter().map(|member| member.threads);
            all.any(|some| some.warp == thread / LANES && some.lanes.contains(thread % LANES))
        };
        for &Member { threads, site, frame, instruction, ref sources } in members {
            let width = self.report.grid.sub_group_width;
            for lane in threads.lanes.iter() {
                let taint = match takes_part(sources[lane]) {
                    true => self.offered(sources[lane]),
                    false => self.absent(site, sources[lane] - threads.first() / width * width),
                };
                self.state.frames[frame.storage].registers.set(instruction.result, lane, taint);
            }
        }
    }
}
