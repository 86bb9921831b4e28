//! Follows a tag on each value through registers, calls, shuffles, private memory and shared memory. What
//! a computation does to a tag is for the check that owns them to say.

use std::collections::BTreeMap;

use coincide_engine::executable::{Calculation, row_bit};
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{Accessed, Event, Pattern, Threads};
use coincide_engine::memory::Home;
use coincide_engine::registers::Registers;
use coincide_ptx::program::{End, Op, Reg};
use rustc_hash::FxHashMap;

use crate::slots::grown;

/// The lanes that have each tag. Mostly there is one.
pub struct LaneTags<T> {
    parts: Vec<(Lanes, T)>,
    /// The lanes that have any.
    tagged: Lanes,
}

impl<T> Default for LaneTags<T> {
    fn default() -> Self {
        Self { parts: Vec::new(), tagged: Lanes(0) }
    }
}

impl<T: Copy + PartialEq> LaneTags<T> {
    /// The tags of these `lanes`.
    #[inline]
    pub fn of(&self, lanes: Lanes) -> impl Iterator<Item = (Lanes, &T)> {
        self.parts
            .iter()
            .map(move |(own, tag)| (*own & lanes, tag))
            .filter(|(own, _)| !own.is_empty())
    }

    fn of_lane(&self, lane: usize) -> Option<T> {
        self.of(Lanes::one(lane)).next().map(|(_, tag)| *tag)
    }

    /// Makes them those of `other`.
    pub fn copy(&mut self, other: &Self) {
        self.parts.clone_from(&other.parts);
        self.tagged = other.tagged;
    }

    #[inline]
    fn clear(&mut self, lanes: Lanes) {
        let kept = self.tagged.without(lanes);
        if kept.is_empty() {
            self.parts.clear();
        } else if kept != self.tagged {
            self.parts.retain_mut(|(own, _)| {
                *own = *own & kept;
                !own.is_empty()
            });
        }
        self.tagged = kept;
    }

    #[inline]
    fn set(&mut self, lanes: Lanes, tag: T) {
        self.clear(lanes);
        self.tagged |= lanes;
        match self.parts.last_mut() {
            Some((own, latest)) if *latest == tag => *own |= lanes,
            _ => self.parts.push((lanes, tag)),
        }
    }
}

/// The tags in some memory, by the offset and the size of their values.
struct Stored<T>(BTreeMap<(usize, usize), LaneTags<T>>);

impl<T> Default for Stored<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy + PartialEq> Stored<T> {
    fn clear(&mut self, offset: usize, size: usize, lanes: Lanes) {
        let near = (offset.saturating_sub(size_of::<u64>() - 1), 0)..(offset + size, 0);
        let overlapping =
            self.0.range_mut(near).filter(|((start, bytes), _)| start + bytes > offset);
        overlapping.for_each(|(_, tags)| tags.clear(lanes));
    }

    /// Those that lie wholly within so many bytes, each after its offset and its size.
    fn within(
        &self,
        offset: usize,
        size: usize,
    ) -> impl Iterator<Item = (&(usize, usize), &LaneTags<T>)> {
        let near = self.0.range((offset, 0)..(offset + size, 0));
        near.filter(move |((start, bytes), _)| start + bytes <= offset + size)
    }
}

struct Frame<T> {
    /// By row.
    registers: Vec<LaneTags<T>>,
    /// The [`row_bit`] of each register that has had a tag.
    summary: u64,
    private: Stored<T>,
    parameters: Stored<T>,
}

impl<T> Default for Frame<T> {
    fn default() -> Self {
        Self {
            registers: Vec::new(),
            summary: 0,
            private: Stored::default(),
            parameters: Stored::default(),
        }
    }
}

impl<T: Copy + PartialEq> Frame<T> {
    fn set(&mut self, reg: Reg, lanes: Lanes, tag: T) {
        if lanes.is_empty() {
            return;
        }
        self.summary |= row_bit(reg);
        grown(&mut self.registers, reg.row as usize).set(lanes, tag);
    }

    fn clear(&mut self, reg: Reg, lanes: Lanes) {
        self.registers.get_mut(reg.row as usize).into_iter().for_each(|tags| tags.clear(lanes));
    }
}

/// The tags of one launch. Global memory holds none.
pub struct Tags<T> {
    /// By storage, and which of them the running block has.
    frames: Vec<Frame<T>>,
    frame: usize,
    /// By group slot. A tag there has all lanes.
    shared: Vec<Stored<T>>,
    /// What the threads that wait in an exchange have brought, by their group's slot and their index.
    offers: FxHashMap<(usize, usize), T>,
    none: LaneTags<T>,
    moving: Vec<(Lanes, T)>,
}

impl<T> Default for Tags<T> {
    fn default() -> Self {
        let (frames, shared, offers, none, moving) = Default::default();
        Self { frames, frame: 0, shared, offers, none, moving }
    }
}

impl<T: Copy + PartialEq> Tags<T> {
    /// Whether any register with one of these bits may have a tag.
    #[inline]
    pub fn watches(&self, row_bits: u64) -> bool {
        self.frames.get(self.frame).is_some_and(|frame| frame.summary & row_bits != 0)
    }

    /// The storage of the running frame.
    pub fn frame(&self) -> usize {
        self.frame
    }

    pub fn get(&self, reg: Reg) -> &LaneTags<T> {
        self.frames[self.frame].registers.get(reg.row as usize).unwrap_or(&self.none)
    }

    pub fn set(&mut self, reg: Reg, lanes: Lanes, tag: T) {
        self.frames[self.frame].set(reg, lanes, tag);
    }

    pub fn clear(&mut self, reg: Reg, lanes: Lanes) {
        self.frames[self.frame].clear(reg, lanes);
    }

    /// Calls `action` with each input that a computation is about to use in `lanes`, for each of its tags.
    #[inline]
    pub fn of_inputs(
        &self,
        (calculation, registers): (&Calculation, &Registers),
        lanes: Lanes,
        mut action: impl FnMut(Reg, Lanes, &T),
    ) {
        let used = match *calculation.inputs() {
            [_, _, choice] if choice.is_predicate => {
                let first = lanes.such_that(|lane| registers.get(choice, lane) != 0);
                [first, lanes.without(first), Lanes(0), Lanes(0)]
            }
            _ => [lanes; 4],
        };
        for (&reg, used) in calculation.inputs().iter().zip(used) {
            for (lanes, tag) in self.get(reg).of(used) {
                action(reg, lanes, tag);
            }
        }
    }

    /// Follows any event but a computation.
    pub fn see(&mut self, threads: &Threads, event: &Event<'_>) {
        match *event {
            Event::Started => grown(&mut self.shared, threads.group_slot).0.clear(),
            Event::Called(frame, _) => {
                // Its function is always the same, so the lists keep their room for the next call.
                let Frame { registers, summary, private, parameters } =
                    grown(&mut self.frames, frame.storage);
                let stored = private.0.values_mut().chain(parameters.0.values_mut());
                registers.iter_mut().chain(stored).for_each(|tags| tags.clear(Lanes::ALL));
                *summary = 0;
            }
            Event::Entered(frame) => self.frame = frame.storage,
            Event::Passed { from: (from, sources), to: (to, targets) } => {
                let frames = self.frames.get_disjoint_mut([from.storage, to.storage]);
                let [from, to] =
                    frames.expect("no frame calls itself").map(|frame| &mut frame.parameters);
                for (source, target) in sources.iter().zip(targets) {
                    to.clear(target.start, target.len(), threads.lanes);
                    for (&(offset, size), tags) in from.within(source.start, source.len()) {
                        let own =
                            to.0.entry((offset - source.start + target.start, size)).or_default();
                        tags.of(threads.lanes).for_each(|(lanes, tag)| own.set(lanes, *tag));
                    }
                }
            }
            Event::Supplied(range) => {
                self.frames[self.frame].parameters.clear(range.start, range.len(), threads.lanes);
            }
            Event::Step(op, _) => {
                op.writes().iter().for_each(|&reg| self.clear(reg, threads.lanes))
            }
            Event::Access(accessed) => self.access(threads, accessed),
            Event::End(end) => {
                match end {
                    End::Exchange(exchange, _) => self.offer(threads, exchange.inputs[0]),
                    End::SubGroup(instruction, _) => self.offer(threads, instruction.value),
                    _ => {}
                }
                end.writes().for_each(|reg| self.clear(reg, threads.lanes));
            }
            Event::Exchanged { frame, exchange, sources: Some(sources), .. } => {
                self.receive(
                    threads,
                    (frame.storage, exchange.result),
                    &sources.map(|lane| threads.index(lane)),
                );
            }
            Event::Gathered { members, .. } => {
                for member in members {
                    self.receive(
                        &member.threads,
                        (member.frame.storage, member.instruction.result),
                        &member.sources,
                    );
                }
            }
            _ => {}
        }
    }

    fn offer(&mut self, threads: &Threads, value: Reg) {
        if self.offers.is_empty() && self.get(value).parts.is_empty() {
            return;
        }
        for lane in threads.lanes.iter() {
            let thread = (threads.group_slot, threads.index(lane));
            match self.get(value).of_lane(lane) {
                Some(tag) => self.offers.insert(thread, tag),
                None => self.offers.remove(&thread),
            };
        }
    }

    fn receive(
        &mut self,
        threads: &Threads,
        (frame, result): (usize, Reg),
        sources: &[usize; LANES],
    ) {
        if self.offers.is_empty() {
            return;
        }
        for lane in threads.lanes.iter() {
            if let Some(&tag) = self.offers.get(&(threads.group_slot, sources[lane])) {
                self.frames[frame].set(result, Lanes::one(lane), tag);
            }
        }
    }

    fn stored(&mut self, threads: &Threads, home: Home) -> Option<&mut Stored<T>> {
        match home {
            Home::Shared => Some(&mut self.shared[threads.group_slot]),
            Home::Private(frame) => Some(&mut self.frames[frame].private),
            Home::Parameters(frame) => Some(&mut self.frames[frame].parameters),
            Home::Device { .. } | Home::KernelParameters => None,
        }
    }

    fn access(&mut self, threads: &Threads, accessed: &Accessed<'_>) {
        let (home, size) = (accessed.object.home, accessed.access.element.bytes());
        let (registers, is_load) = match accessed.op {
            Some(Op::Load(_, targets)) => (&targets[..], true),
            Some(Op::Store(_, values)) => (&values[..], false),
            Some(Op::Atomic(_, atomic)) => (&atomic.operands[1..], false),
            _ => return,
        };
        let has_tags = !is_load && registers.iter().any(|&reg| !self.get(reg).parts.is_empty());
        if self.stored(threads, home).is_none_or(|stored| stored.0.is_empty() && !has_tags) {
            return;
        }
        let is_uniform = accessed.hits.pattern == Pattern::Uniform && home.is_per_lane();
        let together = |lane| if is_uniform { threads.lanes } else { Lanes::one(lane) };
        let mut moving = std::mem::take(&mut self.moving);
        for lane in accessed.order.of(threads.lanes).take(if is_uniform { 1 } else { LANES }) {
            let (lanes, holders) =
                (together(lane), if home.is_per_lane() { together(lane) } else { Lanes::ALL });
            for (offset, &reg) in (accessed.offset(lane)..).step_by(size).zip(registers) {
                if !is_load {
                    moving.extend(self.get(reg).of(lanes).map(|(lanes, tag)| (lanes, *tag)));
                }
                let Some(stored) = self.stored(threads, home) else { return };
                if is_load {
                    moving.extend(
                        stored
                            .within(offset, size)
                            .flat_map(|(_, tags)| tags.of(lanes))
                            .map(|(lanes, tag)| (lanes, *tag)),
                    );
                    moving.drain(..).for_each(|(lanes, tag)| self.set(reg, lanes, tag));
                    continue;
                }
                stored.clear(offset, size, holders);
                for (lanes, tag) in moving.drain(..) {
                    let holders = if home.is_per_lane() { lanes } else { holders };
                    stored.0.entry((offset, size)).or_default().set(holders, tag);
                }
            }
        }
        self.moving = moving;
    }
}
