//! What happens when the program touches a page that it may not.

use std::ops::Range;

use coincide_client::Protection;
use coincide_client::protocol::{MARGIN, fault};
use coincide_core::backend::{Finding, FindingKind};
use coincide_sim::direct::is_device_address;

use super::Caller;
use crate::guard::{Access, PAGE, pages_around};
use crate::model::memory::Freed;
use coincide_frontend::findings::{Origin, Part};

/// Another thread may open a page just after it has faulted. If that seems to happen so often in a
/// row, the program has protected the page itself.
const MAX_NEEDLESS_FAULTS: u32 = 1000;

impl Caller<'_> {
    /// Returns one of the values of [`fault`].
    pub(super) fn judge_fault(
        &mut self,
        address: u64,
        is_write: bool,
        needless_faults: u32,
    ) -> u64 {
        let (verb, action) = if is_write { ("writes", "written") } else { ("reads", "read") };
        let page = address / PAGE * PAGE..address / PAGE * PAGE + PAGE;
        let allocations = &self.model.allocations;
        // The rest of an allocation's last page is protected with it.
        let owner = allocations
            .at(address)
            .or_else(|| allocations.at(page.start).filter(|it| it.shared().is_some()));
        let Some(owner) = owner.filter(|it| it.is_on_host()) else {
            self.report_crash(address, (verb, action));
            return fault::IS_FOREIGN;
        };
        let (place, allocation) =
            (format!("byte {} of `{}`", address - owner.start, owner.name), owner.part());
        let is_guarded = !self.model.guard.protected(&page).is_empty();
        match self.model.guard.judge(address, is_write) {
            Access::Race(work, is_written) => {
                let uses = if is_written { "writes" } else { "reads" };
                let message = format!(
                    "the host {verb} {place}, and has not waited for the work that {uses} it"
                );
                let finding = Finding::new(FindingKind::Race, message).with_help(
                    "synchronise with the stream, or with an event after that work, first",
                );
                if let Ok(call) = self.call_id() {
                    self.model.reporter.add(
                        finding,
                        &[Part::Culprit(call, action), Part::Work(Origin::of(&work)), allocation],
                    );
                }
                // The program may be polling for the result.
                self.run_a_while(None);
                self.model
                    .guard
                    .release(|other| (other.queue(), other.number) == (work.queue(), work.number));
                fault::RETRY
            }
            Access::Step => {
                self.own.stepped_pages.push(page.start);
                self.remote.protect(page, Protection::Open);
                fault::STEP
            }
            Access::Open if needless_faults == MAX_NEEDLESS_FAULTS => fault::IS_FOREIGN,
            Access::Open => {
                self.own.needless_faults = if is_guarded { 0 } else { needless_faults + 1 };
                if is_guarded {
                    self.remote.protect(page.clone(), Protection::Open);
                    self.model.guard.note_opened(page);
                }
                fault::RETRY
            }
        }
    }

    /// Has the pages protected again that were open for one instruction.
    pub(super) fn end_step(&mut self) {
        for page in std::mem::take(&mut self.own.stepped_pages) {
            self.remote.protect(page..page + PAGE, Protection::Open);
            self.model.guard.note_opened(page..page + PAGE);
        }
    }

    /// Opens the pages of `range` until this request ends.
    pub(super) fn open_pages(&mut self, range: &Range<u64>) {
        for pages in self.model.guard.protected(&pages_around(range)) {
            self.remote.protect(pages.clone(), Protection::Open);
            self.model.guard.note_opened(pages);
        }
    }

    /// Says why the program crashes, if the device's memory has to do with it.
    fn report_crash(&mut self, address: u64, (verb, action): (&str, &'static str)) {
        let allocations = &self.model.allocations;
        let near = allocations
            .live
            .range(address.saturating_sub(1 << 40)..address.saturating_add(MARGIN as u64));
        let near = near
            .map(|(_, it)| it)
            .rfind(|it| it.shared().is_some())
            .filter(|it| address < it.range().end + MARGIN as u64);
        let (problem, help, mut parts) =
            match (allocations.at(address), allocations.freed_at(address), near) {
                (Some(device), ..) => (
                    format!(
                        "byte {} of `{}`, which is device memory",
                        address - device.start,
                        device.name
                    ),
                    "copy it with `cudaMemcpy`, or use managed memory",
                    vec![device.part()],
                ),
                (_, Some(Freed(freed, call)), _) => (
                    format!("`{}`, after it was freed", freed.name),
                    "keep memory until its last use",
                    vec![freed.part(), Part::Other(*call, "it was freed".into())],
                ),
                (.., Some(near)) if !is_device_address(address) => (
                    format!("byte {} of `{}`", address.wrapping_sub(near.start) as i64, near.name),
                    "check the index against the size",
                    vec![near.part()],
                ),
                _ => return,
            };
        if let Ok(call) = self.call_id() {
            parts.insert(0, Part::Culprit(call, action));
            let finding =
                Finding::new(FindingKind::OutOfBounds, format!("the host {verb} {problem}"))
                    .with_help(help);
            self.model.reporter.add(finding, &parts);
        }
    }
}
