//! The chains `clue` and `hgcal`: their files, and their refusals.

use similar_asserts::assert_eq;

use crate::Folder;

const NEW: &str = include_str!("../../chains/conditions/start-of-life.yaml");
const AGEING: &str = include_str!("../../chains/conditions/ageing.yaml");
const HITS: &str =
    "event,id,amplitude,jitter,lumi\n7,0x845014C7,10,0.5,0\n9,0x845014C7,10,0.5,2\n9,0,1,0,2\n";

#[test]
fn points_are_read_with_or_without_a_header() {
    let folder = Folder::new();
    let bare = "0.5,0,3,1\n1.5,0,3,2\n40,0,3,1\n";
    for text in [
        bare.to_owned(),
        format!("My points\n# x and y in cm\n\n{bare}"),
        bare.replace(',', ";").replace('.', ","),
        bare.replace(',', " "),
        format!("x,y,layer,weight\n{bare}"),
        "weight,Layer,event,y,x\n1,3.00,0,0,0.5\n2,3,0,0,1.5\n1,3,0,0,40\n".to_owned(),
    ] {
        folder.write("in.csv", &text);
        folder.succeed("reco clue in.csv --out out --set rhoc=3");
        assert_eq!(
            folder.read("out/points.csv"),
            "event,index,rho,delta,nearest,seed,cluster\n\
             0,0,3.0,1.0,1,0,0\n0,1,3.0,3.4028235e38,-1,1,0\n0,2,1.0,3.4028235e38,-1,0,-1\n",
            "{text}"
        );
    }
}

#[test]
fn doubtful_points_are_refused_at_their_line() {
    let folder = Folder::new();
    for (text, refusal) in [
        ("x,y,layer,energy\n1,2,3,4\n", "1: there is no column `weight` among"),
        ("1,2,oops,4\n1,2,3,4\n", "1: column `layer`: `oops` is not"),
        ("#N/A,2,3,4\n1,2,3,4\n", "1: column `x`: `#N/A` is not"),
        ("# x,y,energy,layer\n1,2,3,4\n", "1: there is no column `weight` among"),
        ("x y energy layer\n1,2,3,4\n", "1: there is no column `weight` among"),
        (
            "Event_ID,x,y,layer,weight\n7,1,2,3,4\n",
            "1: there is no column `event`, and `Event_ID` may number the events",
        ),
        ("0,1,2,3,4\n0,1,2,3,4\n", "1: there is no column `x` among"),
        ("1,2,3,4\n1,2,3\n", "2: the first row has 4 fields and this row has 3"),
        (
            "1,2,3,4\n\n# Hm.\n1,2,3,2e9\n",
            "4: event 0: `weight` must be 0 or from 2.33e-10 to 1e9 in size, not 2000000000.0",
        ),
        (
            "event,x,y,layer,weight\n5,0,0,0,1\n6,0,0,0,1\n5,0,0,0,1\n6,0,nan,0,1\n",
            "5: event 6: `y` must be finite",
        ),
    ] {
        folder.write("in.csv", text);
        let message = folder.refusal("reco clue in.csv --out out");
        assert!(message.starts_with(&format!("in.csv:{refusal}")), "{message}");
        assert_eq!(folder.list(""), ["in.csv"]);
    }
}

#[test]
fn each_event_is_calibrated_in_its_own_interval() {
    let folder = Folder::new();
    folder.write("in.csv", HITS);
    folder.succeed("reco hgcal in.csv --out out --set conditions=ageing");
    assert_eq!(
        folder.list("out"),
        ["clusters.csv", "counts.csv", "hit_clusters.csv", "positions.csv", "rechits.csv"]
    );
    let rechits = folder.read("out/rechits.csv");
    let energies: Vec<_> = rechits.lines().map(|row| row.split(',').nth(2).unwrap()).collect();
    assert_eq!(
        energies.iter().map(|text| &text[..text.len().min(7)]).collect::<Vec<_>>(),
        ["energy", "0.14205", "0.28410", "0.0"]
    );
    assert_eq!(folder.read("out/counts.csv"), "event,row,hits,impossible\n7,0,1,0\n9,0,2,1\n");
}

#[test]
fn hits_that_no_conditions_fit_are_refused_at_their_line() {
    let folder = Folder::new();
    folder.write("gap.yaml", AGEING.replace("first_lumi: 2", "first_lumi: 3"));
    for (hits, conditions, refusal) in [
        (HITS.into(), "gap.yaml", "3: event 9: the conditions have no interval for lumi 2"),
        (
            HITS.replace("lumi", "other"),
            "ageing",
            "2: event 7: the conditions have several intervals, so the input needs a column `lumi`",
        ),
        (
            HITS.replace("1,0,2", "1,0,1"),
            "ageing",
            "4: event 9: `lumi` must be the same for all hits of an event",
        ),
        (
            HITS.replace("10,0.5,2", "inf,0.5,2"),
            "aged",
            "3: event 9: an `amplitude` of inf makes more than 1e9 GeV, which is the limit",
        ),
    ] {
        folder.write("in.csv", hits);
        let message =
            folder.refusal(&format!("reco hgcal in.csv --out out --set conditions={conditions}"));
        assert_eq!(message, format!("in.csv:{refusal}"));
    }
}

#[test]
fn a_bad_conditions_file_is_refused_with_the_key_and_the_reason() {
    let folder = Folder::new();
    folder.write("in.csv", HITS);
    for (text, old, new, refusal) in [
        (
            NEW,
            "8.894541, ",
            "",
            "intervals[0].ee.weights: it needs one entry for each of the 28 layers, and has 27",
        ),
        (
            NEW,
            "[0.84, 0.84, 0.84]",
            "[0.84]",
            "intervals[0].hadronic.thickness: it needs one entry for each of the 3 types, and has 1",
        ),
        (
            NEW,
            "367.7, ",
            "",
            "geometry.hadronic.z: it needs one entry for each of the 22 layers, and has 21",
        ),
        (
            NEW,
            "- [-1, ",
            "- [",
            "geometry.wafer_types[0]: it needs one entry for each of the 21 rows, and has 20",
        ),
        (
            NEW,
            "- [-1, ",
            "- [3, ",
            "geometry.wafer_types[0][0]: it must be 0, 1, 2 or -1 for no wafer, not 3",
        ),
        (
            NEW,
            "- [-1, ",
            "#",
            "geometry.wafer_types: it needs an odd number of rows, at most 31, and has 20",
        ),
        (NEW, "layers: 28", "layers: 32", "geometry.ee.layers: an id has room for 31, not 32"),
        (
            NEW,
            "cce: [1, 1",
            "cce: [1, 0",
            "intervals[0].ee.cce[1]: it must be from 1e-6 to 1e6, not 0.0",
        ),
        (
            NEW,
            "5.15",
            ".nan",
            "intervals[0].ee.fc_per_mip[2]: it must be from 1e-6 to 1e6, not NaN",
        ),
        (
            NEW,
            "5.15",
            "NaN",
            "intervals[0].ee.fc_per_mip[2]: invalid type: string \"NaN\", expected a number",
        ),
        (NEW, "16.64408", "-1", "geometry.wafer_size: it must be from 1e-6 to 1e6, not -1.0"),
        (
            NEW,
            "max_son: 10000",
            "max_son: 9",
            "intervals[0].timing.max_son: it must be from 1e1 to 1e6, not 9.0",
        ),
        (NEW, "noise_fc", "noise_fC", "did you mean `noise_fc`?"),
        (NEW, "format: 1", "format: 2", "format: it is 2, and this coincide reads format 1"),
        (
            AGEING,
            "last_lumi: 1",
            "last_lumi: 2",
            "intervals[2].first_lumi: it overlaps intervals[1]: both hold for lumi 2",
        ),
        (
            AGEING,
            "last_lumi: 0",
            "",
            "intervals[1].first_lumi: it overlaps intervals[0]: both hold for lumi 1",
        ),
        (
            AGEING,
            "last_lumi: 1",
            "last_lumi: 0",
            "intervals[1].last_lumi: it is before `first_lumi`, 1",
        ),
        ("format: 1\nintervals: []", "", "", "intervals: it needs at least one interval"),
    ] {
        folder.write("bad.yaml", text.replacen(old, new, 1));
        let message = folder.refusal("reco hgcal in.csv --out out --set conditions=bad.yaml");
        assert!(
            message.starts_with("--set: `conditions` cannot be used: bad.yaml:")
                && message.ends_with(refusal),
            "{message}"
        );
    }
    assert!(
        folder
            .refusal("generate hgcal --out x.csv --set conditions=old")
            .contains("choose from start-of-life, aged, ageing")
    );
    assert_eq!(folder.list(""), ["bad.yaml", "in.csv"]);
}

#[test]
fn a_case_finds_its_conditions_beside_it_and_fails_when_they_change() {
    let folder = Folder::new();
    folder.write("mine/in.csv", HITS);
    folder.write("mine/conditions.yaml", NEW);
    folder.write("mine/my-conditions.yaml", "format: 1\nchain: hgcal\nparameters: {conditions: conditions.yaml}\ninput: {file: in.csv}\n");
    folder.succeed("bless mine");
    folder.succeed("check mine -b scalar");
    folder.replace("mine/conditions.yaml", "[0.77, 0.77", "[0.77, 0.78");
    let (code, result, _) = folder.check("mine -b scalar");
    assert_eq!((code, result["findings"][0]["stage"].as_str()), (1, Some("calibrate")));
}

#[test]
fn a_bad_row_of_a_case_is_refused_at_its_line() {
    let folder = Folder::new();
    folder.write("in.csv", "0,0,0,1\n0,nan,0,1\n");
    folder.write("case.yaml", "format: 1\nchain: clue\ninput: {file: in.csv}\n");
    assert_eq!(folder.refusal("bless case.yaml"), "in.csv:2: event 0: `y` must be finite, not NaN");
}

#[test]
fn conditions_are_neither_overwritten_nor_read_from_a_stream() {
    let folder = Folder::new();
    folder.write("gap.yaml", AGEING.replace("first_lumi: 2", "first_lumi: 3"));
    for (arguments, refusal) in [
        (
            "--out gap.yaml --set conditions=gap.yaml",
            "gap.yaml: it is the `conditions`, and would be replaced",
        ),
        (
            "--out x.csv --set conditions=gap.yaml --set first_lumi=2",
            "--set: event 0: the conditions have no interval for lumi 2",
        ),
        (
            "--out x.csv --set conditions=/dev/null",
            "/dev/null: it must be a regular file, since it is read more than once",
        ),
    ] {
        let message = folder.refusal(&format!("generate hgcal {arguments}"));
        assert!(message.ends_with(refusal), "{message}");
    }
    assert_eq!(folder.list(""), ["gap.yaml"]);
}
