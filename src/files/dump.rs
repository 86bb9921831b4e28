//! `--dump`: every stage's products.

use std::path::{Component, Path, PathBuf};

use coincide_core::table::{Schema, Table};

use super::output::{Output, create_folder};
use super::product;
use super::sink::Format;
use crate::Stop;

/// The file, in `folder`, of a product of the stage with this position. The names sort by stage.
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

pub fn write(folder: &Path, stage: (usize, &str), products: &[Table]) -> Result<(), Stop> {
    create_folder(folder)?;
    let write = |table: &Table| {
        let (schema, format) = (table.schema(), Format::Csv);
        let mut sink = product::create(&file(folder, stage, schema, format), format, schema)?;
        product::write(&mut sink, table, product::in_event_order(table), |event| event as i128)?;
        sink.finish()
    };
    Output::commit_all(products.iter().map(write).collect::<Result<_, _>>()?)
}
