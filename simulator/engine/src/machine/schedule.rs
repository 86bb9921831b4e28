//! Decides the order in which groups, warps and lanes run.

use std::array::from_fn;
use std::iter;

use coincide_core::backend::Schedule;
use fastrand::Rng;

use crate::lanes::{LANES, Lanes};

/// A seeded schedule shuffles this many consecutive groups at a time.
const SHUFFLED_GROUPS: u64 = 1 << 16;
/// And it interleaves this many.
const INTERLEAVED_GROUPS: usize = 4;

/// The order in which the lanes of one instruction reach memory.
pub struct LaneOrder {
    lanes: [u8; LANES],
    /// The inverse, unless both are the identity.
    places: Option<[u8; LANES]>,
    is_reverse: bool,
}

impl LaneOrder {
    /// The lowest lane comes first.
    pub const FORWARD: Self = {
        let (mut lanes, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            lanes[lane] = lane as u8;
            lane += 1;
        }
        Self { lanes, places: None, is_reverse: false }
    };

    /// Calls `action` with each lane of [`Self::of`], in a loop that unrolls for a whole warp.
    #[inline(always)]
    pub fn for_each(&self, lanes: Lanes, mut action: impl FnMut(usize)) {
        if lanes == Lanes::ALL && self.places.is_none() {
            for lane in 0..LANES {
                action(lane);
            }
        } else {
            for lane in self.of(lanes) {
                action(lane);
            }
        }
    }

    /// Each of `lanes`, in this order.
    #[inline(always)]
    pub fn of(&self, lanes: Lanes) -> impl Iterator<Item = usize> {
        let places = match &self.places {
            _ if self.is_reverse => Lanes(lanes.0.reverse_bits()),
            Some(places) if lanes != Lanes::ALL => {
                Lanes(lanes.iter().fold(0, |bits, lane| bits | 1 << places[lane]))
            }
            _ => lanes,
        };
        places.iter().map(|place| usize::from(self.lanes[place]) % LANES)
    }
}

pub struct Scheduler {
    schedule: Schedule,
    random: Rng,
    pub lanes: LaneOrder,
}

impl Scheduler {
    pub fn new(schedule: Schedule) -> Self {
        let seed = if let Schedule::Seeded(seed) = schedule { seed } else { 0 };
        let mut scheduler =
            Self { schedule, random: Rng::with_seed(seed), lanes: LaneOrder::FORWARD };
        if schedule != Schedule::Forward {
            scheduler.arrange_lanes();
        }
        scheduler
    }

    #[inline]
    pub fn is_seeded(&self) -> bool {
        matches!(self.schedule, Schedule::Seeded(_))
    }

    /// Puts `items`, which are in forward order, in this schedule's.
    pub fn arrange<T>(&mut self, items: &mut [T]) {
        match self.schedule {
            Schedule::Forward => {}
            Schedule::Reverse => items.reverse(),
            _ => self.random.shuffle(items),
        }
    }

    /// The numbers below `count`, in the order in which those groups start.
    pub fn groups(&mut self, count: u64) -> Box<dyn Iterator<Item = u64> + Send> {
        match self.schedule {
            Schedule::Forward => Box::new(0..count),
            Schedule::Reverse => Box::new((0..count).rev()),
            _ => {
                let (mut random, mut rest) = (self.random.fork(), 0..count);
                let shuffled = iter::from_fn(move || {
                    let mut some: Vec<u64> = match random.bool() {
                        true => rest.by_ref().take(SHUFFLED_GROUPS as usize).collect(),
                        false => rest.by_ref().rev().take(SHUFFLED_GROUPS as usize).collect(),
                    };
                    random.shuffle(&mut some);
                    (!some.is_empty()).then_some(some)
                });
                Box::new(shuffled.flatten())
            }
        }
    }

    /// How many groups run side by side even if none waits.
    pub fn interleaved_groups(&self) -> usize {
        if self.is_seeded() { INTERLEAVED_GROUPS } else { 1 }
    }

    /// Whether a new warp takes the arms of its branches the other way round.
    pub fn mirrors(&mut self) -> bool {
        if self.is_seeded() { self.random.bool() } else { self.schedule == Schedule::Reverse }
    }

    /// Whether a warp that has just used an atomic makes way for the others.
    #[inline]
    pub fn preempts(&mut self) -> bool {
        self.is_seeded() && self.random.bool()
    }

    #[inline]
    pub fn begin_turn(&mut self) {
        if self.is_seeded() {
            self.arrange_lanes();
        }
    }

    fn arrange_lanes(&mut self) {
        let (mut lanes, mut places) = (from_fn(|lane| lane as u8), [0; LANES]);
        self.arrange(&mut lanes);
        (0..).zip(lanes).for_each(|(place, lane)| places[usize::from(lane)] = place);
        self.lanes = LaneOrder {
            lanes,
            places: Some(places),
            is_reverse: self.schedule == Schedule::Reverse,
        };
    }
}
