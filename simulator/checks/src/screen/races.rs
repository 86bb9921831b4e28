//! Shows cheaply that groups which run one after another have no race.
//!
//! The screen knows only the order that comes from a thread's own program, from barriers of a whole
//! group and from those of a whole warp. It takes any other conflict for a possible race. So it may
//! give up on a correct kernel that relies on fences, but it never passes a race.
//!
//! Each word has one state, with its latest access and three bits for each of three *levels*: the
//! lanes of a warp since it last synchronised, the warps of a group since its last barrier, and the
//! groups of the launch. The bits say whether the word has seen a plain access, a write, and more than
//! one party of that level. A race is possible only if all three hold at one level.

use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::lines::{LINE_WORDS, WORD_BYTES};
use coincide_engine::machine::{
    Accessed, BARRIERS, Direction, Event, Hits, Member, Pattern, Threads,
};
use coincide_engine::memory::Home;
use coincide_engine::vector::vectorised;
use coincide_ptx::program::{Access, Fences, Order, Scope};

/// A word's state: the time of its latest access in the high half, and that access's thread above
/// the levels' bits. It is 0 until the word is used.
type State = u64;

/// The lowest of each level's bits. Multiplied by one of the next three, they give that bit.
const LANE_LEVEL: u64 = 1;
const WARP_LEVEL: u64 = 1 << 3;
const GROUP_LEVEL: u64 = 1 << 6;
const LEVELS: u64 = LANE_LEVEL | WARP_LEVEL | GROUP_LEVEL;
const PLAIN: u64 = 1;
const WRITTEN: u64 = 2;
const SEVERAL: u64 = 4;

const THREAD_SHIFT: u32 = 9;
const THREAD_BITS: u64 = 1023 << THREAD_SHIFT;
const WARP_BITS: u64 = 31 << (THREAD_SHIFT + 5);
/// Marks a word whose bytes have states of their own. Its high half is then their index.
const SPLIT: u64 = 1 << 31;
const TIME_SHIFT: u32 = 32;

/// The fence flag of shared memory, and that of global memory.
const SPACES: [Fences; 2] = [Fences::LOCAL, Fences::GLOBAL];

/// The states of one kind of memory, and the times before which its accesses are ordered.
#[derive(Default)]
struct Space {
    words: Vec<State>,
    bytes: Vec<[State; WORD_BYTES]>,
    floor: u64,
    warp_floors: [u64; LANES],
}

pub struct RaceScreen {
    spaces: [Space; 2],
    /// Counts synchronisations, in the high half.
    now: u64,
    group_start: u64,
    /// For each barrier that all must come to, the memory that all arrivals order.
    fences: [Option<Fences>; BARRIERS],
    /// Has the lowest bit of a level at which a race is possible.
    conflicts: u64,
}

/// What the lanes of one access have in common. Times are compared with whole states.
#[derive(Clone, Copy)]
struct Visit {
    /// The time, the thread of lane 0, and the bits that the access sets at each level.
    stamp: State,
    /// A state from 1 up to this is that of another group.
    other_groups: u64,
    floor: u64,
    warp_floor: u64,
}

impl Visit {
    /// The state after a `lane`'s access.
    #[inline(always)]
    fn next(self, old: State, lane: usize) -> State {
        let all_if = |holds: bool| u64::from(holds).wrapping_neg();
        // No time reaches the sign bit, and the host's vector instructions compare only with a sign.
        let is_since = |time: u64| all_if(old as i64 >= time as i64);
        let own = self.stamp + ((lane as u64) << THREAD_SHIFT);
        let of_lanes = old & (7 * LANE_LEVEL)
            | all_if((old ^ own) & THREAD_BITS != 0) & (SEVERAL * LANE_LEVEL);
        let of_warps =
            old & (7 * WARP_LEVEL) | all_if((old ^ own) & WARP_BITS != 0) & (SEVERAL * WARP_LEVEL);
        let of_groups = old & (7 * GROUP_LEVEL)
            | is_since(1) & !is_since(self.other_groups) & (SEVERAL * GROUP_LEVEL);
        own | is_since(self.warp_floor) & of_lanes | is_since(self.floor) & of_warps | of_groups
    }
}

#[inline(always)]
fn conflicts(state: State) -> u64 {
    state & state >> 1 & state >> 2
}

impl RaceScreen {
    pub fn new(shared_bytes: usize) -> Self {
        let shared =
            Space { words: vec![0; shared_bytes.div_ceil(WORD_BYTES)], ..Space::default() };
        Self {
            spaces: [shared, Space::default()],
            now: 0,
            group_start: 0,
            fences: [None; BARRIERS],
            conflicts: 0,
        }
    }

    #[inline]
    pub fn may_have_race(&self) -> bool {
        self.conflicts & LEVELS != 0
    }

    #[inline(always)]
    pub fn see(&mut self, threads: &Threads, event: &Event<'_>) {
        match *event {
            Event::Access(accessed @ Accessed { drafted: Some(drafted), .. }) => {
                self.access(1, threads.warp, accessed, &drafted.hits);
            }
            Event::Access(accessed) if accessed.object.home == Home::Shared => {
                self.access(0, threads.warp, accessed, &accessed.hits);
            }
            Event::Started => {
                self.order(Fences::ALL, |space| &mut space.floor);
                (self.group_start, self.fences) = (self.now, [None; BARRIERS]);
            }
            Event::Arrived { id, barrier, fences } if barrier.threads.is_none() => {
                self.fences[id].get_or_insert(fences).0 &= fences.0;
            }
            Event::Released { id, .. } => {
                let fences = self.fences[id].take().unwrap_or(Fences(0));
                self.order(fences, |space| &mut space.floor);
            }
            Event::Synchronised { is_whole: true } => {
                self.order(Fences::ALL, |space| &mut space.warp_floors[threads.warp]);
            }
            Event::Gathered {
                members: [Member { threads: Threads { lanes: Lanes::ALL, .. }, .. }],
                fences,
                ..
            } => {
                self.order(fences, |space| &mut space.warp_floors[threads.warp]);
            }
            _ => {}
        }
    }

    /// Moves a `floor` of each space that `fences` names past all accesses so far.
    #[inline]
    fn order(&mut self, fences: Fences, floor: impl Fn(&mut Space) -> &mut u64) {
        match self.now.cast_signed().checked_add(1 << TIME_SHIFT) {
            Some(later) => self.now = later.cast_unsigned(),
            None => self.conflicts = LEVELS,
        }
        for (space, flag) in self.spaces.iter_mut().zip(SPACES) {
            if fences.contains(flag) {
                *floor(space) = self.now;
            }
        }
    }

    #[inline(never)]
    fn access(&mut self, space: usize, warp: usize, accessed: &Accessed<'_>, hits: &Hits<'_>) {
        // Each group has its own shared memory.
        let (other_groups, space) = (self.group_start * space as u64, &mut self.spaces[space]);
        let visit = Visit {
            stamp: self.now
                | ((warp * LANES) as u64) << THREAD_SHIFT
                | bits_of(accessed.access, accessed.direction),
            other_groups,
            floor: space.floor,
            warp_floor: space.warp_floors[warp].max(space.floor),
        };
        self.conflicts |= vectorised(
            #[inline(always)]
            || space.visit(visit, hits),
        );
    }
}

/// The bits that an access sets at each level.
#[inline]
fn bits_of(access: &Access, direction: Direction) -> u64 {
    let (is_read, written) =
        (direction == Direction::Read, WRITTEN * u64::from(direction != Direction::Read));
    match (access.order, access.scope) {
        (Order::Volatile, _) if is_read => 0,
        (Order::Weak | Order::Volatile, _) => (PLAIN | written) * LEVELS,
        // To other groups it is not atomic.
        (_, Scope::Group) => (written * LEVELS) | (PLAIN * GROUP_LEVEL),
        (_, Scope::Device) => written * LEVELS,
    }
}

impl Space {
    /// Records an access, and returns its [`conflicts`].
    #[inline(always)]
    fn visit(&mut self, visit: Visit, hits: &Hits<'_>) -> u64 {
        let ([first, last], mut found) = (hits.lanes.ends(), 0);
        if hits.pattern == Pattern::Contiguous && hits.size >= WORD_BYTES {
            let shift = (hits.size / WORD_BYTES).trailing_zeros();
            let words = self.words(hits.offset(first) / WORD_BYTES, (last + 1 - first) << shift);
            if words.iter().fold(0, |any, word| any | word) & SPLIT == 0 {
                for (index, word) in words.iter_mut().enumerate() {
                    *word = visit.next(*word, first + (index >> shift));
                    found |= conflicts(*word);
                }
                return found;
            }
        }
        // Two lanes at one address say as much as all of them.
        let lanes = if hits.pattern == Pattern::Uniform {
            Lanes(1 << first | 1 << last)
        } else {
            hits.lanes
        };
        for lane in lanes.iter() {
            let offset = hits.offset(lane);
            match self.words.get_mut(offset / WORD_BYTES) {
                Some(word) if hits.size == WORD_BYTES && *word & SPLIT == 0 => {
                    *word = visit.next(*word, lane);
                    found |= conflicts(*word);
                }
                _ => found |= self.visit_lane(visit, lane, offset, hits.size),
            }
        }
        found
    }

    /// A draft grows by whole lines.
    #[inline(always)]
    fn words(&mut self, start: usize, count: usize) -> &mut [State] {
        if self.words.len() < start + count {
            self.words.resize((start + count).next_multiple_of(LINE_WORDS), 0);
        }
        &mut self.words[start..start + count]
    }

    #[inline(always)]
    fn visit_lane(&mut self, visit: Visit, lane: usize, offset: usize, size: usize) -> u64 {
        let (start, count, mut found) = (offset / WORD_BYTES, size.div_ceil(WORD_BYTES), 0);
        self.words(start, count);
        for word in &mut self.words[start..start + count] {
            if size < WORD_BYTES && *word & SPLIT == 0 {
                self.bytes.push([*word; WORD_BYTES]);
                *word = SPLIT | (self.bytes.len() as u64 - 1) << TIME_SHIFT;
            }
            let states = match *word & SPLIT {
                0 => std::slice::from_mut(word),
                _ => {
                    &mut self.bytes[(*word >> TIME_SHIFT) as usize][offset % WORD_BYTES..]
                        [..size.min(WORD_BYTES)]
                }
            };
            for state in states {
                *state = visit.next(*state, lane);
                found |= conflicts(*state);
            }
        }
        found
    }
}
