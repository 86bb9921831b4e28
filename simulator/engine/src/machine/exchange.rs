//! Shuffles, votes, matches, reductions and `syncwarp`.
//!
//! A lane waits until all others in its mask have reached the same kind of instruction with the
//! same mask, wherever in the program that is, or have exited.

use super::paths::Path;
use super::warp::Warp;
use super::{Event, Observer, Threads};
use crate::arithmetic::combine;
use crate::lanes::{LANES, Lanes};
use crate::registers::{JUNK, Registers};
use coincide_ptx::program::{Exchange, ExchangeKind, Site};

struct Waiting<'p> {
    /// Where the lanes go on.
    path: Path,
    site: Site,
    exchange: &'p Exchange,
    members: Lanes,
}

impl Waiting<'_> {
    fn key(&self) -> (ExchangeKind, Lanes) {
        (self.exchange.kind, self.members)
    }
}

#[derive(Default)]
pub struct Exchanges<'p> {
    waiting: Vec<Waiting<'p>>,
    /// What each waiting lane has brought.
    values: [u64; LANES],
}

impl<'p> Exchanges<'p> {
    pub fn arrive(
        &mut self,
        registers: &Registers,
        site: Site,
        path: Path,
        exchange: &'p Exchange,
    ) {
        let (values, masks) =
            (registers.values(exchange.inputs[0]), registers.row(exchange.members));
        path.lanes.iter().for_each(|lane| self.values[lane] = values[lane]);
        let mut wait = |(members, lanes)| {
            self.waiting.push(Waiting { path: Path { lanes, ..path }, site, exchange, members });
        };
        match registers.is_uniform(exchange.members, path.lanes) {
            true => wait((Lanes(masks[path.lanes.ends()[0]]), path.lanes)),
            false => path.lanes.by_key(|lane| Lanes(masks[lane])).for_each(wait),
        }
    }

    /// The lanes that wait for the same thing as `one`.
    fn partners(&self, one: &Waiting<'_>) -> Lanes {
        let same = self.waiting.iter().filter(|other| other.key() == one.key());
        Lanes(same.fold(0, |lanes, other| lanes | other.path.lanes.0))
    }

    fn absent(&self, one: &Waiting<'_>, live: Lanes) -> Lanes {
        (one.members & live).without(self.partners(one))
    }
}

impl Warp<'_> {
    /// Some lanes that wait for others, with their place and what to say if they do so for ever.
    pub fn unmet_exchange(&self) -> Option<(Site, Threads, String)> {
        let one = self.exchanges.waiting.first()?;
        let absent = self.exchanges.absent(one, self.threads.lanes).0;
        let problem = format!(
            "its mask {:#010x} names the lanes {absent:#010x}, which never come",
            one.members.0
        );
        Some((one.site, self.with(one.path.lanes), problem))
    }

    pub fn complete_exchanges(&mut self, observer: &mut impl Observer) {
        loop {
            let all = &self.exchanges;
            let is_met = |one: &&Waiting<'_>| all.absent(one, self.threads.lanes).is_empty();
            let Some(met) = all.waiting.iter().find(is_met) else { return };
            let (key, partners) = (met.key(), all.partners(met));
            if key.0 == ExchangeKind::Synchronise {
                let is_whole = partners == self.threads.lanes;
                observer.see(&met.site, &self.with(partners), Event::Synchronised { is_whole });
            }
            while let Some(position) =
                self.exchanges.waiting.iter().position(|one| one.key() == key)
            {
                let Waiting { path, site, exchange, members } =
                    self.exchanges.waiting.remove(position);
                let (registers, values) =
                    (&mut self.stack.registers[path.frame], &self.exchanges.values);
                let sources = deliver(registers, exchange, path.lanes, partners, values);
                let (frame, sources) = (self.stack.frames[path.frame].id, sources.as_ref());
                let event = Event::Exchanged { frame, exchange, members, partners, sources };
                observer.see(&site, &self.with(path.lanes), event);
                self.make_ready(path);
            }
        }
    }
}

/// Gives `lanes` their results, from the `values` of `partners`. Returns the lane that each has
/// read, if it is a shuffle.
fn deliver(
    registers: &mut Registers,
    exchange: &Exchange,
    lanes: Lanes,
    partners: Lanes,
    values: &[u64; LANES],
) -> Option<[usize; LANES]> {
    let are_true = || partners.such_that(|lane| values[lane] != 0);
    let like = |lane: usize| partners.such_that(|other| values[other] == values[lane]);
    if matches!(exchange.kind, ExchangeKind::Synchronise | ExchangeKind::Converge) {
        return None;
    }
    // Few of these instructions have a use for their flag, but none may leave it as it was.
    registers.fill(exchange.flag, 0, lanes);
    let common = match exchange.kind {
        ExchangeKind::All => (are_true() == partners).into(),
        ExchangeKind::Any | ExchangeKind::Ballot => are_true().0.into(),
        ExchangeKind::Uniform => [partners, Lanes(0)].contains(&are_true()).into(),
        ExchangeKind::Reduce(operation, ty) => {
            let all = partners.iter().map(|lane| values[lane]);
            all.reduce(|sum, value| combine(operation, ty, sum, [value; 2])).unwrap_or_default()
        }
        ExchangeKind::MatchAll => {
            let are_same = partners.first().is_some_and(|lane| like(lane) == partners);
            registers.fill(exchange.flag, are_same.into(), lanes);
            if are_same { partners.0.into() } else { 0 }
        }
        ExchangeKind::MatchAny => {
            let set = |lane| registers.set(exchange.result, lane, like(lane).0.into());
            lanes.iter().for_each(set);
            return None;
        }
        shuffle => {
            let [_, amounts, bounds] = exchange.inputs.map(|input| *registers.row::<u32>(input));
            let (mut results, mut flags, mut sources) = ([0; LANES], [0; LANES], [0; LANES]);
            for lane in lanes.iter() {
                let source = source_lane(shuffle, lane, amounts[lane], bounds[lane]);
                flags[lane] = u32::from(source.is_some());
                sources[lane] = source.unwrap_or(lane);
                results[lane] = match sources[lane] {
                    source if partners.contains(source) => values[source] as u32,
                    _ => u32::from_ne_bytes([JUNK; 4]),
                };
            }
            registers.set_row::<bool>(exchange.flag, lanes, &flags);
            registers.write(exchange.result, &results, lanes);
            return Some(sources);
        }
    };
    registers.fill(exchange.result, common, lanes);
    None
}

/// The lane that a shuffle reads, unless that is beyond its segment.
fn source_lane(kind: ExchangeKind, lane: usize, amount: u32, bounds: u32) -> Option<usize> {
    let [amount, clamp, segment] = [amount, bounds, bounds >> 8].map(|bits| bits as usize % LANES);
    let limit = lane & segment | clamp & !segment;
    let source = match kind {
        ExchangeKind::ShuffleUp => {
            return lane.checked_sub(amount).filter(|&source| source >= limit);
        }
        ExchangeKind::ShuffleDown => lane + amount,
        ExchangeKind::ShuffleXor => lane ^ amount,
        _ => lane & segment | amount & !segment,
    };
    (source <= limit).then_some(source)
}
