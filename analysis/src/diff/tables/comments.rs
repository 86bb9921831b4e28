//! Compares the lines of two text files that were not read as rows, such as titles and comments.

use coincide_formats::columns::{Comments, DoubtfulLine};
use coincide_formats::names::counted;
use coincide_formats::text::excerpt;

use super::findings::TableFindings;

/// Records the first lines that differ, and how many are not compared.
pub fn compare(sides: [Comments; 2], are_ignored: bool, found: &mut TableFindings) {
    let remarks = sides.each_ref().map(|side| &side.remarks[..]);
    let doubtful = sides.each_ref().map(|side| &side.doubtful_lines[..]);
    if are_ignored {
        found.lines_not_compared = [0, 1].map(|side| remarks[side].len() + doubtful[side].len());
        return;
    }
    found.doubtful_lines = first_difference(doubtful, show);
    // A table that has been saved with a title is still the same table as the one without.
    match remarks.iter().any(|lines| lines.is_empty()) {
        true => found.lines_not_compared = remarks.map(<[String]>::len),
        false => found.comments = first_difference(remarks, |line| excerpt(line)),
    }
}

fn first_difference<T: PartialEq>(
    sides: [&[T]; 2],
    show: impl Fn(&T) -> String,
) -> Option<[Option<String>; 2]> {
    let mut pairs = (0..=sides[0].len()).map(|line| sides.map(|lines| lines.get(line)));
    Some(pairs.find(|[a, b]| a != b)?.map(|line| line.map(&show)))
}

fn show(line: &DoubtfulLine) -> String {
    let rows = counted(line.rows_above, "row");
    match &line.fields[..] {
        [] => format!("a blank line after {rows}"),
        fields => format!("`{}` after {rows}", excerpt(&fields.join(","))),
    }
}
