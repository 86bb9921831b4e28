//! Shuffles, votes, matches, reductions and `syncwarp`.
//!
//! A lane waits until all others in its mask have reached the same kind of instruction with the
//! same mask, wherever in the program that is, or have exited.

use super::warp::{Path, Warp};
use super::{Event, Observer};
use crate::program::{Exchange, ExchangeKind, Site};
use crate::registers::{JUNK, LANES, Lanes, Registers};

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
        for (members, lanes) in path.lanes.by_key(|lane| Lanes(masks[lane])) {
            self.waiting.push(Waiting { path: Path { lanes, ..path }, site, exchange, members });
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

    /// Some waiting lanes, their place, and the lanes that they wait for.
    pub fn first_unmet(&self, live: Lanes) -> Option<(Site, Lanes, Lanes)> {
        self.waiting.first().map(|one| (one.site, one.path.lanes, self.absent(one, live)))
    }
}

impl Warp<'_> {
    pub fn complete_exchanges(&mut self, observer: &mut impl Observer) {
        loop {
            let all = &self.exchanges;
            let is_met = |one: &&Waiting<'_>| all.absent(one, self.threads.lanes).is_empty();
            let Some(met) = all.waiting.iter().find(is_met) else { return };
            let (key, partners) = (met.key(), all.partners(met));
            observer.see(met.site, self.with(partners), Event::Exchanged(key.0));
            while let Some(position) =
                self.exchanges.waiting.iter().position(|one| one.key() == key)
            {
                let Waiting { path, exchange, .. } = self.exchanges.waiting.remove(position);
                let registers = &mut self.stack.registers[path.frame];
                deliver(registers, exchange, path.lanes, partners, &self.exchanges.values);
                self.make_ready(path);
            }
        }
    }
}

/// Gives `lanes` their results, from the `values` of `partners`.
fn deliver(
    registers: &mut Registers,
    exchange: &Exchange,
    lanes: Lanes,
    partners: Lanes,
    values: &[u64; LANES],
) {
    let are_true = || partners.such_that(|lane| values[lane] != 0);
    let like = |lane: usize| partners.such_that(|other| values[other] == values[lane]);
    let common = match exchange.kind {
        ExchangeKind::Synchronise => return,
        ExchangeKind::All => (are_true() == partners).into(),
        ExchangeKind::Any | ExchangeKind::Ballot => are_true().0.into(),
        ExchangeKind::Uniform => [partners, Lanes(0)].contains(&are_true()).into(),
        ExchangeKind::Reduce(operation, ty) => {
            let all = partners.iter().map(|lane| values[lane]);
            all.reduce(|sum, value| operation.apply(ty, sum, [value; 2])).unwrap_or_default()
        }
        ExchangeKind::MatchAll => {
            let are_same = partners.first().is_some_and(|lane| like(lane) == partners);
            registers.fill(exchange.flag, are_same.into(), lanes);
            if are_same { partners.0.into() } else { 0 }
        }
        ExchangeKind::MatchAny => {
            let set = |lane| registers.set(exchange.result, lane, like(lane).0.into());
            return lanes.iter().for_each(set);
        }
        shuffle => {
            let [_, amounts, bounds] = exchange.inputs.map(|input| *registers.row::<u32>(input));
            let (mut results, mut flags) = ([0; LANES], [0; LANES]);
            for lane in lanes.iter() {
                let source = source_lane(shuffle, lane, amounts[lane], bounds[lane]);
                flags[lane] = u32::from(source.is_some());
                results[lane] = match source.unwrap_or(lane) {
                    source if partners.contains(source) => values[source] as u32,
                    _ => u32::from_ne_bytes([JUNK; 4]),
                };
            }
            registers.write(exchange.flag, &flags, lanes);
            return registers.write(exchange.result, &results, lanes);
        }
    };
    registers.fill(exchange.result, common, lanes);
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
