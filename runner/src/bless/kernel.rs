//! Records the expected files of users' own kernels.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use coincide_core::compare::{Arrangement, compare, compare_within};
use coincide_core::table::Table;
use coincide_formats::InputError;
use coincide_formats::numpy::npy;
use coincide_formats::output::{Output, cannot_write, keep_apart, resolve};

use super::change::Change;
use super::error::BlessError;
use crate::case::KernelCase;
use crate::case::kernel::Answer;
use crate::check::{Job, RecordError};
use crate::results::LocatedFinding;
use crate::{Stop, Target};

/// The expected files of all the cases that are being blessed, which several cases may share.
pub struct ExpectedFiles<'a> {
    target: Option<&'a Target>,
    /// The files that any of the cases reads, which must not be replaced.
    inputs: Vec<PathBuf>,
    /// The contents that each expected file is to have, and the case that gave them.
    recorded: HashMap<PathBuf, (Table, String)>,
}

impl<'a> ExpectedFiles<'a> {
    pub fn new(target: Option<&'a Target>, inputs: Vec<PathBuf>) -> Self {
        Self { target, inputs, recorded: HashMap::new() }
    }

    /// Adds the files that differ from those on disk to `files`, and returns what changes.
    pub fn bless(
        &mut self,
        case: &KernelCase,
        files: &mut Vec<Output>,
    ) -> Result<Vec<Change>, BlessError> {
        let name = &case.location.name;
        if case.recorded.is_some() {
            return Err(InputError::at(
                name,
                "it is part of a recording; record the program again to renew it",
            )
            .into());
        }
        let unnamed = || InputError::at(name, "name the backend to record it from, as in `-b sim`");
        let target = self.target.ok_or_else(unnamed)?;
        for file in case.expected_files() {
            self.inputs
                .iter()
                .try_for_each(|input| keep_apart(file, input, "an input of a case"))?;
        }
        let outputs = Job::new(name, target).record(case, target).map_err(|error| match error {
            RecordError::Failed(outcome) => BlessError::Failed(outcome),
            RecordError::Stopped(Stop::Unavailable(why)) => {
                Stop::Unavailable(format!("{name} cannot run on {}: {why}", target.name())).into()
            }
            RecordError::Stopped(other) => other.into(),
        })?;

        let mut changes = Vec::new();
        for (expectation, new) in case.expectations.iter().zip(outputs) {
            let (Answer::File(file), array) =
                (&expectation.answer, &case.arrays[expectation.array])
            else {
                continue;
            };
            if let Some((first, other)) = self.recorded.get(&resolve(file)) {
                let is_alike = first.schema().columns[0].element == array.element
                    && compare_within(&array.table(bytes(first)), &new, &expectation.tolerance)
                        .is_none();
                if !is_alike {
                    return Err(InputError::at(
                        file.display(),
                        format!("{other} and {name} both expect it, and give different results"),
                    )
                    .into());
                }
                continue;
            }
            self.recorded.insert(resolve(file), (new.clone(), name.clone()));
            match array.read_answer(file).map(|old| compare(&old, &new)) {
                Ok(None) => continue,
                Ok(Some(difference)) => {
                    let located =
                        LocatedFinding::in_buffer(&array.name, difference, Arrangement::Fixed);
                    changes.push(Change::Difference(located.finding.message));
                }
                Err(error) => changes.extend(file.exists().then_some(Change::Unreadable(error))),
            }
            fs::create_dir_all(file.with_file_name(""))
                .map_err(|error| cannot_write(file, &error))?;
            files.push(Output::write(file, |out| npy::write(out, array.element, bytes(&new)))?);
            changes
                .push(Change::Recorded { file: file.clone(), backend: target.name().to_string() });
        }
        Ok(changes)
    }
}

/// The contents of an output, which has one column.
fn bytes(output: &Table) -> &[u8] {
    output.columns().next().map_or(&[], |values| values.bytes)
}
