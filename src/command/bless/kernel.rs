//! Recording the expected files of a user's own kernels.

use coincide_core::compare::{Arrangement, compare};

use crate::case::KernelCase;
use crate::case::kernel::Answer;
use crate::check::{Job, Located};
use crate::command::output::{Output, keep_apart};
use crate::files::npy;
use crate::{Stop, Target};

/// Adds the files that differ from those on disk to `files`, and says what changes.
pub fn bless(
    case: &KernelCase,
    target: Option<&Target>,
    files: &mut Vec<Output>,
) -> Result<Vec<String>, Stop> {
    let (name, expected) = (&case.location.name, case.expected_files().collect::<Vec<_>>());
    if expected.is_empty() {
        return Ok(Vec::new());
    }
    let unnamed = || Stop::at(name, "name the backend to record it from, as in `-b sim`");
    let target = target.ok_or_else(unnamed)?;
    for (index, file) in expected.iter().enumerate() {
        case.inputs.iter().try_for_each(|input| keep_apart(file, input, "an input of the case"))?;
        expected[..index].iter().try_for_each(|other| keep_apart(file, other, "expected twice"))?;
    }
    let outputs = Job::new(name, target).record(case, target).map_err(|stop| match stop {
        Stop::Unavailable(why) => {
            Stop::Unavailable(format!("{name} cannot run on {}: {why}", target.name()))
        }
        other => other,
    })?;

    let mut changes = Vec::new();
    for (expectation, new) in case.expectations.iter().zip(&outputs) {
        let (Answer::File(file), array) = (&expectation.answer, &case.arrays[expectation.array])
        else {
            continue;
        };
        match array.read_answer(file).map(|old| compare(&old, new)) {
            Ok(None) => continue,
            Ok(Some(difference)) => {
                changes.push(
                    Located::in_buffer(&array.name, difference, Arrangement::Fixed).finding.message,
                );
            }
            Err(_) => {}
        }
        let bytes = new.columns().next().map_or(&[][..], |values| values.bytes);
        files.push(Output::write(file, |out| npy::write(out, array.element, bytes))?);
        changes.push(format!("wrote {} from {}", file.display(), target.name()));
    }
    Ok(changes)
}
