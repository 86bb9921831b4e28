use std::path::Path;

use coincide_core::compare::compare;
use coincide_core::table::{Column, Schema};
use proptest::prelude::*;
use similar_asserts::assert_eq;

use super::{AnyTable, Text};
use crate::InputError;
use crate::columns::{Array, Columns};
use crate::input::Sources;
use crate::input::chunk::Events;
use crate::mapping::Picks;
use crate::source::Source;

/// A table with required, optional and labelled columns.
fn tracks() -> Schema {
    const QUALITIES: &[&str] = &["bad", "dup", "loose", "strict", "tight", "highPurity"];
    let measured = ["z", "ez", "pt"].map(Column::new::<f32>);
    let hits = Column::new::<i32>("hits").optional();
    let quality = Column::new::<i32>("quality").optional().with_labels(QUALITIES);
    Schema::new("input", "track", measured.into_iter().chain([hits, quality]))
}

const CLEAN: &str = "event,z,ez,pt\n7,-1.5,0.01,2\n7,0.25,0.02,3\n3,4,0.5,1.125\n";

fn parse(bytes: impl AsRef<[u8]>) -> Result<Events, InputError> {
    let text: &[u8] = bytes.as_ref().to_vec().leak();
    let open = |_: &Path| Ok(Source::embedded("in.csv".into(), text));
    let sources = Sources::open(Path::new("in.csv"), &tracks(), &Picks::default(), open)?;
    Ok(sources.stream()?.whole()?.files.remove(0))
}

#[test]
fn rows_are_grouped_by_event_in_order_of_first_appearance() {
    let events = parse("event,z,ez,pt\n9,1,1,1\n-2,2,1,1\n9,3,1,1\n").unwrap();
    assert_eq!((events.ids, events.event_of_row), (vec![9, -2], vec![0, 1, 0]));
    assert_eq!(events.table.offsets(), [0, 2, 3]);
    assert_eq!(events.table.column::<f32>("z").unwrap(), [1.0, 3.0, 2.0]);
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: Vec<Vec<u8>> = vec![
        format!("\u{feff}{CLEAN}").into(),
        utf16(&format!("\u{feff}{CLEAN}")),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",\n\n  \n").into(),
        CLEAN.replace(',', ";").replace('.', ",").into(),
        CLEAN.replace(',', "\t").into(),
        CLEAN.replace(',', "   ").into(),
        CLEAN.replace(',', " , ").to_uppercase().into(),
        CLEAN.replace("7,", "7.00,").replace("\n3,", "\n3.0e+00,").replace('-', "\u{2212}").into(),
        CLEAN.trim_end().into(),
        format!("# {CLEAN}#3,1,1,1\n").into(),
        format!("Tracks by event\nRun 316187 lumi 12 fill 6666\n{CLEAN}").into(),
        format!("# {CLEAN}").replace(',', " ").replace("pt\n", "pt\n# z and ez in cm, pt in GeV, event from 0\n").into(),
        format!("Tracks: event z ez pt\n# made 2026\n\n{CLEAN}# the end, at last, of, this\n").into(),
        [b"Z\xfcrich run\n", CLEAN.as_bytes()].concat(),
        ",pt,\"z\",note,event,ez\n0,2,\"-1.5\",\"a,\nb\",7,0.01\n1,3,0.25,,7,0.02\n2,1.125,4,x,3,0.5\n".into(),
    ];
    let clean = parse(CLEAN).unwrap();
    for variant in variants {
        let shown = String::from_utf8_lossy(&variant);
        let events = parse(&variant).unwrap_or_else(|error| panic!("{error}\n{shown}"));
        assert_eq!(compare(&clean.table, &events.table), None, "{shown}");
        assert_eq!(events.ids, [7, 3], "{shown}");
    }
}

#[test]
fn threads_that_share_a_block_keep_its_order_its_lines_and_its_checks() {
    const ROWS: u64 = 150_000;
    let rows: String =
        (0..ROWS).map(|row| format!("{};{row},5;1;1;3\n\n# note\n", row / 7)).collect();
    let text = format!("event;z;ez;pt;run\n{rows}");
    let events = parse(&text).unwrap();
    let z = events.table.column::<f32>("z").unwrap();
    assert!(z.iter().copied().eq((0..ROWS).map(|row| row as f32 + 0.5)));
    assert!(events.places.iter().copied().eq((0..ROWS).map(|row| 2 + 3 * row)));
    for (row, problem) in
        [("0;x;1;1;3", "not a number"), ("0;1.5;1;1;3", "`0,5`"), ("0;1;1;1;4", "run 4")]
    {
        let refusal = parse(format!("{text}{row}\n{rows}")).unwrap_err().to_string();
        assert!(refusal.starts_with("in.csv:450002: ") && refusal.contains(problem), "{refusal}");
    }
}

#[test]
fn rows_and_line_numbers_survive_the_ends_of_blocks() {
    // Most line ends are inside quotes, so some block ends in one.
    let note = format!("\"{}\"", "é\r\n".repeat(999));
    let rows: String = (0..800).map(|row| format!("{},{row},1,1,{note}\r\n", row / 7)).collect();
    let text = format!("event,z,ez,pt,note\r\n{rows}");
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let events = parse(bytes).unwrap();
        assert!(
            events
                .table
                .column::<f32>("z")
                .unwrap()
                .iter()
                .copied()
                .eq((0..800).map(|row| row as f32))
        );
        assert!(events.places.iter().copied().eq((0..800).map(|row| 2 + 1000 * row)));
    }
    let refusal = parse(text + "0,x,1,1,").unwrap_err().to_string();
    assert_eq!(refusal, "in.csv:800002: column `z`: `x` is not a number");
}

#[test]
fn reading_stops_at_the_first_row_beyond_a_limit() {
    let first_events = |events, max_rows| {
        let text =
            "event,z,ez,pt\n1,1,1,1\n2,2,1,1\n1,3,1,1\n".to_owned() + &"3,4,1,1\n".repeat(200_000);
        let text: &[u8] = (text + "damaged").leak().as_bytes();
        let text = if events == 1 { &text[..text.len() - 7] } else { text };
        let open = |_: &Path| Ok(Source::embedded("in.csv".into(), text));
        let sources = Sources::open(Path::new("in.csv"), &tracks(), &Picks::default(), open)?;
        sources.stream()?.first_events(events, max_rows, "too many")
    };
    assert_eq!(first_events(1, 2).unwrap().table.column::<f32>("z").unwrap(), [1.0, 3.0]);
    assert_eq!(first_events(3, 4).err().unwrap().to_string(), "in.csv:6: too many");
}

#[test]
fn quality_is_a_number_or_a_name() {
    let events = parse("event,z,ez,pt,quality\n0,1,1,1,highpurity\n0,1,1,1,2\n").unwrap();
    assert_eq!(events.table.column::<i32>("quality").unwrap(), [5, 2]);
    assert_eq!(events.table.column::<i32>("hits"), None);
}

#[test]
fn bad_files_are_refused_with_the_line_and_the_cause() {
    let header = "event,z,ez,pt\n";
    let refusals = [
        ("".into(), "1: the file is empty; the header must name event, z, ez, pt"),
        (
            "title\nevent,z,dz,pt\n0,1,1,1\n".into(),
            "2: there is no column `ez` among `event`, `z`, `dz`, `pt`; the header must name event, z, ez, pt; --map picks columns",
        ),
        ("event,z,ez,Z,pt\n".into(), "1: fields 2 and 4 are both called `z`"),
        (format!("{header}\n\n0,1,abc,1\n"), "4: column `ez`: `abc` is not a number"),
        (format!("{header}0,,1,1\n"), "2: column `z`: the field is empty, and must be a number"),
        (format!("{header}0,1e50,1,1\n"), "2: column `z`: `1e50` is outside the range of f32"),
        (format!("{header}0.5,1,1,1\n"), "2: column `event`: `0.5` is not a whole number"),
        (format!("{header}#N/A,1,1,1\n"), "2: column `event`: `#N/A` is not a whole number"),
        (
            format!("{header}1.23457E+11,1,1,1\n"),
            "2: column `event`: `1.23457E+11` has lost digits; write it out in full",
        ),
        (format!("{header}0,1,1,1\n0,1"), "3: the header has 4 fields and this row has 2: `0,1`"),
        (
            format!("{header}0,1,5,1,1\n"),
            "2: the header has 4 fields and this row has 5: `0,1,5,1,1`",
        ),
        (
            format!("{header}0,\"1,250\",1,1\n"),
            "2: the comma in `1,250` may mark decimals or thousands; use a decimal point",
        ),
        (
            "event;z;ez;pt\n1.000;0,5;1;1\n".into(),
            "2: column `z`: `0,5` and the earlier `1.000` have different decimal marks; use one, and do not group thousands",
        ),
        (
            "event,z,ez,pt,note\n0,1,1,1,\"a\n0,2,1,1,b\n".into(),
            "2: a quote is opened here and not closed",
        ),
        (
            "id,event,z,ez,pt\n#4,0,1,1,1\n".into(),
            "2: this may be a comment or a row; delete it, or put its first field in quotes",
        ),
        (
            "event,z,ez,pt,note\n0,1,1,1,\"a\n0,2,1,1,\"b\n".into(),
            "2: a field quoted here goes on after its closing quote: `b`",
        ),
        (
            format!("{header}0,\"1\"2,1,1\n"),
            "2: a field quoted here goes on after its closing quote: `2`",
        ),
        (
            format!("{header}#N/A,#N/A,#N/A,#N/A\n"),
            "2: column `event`: `#N/A` is not a whole number",
        ),
        (format!("{header}#NV,1,1,1\n"), "2: column `event`: `#NV` is not a whole number"),
        (
            format!("{header}0,,,1\n{header}0,1,1,1\n"),
            "2: column `z`: the field is empty, and must be a number",
        ),
        (format!("0,1,1,1\n{header}0,1,1,1\n"), "1: this row of numbers comes before the header"),
        (
            "event,z,ez,pt,quality\n0,1,1,1,6\n".into(),
            "2: column `quality`: `6` is not a number from 0 to 5 or one of bad, dup, loose, strict, tight, highPurity",
        ),
        (
            format!("{header}0,1,1,1\n,,,\n0,1,1,1\n"),
            "3: every field of this row is empty; delete the line, or write `nan` for each missing value",
        ),
        (
            "event z ez pt\n0 1 1 1\n   \n".into(),
            "3: this line may be blank or a row of missing values; delete it, or write `nan` for each",
        ),
        (
            format!("{header}#1,1,1,1\n#2,1,1,1\n"),
            " every row starts with `#`, which makes it a comment; remove the `#`",
        ),
        (
            "0,1,1,1,muon\nevent,z,ez,pt,kind\n0,1,1,1,pion\n".into(),
            "1: this row of numbers comes before the header",
        ),
        ("root\0\0".into(), " it is a ROOT file, not text"),
    ];
    for (text, message) in refusals {
        assert_eq!(parse(&text).unwrap_err().to_string(), format!("in.csv:{message}"));
    }
}

/// The table as `diff` reads it: its columns as `name=cell,cell`, and then its titles and comments.
fn any_table(text: &'static str) -> Result<String, InputError> {
    let table = Box::new(AnyTable::new(Text::new("in.csv", text.as_bytes(), None)?)?);
    let (fields, remarks) = (table.fields(), table.comments());
    let block = table.read(&Vec::from_iter(0..fields.len())).unwrap().next().unwrap();
    let (block, remarks) = (block.map_err(|error| error.in_table(""))?, remarks.take().remarks);
    let columns = fields.iter().zip(&block.arrays).map(|(field, Array { cells, .. })| {
        format!(
            "{}={}",
            field.name,
            Vec::from_iter((0..cells.len()).map(|row| cells.show(row))).join(",")
        )
    });
    Ok(Vec::from_iter(columns.chain(remarks.iter().map(|remark| format!("({remark})")))).join(" "))
}

#[test]
fn every_line_that_can_be_a_row_is_read_as_one() {
    for (text, table) in [
        ("muon,1,\npion,2,0.5\n", "1=muon,pion 2=1,2 3=,0.5"),
        ("muon,,\npion,2,0.5\n", "muon=pion =2 =0.5"),
        (",\n1,2\n3,4\n", "1=,1,3 2=,2,4"),
        ("#12,2.5\n13,1\n", "1=#12,13 2=2.5,1"),
        ("m,gain\nspare,1.5\n#12,2.5\n# 13,\n", "m=spare,#12,# 13 gain=1.5,2.5,"),
        ("colour,name\n#f00,red\n#0f0,green\n", "colour=#f00,#0f0 name=red,green"),
        ("x,y\n1,2\n,\n\n3,4\n,\n", "x=1,,3, y=2,,4,"),
        ("x\ty\n\t\n1\t2\n", "x=,1 y=,2"),
        ("x\n1\n\"\"\n2\n\n3\n\"\"\n", "x=1,,2,,3,"),
        ("x\n\n1\n#N/A\n", "x=,1,#N/A"),
        ("1,2\n\nx,y\n3,4\n", "1=1,x,3 2=2,y,4"),
        ("det,n\n\npixel,n/a\n\nstrip,4\n\n", "det=pixel,strip n=n/a,4"),
        ("x,\n1,2\n", "x=1 =2"),
        (",x\nalpha,1\n", "__index_level_0__=alpha x=1"),
        (",x\n0,5\n1,6\n", "__index_level_0__=0,1 x=5,6"),
        ("n x\n\"a  b\" 1\n", "n=a  b x=1"),
        ("n,x\n\"\"\"a\"\"\",1\n\"b,\n,c,d\",2\n", "n=\"a\",b,\n,c,d x=1,2"),
    ] {
        assert_eq!(any_table(text).unwrap(), table, "{text}");
    }
}

#[test]
fn lines_that_cannot_be_rows_are_titles_and_comments() {
    for (text, remarks) in [
        ("Run 5\nx,y\n1,2\n", "(Run 5)"),
        ("Run 5;\n;\nx;y\n1;2\n", "(Run 5)"),
        ("Tracks, run 5\n\nx,y\n1,2\n", "(Tracks run 5)"),
        ("Run 5\nx y\n1 2\n", "(Run 5)"),
        ("a\nb\nc\nd\ne\nx,y\n1,2\n", "(a) (b) (c) (d) (e)"),
        ("# made today\n# x y\n1 2\n", "(made today)"),
        ("x,y\n# in cm\n1,2\n#end\n", "(in cm) (end)"),
    ] {
        assert_eq!(any_table(text).unwrap(), format!("x=1 y=2 {remarks}"), "{text}");
    }
}

#[test]
fn a_line_that_may_or_may_not_be_data_is_refused() {
    for (text, refusal) in [
        ("muon,1\npion,2,0.5\nkaon,3,1\n", "1: `muon,1` may be a title or a part of the table"),
        ("7\nx,y\n1,2\n", "1: `7` may be a title"),
        ("a,b,c\nmu,e,3\n\nx,y\n1,2\n3,4\n", "2: `mu,e,3` may be a title"),
        ("x\n1,05\n2,5\n", "1: `x` may be a title"),
        ("x,y,z\n1,2,3\n,\n4,5,6\n7,8,9\n", "3: the header has 3 fields and this row has 2"),
    ] {
        let message = any_table(text).unwrap_err().to_string();
        assert!(message.starts_with(&format!("in.csv:{refusal}")), "{message}");
    }
}

proptest! {
    #[test]
    fn any_text_is_read_as_a_table_or_refused_by_name(text in "[\"#,;x1é\n\t ]{0,30}") {
        if let Err(error) = any_table(text.leak()) {
            prop_assert!(error.to_string().starts_with("in.csv:"));
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(
        edits in prop::collection::vec((0..CLEAN.len(), "[\"#,;.e\n\r\t \u{feff}é0-9-]{0,3}"), 1..6),
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        for (position, text) in edits {
            let position = position.min(bytes.len() - 1);
            bytes.splice(position..=position, text.bytes());
        }
        match parse(&bytes) {
            Ok(events) => prop_assert_eq!(events.table.rows(), events.event_of_row.len()),
            Err(error) => prop_assert!(error.to_string().starts_with("in.csv:")),
        }
    }
}
