//! Sends a machine's accesses to its draft.

use std::iter;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use coincide_ptx::program::{Op, Operation, Scope};

use super::{Draft, LineOrigin, ObjectUse};
use crate::lanes::{LANES, Lanes};
use crate::lines::{ByteSet, LINE_BYTES, LineIndex, by_line};
use crate::machine::{Direction, Hits, Pattern, Request, Storage};
use crate::memory::{AllocationId, Memory};
use crate::vector::scans::spread;

/// A draft that has so many lines is given room for the second number.
const MANY_LINES: usize = 256;
const EXPECTED_LINES: usize = 1 << 16;
const MAX_TABLE_BYTES: usize = 16 << 10;
const RECENT_LINES: usize = 64;
const CLAIMS: usize = 256;
/// The low bits of a claim name a thread.
const THREAD_BITS: u32 = 12;

/// What the host threads of one attempt at a launch share.
pub(crate) struct Attempt<'a> {
    memory: &'a Memory,
    /// The ranges whose reads must be recorded, or `None` if every byte that is read must be known.
    recorded: Option<&'a [(AllocationId, Range<usize>)]>,
    /// Whether all of a table may count as updated, which is far cheaper than noting each counter.
    may_overstate_updates: bool,
    is_abandoned: AtomicBool,
    /// Some words at which the order of atomics matters, each with the thread that has used it. Two
    /// threads at one word would be found in the end anyway. This only saves the work until then.
    claims: [AtomicU64; CLAIMS],
}

impl<'a> Attempt<'a> {
    pub fn new(
        memory: &'a Memory,
        recorded: Option<&'a [(AllocationId, Range<usize>)]>,
        may_overstate_updates: bool,
    ) -> Self {
        let claims = [const { AtomicU64::new(0) }; CLAIMS];
        Self {
            memory,
            recorded,
            may_overstate_updates,
            is_abandoned: AtomicBool::new(false),
            claims,
        }
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    #[inline]
    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    fn claim(&self, address: u64, thread: usize) {
        let own = address << THREAD_BITS | thread as u64;
        let slot =
            &self.claims[(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % CLAIMS];
        match slot.load(Relaxed) {
            known if known == own => {}
            known if known >> THREAD_BITS == address => self.abandon(),
            _ => slot.store(own, Relaxed),
        }
    }
}

/// A draft that is being written.
pub(crate) struct Drafting<'a> {
    pub draft: Draft,
    pub attempt: &'a Attempt<'a>,
    thread: usize,
    /// Where some lines that were used lately lie in the draft. The index takes far longer to ask.
    recent: [(AllocationId, usize, usize); RECENT_LINES],
}

impl<'a> Drafting<'a> {
    pub fn new(attempt: &'a Attempt<'a>, thread: usize) -> Self {
        Self { draft: Draft::default(), attempt, thread, recent: [(0, 0, 0); RECENT_LINES] }
    }
}

impl Drafting<'_> {
    /// Decides how an object is read, or notes that it is written.
    #[cold]
    fn first_use(&mut self, &Request { window, object, allocation, way, .. }: &Request<'_>) {
        let Draft { objects, indices, .. } = &mut self.draft;
        objects.resize(objects.len().max(window + 1), ObjectUse::default());
        let table =
            indices.iter().position(|(known, _)| *known == allocation).unwrap_or_else(|| {
                indices.push((allocation, LineIndex::default()));
                indices.len() - 1
            });
        let range = object.offset..object.offset + object.len;
        let mut overlapping = objects.iter().filter(|other| other.overlaps(allocation, &range));
        let own = ObjectUse { allocation, range: range.clone(), table, ..objects[window] };
        objects[window] = if way == Direction::Read {
            let is_named = |named: &[(AllocationId, Range<usize>)]| {
                named.iter().any(|(allocation, range)| own.overlaps(*allocation, range))
            };
            let records =
                self.attempt.recorded.is_none_or(is_named) || overlapping.any(|it| it.is_written);
            ObjectUse { records_reads: Some(records), ..own }
        } else {
            if overlapping.any(|other| other.records_reads == Some(false)) {
                self.attempt.abandon();
            }
            ObjectUse { is_written: true, ..own }
        };
    }

    /// Where the byte at `offset` of an allocation lies in the draft.
    #[inline(always)]
    fn place(&mut self, table: usize, offset: usize) -> usize {
        let known = self.draft.indices[table].1.get(offset);
        known.unwrap_or_else(|| self.add_line(table, offset)) * LINE_BYTES + offset % LINE_BYTES
    }

    /// Likewise, for the lines that whole warps use, which they often use again.
    #[inline(always)]
    fn recent_place(&mut self, allocation: AllocationId, table: usize, offset: usize) -> usize {
        let line = offset / LINE_BYTES;
        let slot = (line + 24 * allocation as usize) % RECENT_LINES;
        if (self.recent[slot].0, self.recent[slot].1) != (allocation, line) {
            self.recent[slot] = (allocation, line, self.place(table, line * LINE_BYTES));
        }
        self.recent[slot].2 + offset % LINE_BYTES
    }

    #[inline(never)]
    fn add_line(&mut self, table: usize, offset: usize) -> usize {
        let Draft { bytes, origins, uses, updates, indices, .. } = &mut self.draft;
        let ((allocation, index), offset) = (&mut indices[table], offset - offset % LINE_BYTES);
        let rest = &self.attempt.memory.stored(*allocation).0[offset..];
        let copy = bytes.new_line(origins.len());
        match rest.first_chunk::<LINE_BYTES>() {
            _ if self.attempt.memory.is_untouched(*allocation) => {}
            Some(line) => copy.copy_from_slice(line),
            None => copy[..rest.len()].copy_from_slice(rest),
        }
        if origins.len() == MANY_LINES {
            // Growing step by step would touch twice the memory.
            origins.reserve(EXPECTED_LINES);
            uses.iter_mut().for_each(|set| set.0.reserve(EXPECTED_LINES));
        }
        index.set(offset, origins.len());
        origins.push(LineOrigin { table, offset });
        updates.push(0);
        uses.iter_mut().for_each(|set| set.0.push(0));
        origins.len() - 1
    }

    /// The same hits in the draft, if their lines follow each other there too.
    #[inline(always)]
    fn as_one_run<'a>(
        &mut self,
        table: usize,
        &Request { allocation, way, .. }: &Request<'_>,
        hits: &Hits<'a>,
    ) -> Option<Hits<'a>> {
        let range = hits.hull()?;
        let (start, mut next) =
            (self.recent_place(allocation, table, range.start), range.start | (LINE_BYTES - 1));
        while next + 1 < range.end {
            if self.place(table, next + 1) != start + (next + 1 - range.start) {
                return None;
            }
            next += LINE_BYTES;
        }
        let origin = hits.origin.wrapping_add(range.start as u64).wrapping_sub(start as u64);
        let (placed, used) = (Hits { origin, ..*hits }, &mut self.draft.uses[way as usize]);
        // Taking more for read than was can only make threads seem to depend on each other.
        if hits.pattern != Pattern::InOneLine
            || way == Direction::Read && self.attempt.recorded.is_some()
        {
            used.insert(start..start + range.len());
        } else {
            used.insert_accesses(hits.lanes.iter().map(|lane| placed.offset(lane)), hits.size);
        }
        Some(placed)
    }

    /// The same hits in the draft, if they lie in a small table at the start of their object, as the
    /// counters of a histogram do. The first such access copies the whole table.
    #[inline(always)]
    fn in_table<'a>(&mut self, request: &Request<'_>, hits: &Hits<'a>) -> Option<Hits<'a>> {
        let (object, &ObjectUse { table, head, .. }) =
            (request.object, &self.draft.objects[request.window]);
        if request.way != Direction::Update || head == Some(0) {
            return None;
        }
        let reach = spread(hits.addresses, hits.lanes, object.start, 0).0 as usize + hits.size;
        if reach > head.unwrap_or_else(|| self.copy_head(request, reach)) {
            return None;
        }
        let shift = self.place(table, object.offset).wrapping_sub(object.offset);
        let placed = Hits { origin: hits.origin.wrapping_sub(shift as u64), ..*hits };
        if self.attempt.may_overstate_updates {
            return Some(placed);
        }
        let used = &mut self.draft.uses[Direction::Update as usize];
        placed.for_each_offset(
            #[inline(always)]
            |_, offset| used.insert_accesses(iter::once(offset), placed.size),
        );
        Some(placed)
    }

    /// Copies a table that has at least `reach` bytes, and returns its size, or 0 if there is none.
    #[cold]
    fn copy_head(&mut self, &Request { window, object, .. }: &Request<'_>, reach: usize) -> usize {
        let (table, len) =
            (self.draft.objects[window].table, reach.next_power_of_two().min(object.len));
        let range = object.offset..object.offset + len;
        let fits = len <= MAX_TABLE_BYTES
            && self.draft.indices[table].1.within(range.clone()).next().is_none();
        if fits {
            by_line(range).for_each(|part| _ = self.add_line(table, part.start));
            if self.attempt.may_overstate_updates {
                let start = self.place(table, object.offset);
                self.draft.uses[Direction::Update as usize].insert(start..start + len);
            }
        }
        *self.draft.objects[window].head.insert(if fits { len } else { 0 })
    }

    /// Puts the place in the draft of each lane's access in `room`.
    #[inline(always)]
    fn scatter(&mut self, table: usize, way: Direction, hits: Hits<'_>, room: &mut [u64; LANES]) {
        let absent =
            self.draft.indices[table].1.place_all(hits.lanes, |lane| hits.offset(lane), room);
        for lane in absent.iter() {
            room[lane] = self.place(table, hits.offset(lane)) as u64;
        }
        let used = &mut self.draft.uses[way as usize];
        match hits.lanes {
            Lanes::ALL => used.insert_accesses(room.iter().map(|&place| place as usize), hits.size),
            lanes => used.insert_accesses(lanes.iter().map(|lane| room[lane] as usize), hits.size),
        }
    }

    /// Notes the kind of an atomic. Returns its bit, if each line must know its own kinds.
    #[inline(always)]
    fn note_kind(&mut self, op: Option<&Op>, address: u64) -> Option<u8> {
        use Operation::{Add, And, Max, Min, Or, Xor};
        let commuting = match op {
            Some(Op::Atomic(access, atomic))
                if matches!(atomic.operation, Add | And | Or | Xor | Min | Max)
                    && !(atomic.is_observed || access.element.is_float())
                    && access.scope == Scope::Device =>
            {
                Some((atomic.operation, access.element))
            }
            _ => {
                self.attempt.claim(address, self.thread);
                None
            }
        };
        let bit = self.draft.bit_of(commuting);
        let Draft { updates, kinds, uses: [.., updated], .. } = &mut self.draft;
        if kinds.is_power_of_two() && *kinds != bit {
            let earlier = updates.iter_mut().zip(&updated.0).filter(|(_, bytes)| **bytes != 0);
            earlier.for_each(|(line, _)| *line = *kinds);
        }
        *kinds |= bit;
        (*kinds != bit).then_some(bit)
    }
}

impl Storage for Drafting<'_> {
    #[inline]
    fn memory(&self) -> &Memory {
        self.attempt.memory
    }

    fn whole_device(&mut self) -> Option<&mut Memory> {
        self.attempt.abandon();
        None
    }

    #[inline(always)]
    fn redirect<'a>(
        &mut self,
        request: &Request<'_>,
        hits: &Hits<'a>,
        room: &'a mut [u64; LANES],
    ) -> Option<Hits<'a>> {
        let is_read = request.way == Direction::Read;
        let is_known =
            |it: &ObjectUse| if is_read { it.records_reads.is_some() } else { it.is_written };
        if !self.draft.objects.get(request.window).is_some_and(is_known) {
            self.first_use(request);
        }
        let ObjectUse { table, records_reads, .. } = self.draft.objects[request.window];
        if is_read && records_reads == Some(false) {
            return None;
        }
        let kind = match request.way {
            Direction::Update => self.note_kind(request.op, hits.addresses[hits.lanes.ends()[0]]),
            _ => None,
        };
        let placed = match self.as_one_run(table, request, hits) {
            Some(placed) => placed,
            None if let Some(placed) = self.in_table(request, hits) => placed,
            None => {
                self.scatter(table, request.way, *hits, room);
                Hits { pattern: Pattern::Scattered, addresses: room, origin: 0, ..*hits }
            }
        };
        if let Some(bit) = kind {
            for lane in placed.lanes.iter() {
                self.draft.updates[placed.offset(lane) / LINE_BYTES] |= bit;
            }
        }
        Some(placed)
    }

    #[inline(always)]
    fn stored(&self, allocation: AllocationId, is_redirected: bool) -> (&[u8], u8) {
        let (bytes, key) = self.attempt.memory.stored(allocation);
        (if is_redirected { &*self.draft.bytes } else { bytes }, key)
    }

    #[inline(always)]
    fn stored_mut(&mut self, allocation: AllocationId) -> (&mut [u8], u8) {
        (&mut self.draft.bytes, self.attempt.memory.stored(allocation).1)
    }

    #[inline(always)]
    fn written(&self) -> Option<&ByteSet> {
        Some(&self.draft.uses[Direction::Write as usize])
    }

    #[inline]
    fn is_abandoned(&self) -> bool {
        self.attempt.is_abandoned()
    }
}
