//! Loading a golden, and proving it whole before anything is compared with it.

use std::io::ErrorKind;

use coincide_core::table::Table;

use super::{ChainCase, Origin, hashes};
use crate::Stop;
use coincide_formats::numpy::golden as npz;

/// A case's input and every stage's expected products, all of which match its hashes.
pub struct Golden {
    pub input: Table,
    pub products: Vec<Table>,
}

impl Golden {
    pub(super) fn load(case: &ChainCase) -> Result<Self, Stop> {
        let (location, recorded) = (&case.location, &case.definition.hashes);
        let yaml = location.show(&location.file);
        let is_stored = case.definition.golden == Origin::Stored;
        if is_stored && recorded.is_empty() {
            return Err(Stop::Failed(format!(
                "missing golden: {yaml} has no hashes; `coincide bless` records them"
            )));
        }

        let input = case.input().map_err(|error| Stop::Failed(format!("{yaml}: {error}")))?;
        let computed = |input| {
            let failed = |error| match case.blame(&error) {
                Some(bad_row) => bad_row,
                None => {
                    Stop::Failed(format!("the scalar engine could not compute the golden: {error}"))
                }
            };
            case.reference(input).map_err(failed)
        };
        if !is_stored {
            return Ok(Self { products: computed(&input)?, input });
        }
        let mut actual = hashes::of(input.all());
        if let Some(column) = hashes::differing(&actual, recorded).first() {
            return Err(Stop::Failed(format!(
                "damaged golden: `{column}` does not have the hash in {yaml}; \
                 the input or the hash has changed since the case was blessed"
            )));
        }

        let (products, origin) = if case.definition.large {
            (computed(&input)?, "the scalar engine".to_owned())
        } else {
            (read_expected(case).map_err(Stop::Failed)?, location.show(&location.expected_file()))
        };
        actual.extend(hashes::of(&products));
        if let Some(column) = hashes::differing(&actual, recorded).first() {
            return Err(Stop::Failed(format!(
                "damaged golden: `{column}` from {origin} does not have the hash in {yaml}"
            )));
        }
        if let Some(column) = hashes::differing(recorded, &actual).first() {
            return Err(Stop::Failed(format!(
                "damaged golden: {yaml} has a hash for `{column}`, which the case lacks"
            )));
        }
        Ok(Self { input, products })
    }
}

fn read_expected(case: &ChainCase) -> Result<Vec<Table>, String> {
    let file = case.location.expected_file();
    let shown = case.location.show(&file);
    let damaged = |problem: &dyn std::fmt::Display| format!("damaged golden: {shown}: {problem}");
    match case.location.read(&file) {
        Ok(bytes) => npz::read(&bytes, case.products().map(|(_, schema)| schema))
            .map_err(|error| damaged(&error)),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(format!(
            "missing golden: there is no {shown}; restore it, or record it with `coincide bless`"
        )),
        Err(error) => Err(damaged(&error)),
    }
}
