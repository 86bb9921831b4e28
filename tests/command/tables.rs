//! `coincide diff` on tables.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use similar_asserts::assert_eq;

use crate::Folder;

const A: &str = "event,id,z,label\n7,1,1.0,0\n7,2,2.0,1\n7,3,nan,1\n9,1,0.5,0\n";

fn against(b: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.csv", A);
    folder.write("b.csv", b);
    folder
}

fn code(b: &str, options: &str) -> i32 {
    against(b).run(&format!("diff a.csv b.csv {options}")).code
}

#[test]
fn a_difference_is_shown_with_the_first_the_worst_and_the_unmatched_rows() {
    let folder = against(
        "event,z,id,label,more\n7,1.0000001,1,0,x\n7,2.000001,2,1,x\n7,nan,3,1,x\n8,0.5,1,0,x\n",
    );
    let run = folder.run("diff a.csv b.csv --json d.json");
    let expected = "\
a.csv and b.csv: different
  columns only in B: `more`
  1 of 4 rows of A have no match
    event 9, row 0: id 1, z 0.5, label 0
  1 of 4 rows of B have no match
    event 8, row 0: id 1, z 0.5, label 0
  column `z` (f32): 2 of 3 rows differ
    first: event 7, row 0: 1.0 and 1.0000001, 1 ULP
    worst: event 7, row 1: 2.0 and 2.000001, 4 ULP
    rows by ULP: 0: 1, 1: 1, 4-7: 1
different: 9 values compared, in 1 table
";
    assert_eq!((run.code, &*run.stdout), (1, expected));
    let report: Value = serde_json::from_str(&folder.read("d.json")).unwrap();
    assert_eq!([&report["format"], &report["equal"]], [&json!(1), &json!(false)]);
    assert_eq!(
        report["tables"][0]["parts"][0]["columns"][1]["worst"],
        json!({"event": 7, "row": 1, "row_in_b": 1, "values": ["2.0", "2.000001"], "ulp": 4})
    );
}

#[test]
fn each_option_allows_just_what_it_says() {
    let (near, swapped) = (
        A.replace("2.0,", "2.000001,"),
        "event,id,z,label\n9,1,0.5,0\n7,3,nan,1\n7,1,1.0,0\n7,2,2.000001,1\n",
    );
    let (renumbered, merged) = (A.replace(",1\n", ",5\n"), A.replace(",1\n", ",0\n"));
    for (b, options, expected) in [
        (&*near, "--ulp 4", 0),
        (&near, "--ulp 3", 1),
        (&near, "--ulp z=3 --ulp 4", 1),
        (&near, "--abs z=1e-6", 0),
        (&near, "--rel 4e-7", 1),
        (&near, "--rel 5e-7", 0),
        (&near, "--ignore z", 0),
        (&near, "--columns i*,label", 0),
        (&near, "--double --ulp 4", 1),
        (&merged, "--ulp 9 --abs 9", 1),
        (swapped, "--ulp 4", 1),
        (swapped, "--ulp 4 --key id", 0),
        (swapped, "--ulp 4 --unordered", 0),
        (swapped, "--unordered", 1),
        (swapped, "--key label", 2),
        (&renumbered, "", 1),
        (&renumbered, "--labels label", 0),
        (&merged, "--labels label", 1),
        (&A.replace("9,1", "7,1"), "--unordered", 1),
        (&format!("{A}9,1,0.5,0\n"), "--unordered", 1),
        (A, "--ulp zz=1", 2),
        (A, "--labels z", 2),
        (A, "--ignore *", 2),
        (A, "--abs nan", 2),
    ] {
        assert_eq!(code(b, options), expected, "{options}\n{b}");
    }
}

#[test]
fn text_as_people_save_it_equals_the_clean_file() {
    for b in [
        format!("\u{feff}Run 5 of 2026\n\n# a, b, c, d\n{}", A.replace('\n', "\r\n")),
        A.replace(',', ";").replace('.', ",").to_uppercase(),
        format!("# {}", A.replace(',', "  ")),
        A.replace("nan", "").replace("7,", "\"7.00\","),
        ",event,id,z,label\n0,7,1,1,0\n1,7,2,2,1\n2,7,3,,1\n3,9,1,.5,0\n".into(),
    ] {
        assert_eq!(code(&b, ""), 0, "{b}");
        assert_eq!(code(&b.replacen("1", "4", 1), ""), 1, "{b}");
    }
}

#[test]
fn folders_are_compared_table_by_table_and_a_missing_one_is_a_difference() {
    let folder = Folder::new();
    folder.succeed("generate vertex --out in.npz");
    folder.succeed("reco vertex in.npz --out a --dump a/dump");
    folder.succeed("reco vertex in.npz --out b --dump b/dump --format parquet");
    folder.succeed("diff a b");
    folder.write("b/more.tsv", A);
    let run = folder.run("diff a b");
    assert!(run.code == 1 && run.stdout.contains("b/more.tsv: only in B"), "{run:?}");
    assert_eq!(
        folder.refusal("diff a b --json a/tracks.csv"),
        "a/tracks.csv: it is an input, and would be replaced"
    );
}

#[test]
fn no_row_and_no_digit_is_lost_on_the_way() {
    for (a, b, options, expected) in [
        ("det,n\npixel,n/a\nstrip,n/a\n3,4\n", "det,n\nother,n/a\nstrip,n/a\n3,4\n", "", 1),
        ("ok,hit\nTrue,False\nTrue,True\n1,0\n", "ok,hit\nTrue,True\nTrue,True\n1,0\n", "", 1),
        ("id,x\n9007199254740993,1\n,1\n", "id,x\n9007199254740992,1\n,1\n", "", 1),
        ("ok,x\nTrue,\nTrue,\nTrue,\nTrue,0.5\n", "x,ok\n,1\n,1\n,1\n0.5,1\n", "", 0),
        ("x\n100.0\n", "x\n101\n", "--abs 2", 0),
        ("z\n2\n", "mm\n20\n", "--map z=mm/10", 0),
        ("Some,title\n\nx,y\n1,2\n", "x,y\n1,2\n", "", 0),
    ] {
        let folder = against(b);
        folder.write("a.csv", a);
        assert_eq!(folder.run(&format!("diff a.csv b.csv {options}")).code, expected, "{a}");
    }
}

#[test]
fn two_texts_are_equal_only_if_their_numbers_are() {
    for (a, b, options, expected) in [
        ("0.1", "1e-1", "", 0),
        ("0.1", "0.10000000149", "", 1),
        ("0.1", "0.100000001", "--single", 0),
        ("0.1", "0.10000000000000001", "", 1),
        ("0.1", "0.10000000000000001", "--ulp 0", 0),
        ("1700000100", "1700000128", "", 1),
        ("1700000100", "1700000128", "--ulp 2", 1),
        ("1700000100", "1700000256", "--abs 150", 1),
        ("1700000100", "1700000256", "--abs 156", 0),
    ] {
        let folder = against(&format!("x\n0.5\n{b}\n"));
        folder.write("a.csv", format!("x\n0.5\n{a}\n"));
        let run = folder.run(&format!("diff a.csv b.csv {options}"));
        assert_eq!(run.code, expected, "{a} and {b} {options}: {run:?}");
    }
}

#[test]
fn titles_are_compared_where_both_files_have_them() {
    let folder = against(&format!("# run 5\n{A}"));
    folder.write("c.csv", format!("# run 6\n{A}"));
    folder.succeed("diff a.csv b.csv");
    let run = folder.run("diff b.csv c.csv");
    assert!(run.code == 1 && run.stdout.contains("`run 5` in A, `run 6` in B"), "{run:?}");
    folder.succeed("diff b.csv c.csv --ignore-comments");
}

#[test]
fn a_comment_or_a_blank_line_that_may_be_a_row_is_compared() {
    for (with, without) in [
        ("name,v\n# of hits,n/a\nfoo,3\n", "name,v\nfoo,3\n"),
        ("name\nalpha\n# beta\ngamma\n", "name\nalpha\ngamma\n"),
        ("x\n1\n# 2\n3\n", "x\n1\n3\n"),
        ("x\n1\n# 2\n3\n", "x\n1\n3\n# 2\n"),
        ("x\n1\n2\n\n", "x\n1\n2\n"),
    ] {
        let folder = against(without);
        folder.write("a.csv", with);
        folder.write("same.csv", with.replace(',', ";"));
        folder.succeed("diff a.csv same.csv");
        for pair in ["a.csv b.csv", "b.csv a.csv"] {
            let run = folder.run(&format!("diff {pair}"));
            assert!(run.code == 1 && run.stdout.contains("--ignore-comments"), "{with}: {run:?}");
            folder.succeed(&format!("diff {pair} --ignore-comments"));
        }
    }
}

#[test]
fn two_different_halves_of_a_utf_16_character_are_not_equal() {
    let folder = Folder::new();
    for (name, half) in [("a.csv", 0xd800), ("b.csv", 0xd801)] {
        let units = "\u{feff}x,name\n1,a".encode_utf16().chain([half, 0x0a]);
        folder.write(name, Vec::from_iter(units.flat_map(u16::to_le_bytes)));
    }
    let message = folder.refusal("diff a.csv b.csv");
    assert!(message.starts_with("a.csv:2: ") && message.contains("half a character"), "{message}");
}

#[test]
fn the_summary_counts_the_lines_that_were_not_compared() {
    let folder = against(&format!("Run 5\n{A}# the end\n"));
    let shown = folder.succeed("diff a.csv b.csv");
    assert!(shown.ends_with("; 2 lines of titles or comments not compared\n"), "{shown}");
    assert!(!folder.succeed("diff b.csv b.csv").contains("not compared"));
}

#[test]
fn an_index_that_counts_the_rows_is_compared_if_both_files_have_one() {
    let folder = against(",x\n1,5\n2,6\n");
    folder.write("a.csv", ",x\n0,5\n1,6\n");
    folder.write("bare.csv", "x\n5\n6\n");
    folder.write("filtered.csv", ",x\n0,5\n2,6\n");
    assert_eq!(folder.run("diff a.csv b.csv").code, 1);
    folder.succeed("diff a.csv bare.csv");
    folder.succeed("diff b.csv bare.csv");
    let run = folder.run("diff bare.csv filtered.csv");
    assert!(run.code == 1 && run.stdout.contains("`--ignore __index_level_0__`"), "{run:?}");
    folder.succeed("diff bare.csv filtered.csv --ignore __index_level_0__");
}

#[test]
fn comparing_no_value_is_not_equality() {
    let folder = Folder::new();
    for name in ["a/t.csv", "b/t.csv"] {
        folder.write(name, "x,y\n");
    }
    for pair in ["a/t.csv b/t.csv", "a b"] {
        let expected =
            format!("{}: neither side has a value to compare", pair.replace(' ', " and "));
        assert_eq!(folder.refusal(&format!("diff {pair}")), expected);
    }
}

fn equal_folders() -> Folder {
    let folder = Folder::new();
    folder.write("a/points.csv", A);
    folder.write("b/points.tsv", A.replace(',', "\t"));
    folder
}

#[test]
fn every_file_of_a_folder_is_compared_unless_it_is_excluded() {
    for (name, pattern) in [
        ("log.txt", "*.txt"),
        (".hidden", ".*"),
        ("deep/er/notes", "er"),
        ("events.csv", "events.*"),
    ] {
        let folder = equal_folders();
        folder.write(&format!("a/{name}"), "event\n1\n");
        assert!(folder.run("diff a b").stdout.contains(&format!("a/{name}: only in A")));
        folder.write(&format!("b/{name}"), "event\n1\n");
        folder.succeed("diff a b");
        folder.write(&format!("b/{name}"), "event\n2\n");
        assert_eq!(folder.run("diff a b").code, 1, "{name}");
        assert!(folder.succeed(&format!("diff a b --exclude {pattern}")).contains("not compared"));
    }
}

#[test]
fn compressed_files_are_compared_by_their_uncompressed_bytes() {
    let folder = equal_folders();
    let write = |name, text: &str, time| {
        let mut packed = flate2::GzBuilder::new().mtime(time).write(Vec::new(), Default::default());
        std::io::Write::write_all(&mut packed, text.as_bytes()).unwrap();
        folder.write(name, packed.finish().unwrap());
    };
    write("a/log.gz", "done", 1);
    write("b/log.gz", "done", 2);
    assert!(folder.succeed("diff a b").ends_with("and the bytes of 1 other item\n"));
    write("b/log.gz", "dead", 1);
    assert!(folder.run("diff a b").stdout.contains("a/log.gz and b/log.gz: different bytes\n"));
}

#[test]
fn linked_folders_are_followed_and_a_loop_is_refused() {
    let folder = equal_folders();
    for (side, rows) in [("a", "x\n1\n"), ("b", "x\n1.0\n")] {
        folder.write(&format!("{side}-more/t.csv"), rows);
        symlink(format!("../{side}-more"), folder.path(&format!("{side}/more"))).unwrap();
    }
    folder.succeed("diff a b");
    folder.write("b-more/t.csv", "x\n2\n");
    assert_eq!(folder.run("diff a b").code, 1);
    symlink(".", folder.path("a/again")).unwrap();
    assert_eq!(
        folder.refusal("diff a b"),
        "a/again: it links to a folder above it\nhelp: `--exclude again` leaves it out"
    );
    folder.succeed("diff a b --exclude again --exclude more/");
}

#[test]
fn an_entry_with_empty_lists_is_not_dropped_beside_a_flat_table() {
    let folder = Folder::new();
    folder.write("in.root", include_bytes!("../formats/made-by-root.root"));
    let rows = (0..50).flat_map(|entry| {
        let z = move |track| f64::from(entry) + f64::from(track) / 4.0;
        (0..entry % 4).map(move |track| format!("{entry},{},{}\n", z(track), entry % 4))
    });
    folder.write("flat.csv", format!("event,vector,n\n{}", String::from_iter(rows)));
    folder.succeed("diff in.root flat.csv --columns vector");
    let refusal = folder.refusal("diff in.root flat.csv --columns vector,n");
    assert!(refusal.starts_with("in.root: entry 0: its lists are empty"), "{refusal}");
    folder.succeed("diff in.root flat.csv --columns vector,n --ignore-empty");
}

#[test]
fn every_branch_that_root_writes_can_be_compared() {
    let folder = Folder::new();
    folder.write("in.root", include_bytes!("../formats/made-by-root.root"));
    folder.succeed("diff in.root in.root");
}
