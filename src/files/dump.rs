//! `--dump`: every stage's products, as CSV.

use std::path::{Component, Path, PathBuf};

use coincide_core::table::{Schema, Table};

use super::output::{Output, create_folder};
use crate::Stop;
use crate::files::csv::EVENT;
use crate::files::csv::write::{write_events, write_header};

/// The file, in `folder`, of a product of the stage with this position. The names sort by stage.
pub fn file(folder: &Path, (position, stage): (usize, &str), product: &Schema) -> PathBuf {
    folder.join(format!("{:02}-{stage}.{}.csv", position + 1, product.name))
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
        Output::write(&file(folder, stage, table.schema()), |out| {
            write_header(out, &[EVENT, &table.schema().row], table.schema())?;
            write_events(out, table, 0, true)
        })
    };
    Output::commit_all(products.iter().map(write).collect::<Result<_, _>>()?)
}
