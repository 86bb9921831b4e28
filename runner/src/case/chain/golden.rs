//! Loads a case's golden, and checks it against its hashes before anything is compared with it.

use std::io::ErrorKind;

use coincide_core::Error;
use coincide_core::table::Table;
use coincide_formats::InputError;
use coincide_formats::numpy::golden as npz;

use super::{ChainCase, Origin, hashes};
use crate::Stop;

/// A case's input and every stage's expected products, all of which match its hashes.
pub struct Golden {
    /// The events, with their related tables.
    pub input: Table,
    /// The products of all stages, in order.
    pub products: Vec<Table>,
}

/// Why a case has no golden to compare with.
#[derive(Debug, thiserror::Error)]
pub(super) enum GoldenError {
    #[error("missing golden: {case} has no hashes; `coincide bless` records them")]
    NoHashes { case: String },
    #[error("missing golden: there is no {file}; restore it, or record it with `coincide bless`")]
    NoProducts { file: String },
    #[error("damaged golden: {0}")]
    UnreadableProducts(InputError),
    #[error(
        "damaged golden: `{column}` does not have the hash in {hashes}; \
         the input or the hash has changed since the case was blessed"
    )]
    ChangedInput { column: String, hashes: String },
    #[error("damaged golden: `{column}` from {origin} does not have the hash in {hashes}")]
    ChangedProduct { column: String, origin: String, hashes: String },
    #[error("damaged golden: {hashes} has a hash for `{column}`, which the case lacks")]
    UnknownColumn { column: String, hashes: String },
    #[error("{case}: {error}")]
    Generator { case: String, error: Error },
    #[error("the scalar engine could not compute the golden: {0}")]
    Reference(Error),
    #[error(transparent)]
    BadRow(InputError),
}

impl From<GoldenError> for Stop {
    fn from(error: GoldenError) -> Self {
        match error {
            GoldenError::BadRow(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl Golden {
    pub(super) fn load(case: &ChainCase) -> Result<Self, GoldenError> {
        let (location, recorded) = (&case.location, &case.hashes.values);
        let case_file = location.show(&location.file);
        let is_stored = case.definition.golden == Origin::Stored;
        if is_stored && recorded.is_empty() {
            return Err(GoldenError::NoHashes { case: case_file });
        }

        let input =
            case.input().map_err(|error| GoldenError::Generator { case: case_file, error })?;
        let computed = |input| {
            case.reference(input).map_err(|error| {
                case.blame(&error).map_or(GoldenError::Reference(error), GoldenError::BadRow)
            })
        };
        if !is_stored {
            return Ok(Self { products: computed(&input)?, input });
        }
        let (mut actual, hashes) = (hashes::of(input.all()), case.hashes.shown.clone());
        if let Some(column) = hashes::differing(&actual, recorded).into_iter().next() {
            return Err(GoldenError::ChangedInput { column, hashes });
        }

        let (products, origin) = if case.definition.large {
            (computed(&input)?, "the scalar engine".to_owned())
        } else {
            (read_expected(case)?, location.show(&location.expected_file()))
        };
        actual.extend(hashes::of(&products));
        if let Some(column) = hashes::differing(&actual, recorded).into_iter().next() {
            return Err(GoldenError::ChangedProduct { column, origin, hashes });
        }
        if let Some(column) = hashes::differing(recorded, &actual).into_iter().next() {
            return Err(GoldenError::UnknownColumn { column, hashes });
        }
        Ok(Self { input, products })
    }
}

fn read_expected(case: &ChainCase) -> Result<Vec<Table>, GoldenError> {
    let path = case.location.expected_file();
    let file = case.location.show(&path);
    let products = match case.location.read(&path) {
        Ok(bytes) => npz::read(&bytes, case.products().map(|(_, schema)| schema))
            .map_err(|error| InputError::at(file, error)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(GoldenError::NoProducts { file });
        }
        Err(error) => Err(InputError::at(file, error)),
    };
    products.map_err(GoldenError::UnreadableProducts)
}
