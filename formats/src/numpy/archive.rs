//! Groups the arrays of a `.npz` or `.npy` file into tables.

use std::fs::File;

use super::columns::Arrays;
use super::error::NumpyError;
use super::golden::OFFSETS;
use super::stored::{Stored, list};
use crate::columns::{Digest, Member, Object, ReadError};

const EXTENSION: &str = ".npy";

/// The only table of a `.npy` file.
pub fn array(file: File) -> Member {
    let stored = Stored::whole_file(file);
    Member::new("", || Arrays::open(vec![stored]))
}

/// The tables of a `.npz` file: one for each array `TABLE.offsets`, and one of all other arrays.
pub fn tables(file: File) -> Result<Vec<Member>, ReadError> {
    let as_array = |mut stored: Stored| {
        stored.name = stored.name.strip_suffix(EXTENSION)?.to_owned();
        Some(stored)
    };
    let mut arrays = Vec::from_iter(list(file)?.into_iter().filter_map(as_array));
    let table =
        |stored: &Stored| Some(stored.name.strip_suffix(OFFSETS)?.strip_suffix('.')?.to_owned());
    let mut members = Vec::new();
    for name in Vec::from_iter(arrays.iter().filter_map(table)) {
        let prefix = format!("{name}.");
        let mut own: Vec<_> =
            arrays.extract_if(.., |stored| stored.name.starts_with(&prefix)).collect();
        own.iter_mut().for_each(|stored| stored.name.replace_range(..prefix.len(), ""));
        members.push(Member::new(&name, || Arrays::open(own)));
    }
    if !arrays.is_empty() {
        members.push(Member::new("", || Arrays::open(arrays)));
    }
    if members.is_empty() { Err(NumpyError::NoArrays.into()) } else { Ok(members) }
}

/// The files of an archive that are no arrays.
pub fn objects(file: File) -> Result<Vec<Object>, ReadError> {
    let object = |stored: Stored| Object {
        name: stored.name.clone(),
        digest: Box::new(move || {
            let mut reader = stored.reader();
            let digest = Digest::new("", &mut reader)?;
            stored.verify(&reader)?;
            Ok(digest)
        }),
    };
    Ok(list(file)?.into_iter().filter(|file| !file.name.ends_with(EXTENSION)).map(object).collect())
}
