//! Waivers, by which a case or a project declares that a finding is intended.

use std::fmt;
use std::path::Path;

use coincide_core::backend::{CheckSet, Finding, FindingKind};
use coincide_formats::InputError;
use coincide_formats::yaml::{Document, KeyPath};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use wildmatch::WildMatch;

const FORMAT: u32 = 1;

/// A finding that is intended.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a waiver, with `kind`, `at` and `reason`")]
#[schemars(rename = "Waiver")]
pub struct Definition {
    /// The kind of finding.
    #[schemars(schema_with = "waivable_kinds")]
    kind: FindingKind,
    /// Its place, as FILE:LINE or FILE:*. FILE is a pattern for the end of a path.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    /// The other place of a race.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    with: Option<String>,
    /// A pattern for the kernel that was running.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    /// A pattern for the function that has the finding's line, or both lines of a race.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    /// A pattern for the variable or the buffer of a race or an overrun.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    variable: Option<String>,
    /// Why the finding is intended.
    reason: String,
}

/// The waivers of a project.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    /// The version of the format, which is 1.
    #[serde(rename = "format")]
    _format: u32,
    /// The findings that the project accepts.
    waive: Option<Vec<Definition>>,
}

fn waivable_kinds(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"enum": Vec::from_iter(CheckSet::KINDS.into_iter().filter(|&kind| can_be_waived(kind)))})
}

/// Refuses a key with no value. Otherwise it would count as left out, and so match everything.
pub(crate) fn given<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    String::deserialize(value).map(Some)
}

impl Definition {
    /// The narrowest waiver that covers `finding`, if there can be one. Its reason is left to the user.
    pub fn covering(finding: &Finding) -> Option<Self> {
        let mut places = finding.places().iter().map(|mark| format!("{}:{}", mark.file, mark.line));
        let (at, with) = (places.next(), places.next());
        let (kernel, variable) = (finding.kernel.clone(), finding.variable.clone());
        let is_possible = can_be_waived(finding.kind) && (at.is_some() || kernel.is_some());
        is_possible.then_some(Self {
            kind: finding.kind,
            at,
            with,
            kernel,
            function: None,
            variable,
            reason: String::new(),
        })
    }

    /// Keeps only the names of its files, so that it still applies after those are moved.
    pub fn drop_folders(&mut self) {
        for place in [&mut self.at, &mut self.with].into_iter().flatten() {
            *place = place.rsplit('/').next().unwrap_or_default().to_owned();
        }
    }
}

/// As one line of YAML.
impl fmt::Display for Definition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, at, with, kernel, function, variable, reason } = self;
        write!(formatter, "{{kind: {kind}")?;
        let values = [at, with, kernel, function, variable]
            .map(Option::as_ref)
            .into_iter()
            .chain([Some(reason)]);
        for (key, value) in
            ["at", "with", "kernel", "function", "variable", "reason"].into_iter().zip(values)
        {
            value
                .into_iter()
                .try_for_each(|value| write!(formatter, ", {key}: {}", serde_json::json!(value)))?;
        }
        formatter.write_str("}")
    }
}

/// Whether a case can pass with a finding of this `kind`.
pub fn can_be_waived(kind: FindingKind) -> bool {
    !matches!(kind, FindingKind::Mismatch | FindingKind::Hang)
}

/// Excuses one kind of finding at some places.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    /// The kind of finding.
    pub kind: FindingKind,
    at: Option<Place>,
    with: Option<Place>,
    kernel: Option<String>,
    function: Option<String>,
    variable: Option<String>,
    /// Why the finding is intended.
    pub reason: String,
    /// Which waiver it is, as in "waiver 2 of case.yaml".
    pub name: String,
}

/// A pattern for the end of a path, and a line unless any will do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Place {
    file: String,
    line: Option<u32>,
}

/// Reads a project's waivers from the YAML file at `path`.
pub fn read_file(path: &str) -> Result<Vec<Waiver>, InputError> {
    #[derive(Deserialize)]
    #[serde(expecting = "`format: 1`, and the list of waivers under `waive`")]
    struct Heading {
        format: u32,
    }
    let document = Document::read(path)?;
    document.require_format(document.parse::<Heading>()?.format, FORMAT)?;
    read_all(&document.parse::<File>()?.waive.unwrap_or_default(), &document)
}

pub(super) fn read_all(
    given: &[Definition],
    document: &Document,
) -> Result<Vec<Waiver>, InputError> {
    let read = |(index, given)| {
        let name = format!("waiver {} of {}", index + 1, document.path);
        Waiver::new(given, name, &document.at("waive").index(index))
    };
    given.iter().enumerate().map(read).collect()
}

impl Waiver {
    fn new(given: &Definition, name: String, place: &KeyPath<'_>) -> Result<Self, InputError> {
        let Definition { kind, at, with, kernel, function, variable, reason } = given.clone();
        let read = |key, text: Option<String>| {
            let bad = || place.key(key).error("write it as FILE:LINE, or as FILE:* for any line");
            text.map(|text| Place::parse(&text).ok_or_else(bad)).transpose()
        };
        let (at, with) = (read("at", at)?, read("with", with)?);
        let patterns = [("kernel", &kernel), ("function", &function), ("variable", &variable)];
        let empty =
            patterns.into_iter().find(|(_, it)| it.as_ref().is_some_and(|it| it.trim().is_empty()));
        let (key, problem) = match kind {
            _ if let Some((key, _)) = empty => (key, "it is empty"),
            FindingKind::Mismatch => ("kind", "a mismatch cannot be waived; give a tolerance"),
            FindingKind::Hang => ("kind", "a hang cannot be waived, since it leaves no result"),
            _ if at.is_none() && (with.is_some() || kernel.is_none() && function.is_none()) => {
                ("at", "say where the finding is, with `at`, `kernel` or `function`")
            }
            _ if with.is_some() && kind != FindingKind::Race => {
                ("with", "only a race has another side")
            }
            _ if reason.trim().is_empty() => ("reason", "say why the finding is meant"),
            _ => return Ok(Self { kind, at, with, kernel, function, variable, reason, name }),
        };
        Err(place.key(key).error(problem))
    }

    /// Whether `finding` fits all that it says.
    pub fn covers(&self, finding: &Finding) -> bool {
        let fits = |pattern: &Option<String>, name: &Option<String>| {
            pattern.as_ref().is_none_or(|pattern| {
                name.as_ref().is_some_and(|name| WildMatch::new(pattern).matches(name))
            })
        };
        let (lines, places) = (finding.lines(), finding.places());
        let is_there = match (&self.at, &self.with, places.first().zip(places.last())) {
            (None, ..) => true,
            (Some(at), Some(with), Some((one, other))) => {
                let [one, other] = [one, other].map(|mark| (&*mark.file, mark.line));
                at.has(one) && with.has(other) || at.has(other) && with.has(one)
            }
            (Some(at), ..) => lines.iter().any(|&line| at.has(line)),
        };
        finding.kind == self.kind
            && is_there
            && fits(&self.kernel, &finding.kernel)
            && fits(&self.variable, &finding.variable)
            && (self.function.is_none()
                || !places.is_empty()
                    && places.iter().all(|mark| fits(&self.function, &mark.within)))
    }

    /// Whether it names one line of a race and not the other. It then stands for a single race.
    pub fn is_one_sided(&self) -> bool {
        self.kind == FindingKind::Race
            && self.with.is_none()
            && self.at.as_ref().is_some_and(|at| at.line.is_some())
    }

    /// Whether it needs to know which function each line of a finding is in.
    pub fn names_a_function(&self) -> bool {
        self.function.is_some()
    }

    /// Whether it can cover a finding, and leave out another at the same lines.
    pub fn depends_on_names(&self) -> bool {
        self.kernel.is_some() || self.variable.is_some()
    }
}

impl Place {
    fn parse(text: &str) -> Option<Self> {
        let (file, line) = text.rsplit_once(':').filter(|(file, _)| !file.is_empty())?;
        Some(Self {
            file: file.into(),
            line: if line == "*" { None } else { Some(line.parse().ok()?) },
        })
    }

    fn has(&self, (file, line): (&str, u32)) -> bool {
        let pattern = WildMatch::new(self.file.trim_start_matches("./"));
        let mut starts = file.match_indices('/').map(|(at, _)| at + 1).chain([0]);
        self.line.is_none_or(|own| own == line)
            && (Path::new(file).ends_with(&self.file)
                || starts.any(|start| pattern.matches(&file[start..])))
    }
}
