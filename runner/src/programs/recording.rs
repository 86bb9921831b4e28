//! The folder of a recording.

use std::fs;
use std::path::Path;

use coincide_formats::output::{cannot_write, create_folder, require_folder};
use serde_json::json;

use super::Recording;
use crate::Stop;
use crate::store::{self, Heading, Writer};

impl Recording {
    /// Makes a `folder` ready for the launches of a `program` on a `device`, as far as a pattern of `kernels` and a
    /// `limit` for each admit them. It must be new or empty.
    pub fn create(
        folder: &Path,
        (kernels, limit): (Option<&str>, Option<u64>),
        (program, device): (&str, &str),
    ) -> Result<Self, Stop> {
        require_folder(folder, "--record")?;
        if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Stop::at(
                folder.display(),
                "--record needs a new or empty folder, and this one holds files",
            ));
        }
        create_folder(&folder.join(store::DATA_FOLDER))?;
        let folder = std::path::absolute(folder).map_err(|error| cannot_write(folder, &error))?;
        let heading = Heading {
            format: store::FORMAT,
            notice: "This folder holds the program's device code and the data that its kernels have used.".into(),
            program: program.into(),
            device: device.into(),
            kernels: kernels.map(str::to_owned),
            limit,
        };
        Writer::new(folder.clone())
            .write(store::HEADING_FILE, format!("{:#}\n", json!(heading)).as_bytes())?;
        Ok(Self { folder, limit })
    }
}
