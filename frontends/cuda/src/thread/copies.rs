//! Copies and fills: which memory they use, and when they make the host wait.

use std::ops::Range;

use coincide_core::backend::{Finding, FindingKind};
use coincide_sim::direct::{Operation, Point, Region, Staging, is_device_address};

use super::Caller;
use crate::guard::Claimed;
use crate::model::Handle;
use crate::model::memory::{Allocation, Freed, Kind};
use crate::model::streams::Lane;
use crate::model::work::{HostJob, Op};
use crate::status::{Outcome, Status};
use coincide_frontend::findings::{LaneName, Part};

/// An upload of so many bytes runs at once, so that staged bytes do not pile up.
const MANY_BYTES: usize = 256 << 10;

/// The kind of memory at one end of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Device,
    Managed,
    Pinned,
    Registered,
    Pageable,
}

impl Caller<'_> {
    /// The kind of memory that `region` is. It is a finding if the region lies beyond its allocation,
    /// which this call `uses`.
    pub fn side(&mut self, region: &Region, uses: &str) -> Outcome<Side> {
        let (allocations, start, entry) = (&self.model.allocations, region.start, self.entry.name);
        let (problem, parts) = match (allocations.at(start), allocations.freed_at(start)) {
            (Some(it), _) if region.reach() as u64 <= it.range().end - start => {
                return Ok(match it.kind {
                    Kind::Managed(_) => Side::Managed,
                    Kind::Pinned(..) => Side::Pinned,
                    Kind::Registered(_) => Side::Registered,
                    _ => Side::Device,
                });
            }
            (Some(it), _) if matches!(it.kind, Kind::Registered(_)) => {
                return Err(
                    Status::INVALID_VALUE.because("only part of the host's memory is registered")
                );
            }
            (Some(it), _) => (
                format!(
                    "{} bytes from byte {} of `{}`, which has {}",
                    region.reach(),
                    start - it.start,
                    it.name,
                    it.len
                ),
                vec![it.part()],
            ),
            (_, Some(Freed(it, call))) => (
                format!("`{}`, after it was freed", it.name),
                vec![it.part(), Part::Other(*call, "it was freed".into())],
            ),
            _ if is_device_address(start) => {
                (format!("at {start:#x}, which is in no allocation"), Vec::new())
            }
            _ if !self.model.reporter.calls.may_have(start, region.reach()) => (
                format!(
                    "{} bytes at {start:#x}, and the program has no such memory",
                    region.reach()
                ),
                Vec::new(),
            ),
            _ => return self.require_host_pointer(start).map(|()| Side::Pageable),
        };
        let finding = Finding::new(FindingKind::OutOfBounds, format!("`{entry}` {uses} {problem}"));
        Err(self
            .blame(finding.with_help("check the pointer and the size, which is in bytes"), parts))
    }

    /// It is a finding if `region` is in a graph's memory that is not allocated now.
    fn require_allocated(&mut self, region: &Region) -> Outcome {
        let Some(it @ Allocation { kind: Kind::InGraph { is_live: false }, .. }) =
            self.model.allocations.at(region.start)
        else {
            return Ok(());
        };
        let (message, part) = (
            format!(
                "`{}` uses `{}`, which is not allocated at this point",
                self.entry.name, it.name
            ),
            it.part(),
        );
        let help = "use a graph's memory only between its allocation and its free";
        Err(self.blame(Finding::new(FindingKind::OutOfBounds, message).with_help(help), [part]))
    }

    /// Copies on `stream`, and waits as far as a call must that `is_synchronous` or is not.
    pub fn copy(
        &mut self,
        stream: Handle,
        [from, to]: [Region; 2],
        is_synchronous: bool,
    ) -> Outcome {
        if from.bytes() == 0 {
            return Ok(());
        }
        let sides = [self.side(&from, "reads")?, self.side(&to, "writes")?];
        if is_synchronous {
            self.refuse_in_captured(stream)?;
            let device = |end: Region| self.model.allocations.at(end.start).map(|it| it.device);
            if sides == [Side::Device; 2] && device(from) != device(to) {
                return self.copy_between_peers(stream, [from, to]);
            }
        }
        if from.is_dense()
            && to.is_dense()
            && (1..from.bytes() as u64).contains(&from.start.abs_diff(to.start))
        {
            let message =
                format!("the source and the destination of `{}` overlap", self.entry.name);
            self.blame(
                Finding::new(FindingKind::ApiError, message)
                    .with_help("the result is undefined; copy through another buffer"),
                [],
            );
        }
        let is_on_host = |side| !matches!(side, Side::Device | Side::Managed);
        let waits = match sides {
            [Side::Device, Side::Device] => false,
            // The call returns once the bytes are staged, and they may arrive later.
            [Side::Pageable, Side::Device] if is_synchronous => {
                self.wait_for_stream(stream).map(|()| false)?
            }
            [from, to] => {
                is_synchronous || to == Side::Pageable || is_on_host(from) && is_on_host(to)
            }
        };
        match self.submit(stream, Op::Copy(from, to))? {
            Some(point) if waits => self.wait(&point),
            _ => Ok(()),
        }
    }

    /// Fills `region` on `stream`. A call that `is_synchronous` waits only if the host can see that.
    pub fn fill(
        &mut self,
        stream: Handle,
        (region, pattern): (Region, Vec<u8>),
        is_synchronous: bool,
    ) -> Outcome {
        if region.bytes() == 0 {
            return Ok(());
        }
        let side = self.fillable_side(&region)?;
        if is_synchronous {
            self.refuse_in_captured(stream)?;
        }
        match self.submit(stream, Op::Fill(region, pattern))? {
            Some(point) if is_synchronous && side != Side::Device => self.wait(&point),
            _ => Ok(()),
        }
    }

    /// The kind of memory that a fill writes.
    pub fn fillable_side(&mut self, region: &Region) -> Outcome<Side> {
        match self.side(region, "writes")? {
            Side::Pageable => {
                Err(Status::INVALID_VALUE.because("the memory is pageable memory of the host"))
            }
            side => Ok(side),
        }
    }

    /// A copy that the host does not wait for, and that takes its turn with all other work of both devices.
    pub fn copy_between_peers(&mut self, stream: Handle, ends: [Region; 2]) -> Outcome {
        let model = &mut *self.model;
        let own = model.streams.get(stream)?.lane;
        let contexts = Vec::from_iter(
            ends.iter()
                .filter_map(|end| Some(model.allocations.at(end.start)?.context))
                .chain([own.context]),
        );
        for context in contexts.iter().filter_map(|context| model.contexts.0.get(context)) {
            context.ends.values().for_each(|end| model.gpu.make_wait(own.queue, end));
        }
        self.copy(stream, ends, false)?;
        let (end, model) = (self.end_of(stream)?, &mut *self.model);
        for other in
            model.streams.0.values().filter(|other| {
                contexts.contains(&other.lane.context) && other.lane.queue != own.queue
            })
        {
            model.gpu.make_wait(other.lane.queue, &end);
        }
        Ok(())
    }

    pub(super) fn issue_copy(
        &mut self,
        lane: Lane,
        tag: u64,
        from: Region,
        to: Region,
    ) -> Outcome<Point> {
        self.require_allocated(&from).and_then(|()| self.require_allocated(&to))?;
        let (sides, staging) =
            ([self.side(&from, "reads")?, self.side(&to, "writes")?], Staging::default());
        if sides[0] == Side::Pageable && lane.name == LaneName::GRAPH {
            self.model.gpu.enqueue(
                lane.queue,
                Operation::Host(HostJob::Read(from, staging.clone())),
                tag,
            );
        } else if sides[0] == Side::Pageable {
            *staging.bytes() = self.read_parts(&Vec::from_iter(from.runs()))?;
            self.is_urgent |= from.bytes() >= MANY_BYTES;
        }
        let operation = match sides {
            [Side::Pageable, Side::Pageable] => Operation::Nothing,
            [Side::Pageable, _] => Operation::Upload(staging.clone(), to),
            [_, Side::Pageable] => Operation::Download(from, staging.clone()),
            _ => Operation::Copy(from, to),
        };
        let point = self.enqueue_claiming(
            lane,
            tag,
            operation,
            &[(from, sides[0], false), (to, sides[1], true)],
        );
        Ok(match sides[1] {
            Side::Pageable => self.model.gpu.enqueue(
                lane.queue,
                Operation::Host(HostJob::Write(staging, to)),
                tag,
            ),
            _ => point,
        })
    }

    pub(super) fn issue_fill(
        &mut self,
        lane: Lane,
        tag: u64,
        region: Region,
        pattern: Vec<u8>,
    ) -> Outcome<Point> {
        let side = self.require_allocated(&region).and_then(|()| self.fillable_side(&region))?;
        Ok(self.enqueue_claiming(
            lane,
            tag,
            Operation::Fill(region, pattern),
            &[(region, side, true)],
        ))
    }

    /// Enqueues an `operation` that uses some regions, and writes those that are marked.
    fn enqueue_claiming(
        &mut self,
        lane: Lane,
        tag: u64,
        operation: Operation<HostJob>,
        uses: &[(Region, Side, bool)],
    ) -> Point {
        let hull = |&(region, ..): &(Region, Side, bool)| {
            region.start..region.start + region.reach() as u64
        };
        let registered: Vec<Range<u64>> =
            uses.iter().filter(|(_, side, _)| *side == Side::Registered).map(hull).collect();
        let point = self.enqueue_merged(lane, tag, operation, &registered);
        for &(region, _, is_written) in
            uses.iter().filter(|(_, side, _)| !matches!(side, Side::Device | Side::Pageable))
        {
            for (start, len) in region.runs() {
                let claimed =
                    Claimed { range: start..start + len as u64, bytes: u128::MAX, is_written };
                self.model.claim(claimed, (point.latest.clone(), Some(point.clone())));
            }
        }
        point
    }
}
