//! Writes a user's case, or one launch of it, so that it needs no file outside its folder.

use std::fs;
use std::path::Component;

use coincide_core::table::{ElementType, Table};
use coincide_formats::numpy::npy;
use coincide_formats::yaml;
use coincide_runner::Stop;
use coincide_runner::case::kernel::definition::{
    self, Definition, Expectation, ExpectationOrAgree, Words,
};
use coincide_runner::case::kernel::{Array, Contents, Home, KernelSource};
use coincide_runner::case::{KernelCase, waiver};
use coincide_runner::check::quoted;

use super::folder::StagedFolder;
use super::sources::{self, CopiedSource};

/// The bytes of each of a case's buffers.
pub type BufferContents = Vec<Vec<u8>>;

/// A launch that goes wrong alone.
pub struct IsolatedLaunch<'a> {
    pub launch: usize,
    /// The buffers before all launches, and before this one.
    pub initial: BufferContents,
    pub before: &'a BufferContents,
    /// The buffers that show the difference, by index, with their correct contents after the
    /// launch.
    pub after: Vec<(usize, Vec<u8>)>,
}

/// Writes the case, and says in a few words what it holds. `expected` has the answer to each of the
/// case's expectations.
pub fn write(
    (case, source_file): (&KernelCase, &KernelSource),
    expected: &[Option<Table>],
    excerpt: Option<IsolatedLaunch<'_>>,
    description: String,
    folder: &StagedFolder,
) -> Result<String, Stop> {
    let mut definition: Definition = case.document.parse()?;
    let CopiedSource { path, include, flags } =
        sources::copy(source_file, definition.defines.values(), folder)?;
    definition.options = Words(flags.iter().map(|flag| quoted(flag).into_owned()).collect());
    definition.waive.iter_mut().for_each(waiver::Definition::drop_folders);
    definition.keep_only(source_file.language);
    (definition.source, definition.include) = (Words(vec![path]), Words(include));
    (definition.description, definition.large) = (description, false);

    let home = |index: usize| {
        if let Home::Within { buffer, .. } = case.arrays[index].home { buffer } else { index }
    };
    let has_pointers = |buffer: usize| {
        let is_pointing = |array: &Array| matches!(&array.contents, Some(Contents::Struct(fields)) if !fields.pointers.is_empty());
        (0..case.arrays.len())
            .any(|index| home(index) == buffer && is_pointing(&case.arrays[index]))
    };
    // A file cannot hold pointers, so a buffer that has any must be as the case made it.
    let excerpt = excerpt.filter(|one| {
        (0..case.arrays.len())
            .all(|index| !has_pointers(index) || one.initial[index] == one.before[index])
    });
    let save = |name: String, element: ElementType, bytes: &[u8]| {
        let mut file = Vec::new();
        npy::write(&mut file, element, bytes).map_err(|error| Stop::Failed(error.to_string()))?;
        folder.write(&name, &file).map(|()| Some(name))
    };

    let written = definition.buffers.values_mut().chain(definition.views.values_mut());
    for ((index, array), written) in case.arrays.iter().enumerate().zip(written) {
        let contents = match (&excerpt, &array.contents) {
            (Some(excerpt), _) if !has_pointers(home(index)) => {
                Some(&excerpt.before[index]).filter(|_| !array.is_view())
            }
            (_, Some(Contents::Bytes(bytes))) => Some(bytes),
            _ => continue,
        };
        let file = contents
            .map(|bytes| save(format!("{}.npy", file_stem(index, array)), array.element, bytes));
        let len =
            written.len.take().or(array.len.map(|len| len.to_string())).filter(|_| array.is_view());
        *written = definition::Array {
            element: Some(array.element.to_string()),
            len,
            file: file.transpose()?.flatten(),
            symbol: written.symbol.take(),
            of: written.of.take(),
            offset: written.offset,
            access: written.access,
            ..definition::Array::default()
        };
    }

    let answer = |index: usize, bytes: &[u8]| {
        let array = &case.arrays[index];
        save(format!("{}.expected.npy", file_stem(index, array)), array.element, bytes)
    };
    let first = excerpt.as_ref().map_or(0, |excerpt| excerpt.launch);
    definition.drop_launches(first);
    let after = excerpt.iter().flat_map(|excerpt| &excerpt.after);
    let after: Vec<_> = after.filter(|(index, _)| !has_pointers(*index)).collect();
    if after.is_empty() {
        for ((expectation, expected), ExpectationOrAgree(written)) in
            case.expectations.iter().zip(expected).zip(definition.expect.values_mut())
        {
            if let Some(values) = expected.as_ref().and_then(|table| table.columns().next()) {
                (written.values, written.agree) = (None, false);
                written.file = answer(expectation.array, values.bytes)?;
            }
        }
    } else {
        definition.launches.truncate(1);
        definition.expect.clear();
        for (index, bytes) in after {
            let written = Expectation { file: answer(*index, bytes)?, ..Expectation::default() };
            definition.expect.insert(case.arrays[*index].name.clone(), ExpectationOrAgree(written));
        }
    }
    folder.write("case.yaml", yaml::to_sparse_string(&definition)?.as_bytes())?;
    Ok(match (definition.launches.len(), case.launches.len()) {
        (_, 1) => "the launch, with its source and data".into(),
        (kept, all) => format!("{kept} of the {all} launches, with the source and data"),
    })
}

/// Copies a case of a recording, with just the files that it needs.
pub fn copy_recorded(case: &KernelCase, folder: &StagedFolder) -> Result<String, Stop> {
    let inputs = case.arrays.iter().filter_map(Array::stored);
    let mut files = Vec::from_iter(
        case.recorded.iter().flat_map(|it| it.hashes.keys()).map(|name| case.location.beside(name)),
    );
    for stored in inputs.chain(case.recorded_outputs().map(|(_, output)| &output.stored)) {
        files.extend(stored.piece_files()?.into_iter().chain([stored.file.clone()]));
    }
    files.extend(
        case.recorded_outputs()
            .flat_map(|(_, output)| &output.parts)
            .filter_map(|part| part.file.clone()),
    );
    for file in files {
        let name = file.strip_prefix(case.location.beside("")).ok();
        let name =
            name.filter(|name| name.components().all(|part| matches!(part, Component::Normal(_))));
        let name = name.ok_or_else(|| Stop::at(file.display(), "it lies outside its recording"))?;
        folder.write(name, &fs::read(&file).map_err(|error| Stop::at(file.display(), error))?)?;
    }
    folder.write("case.yaml", case.document.text.as_bytes())?;
    Ok("the launch, with its code and data".into())
}

/// A safe and unique file name. An array's name may be any text, and two may differ only in case.
fn file_stem(index: usize, array: &Array) -> String {
    let name = array.name.chars().filter(|next| next.is_ascii_alphanumeric() || *next == '_');
    format!("{}-{}", index + 1, name.take(64).collect::<String>())
}
