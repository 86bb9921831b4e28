//! What a pipeline does with a batch: it begins it, runs or replays the stages, and sends the products.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Batch;
use crate::Error;
use crate::backend::Event;
use crate::chain::outbox::Sender;
use crate::chain::pending::{BadRowCheck, Pending, Reading};
use crate::chain::replay::{Replay, Shape};
use crate::chain::workspace::Workspace;
use crate::chain::{DeviceTable, Stage};
use crate::error::require;
use crate::table::{Schema, Table};

impl<'a> Batch<'a> {
    pub(in crate::chain) fn begin(
        workspace: &'a mut Workspace,
        host_tables: &'a [Table],
        sender: Sender<'a>,
    ) -> Result<Self, Error> {
        // An earlier batch may have failed in mid-stage.
        workspace.scratch.release()?;
        workspace.products.release()?;
        workspace.acquired.clear();
        workspace.events = sender.events.clone();
        let (tables, without_offsets, uploads, bad_rows, conditions, peak_bytes) =
            Default::default();
        Ok(Self {
            workspace,
            stage: None,
            host_tables,
            tables,
            without_offsets,
            uploads,
            sender,
            bad_rows,
            conditions,
            peak_bytes,
        })
    }

    /// The position of its first event in the whole batch.
    pub(in crate::chain) fn first_event(&self) -> usize {
        self.sender.events.start
    }

    /// Uploads the tables that the chain reads, whose columns are those of `input`.
    pub(in crate::chain) fn upload_input(&mut self, input: &Schema) -> Result<(), Error> {
        self.input()?;
        input.related.iter().try_for_each(|schema| self.table(&schema.name).map(drop))
    }

    pub(in crate::chain) fn record(&self) -> Result<Arc<dyn Event>, Error> {
        self.workspace.queue.record()
    }

    pub(in crate::chain) fn run(&mut self, stage: &'a Stage) -> Result<(), Error> {
        self.stage = Some(stage);
        self.workspace.queue.set_stage(Some(&stage.name))?;
        let ran = (stage.body)(self);
        ran.and(self.workspace.queue.set_stage(None))?;
        // A recording may be replayed for other products than were wanted at first.
        let is_wanted = |name: &&String| {
            self.sender.outbox.wanted(name).is_some() || self.workspace.queue.is_capturing()
        };
        for name in stage.products().map(|schema| &schema.name).filter(is_wanted) {
            require!(
                self.on_device(name).is_some(),
                "stage `{}` did not make `{name}`",
                stage.name
            );
        }
        if stage.copies_aside {
            let products = self.products(stage.products());
            self.sender.send_aside(self.workspace, &products)?;
        }
        let used = self.workspace.products.used() + self.workspace.scratch.used();
        self.peak_bytes = self.peak_bytes.max(used);
        self.workspace.end_stage()
    }

    /// Uploads the input and runs `stages`, from the recording that there is for its `key` if any.
    pub(in crate::chain) fn replay(&mut self, stages: &'a [Stage], key: u64) -> Result<(), Error> {
        let shape = Shape::of(self.host_input(), key);
        let known = self.workspace.replays.find(&shape);
        let is_repeated = known.is_some();
        let replay = known.map_or_else(|| self.capture(stages, shape), Ok)?;
        self.workspace.products.restore(&replay.product_levels);
        for (from, to) in self.given().zip(&replay.tables) {
            self.upload(from, to)?;
        }
        self.workspace.queue.replay(&replay.graph, is_repeated)?;
        self.tables.clone_from(&replay.tables);
        self.bad_rows.clone_from(&replay.bad_rows);
        self.peak_bytes = replay.peak_bytes;
        Ok(())
    }

    fn capture(&mut self, stages: &'a [Stage], shape: Shape) -> Result<Arc<Replay>, Error> {
        for (position, (_, capacity)) in shape.tables.iter().enumerate() {
            self.room_for_given(position, *capacity, false)?;
        }
        let queue = self.workspace.queue.clone();
        let replay = Arc::new(Replay {
            shape,
            graph: queue.capture(|| stages.iter().try_for_each(|stage| self.run(stage)))?,
            tables: self.tables.clone(),
            bad_rows: self.bad_rows.clone(),
            product_levels: self.workspace.products.levels(),
            peak_bytes: self.peak_bytes,
        });
        self.workspace.replays.keep(replay.clone());
        Ok(replay)
    }

    /// Enqueues the copies of the products that need no wait, and returns the checks of the input.
    pub(in crate::chain) fn send(&mut self) -> Result<Vec<BadRowCheck>, Error> {
        let check = |(describe, word): &(_, _)| {
            let row = Reading(self.workspace.download(&self.workspace.queue, word)?, PhantomData);
            Ok(BadRowCheck {
                row,
                describe: *describe,
                input: self.host_input().clone(),
                first_event: self.first_event(),
            })
        };
        let checks = self.bad_rows.iter().map(check).collect::<Result<_, Error>>()?;
        let products = self.products(self.sender.outbox.wanted.iter().map(|schema| &**schema));
        self.sender.send_all(self.workspace, &products)?;
        self.workspace.acquired = products;
        Ok(checks)
    }

    /// Enqueues the remaining copies, and returns the most memory that the batch has used. The `later`
    /// parts of the whole batch must have been sent.
    pub(in crate::chain) fn end(
        self,
        later: &[Self],
        pending: &mut Pending,
    ) -> Result<usize, Error> {
        let room = |name: &str| later.iter().map(|part| part.sender.unplaced_capacity(name)).sum();
        self.sender.finish(self.workspace, room)?;
        pending.uploads.extend(self.uploads);
        // The queue runs in order, so earlier batches' conditions are unused once this batch is done.
        pending
            .conditions
            .extend(std::mem::replace(&mut self.workspace.conditions, self.conditions));
        Ok(self.peak_bytes)
    }

    fn products<'s>(&self, schemas: impl Iterator<Item = &'s Schema>) -> Vec<DeviceTable> {
        schemas.filter_map(|schema| self.on_device(&schema.name).cloned()).collect()
    }
}
