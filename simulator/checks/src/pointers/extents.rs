//! Accesses beyond a private variable or a struct's array, and into a call that has returned.

use coincide_core::backend::FindingKind;
use coincide_engine::lanes::LANES;
use coincide_engine::machine::{Accessed, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::{MemberArray, Program, Site};
use rustc_hash::FxHashMap;

use super::statements;
use crate::bounds::{RETURNED, RETURNED_HELP, byte_count, counted};
use crate::names::Named;
use crate::report::{Fault, Report, verb};

/// A private variable of one call.
#[derive(Clone, Copy, PartialEq)]
pub struct Variable {
    pub call: u32,
    pub offset: u32,
    /// It is 0 if the size is not known.
    pub bytes: u32,
}

/// One of the program's [`MemberArray`]s, and its address.
#[derive(Clone, Copy, PartialEq)]
pub struct Member {
    pub index: u32,
    pub start: u64,
}

impl Variable {
    /// Returns whether the access is inside it. `calls` has the call that each storage belongs to.
    pub fn check(
        self,
        report: &mut Report<'_>,
        (site, threads): (Site, Threads),
        accessed: &Accessed<'_>,
        calls: &[u32],
    ) -> bool {
        let Home::Private(storage) = accessed.object.home else { return true };
        let (start, bytes) = (accessed.object.start + u64::from(self.offset), self.bytes as usize);
        if calls[storage] != self.call {
            overrun(report, (site, threads), accessed, RETURNED, RETURNED_HELP);
            return false;
        }
        let Some(lane) = first_outside(threads, accessed, start, bytes).filter(|_| bytes > 0)
        else {
            return true;
        };
        if !report.has_had("bounds", site, site) {
            let problem = beyond(
                (report.named(accessed.object, start), "a private variable"),
                accessed,
                lane,
                (start, bytes),
            );
            let help = "check the index against the size; the next variable lies there";
            overrun(report, (site, threads.lane(lane)), accessed, &problem, help);
        }
        false
    }
}

impl Member {
    fn array(self, program: &Program) -> &MemberArray {
        &program.member_arrays[self.index as usize]
    }

    /// Whether a pointer that has been moved by bytes to `address` no longer means this array.
    pub fn is_left_at(self, address: u64, program: &Program) -> bool {
        let (array, offset) =
            (self.array(program), (address as u32).wrapping_sub(self.start as u32) as i32);
        offset < 0 || array.element_bytes > 1 && offset as usize >= array.bytes
    }

    /// Itself, unless it lies outside the `outer` array that its struct was meant to be an element of.
    pub fn within(self, outer: Option<Self>, program: &Program) -> Self {
        let is_beyond = |outer: &Self| {
            (self.start as u32).wrapping_sub(outer.start as u32) as usize
                >= outer.array(program).bytes
        };
        outer.filter(is_beyond).unwrap_or(self)
    }
}

#[derive(Default)]
pub struct Extents {
    /// By its index, whether the source means a member array at all, once that has been looked up.
    is_meant: FxHashMap<u32, bool>,
    /// By the line of the PTX, whether a statement that moves a pointer back may cast it.
    may_cast: FxHashMap<u32, bool>,
}

impl Extents {
    pub fn may_cast(&mut self, program: &Program, site: Site) -> bool {
        *self.may_cast.entry(site.ptx_line).or_insert_with(|| statements::may_cast(program, site))
    }

    pub fn check(
        &mut self,
        report: &mut Report<'_>,
        (site, threads): (Site, Threads),
        accessed: &Accessed<'_>,
        member: Member,
    ) {
        let (program, object) = (report.grid.program(), accessed.object);
        let &MemberArray { bytes, element_bytes, ref if_named } = member.array(program);
        // An address in shared memory may have been cut to 32 bits.
        let start = if object.home == Home::Shared {
            object.start >> 32 << 32 | member.start & u64::from(u32::MAX)
        } else {
            member.start
        };
        let is_cast_to_bytes = accessed.access.element.bytes() == 1 && element_bytes > 1;
        let Some(lane) = first_outside(threads, accessed, start, bytes) else { return };
        let is_meant = || {
            if_named
                .as_ref()
                .is_none_or(|mention| statements::has(program, mention, element_bytes > 1))
        };
        if is_cast_to_bytes
            || report.has_had("bounds", site, site)
            || !*self.is_meant.entry(member.index).or_insert_with(is_meant)
        {
            return;
        }
        let named = report.named(object, start).and_then(|named| named.array_at(start, bytes));
        let mut problem =
            beyond((named.clone(), "an array in a struct"), accessed, lane, (start, bytes));
        if named.is_none() {
            problem += &format!(" and starts at {}", report.describe(object, start, element_bytes));
        }
        let help = "an array in a struct has its own bounds; to go through the whole struct, cast that to bytes";
        overrun(report, (site, threads.lane(lane)), accessed, &problem, help);
    }
}

fn first_outside(
    threads: Threads,
    Accessed { hits, .. }: &Accessed<'_>,
    start: u64,
    bytes: usize,
) -> Option<usize> {
    let last = bytes.checked_sub(hits.size);
    threads.lanes.iter().find(|&lane| {
        last.is_none_or(|last| hits.addresses[lane].wrapping_sub(start) > last as u64)
    })
}

/// Says where a lane's access lies, in relation to the array or variable of so many `bytes` at `start` that it has left.
fn beyond(
    (named, unnamed): (Option<Named>, &str),
    accessed: &Accessed<'_>,
    lane: usize,
    (start, bytes): (u64, usize),
) -> String {
    let (address, object) = (accessed.hits.addresses[lane], accessed.object);
    let element =
        named.as_ref().and_then(|named| Some((named.describe(object, address)?, named.count()?)));
    if let Some((element, count)) = element {
        return format!("at {element}, and there {}", counted(count, "element"));
    }
    let whole = named.map_or(unnamed.to_owned(), |named| object.title_of(named.path()));
    format!("at byte {} of {whole}, which has {bytes} bytes", address.wrapping_sub(start) as i64)
}

#[cold]
fn overrun(
    report: &mut Report<'_>,
    (site, threads): (Site, Threads),
    accessed: &Accessed<'_>,
    place: &str,
    help: &str,
) {
    if report.is_first("bounds", site, site) {
        let (verb, bytes) = (verb(accessed.direction), accessed.hits.size);
        let problem = &format!("it {} {} {place}", verb.present, byte_count(bytes));
        let fault = Fault {
            kind: FindingKind::OutOfBounds,
            problem,
            action: verb.participle,
            other: None,
            help,
        };
        report.add_at(
            site,
            threads,
            fault,
            (accessed.object, accessed.hits.addresses[threads.first_lane()]),
        );
    }
}

/// Checks the `addresses` of a type that asks for more alignment than any one instruction does.
pub fn check_alignment(
    report: &mut Report<'_>,
    (site, threads): (Site, Threads),
    addresses: [u64; LANES],
    alignment: u32,
) {
    let misaligned =
        threads.lanes.iter().find(|&lane| !addresses[lane].is_multiple_of(alignment.into()));
    if let Some(lane) = misaligned.filter(|_| report.is_first("misaligned", site, site)) {
        let excess = addresses[lane] % u64::from(alignment);
        let fault = Fault {
            kind: FindingKind::Misaligned,
            problem: &format!(
                "its type must be aligned to {alignment} bytes, and its address is off by {excess}"
            ),
            action: "used",
            other: None,
            help: "align the data, or use `vload` and `vstore`, which need only the alignment of one element",
        };
        report.add(site, threads.lane(lane), fault);
    }
}
