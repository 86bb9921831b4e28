//! Loads a conditions file, either a shipped one or a user's, and validates it.

use std::ops::RangeInclusive;
use std::path::Path;

use coincide_formats::InputError;
use coincide_formats::yaml::{Document, KeyPath};
use serde::Deserialize;

use super::cell::TYPES;
use super::conditions::{Calibration, Detector, Interval, Timing};
use super::geometry::{Geometry, Layers, Tables};

const FORMAT: u32 = 1;
/// What the fields of an id have room for.
const MAX_LAYERS: usize = 31;
const MAX_WAFER_ROWS: usize = 31;
/// No product of such constants leaves the normal floats.
const CONSTANTS: RangeInclusive<f32> = 1e-6..=1e6;

/// The first is the default, and has the geometry of every file that gives none.
const SHIPPED: [(&str, &str); 3] = [
    ("start-of-life", include_str!("../../conditions/start-of-life.yaml")),
    ("aged", include_str!("../../conditions/aged.yaml")),
    ("ageing", include_str!("../../conditions/ageing.yaml")),
];

/// The geometry and the calibration of the calorimeter.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(rename = "format")]
    _format: u32,
    geometry: Option<Geometry>,
    intervals: Vec<Interval>,
}

/// Whether `name` is a file's, and not a shipped set's.
pub fn is_path(name: &str) -> bool {
    name.contains(['.', '/'])
}

/// Why a set of conditions cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    File(#[from] InputError),
    /// `sets` lists the shipped ones, and `file` says how to name a file instead.
    #[error("there is no set `{name}`; choose from {sets}, or {file}")]
    NoSuchSet { name: String, sets: String, file: String },
}

/// A shipped set or a file; with no name, the default set.
pub fn load(name: Option<&str>) -> Result<Detector, LoadError> {
    let document = find(name.unwrap_or(SHIPPED[0].0))?;
    let File { geometry, intervals, .. } = parse(&document)?;
    let geometry = match geometry {
        Some(geometry) => geometry,
        None => parse(&find(SHIPPED[0].0)?)?.geometry.expect("the default set has a geometry"),
    };
    check_geometry(&geometry, &document.at("geometry"))?;
    check_intervals(&intervals, &geometry, &document.at("intervals"))?;
    Ok(Detector { geometry: Tables::new(&geometry), intervals })
}

fn find(name: &str) -> Result<Document, LoadError> {
    if is_path(name) {
        if Path::new(name).metadata().is_ok_and(|found| !found.is_file()) {
            return Err(InputError::at(
                name,
                "it must be a regular file, since it is read more than once",
            )
            .into());
        }
        return Ok(Document::read(name)?);
    }
    let shipped = SHIPPED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    shipped.map(|&(path, text)| Document { path: path.into(), text: text.into() }).ok_or_else(
        || {
            let sets = SHIPPED.map(|(known, _)| known).join(", ");
            let file = if Path::new(name).is_file() {
                format!("write `./{name}`")
            } else {
                "name a YAML file".into()
            };
            LoadError::NoSuchSet { name: name.to_owned(), sets, file }
        },
    )
}

fn parse(document: &Document) -> Result<File, InputError> {
    #[derive(Deserialize)]
    #[serde(expecting = "conditions, with the keys `format` and `intervals`")]
    struct Heading {
        format: u32,
    }
    document.require_format(document.parse::<Heading>()?.format, FORMAT)?;
    document.parse()
}

fn check_number(
    value: f32,
    range: &RangeInclusive<f32>,
    place: &KeyPath<'_>,
) -> Result<(), InputError> {
    let problem =
        || format!("it must be from {:e} to {:e}, not {value:?}", range.start(), range.end());
    if range.contains(&value) { Ok(()) } else { Err(place.error(problem())) }
}

fn check_length(
    given: usize,
    (needed, what): (usize, &str),
    place: &KeyPath<'_>,
) -> Result<(), InputError> {
    let problem = || format!("it needs one entry for each of the {needed} {what}, and has {given}");
    if given == needed { Ok(()) } else { Err(place.error(problem())) }
}

fn check_table(
    values: &[f32],
    length: (usize, &str),
    place: &KeyPath<'_>,
) -> Result<(), InputError> {
    check_length(values.len(), length, place)?;
    (values.iter().enumerate())
        .try_for_each(|(index, &value)| check_number(value, &CONSTANTS, &place.index(index)))
}

fn check_geometry(geometry: &Geometry, place: &KeyPath<'_>) -> Result<(), InputError> {
    check_number(geometry.wafer_size, &CONSTANTS, &place.key("wafer_size"))?;
    check_number(geometry.wafer_gap, &(0.0..=*CONSTANTS.end()), &place.key("wafer_gap"))?;
    for (key, Layers { layers, z }) in [("ee", &geometry.ee), ("hadronic", &geometry.hadronic)] {
        if *layers > MAX_LAYERS {
            return Err(place
                .key(key)
                .key("layers")
                .error(format!("an id has room for {MAX_LAYERS}, not {layers}")));
        }
        check_table(z, (*layers, "layers"), &place.key(key).key("z"))?;
    }
    let (side, place) = (geometry.wafer_types.len(), place.key("wafer_types"));
    if side % 2 == 0 || side > MAX_WAFER_ROWS {
        let rule = format!("it needs an odd number of rows, at most {MAX_WAFER_ROWS}");
        return Err(place.error(format!("{rule}, and has {side}")));
    }
    for (index, row) in geometry.wafer_types.iter().enumerate() {
        check_length(row.len(), (side, "rows"), &place.index(index))?;
        if let Some(column) = row.iter().position(|kind| !(-1..TYPES as i32).contains(kind)) {
            let problem = format!("it must be 0, 1, 2 or -1 for no wafer, not {}", row[column]);
            return Err(place.index(index).index(column).error(problem));
        }
    }
    Ok(())
}

fn check_intervals(
    intervals: &[Interval],
    geometry: &Geometry,
    all: &KeyPath<'_>,
) -> Result<(), InputError> {
    if intervals.is_empty() {
        return Err(all.error("it needs at least one interval"));
    }
    for (index, interval) in intervals.iter().enumerate() {
        let (place, lumis) = (all.index(index), interval.lumis());
        if lumis.is_empty() {
            return Err(place
                .key("last_lumi")
                .error(format!("it is before `first_lumi`, {}", lumis.start())));
        }
        for (other, earlier) in intervals[..index].iter().map(Interval::lumis).enumerate() {
            let shared = *lumis.start().max(earlier.start());
            if shared <= *lumis.end().min(earlier.end()) {
                let problem =
                    format!("it overlaps intervals[{other}]: both hold for lumi {shared}");
                return Err(place.key("first_lumi").error(problem));
            }
        }
        check_timing(interval.timing, &place.key("timing"))?;
        check_calibration(&interval.ee, &geometry.ee, &place.key("ee"))?;
        check_calibration(&interval.hadronic, &geometry.hadronic, &place.key("hadronic"))?;
    }
    Ok(())
}

fn check_timing(timing: Timing, place: &KeyPath<'_>) -> Result<(), InputError> {
    let Timing { min_son, max_son, noise_term, constant_term } = timing;
    check_number(min_son, &CONSTANTS, &place.key("min_son"))?;
    check_number(max_son, &(min_son..=*CONSTANTS.end()), &place.key("max_son"))?;
    check_number(noise_term, &CONSTANTS, &place.key("noise_term"))?;
    check_number(constant_term, &CONSTANTS, &place.key("constant_term"))
}

fn check_calibration(
    calibration: &Calibration,
    layers: &Layers,
    place: &KeyPath<'_>,
) -> Result<(), InputError> {
    let Calibration { weights, thickness, cce, noise_fc, fc_per_mip } = calibration;
    check_table(weights, (layers.layers, "layers"), &place.key("weights"))?;
    [("thickness", thickness), ("cce", cce), ("noise_fc", noise_fc), ("fc_per_mip", fc_per_mip)]
        .into_iter()
        .try_for_each(|(key, values)| check_table(values, (TYPES, "types"), &place.key(key)))
}
