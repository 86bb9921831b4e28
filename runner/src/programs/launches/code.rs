//! A launch's code, as files of a recording and as a program for a device.

use std::fs;
use std::path::Path;

use coincide_core::program::{CompileOptions, Headers, Language, Math};
use coincide_sim::direct::capture::{Capture, OpenClUnit, Origin, Traits};

use super::Omission;
use crate::store::Digest;

/// The folder of a recording that holds its code.
const CODE_FOLDER: &str = "code";

/// One source and all that it includes.
pub struct Code {
    pub language: Language,
    /// Each file's path in a recording, and its text. The source comes first.
    pub files: Vec<(String, String)>,
    /// The folders in a recording that are searched for headers.
    pub include: Vec<String>,
    pub flags: Vec<String>,
}

impl Code {
    pub fn of(capture: &Capture<'_>, traits: &Traits) -> Result<Self, Omission> {
        match &capture.description.origin {
            Origin::OpenCl { units, .. } => Self::of_unit(&units[0]),
            Origin::Ptx(_) => {
                let text = traits.ptx.as_deref().unwrap_or_default().to_owned();
                let path = format!("{CODE_FOLDER}/{}.ptx", short_hash(&text));
                Ok(Self {
                    language: Language::Ptx,
                    files: vec![(path, text)],
                    include: Vec::new(),
                    flags: Vec::new(),
                })
            }
        }
    }

    /// What a case names whose code cannot be stored.
    pub fn nothing() -> Self {
        let files = vec![(format!("{CODE_FOLDER}/nothing.cl"), String::new())];
        Self { language: Language::OpenCl, files, include: Vec::new(), flags: Vec::new() }
    }

    fn of_unit(
        OpenClUnit { text, flags, folders, headers }: &OpenClUnit,
    ) -> Result<Self, Omission> {
        // The headers that the program has given come first, and of two with one name the first counts.
        let mut found = Vec::from_iter(
            headers.iter().rev().map(|(name, text)| (format!("0/{name}"), text.clone())),
        );
        let folders =
            Vec::from_iter(folders.iter().filter_map(|folder| fs::canonicalize(folder).ok()));
        let mut options = CompileOptions::default();
        (options.include, options.flags) = (folders.clone(), flags.clone());
        let all_text = headers.iter().fold(text.clone(), |all, (_, header)| all + "\n" + header);
        for file in Headers::of(&all_text, &options).files() {
            let stray = || Omission::Header(file.clone());
            let text = String::from_utf8_lossy(&fs::read(file).map_err(|_| stray())?).into_owned();
            let within = (1..)
                .zip(&folders)
                .filter_map(|(number, folder)| Some((number, file.strip_prefix(folder).ok()?)));
            let copies = Vec::from_iter(
                within.map(|(number, name)| (format!("{number}/{}", name.display()), text.clone())),
            );
            if copies.is_empty() && is_read_from_outside(&all_text, file) {
                return Err(stray());
            }
            found.extend(copies);
        }
        let stem = format!("{CODE_FOLDER}/{}", short_hash(&format!("{text}{found:?}")));
        let is_used =
            |number: &usize| found.iter().any(|(path, _)| path.starts_with(&format!("{number}/")));
        let include =
            (0..=folders.len()).filter(is_used).map(|number| format!("{stem}/{number}")).collect();
        let copies = found.into_iter().map(|(path, text)| (format!("{stem}/{path}"), text));
        let files = [(format!("{stem}.cl"), text.clone())].into_iter().chain(copies).collect();
        Ok(Self { language: Language::OpenCl, files, include, flags: flags.clone() })
    }

    /// The options that compile it, once its files lie in `folder`.
    pub fn options(&self, folder: &Path) -> CompileOptions {
        let mut options = CompileOptions::default();
        if self.language == Language::OpenCl {
            (options.math, options.flags) = (Math::Native, self.flags.clone());
            options.include = self.include.iter().map(|own| folder.join(own)).collect();
        }
        options
    }
}

/// The search for headers also finds files in the working folder, which the simulator's compiler does not read. Any
/// other file outside the program's folders is named by a full path, or by one that leads out of them.
fn is_read_from_outside(text: &str, file: &Path) -> bool {
    let in_working_folder = std::env::current_dir().is_ok_and(|folder| file.starts_with(folder));
    !in_working_folder || text.contains("../") || text.contains(&*file.to_string_lossy())
}

fn short_hash(text: &str) -> String {
    Digest::of(text.as_bytes()).to_string()[..16].to_owned()
}
