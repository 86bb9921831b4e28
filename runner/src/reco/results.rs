//! Writes the products of a run batch by batch, and keeps what is to be compared with the truth.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use coincide_core::Error;
use coincide_core::chain::{Chain, Figure, Settings};
use coincide_core::table::{Schema, Table};
use coincide_formats::input::Input;
use coincide_formats::output::Output;
use coincide_formats::sink::{Format, Sink};
use coincide_formats::{InputError, product};

use crate::Stop;

pub struct Results<'a> {
    /// The products that each batch has.
    products: &'a [&'a Schema],
    /// The files that are being written, each with the position of its product.
    pub sinks: Vec<(usize, Sink)>,
    pub events: usize,
    pub peak_bytes: usize,
    kept: Option<KeptForTruth>,
}

/// What is to be measured against the truth at the end.
#[derive(Default)]
struct KeptForTruth {
    inputs: Vec<Arc<Input>>,
    /// For each input, its table and then its products.
    tables: Vec<Vec<Table>>,
}

impl<'a> Results<'a> {
    pub fn create(
        files: &[(PathBuf, &Schema)],
        format: Format,
        products: &'a [&'a Schema],
        has_truth: bool,
    ) -> Result<Self, Stop> {
        let create = |(path, schema): &(PathBuf, &Schema)| {
            let position = products.iter().position(|known| known.name == schema.name);
            Ok((position.unwrap_or_default(), product::create(path, format, schema)?))
        };
        let sinks = files.iter().map(create).collect::<Result<_, Stop>>()?;
        Ok(Self {
            products,
            sinks,
            events: 0,
            peak_bytes: 0,
            kept: has_truth.then(KeptForTruth::default),
        })
    }

    /// Writes the products of the `batches` that `input` was run in.
    pub fn add(&mut self, input: &Arc<Input>, batches: &[Vec<Table>]) -> Result<(), Stop> {
        let products = join(self.products.iter().copied(), batches)
            .map_err(|error| Stop::Failed(error.to_string()))?;
        let write = |(position, sink): &mut (usize, Sink)| {
            let (table, id) = (&products[*position], |event: usize| input.ids[event]);
            let events = &input.files[0].event_of_row;
            if table.schema().row == input.table.schema().row && !events.is_sorted() {
                // Rows are written in the input file's order, even where its events are interleaved.
                product::write(sink, table, events.iter().map(|&event| (event as usize, 1)), id)
            } else {
                product::write(sink, table, product::in_event_order(table), id)
            }
        };
        side_by_side(&mut self.sinks, write)?;
        self.events += input.ids.len();
        if let Some(kept) = &mut self.kept {
            kept.inputs.push(input.clone());
            kept.tables.push([std::slice::from_ref(&input.table), &products].concat());
        }
        Ok(())
    }

    /// Measures the products against the truth, if the input, whose tables are `wanted`, has it.
    pub fn validate(
        &mut self,
        chain: &dyn Chain,
        settings: &Settings,
        wanted: &Schema,
    ) -> Result<Vec<Figure>, Stop> {
        let Some(kept) = self.kept.take() else { return Ok(Vec::new()) };
        let schema_of = |input: &Table| {
            input
                .schema()
                .clone()
                .with_related(input.related().iter().map(|table| table.schema().clone()))
        };
        let schema = kept.tables.first().map_or_else(|| wanted.clone(), |part| schema_of(&part[0]));
        let all = join([&schema].into_iter().chain(self.products.iter().copied()), &kept.tables);
        all.and_then(|all| chain.validate(settings, &all[0], &all[1..])).map_err(|mut error| {
            let blamed = kept.inputs.iter().find_map(|input| match &mut error {
                Error::BadRow { event, .. } if *event >= input.ids.len() => {
                    *event -= input.ids.len();
                    None
                }
                _ => input.blame(&error),
            });
            blamed.map(Stop::from).unwrap_or(Stop::Failed(error.to_string()))
        })
    }

    pub fn finish(self) -> Result<Vec<Output>, Stop> {
        Ok(side_by_side(self.sinks, |(_, sink)| sink.finish())?)
    }
}

/// Gives each file a thread, and fails with the first file's error. They cannot be rayon's threads, because
/// the writers wait for work that they hand to rayon.
fn side_by_side<File: Send, T: Send>(
    files: impl IntoIterator<Item = File>,
    work: impl Fn(File) -> Result<T, InputError> + Sync,
) -> Result<Vec<T>, InputError> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(files.into_iter().map(|file| scope.spawn(|| work(file))));
        threads.into_iter().map(super::join).collect()
    })
}

/// For each of `schemas`, concatenates the tables that are at its position in `parts`.
fn join<'a>(
    schemas: impl Iterator<Item = &'a Schema>,
    parts: &[Vec<Table>],
) -> Result<Vec<Table>, Error> {
    if let [only] = parts {
        return Ok(only.clone());
    }
    let join = |(position, schema)| {
        Table::concat(
            schema,
            &Vec::from_iter(parts.iter().map(|part: &Vec<Table>| &part[position])),
        )
    };
    schemas.enumerate().map(join).collect()
}
