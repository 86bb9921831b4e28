//! Writes simulated events to files: the work of `coincide generate`.

use std::path::{Path, PathBuf};

use coincide_core::chain::Generator;
use coincide_core::table::Schema;
use coincide_formats::output::{NewFolders, Output, require_folder};
use coincide_formats::sink::{Format, Sink, events_from};
use coincide_formats::{InputError, earlier, input};

/// The events to simulate.
pub struct Events<'a> {
    /// A chain's generator, with its parameters set.
    pub generator: &'a dyn Generator,
    /// The same seed always gives the same events.
    pub seed: u64,
    /// The number of events.
    pub count: u32,
}

impl Events<'_> {
    /// Writes the events to the file `out`, or into the folder `out` if they have several tables, and
    /// calls `on_event` after each. Returns the files with their numbers of rows.
    pub fn write(
        &self,
        out: &Path,
        format: Format,
        on_event: impl Fn(),
    ) -> Result<Vec<(PathBuf, usize)>, InputError> {
        let schema = self.generator.schema();
        let folder = (!schema.related.is_empty()).then_some(out);
        folder.iter().try_for_each(|folder| require_folder(folder, "--out"))?;
        let _folders = NewFolders::create(folder)?;
        let files = input::paths(out, &schema, format.extension());
        for (path, table) in &files {
            earlier::require_replaceable(path, &table.columns)?;
            if folder.is_some() {
                earlier::require_no_other_format(path, &table.columns)?;
            }
        }
        let create =
            |(path, table): &(PathBuf, &Schema)| Sink::create(path, format, &table.columns);
        let mut sinks: Vec<Sink> = files.iter().map(create).collect::<Result<_, _>>()?;
        for index in 0..self.count {
            let event = self.generator.event(self.seed, index.into());
            let event = event.map_err(|error| InputError::at("--set", error))?;
            for (sink, table) in sinks.iter_mut().zip(event.all()) {
                sink.write(&events_from(index as usize, table), table)?;
            }
            on_event();
        }
        let written = sinks.iter().map(|sink| (sink.path.clone(), sink.rows)).collect();
        Output::commit_all(sinks.into_iter().map(Sink::finish).collect::<Result<_, _>>()?)?;
        Ok(written)
    }
}
