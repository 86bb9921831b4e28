//! Writes the products of every stage to files, for `--dump`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use coincide_core::table::{Schema, Table};
use coincide_formats::InputError;
use coincide_formats::output::{Output, cannot_write, create_folder};
use coincide_formats::product;
use coincide_formats::sink::Format;

/// The path in `folder` for a product of the stage at `position`. The names sort by stage.
pub fn file(
    folder: &Path,
    (position, stage): (usize, &str),
    product: &Schema,
    format: Format,
) -> PathBuf {
    folder.join(format!("{:02}-{stage}.{}.{}", position + 1, product.name, format.extension()))
}

/// The folder below `root` for a case on a backend, whatever path the case was named by.
pub fn folder(root: &Path, case: &str, backend: &str) -> PathBuf {
    let parts = Path::new(case).components().map(|part| match part {
        Component::Normal(name) => name,
        Component::ParentDir => "parent".as_ref(),
        _ => "".as_ref(),
    });
    root.join(parts.collect::<PathBuf>()).join(backend.replace([':', '/'], "-"))
}

/// The files in `folder` that are named as [`file`] names them.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_dumped = |name: &str| {
        let (position, rest) = name.split_once('-')?;
        let (stage_and_table, extension) = rest.rsplit_once('.')?;
        let is_position = position.len() == 2 && position.bytes().all(|byte| byte.is_ascii_digit());
        let is_written = Format::ALL.iter().any(|format| format.extension() == extension);
        Some(is_position && stage_and_table.contains('.') && is_written)
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let dumped =
        entries.filter(|entry| entry.file_name().to_str().and_then(is_dumped) == Some(true));
    dumped.map(|entry| entry.path()).collect()
}

/// Removes an earlier dump from the [`folder`] of a case. If the case now stops early or is skipped,
/// the old products of its later stages would pass for new ones.
pub(crate) fn clear(folder: &Path) -> Result<(), InputError> {
    let remove = |file: &PathBuf| fs::remove_file(file).map_err(|error| cannot_write(file, &error));
    files_in(folder).iter().try_for_each(remove)
}

/// Writes the `products` of one stage as CSV files in `folder`.
pub(crate) fn write(
    folder: &Path,
    stage: (usize, &str),
    products: &[Table],
) -> Result<(), InputError> {
    create_folder(folder)?;
    let write = |table: &Table| {
        let (schema, format) = (table.schema(), Format::Csv);
        let mut sink = product::create(&file(folder, stage, schema, format), format, schema)?;
        product::write(&mut sink, table, product::in_event_order(table), |event| event as i128)?;
        sink.finish()
    };
    Output::commit_all(products.iter().map(write).collect::<Result<_, _>>()?)
}
