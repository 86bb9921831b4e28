//! What is known about each buffer, piece by piece, so that only the pieces that have changed are read again.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use coincide_core::device::View;
use coincide_formats::InputError;
use coincide_sim::direct::capture::{Allocation, Capture, Target, Traits};
use coincide_sim::direct::{AllocationId, Footprint};
use indexmap::{IndexMap, IndexSet};

use super::arguments::Passed;
use crate::store::{Digest, PIECE_BYTES, Piece, Pointer, Ranges, Writer, piece_ranges};

#[derive(Default)]
pub struct Buffers {
    known: HashMap<AllocationId, Buffer>,
    /// The names of variables, which need not be unique.
    taken_names: HashSet<String>,
    /// How many were known when those that have been freed were last dropped.
    kept: usize,
}

pub struct Buffer {
    /// Its name in a case.
    pub name: String,
    pub facts: Allocation,
    pub pieces: Vec<PieceState>,
    /// Its copy on a real device.
    pub resident: Option<View>,
    /// Whether it is as it was made. A variable then has its first value.
    is_pristine: bool,
    /// The file that has all its contents, and the buffers that those point into, while it does not change.
    stored: Option<Digest>,
    pointees: Option<Vec<AllocationId>>,
}

#[derive(Clone, Default)]
pub struct PieceState {
    /// Whether the copy on a real device has its bytes.
    pub is_uploaded: bool,
    pointers: Option<Vec<(usize, Target)>>,
    stored: Option<Digest>,
}

/// A buffer that a launch can reach.
pub struct Reached {
    pub id: AllocationId,
    /// Its name in the launch's code, if it is a variable of that.
    pub symbol: Option<String>,
    /// Whether it is such a variable, and has its first value.
    pub is_pristine: bool,
    /// Whether an argument or another buffer points into it.
    pub is_pointed_to: bool,
    /// Whether it holds pointers that the launch may follow.
    pub holds_pointers: bool,
}

impl Buffer {
    /// Forgets what is known about the pieces that have a byte of `range`.
    pub fn invalidate(&mut self, range: Range<usize>) {
        let pieces =
            range.start / PIECE_BYTES..range.end.div_ceil(PIECE_BYTES).min(self.pieces.len());
        self.pieces.get_mut(pieces).unwrap_or_default().fill(PieceState::default());
        (self.is_pristine, self.stored, self.pointees) = (false, None, None);
    }

    /// The pointers in the piece with this `index`.
    pub fn pointers(
        &mut self,
        capture: &Capture<'_>,
        (id, index): (AllocationId, usize),
    ) -> &[(usize, Target)] {
        let range = index * PIECE_BYTES..self.facts.len.min((index + 1) * PIECE_BYTES);
        self.pieces[index].pointers.get_or_insert_with(|| read(capture, id, range).1)
    }
}

/// The piece in a `range` of an allocation, and apart from that its pointers.
fn read(
    capture: &Capture<'_>,
    id: AllocationId,
    range: Range<usize>,
) -> (Piece, Vec<(usize, Target)>) {
    let runs = capture.undefined(None, id, range.clone()).into_iter();
    let undefined =
        Ranges::from_iter(runs.map(|run| run.start - range.start..run.end - range.start));
    let mut bytes = Vec::new();
    if undefined.len() < range.len() {
        bytes = vec![0; range.len()];
        capture.read(None, id, range.start, &mut bytes);
        undefined.iter().for_each(|run| bytes[run].fill(0));
    }
    let pointers = capture.pointers_in(&bytes);
    (Piece { bytes, undefined, pointers: Vec::new() }, pointers)
}

impl Buffers {
    /// The buffer with this `id`, unless it has been freed before anything was known about it.
    pub fn get(&mut self, capture: &Capture<'_>, id: AllocationId) -> Option<&mut Buffer> {
        if !self.known.contains_key(&id) {
            let facts = capture.allocation(id)?;
            let (name, pieces) = (
                self.new_name(&facts.name),
                vec![PieceState::default(); facts.len.div_ceil(PIECE_BYTES)],
            );
            let (resident, stored, pointees) = Default::default();
            self.known.insert(
                id,
                Buffer { name, facts, pieces, resident, is_pristine: true, stored, pointees },
            );
        }
        self.known.get_mut(&id)
    }

    /// One that a launch has reached.
    pub fn reached(&mut self, id: AllocationId) -> &mut Buffer {
        self.known.get_mut(&id).expect("a buffer is known for as long as it lives")
    }

    fn new_name(&mut self, given: &str) -> String {
        // A name with a number is the only one of its kind.
        if let Some((noun, number)) =
            given.split_once('#').filter(|(_, it)| it.parse::<u64>().is_ok())
        {
            return format!("{noun}-{number}");
        }
        let stem = given.replace(|next: char| !next.is_ascii_alphanumeric(), "_");
        let mut names =
            [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
        names.find(|name| self.taken_names.insert(name.clone())).unwrap_or_default()
    }

    /// Takes note of all that has happened to memory since the last launch.
    pub fn catch_up(&mut self, capture: &mut Capture<'_>) {
        for (id, range) in capture.take_changes() {
            self.get(capture, id).into_iter().for_each(|buffer| buffer.invalidate(range.clone()));
        }
        if self.known.len() > 2 * self.kept {
            self.drop_freed(capture);
        }
    }

    /// Forgets the buffers that have been freed, and frees their copies on a real device.
    pub fn drop_freed(&mut self, capture: &Capture<'_>) {
        self.known.retain(|&id, _| capture.allocation(id).is_some());
        self.kept = self.known.len();
    }

    /// Takes note of what a launch has written.
    pub fn note_written(&mut self, footprint: &Footprint) {
        for (id, runs) in footprint {
            if let Some(buffer) = self.known.get_mut(id) {
                runs.iter().for_each(|(bytes, _)| buffer.invalidate(bytes.clone()));
            }
        }
    }

    /// All that a launch can reach from its `arguments` and its variables.
    pub fn reach(
        &mut self,
        capture: &Capture<'_>,
        traits: &Traits,
        arguments: &[Passed],
    ) -> Vec<Reached> {
        let variables = IndexMap::<_, _>::from_iter(
            capture
                .variables()
                .enumerate()
                .filter_map(|(index, it)| it.map(|(id, symbol)| (id, (index, symbol)))),
        );
        let mut pointed_to = IndexSet::<_>::from_iter(
            arguments.iter().flat_map(Passed::targets).map(|it| it.allocation),
        );
        let named = variables.iter().filter(|(_, (index, _))| traits.variables.contains(index));
        let mut ids =
            IndexSet::<_>::from_iter(pointed_to.iter().chain(named.map(|(id, _)| id)).copied());
        let (mut all, mut next) = (Vec::new(), 0);
        while let Some(&id) = ids.get_index(next) {
            next += 1;
            // A pointer may have outlived its buffer.
            let Some(buffer) = capture.allocation(id).and_then(|_| self.get(capture, id)) else {
                continue;
            };
            if buffer.facts.is_host_visible {
                buffer.invalidate(0..buffer.facts.len);
            }
            if traits.loads_addresses {
                let pointees = buffer.pointees.take().unwrap_or_else(|| {
                    let each = (0..buffer.pieces.len())
                        .flat_map(|index| buffer.pointers(capture, (id, index)).to_vec());
                    Vec::from_iter(IndexSet::<_>::from_iter(
                        each.map(|(_, target)| target.allocation),
                    ))
                });
                ids.extend(&pointees);
                pointed_to.extend(&pointees);
                buffer.pointees = Some(pointees);
            }
            let symbol = variables.get(&id).map(|&(_, symbol)| symbol.to_owned());
            let holds_pointers =
                traits.loads_addresses && buffer.pointees.iter().flatten().next().is_some();
            let is_pristine = symbol.is_some() && buffer.is_pristine;
            all.push(Reached { id, symbol, is_pristine, is_pointed_to: false, holds_pointers });
        }
        all.iter_mut().for_each(|reached| reached.is_pointed_to = pointed_to.contains(&reached.id));
        all
    }

    /// Stores the present contents of a buffer that has been reached.
    pub fn store(
        &mut self,
        capture: &Capture<'_>,
        id: AllocationId,
        writer: &mut Writer,
    ) -> Result<Digest, InputError> {
        if let Some(known) = self.reached(id).stored {
            return Ok(known);
        }
        let mut list = Vec::new();
        for (index, range) in piece_ranges(self.reached(id).facts.len).enumerate() {
            let known = self.reached(id).pieces[index].stored;
            list.push(
                known.map_or_else(|| self.store_piece(capture, (id, index), range, writer), Ok)?,
            );
        }
        let whole = if let [only] = list[..] { only } else { writer.add(&list)? };
        Ok(*self.reached(id).stored.insert(whole))
    }

    fn store_piece(
        &mut self,
        capture: &Capture<'_>,
        (id, index): (AllocationId, usize),
        range: Range<usize>,
        writer: &mut Writer,
    ) -> Result<Digest, InputError> {
        let (mut piece, pointers) = read(capture, id, range);
        for &(at, Target { allocation, offset }) in &pointers {
            let buffer = self.get(capture, allocation).map(|buffer| buffer.name.clone());
            piece.pointers.extend(buffer.map(|buffer| Pointer { at, buffer, offset }));
        }
        let (digest, state) = (writer.add(&piece)?, &mut self.reached(id).pieces[index]);
        (state.stored, state.pointers) = (Some(digest), Some(pointers));
        Ok(digest)
    }
}
