//! Records the expected results of cases. Nothing else changes a golden.

mod chain;
mod change;
mod error;
mod kernel;

use std::env;

use coincide_formats::InputError;
use coincide_formats::output::Output;

pub use change::Change;
pub use error::BlessError;

use crate::case::{self, CaseKind, CaseLocation, KernelCase, RuntimeCase};
use crate::{Registry, Target};
use kernel::ExpectedFiles;

/// What blessing has done to one case.
pub struct Blessed {
    /// The case's name.
    pub name: String,
    /// What has changed. This is `None` for a case of kernels that expects no file.
    pub changes: Option<Vec<Change>>,
}

/// Blesses the cases that `names` pick, and writes nothing unless all of them can be blessed.
///
/// A chain's golden comes from the scalar engine. A user's own kernels run on `target`.
pub fn bless(
    registry: &Registry,
    names: &[String],
    target: Option<&Target>,
) -> Result<Vec<Blessed>, BlessError> {
    let (mut files, mut blessed, mut kernels) = (Vec::new(), Vec::new(), Vec::new());
    for location in case::locate(names)? {
        let (name, location) = (location.name.clone(), in_checkout(location)?);
        match case::read(&location)? {
            (document, CaseKind::Kernel) => kernels.push(KernelCase::parse(document, location)?),
            (document, CaseKind::Chain) => {
                let changes = chain::bless(registry, &document, &location, &mut files)?;
                blessed.push(Blessed { name, changes: Some(changes) });
            }
        }
    }
    let inputs = kernels.iter().flat_map(|case| case.inputs.clone()).collect();
    let mut expected = ExpectedFiles::new(target, inputs);
    for case in &kernels {
        let changes = case.expected_files().next().map(|_| expected.bless(case, &mut files));
        blessed.push(Blessed { name: case.location.name.clone(), changes: changes.transpose()? });
    }
    Output::commit_all(files)?;
    Ok(blessed)
}

/// Finds the files of a built-in case in the checkout of coincide that holds the working directory.
fn in_checkout(location: CaseLocation) -> Result<CaseLocation, InputError> {
    if !location.is_builtin {
        return Ok(location);
    }
    if RuntimeCase::at(&location).is_some() {
        let problem = "it works out what it expects as it runs, so it has no golden to bless";
        return Err(InputError::at(&location.name, problem));
    }
    let here = env::current_dir().unwrap_or_default();
    let mut candidates = here.ancestors().map(|folder| folder.join("golden").join(&location.file));
    let problem = "a built-in case can be blessed only inside a checkout of coincide";
    candidates
        .find(|file| file.is_file())
        .map(CaseLocation::on_disk)
        .ok_or_else(|| InputError::at(&location.name, problem))
}
