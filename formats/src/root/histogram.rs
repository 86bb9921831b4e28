//! Presents a histogram or a profile as a table, so that `diff` can compare it bin by bin.
//!
//! The bins come in ROOT's own order, with the underflows and overflows. The columns differ in length.

use std::iter;

use coincide_core::table::ElementType::{self, F32, F64, I8, I16, I32, I64};

use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};
use super::records::{Key, Records};
use super::tree::{TITLE, known_part};
use crate::columns::{
    Annotations, Array, Block, Blocks, Cells, Columns, Field, Metadata, MetadataKind, ReadError,
    Words,
};

const TH1_VERSIONS: &[u16] = &[3, 4, 5, 6, 7, 8];
const AXIS_VERSIONS: &[u16] = &[6, 7, 8, 9, 10];
/// The usual values of the maximum and the minimum, and of the choice to count overflows in statistics.
const UNSET: f64 = -1111.0;
const AS_THE_PROGRAM_SAYS: i32 = 2;
const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Default)]
pub struct Histogram {
    columns: Vec<(String, Cells)>,
    settings: Annotations,
    /// The stored items of its list of fits and other functions, unless that is empty.
    pub functions: Option<Vec<u8>>,
}

/// The number of axes and the type of the bins of a class, and whether it is a profile.
fn shape(class: &str) -> Option<(usize, ElementType, bool)> {
    if let Some(axes) =
        ["TProfile", "TProfile2D", "TProfile3D"].iter().position(|&name| name == class)
    {
        return Some((axes + 1, F64, true));
    }
    let &[b'T', b'H', axes @ b'1'..=b'3', code] = class.as_bytes() else { return None };
    let types = [(b'C', I8), (b'S', I16), (b'I', I32), (b'L', I64), (b'F', F32), (b'D', F64)];
    Some((usize::from(axes - b'0'), types.into_iter().find(|&(known, _)| known == code)?.1, false))
}

impl Histogram {
    pub fn is_class(class: &str) -> bool {
        shape(class).is_some()
    }

    pub fn read(records: &Records, key: &Key) -> Result<Self, RootError> {
        let (axes, element, is_profile) =
            shape(&key.class).ok_or(Damaged("an object is no histogram"))?;
        let (bytes, mut histogram) = (records.object(key)?, Self::default());
        let (_, mut rest) = Cursor::behind_key(&bytes, key.len).part()?;
        let mut plain = if is_profile { rest.part()?.1 } else { rest.clone() };
        let mut base = if axes > 1 { plain.part()?.1 } else { plain.clone() };
        let (bins, squares) = histogram.read_th1(&mut base, axes, bytes.len())?;
        match axes {
            1 => plain = base,
            2 => base
                .skip(8)
                .and_then(|()| histogram.add_sums(&mut base, &["sumwy", "sumwy2", "sumwxy"]))?,
            _ => {
                base.part()?;
                histogram.add_sums(
                    &mut base,
                    &["sumwy", "sumwy2", "sumwxy", "sumwz", "sumwz2", "sumwxz", "sumwyz"],
                )?;
            }
        }
        let content = numbers(&mut plain, element)?;
        if content.len() != bins {
            return Err(Damaged("a histogram has the wrong number of bins"));
        }
        let squares = or_unweighted(squares, &content);
        histogram.columns.splice(..0, [("content".into(), content), ("sumw2".into(), squares)]);
        if is_profile {
            histogram.read_profile(&mut rest, axes)?;
        }
        Ok(histogram)
    }

    /// Reads what all histograms have. Returns the number of bins, and their sums of squared weights.
    fn read_th1(
        &mut self,
        cursor: &mut Cursor<'_>,
        axes: usize,
        most_bins: usize,
    ) -> Result<(usize, Cells), RootError> {
        let (version, mut th1) = known_part(cursor, "TH1", TH1_VERSIONS)?;
        self.add_setting(TITLE, th1.named()?.1, String::new());
        // The styles of its lines, areas and markers.
        (0..3).try_for_each(|_| th1.part().map(drop))?;
        let bins = th1.size()?;
        for (axis, name) in AXES.into_iter().enumerate() {
            self.read_axis(&mut th1, name, axis < axes, most_bins)?;
        }
        th1.skip(4)?;
        self.add_sums(&mut th1, &["entries", "sumw", "sumw2", "sumwx", "sumwx2"])?;
        for (name, unset) in [("maximum", UNSET), ("minimum", UNSET), ("norm factor", 0.0)] {
            self.add_setting(name, f64::from_bits(th1.u64()?), unset);
        }
        let (_contours, squares, _option) =
            (numbers(&mut th1, F64)?, numbers(&mut th1, F64)?, th1.string()?);
        self.functions = th1.list_items()?.map(<[u8]>::to_vec);
        // Entries wait in a buffer, whose first number counts them, until the axes are chosen.
        if version > 3
            && let (len @ 1.., 1..) = (th1.size()?, th1.u8()?)
        {
            let buffer = th1.take(8 * len)?;
            let entries = f64::from_bits(Cursor::new(buffer).u64()?);
            if entries > 0.0 {
                let used = (entries as usize).saturating_mul(8 * (axes + 2)).saturating_add(8);
                self.columns
                    .push(("buffer".into(), swapped(&buffer[..used.min(buffer.len())], F64)));
            }
        }
        if version >= 7 {
            self.add_setting("error option", th1.i32()?, 0);
        }
        if version >= 8 {
            self.add_setting("overflows in statistics", th1.i32()?, AS_THE_PROGRAM_SAYS);
        }
        Ok((bins, squares))
    }

    fn read_axis(
        &mut self,
        cursor: &mut Cursor<'_>,
        name: &str,
        is_used: bool,
        most_bins: usize,
    ) -> Result<(), RootError> {
        let (version, mut axis) = known_part(cursor, "TAxis", AXIS_VERSIONS)?;
        let ((_, title), _style) = (axis.named()?, axis.part()?);
        self.add_setting(&format!("{name}/{TITLE}"), title, String::new());
        if !is_used {
            return Ok(());
        }
        let (bins, low, high) =
            (axis.size()?, f64::from_bits(axis.u64()?), f64::from_bits(axis.u64()?));
        if bins > most_bins {
            return Err(Damaged("an axis has more bins than its histogram"));
        }
        let mut edges = numbers(&mut axis, F64)?;
        if edges.is_empty() {
            let width = (high - low) / bins as f64;
            edges = doubles((0..bins).map(|bin| low + bin as f64 * width).chain([high]));
        }
        self.columns.push((format!("{name}.edges"), edges));
        self.add_setting(&format!("{name}/first bin"), axis.i32()?, 0);
        self.add_setting(&format!("{name}/last bin"), axis.i32()?, 0);
        axis.skip(if version >= 8 { 2 } else { 0 })?;
        self.add_setting(&format!("{name}/shows times"), axis.u8()? != 0, false);
        self.add_setting(&format!("{name}/time format"), axis.string()?, String::new());
        if version >= 7
            && let Some(mut list) = axis.pointer()?
        {
            let (mut labels, mut places) = (Words::default(), Vec::new());
            for mut label in list.contents.list()? {
                let (_, mut label) = label.contents.part()?;
                places.push(label.object_id()?.into());
                labels.push(&label.string()?);
            }
            self.columns.push((format!("{name}.labels"), Cells::Words(labels)));
            self.columns.push((format!("{name}.labelled_bins"), doubles(places.into_iter())));
        }
        Ok(())
    }

    fn read_profile(&mut self, rest: &mut Cursor<'_>, axes: usize) -> Result<(), RootError> {
        let (weights, error_mode) = (numbers(rest, F64)?, rest.i32()?);
        self.columns.push(("error_mode".into(), doubles(iter::once(error_mode.into()))));
        self.add_sums(rest, &["least", "most"])?;
        // Early versions of the classes end sooner.
        if !rest.is_at_end() {
            let sum = ["sumwy", "sumwz", "sumwt"][axes - 1];
            self.add_sums(rest, &[sum, &format!("{sum}2")])?;
        }
        let squares = if rest.is_at_end() { doubles(iter::empty()) } else { numbers(rest, F64)? };
        let squares = or_unweighted(squares, &weights);
        self.columns.splice(2..2, [("bin_entries".into(), weights), ("bin_sumw2".into(), squares)]);
        Ok(())
    }

    fn add_sums(&mut self, cursor: &mut Cursor<'_>, names: &[&str]) -> Result<(), RootError> {
        for name in names {
            self.columns.push((format!("stats.{name}"), swapped(cursor.take(8)?, F64)));
        }
        Ok(())
    }

    /// A setting is metadata, unless it has its `usual` value.
    fn add_setting<T: PartialEq + ToString>(&mut self, key: &str, value: T, usual: T) {
        if value != usual {
            self.settings.add(key, value.to_string());
        }
    }
}

/// ROOT keeps no squares if all weights are 1, and then takes each bin's own size for its variance.
fn or_unweighted(squares: Cells, sums: &Cells) -> Cells {
    match squares.is_empty() {
        true => doubles((0..sums.len()).filter_map(|bin| Some(sums.number(bin)?.to_f64().abs()))),
        false => squares,
    }
}

/// A `TArray`.
fn numbers(cursor: &mut Cursor<'_>, element: ElementType) -> Result<Cells, RootError> {
    let len = cursor.size()?;
    Ok(swapped(cursor.take(len * element.size())?, element))
}

fn swapped(bytes: &[u8], element: ElementType) -> Cells {
    Cells::Numbers(
        element,
        bytes.chunks_exact(element.size()).flat_map(|cell| cell.iter().rev()).copied().collect(),
    )
}

fn doubles(values: impl Iterator<Item = f64>) -> Cells {
    Cells::Numbers(F64, values.flat_map(f64::to_ne_bytes).collect())
}

impl Columns for Histogram {
    fn fields(&self) -> Vec<Field> {
        self.columns
            .iter()
            .map(|(name, _)| Field { name: name.clone(), is_list: Ok(false) })
            .collect()
    }

    fn metadata(&self) -> Result<Option<Metadata>, ReadError> {
        Ok(Some(Metadata {
            kind: MetadataKind::RootTitles,
            of_table: self.settings.clone(),
            of_fields: Vec::new(),
        }))
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let arrays = picked
            .iter()
            .map(|&position| Array::new(self.columns[position].1.clone(), None))
            .collect();
        Ok(Box::new(iter::once(Ok(Block { arrays, done: 1.0 }))))
    }
}
