//! Waivers, by which a case declares that a finding is intended.

use std::path::{Path, PathBuf};

use coincide_core::backend::{Finding, FindingKind};
use coincide_formats::InputError;
use coincide_formats::yaml::{Document, KeyPath};
use serde::{Deserialize, Serialize};

/// A waiver as it is written in a case.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    kind: FindingKind,
    at: String,
    reason: String,
}

impl Definition {
    /// Keeps only the file's name in `at`, so that the waiver still applies after the file is
    /// moved.
    pub fn drop_folders(&mut self) {
        self.at = self.at.rsplit('/').next().unwrap_or_default().to_owned();
    }
}

/// Excuses one kind of finding at one line of a source.
pub struct Waiver {
    kind: FindingKind,
    file: PathBuf,
    line: u32,
    /// Why the finding is intended.
    pub reason: String,
}

pub(super) fn read_all(
    given: &[Definition],
    document: &Document,
) -> Result<Vec<Waiver>, InputError> {
    let read = |(index, given)| Waiver::new(given, &document.at("waive").index(index));
    given.iter().enumerate().map(read).collect()
}

impl Waiver {
    fn new(given: &Definition, place: &KeyPath<'_>) -> Result<Self, InputError> {
        let site = given.at.rsplit_once(':').filter(|(file, _)| !file.is_empty());
        let (file, line) = (site.and_then(|(file, line)| Some((file.into(), line.parse().ok()?))))
            .ok_or_else(|| place.key("at").error("write it as FILE:LINE"))?;
        if given.kind == FindingKind::Mismatch {
            return Err(place.key("kind").error("a mismatch cannot be waived; give a tolerance"));
        }
        if given.kind == FindingKind::Hang {
            return Err(place
                .key("kind")
                .error("a hang cannot be waived, since it leaves no result"));
        }
        if given.reason.trim().is_empty() {
            return Err(place.key("reason").error("say why the finding is meant"));
        }
        Ok(Self { kind: given.kind, file, line, reason: given.reason.clone() })
    }

    /// Whether it excuses `finding`. The waiver may name any line that the finding involves, and
    /// any tail of that file's path.
    pub fn covers(&self, finding: &Finding) -> bool {
        let marks = finding.marks.iter().map(|mark| (&mark.file, mark.line));
        let mut lines = marks.chain(finding.file.as_ref().zip(finding.line));
        finding.kind == self.kind
            && lines.any(|(file, line)| line == self.line && Path::new(file).ends_with(&self.file))
    }
}
