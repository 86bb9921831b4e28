//! The definition of one stage of a chain.

use std::sync::Arc;

use super::Batch;
use crate::Error;
use crate::table::{Schema, Table};

type StageBody = dyn Fn(&mut Batch<'_>) -> Result<(), Error> + Send + Sync;

pub(super) type Guard = fn(&Table) -> Result<(), Error>;

/// One or more launches, and the tables that they produce.
pub struct Stage {
    pub(super) name: String,
    pub(super) products: Vec<Arc<Schema>>,
    pub(super) body: Box<StageBody>,
    pub(super) guard: Option<Guard>,
    pub(super) delivers: bool,
    pub(super) copies_aside: bool,
}

impl Stage {
    /// A stage whose `body` enqueues the launches that fill each of `products`.
    pub fn new(
        name: &str,
        products: impl IntoIterator<Item = Schema>,
        body: impl Fn(&mut Batch<'_>) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            products: products.into_iter().map(Arc::new).collect(),
            body: Box::new(body),
            guard: None,
            delivers: false,
            copies_aside: false,
        }
    }

    /// Makes its products part of the chain's result, though it is not the last stage.
    pub fn deliver(mut self) -> Self {
        self.delivers = true;
        self
    }

    /// Like [`Stage::deliver`], and copies them on a queue of their own while later stages run.
    pub fn deliver_aside(mut self) -> Self {
        self.copies_aside = true;
        self.deliver()
    }

    /// Makes `check` validate the input on the host while that is uploaded, before any kernel is enqueued.
    pub fn guarded(mut self, check: fn(&Table) -> Result<(), Error>) -> Self {
        self.guard = Some(check);
        self
    }

    /// What reports call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tables that it produces.
    pub fn products(&self) -> impl Iterator<Item = &Schema> {
        self.products.iter().map(|schema| &**schema)
    }
}
