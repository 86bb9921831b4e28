//! The parts of a command that the host must do, and the checks of the host's memory that go with them.

use std::hash::BuildHasher;
use std::sync::Arc;

use coincide_core::backend::{Finding, FindingKind};
use coincide_frontend::findings::{Origin, Part};
use coincide_sim::direct::{Point, Region};
use opencl_sys::*;
use rustc_hash::FxBuildHasher;

use super::Call;
use crate::model::Model;
use crate::model::commands::{Job, Ticket, Use, Watch};
use crate::model::memory::{Memory, overlap};
use crate::status::Outcome;

/// The C library gives a smaller block back to the system only rarely, and looking for that takes long.
const LEAST_UNMAPPED_BYTES: usize = 128 << 10;

const UNMAP_FIRST: &str =
    "enqueue `clEnqueueUnmapMemObject` before the command, or make the command wait for it";

impl Model {
    /// Reports a fault of the command that was enqueued at `origin`, with any `further` parts after its own.
    pub fn blame_command(
        &mut self,
        finding: Finding,
        origin: Origin,
        further: impl IntoIterator<Item = Part>,
    ) {
        let own = [Part::Culprit(origin.call, "enqueued"), Part::Work(origin)];
        self.reporter.add(finding, &Vec::from_iter(own.into_iter().chain(further)));
    }

    /// The hash that the host's memory had when the transfer with this `ticket` began to watch it.
    fn watched_hash(&self, ticket: &Arc<Ticket>) -> Option<u64> {
        self.watches.iter().find(|watch| Arc::ptr_eq(&watch.ticket, ticket)).map(|watch| watch.hash)
    }
}

impl Call<'_> {
    pub(super) fn do_job(&mut self, job: Job, point: &Point) {
        let origin = Origin::of(&point.latest);
        // If the process has ended, its memory no longer matters.
        let _ = match job {
            Job::Check(uses) => uses.iter().try_for_each(|used| self.check_use(used, origin)),
            Job::Fetch(region, staging, ticket) => {
                self.check_order(region, false, point);
                let fetched = self.contents((region, &ticket), origin, "reads");
                *staging.bytes() =
                    fetched.ok().flatten().unwrap_or_else(|| vec![0; region.bytes()]);
                Ok(())
            }
            Job::Store(staging, region, ticket) => {
                self.check_order(region, true, point);
                match self.model.watched_hash(&ticket).is_none()
                    || matches!(self.contents((region, &ticket), origin, "writes"), Ok(Some(_)))
                {
                    true => self.store(region, &staging.bytes()),
                    false => Ok(()),
                }
            }
            Job::Map(memory, number, staging) => {
                self.open_mapping(memory, number, &staging.bytes())
            }
            Job::Unmap(memory, number, staging) => {
                self.close_mapping(memory, number, &mut staging.bytes(), origin)
            }
            Job::End(ticket, holds) => {
                let lane = ticket.point.get().map(|point| point.latest.queue());
                if self.model.failed.extract_if(.., |work| Some(work.queue()) == lane).count() > 0 {
                    ticket.result.get_or_init(|| CL_OUT_OF_RESOURCES);
                }
                self.model.watches.retain(|watch| !Arc::ptr_eq(&watch.ticket, &ticket));
                self.model.end(&ticket);
                holds.into_iter().for_each(|handle| self.model.objects.let_go(handle));
                self.wake_all();
                Ok(())
            }
        };
    }

    /// Reports a transfer at `point` that shares a `region` of the host with one that nothing orders before it.
    fn check_order(&mut self, region: Region, writes: bool, point: &Point) {
        if let Some(earlier) = self.model.host_uses.add(point, region, writes) {
            let ([own, other], origin) = (
                [writes, earlier.writes].map(|writes| if writes { "writes" } else { "reads" }),
                Origin::of(&point.latest),
            );
            let message = format!(
                "a transfer {own} host memory that another one {other}, with no event between them"
            );
            let finding = Finding::new(FindingKind::Race, message)
                .with_help("make the later command wait for the earlier one's event");
            let rival = Part::Work(Origin::of(&earlier.work));
            self.model.blame_command(finding, origin, [rival]);
        }
    }

    /// Whether the program has given some of its memory back to the system.
    fn is_freed(&mut self, start: u64, len: usize) -> bool {
        len >= LEAST_UNMAPPED_BYTES
            && !self.model.reporter.calls.can_read(start, len)
            && !self.session.process.has_ended()
    }

    fn check_use(&mut self, used: &Use, origin: Origin) -> Outcome {
        let memory @ &Memory { address, host, len, .. } = self.model.objects.get(used.memory)?;
        let is_lent = self.model.is_mapped_for_reading(used.memory, memory);
        self.model.gpu.lend(address, is_lent);
        if host != 0 && self.is_freed(host, len) {
            let memory = self.model.objects.get::<Memory>(used.memory)?;
            let message =
                format!("a command uses `{}`, whose `host_ptr` the host has freed", memory.name);
            let parts = [memory.part()];
            let help = "with `CL_MEM_USE_HOST_PTR`, keep the memory until the buffer is released and its commands have ended";
            self.model.blame_command(
                Finding::new(FindingKind::ApiError, message).with_help(help),
                origin,
                parts,
            );
        }
        self.check_unmapped(used, origin)
    }

    fn check_unmapped(&mut self, Use { memory, bytes, writes }: &Use, origin: Origin) -> Outcome {
        let memory = self.model.objects.get::<Memory>(*memory)?;
        let Some((owner, mapping)) =
            self.model.mappings_of(memory, bytes).find(|(_, it)| *writes || it.is_writable())
        else {
            return Ok(());
        };
        let way = if mapping.is_writable() { "writing" } else { "reading" };
        let message =
            format!("a command uses `{}` while `{}` is mapped for {way}", memory.name, owner.name);
        let parts = [Part::Other(mapping.call, "it was mapped".into()), memory.part()];

        self.model.blame_command(
            Finding::new(FindingKind::ApiError, message).with_help(UNMAP_FIRST),
            origin,
            parts,
        );
        Ok(())
    }

    /// Remembers what a `region` of the host holds, which a transfer with this `ticket` will use later.
    pub fn watch(&mut self, region: Region, ticket: &Arc<Ticket>) -> Outcome {
        // The program's own mapping may be about to open.
        if self.model.view_at(region.start).is_none_or(|(handle, _)| {
            self.model
                .objects
                .get::<Memory>(handle)
                .is_ok_and(|it| it.mappings.iter().all(|it| it.is_open))
        }) {
            let hash = FxBuildHasher.hash_one(self.read_parts(&Vec::from_iter(region.runs()))?);
            self.model.watches.push(Watch { ticket: ticket.clone(), region, hash });
        }
        Ok(())
    }

    /// Starts to check the host's memory in the transfers and unmaps that a user event no longer holds back.
    pub fn watch_released(&mut self) -> Outcome {
        let released = Vec::from_iter(
            self.model.held_watches.extract_if(.., |watch| watch.ticket.point.get().is_some()),
        );
        released.iter().try_for_each(|watch| self.watch(watch.region, &watch.ticket))?;
        self.model.mapped.clone().into_iter().try_for_each(|handle| self.follow_mappings(handle))
    }

    /// What a `region` holds when the transfer that `uses` it runs. If the host has changed or freed it, that is a
    /// finding, and it is `None` where going on would do harm.
    pub(super) fn contents(
        &mut self,
        (region, ticket): (Region, &Arc<Ticket>),
        origin: Origin,
        uses: &str,
    ) -> Outcome<Option<Vec<u8>>> {
        let hash = self.model.watched_hash(ticket);
        let is_gone = hash.is_some() && self.is_freed(region.start, region.reach());
        let bytes =
            if is_gone { None } else { Some(self.read_parts(&Vec::from_iter(region.runs()))?) };
        if hash.is_none() || bytes.as_ref().map(|bytes| FxBuildHasher.hash_one(bytes)) == hash {
            return Ok(bytes);
        }
        let what = if is_gone { "freed" } else { "changed or freed" };
        let message = format!(
            "the host has {what} the {} bytes that a transfer {uses}, before it has waited for that transfer",
            region.bytes()
        );
        let finding = Finding::new(FindingKind::Race, message).with_help(
            "leave the memory alone until the command's event is complete, or make the call block",
        );
        self.model.blame_command(finding, origin, []);
        Ok(bytes.filter(|_| uses == "reads"))
    }

    /// Writes `bytes` to a `region` of the host, before any other thread can learn that its command has ended.
    pub(super) fn store(&mut self, region: Region, bytes: &[u8]) -> Outcome {
        self.model.watches.retain(|watch| !overlap([watch.region, region]));
        let len = region.runs().next().map_or(1, |(_, len)| len);
        region
            .runs()
            .zip(bytes.chunks(len))
            .try_for_each(|((address, _), part)| self.write(address, part))?;
        Ok(self.remote.flush()?)
    }
}
