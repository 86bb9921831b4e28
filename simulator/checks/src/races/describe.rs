//! Builds the message and the source marks of a race.

use coincide_core::backend::FindingKind;

use super::records::{Kind, Record};
use super::word::OrderingContext;
use crate::libraries::compacts_in_place;
use crate::report::{Fault, Report, variable, verb};
use coincide_engine::lanes::LANES;
use coincide_engine::machine::{Accessed, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::Site;

/// The later access comes first.
pub struct Race {
    pub sites: [Site; 2],
    pub records: [Record; 2],
    /// Whether both store one value.
    pub is_repeat: bool,
    /// Whether a barrier lies between them that orders only the other kind of memory.
    pub lacks_flag: bool,
    /// Whether a lock has ordered them, but would not if the later thread had taken it first.
    pub is_predicted: bool,
}

impl Race {
    /// It is in the word that starts `skip` bytes into the thread's access.
    #[cold]
    pub fn report(
        &self,
        report: &mut Report<'_>,
        view: &OrderingContext<'_>,
        thread: Threads,
        (accessed, skip): (&Accessed<'_>, usize),
    ) {
        let ([site, other_site], [new, old]) = (self.sites, self.records);
        let sort = if self.is_repeat { "repeat" } else { "race" };
        let is_between_tiles =
            !view.is_own(old) && [new, old].iter().any(|record| record.kind() == Kind::Read);
        if report.has_had_in(sort, self.sites, accessed.object)
            || is_between_tiles && compacts_in_place(report, self.sites, new.kind().writes())
            || !report.is_first_in(sort, self.sites, Some(accessed.object))
            || view.timeline.has_run_out()
        {
            return;
        }
        let first_byte = |bytes: u8| u64::from(bytes.trailing_zeros());
        let skip = skip as u64 + first_byte(old.bytes() & new.bytes()) - first_byte(new.bytes());
        let address = accessed.hits.addresses[thread.first_lane()] + skip;
        let element = report.describe(accessed.object, address, accessed.access.element.bytes());
        let group = view.timeline.groups[view.timeline.group_at(old.time()) as usize];
        let (who, at) = (report.grid.shape.describe(group, old.thread()), report.show(other_site));
        let (does, did) = (verb(accessed.direction), verb(old.kind().direction()));
        let problem = &match self.is_repeat {
            true => format!("it writes {element}, as {who} did at {at}, with the same value"),
            false if self.is_predicted => format!(
                "it {} {element}, which {who} {} at {at} with no fence after taking their lock",
                does.present, did.past
            ),
            false => format!(
                "it {} {element}, which {who} {} at {at}, and nothing orders the two",
                does.present, did.past
            ),
        };
        let fault = Fault {
            kind: FindingKind::Race,
            problem,
            action: does.participle,
            other: report.mark(other_site, &format!("{} by {who}", did.participle)),
            help: self.help(view.is_own(old), accessed.object.home == Home::Shared),
        };
        if let Some(found) = report.add_at(site, thread, fault, (accessed.object, address)) {
            found.finding.is_note = self.is_repeat;
            found.finding.variable = variable(accessed.object).map(str::to_owned);
        }
    }

    fn help(&self, is_one_group: bool, is_local: bool) -> &'static str {
        let [new, old] = self.records;
        let either = |holds: fn(Record) -> bool| holds(new) || holds(old);
        if self.is_repeat {
            "this is harmless while the values are equal; one writer, or an atomic, would be legal"
        } else if self.is_predicted {
            "put a fence after taking the lock, with a scope that includes every thread that takes it"
        } else if self.lacks_flag && is_local {
            "the barrier between them lacks CLK_LOCAL_MEM_FENCE"
        } else if self.lacks_flag {
            "the barrier between them lacks CLK_GLOBAL_MEM_FENCE"
        } else if !is_one_group && either(|one| one.kind().is_group_scoped()) {
            "an atomic with the scope of a group is not atomic for other groups"
        } else if either(|one| one.kind() == Kind::Read)
            && either(|one| one.kind().is_atomic_write())
        {
            "order them, or make the load atomic or volatile; it may stay plain only if a compare-and-swap always follows"
        } else if !is_one_group {
            "no barrier orders two groups, and nor does `mem_fence`; use separate launches, atomics on both \
             sides, or an atomic flag with a device-wide fence before it is set and another after it is seen"
        } else if either(|one| one.kind().is_atomic_write()) {
            "put a barrier between them, or make both atomic"
        } else if new.thread() / LANES == old.thread() / LANES {
            "put a barrier or `__syncwarp()` between them; lanes do not run in lock step"
        } else {
            "put a barrier between them"
        }
    }
}
