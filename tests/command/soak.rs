//! `check --soak` where all is well. `tests/faulty` has it find a fault.

use crate::Folder;

#[test]
fn a_soak_gives_each_case_so_many_inputs_and_its_seed_decides_them() {
    let folder = Folder::with_case("");
    let last_seed = |seed| {
        let (code, result, shown) =
            folder.check(&format!("case.yaml -b sim --soak 3x --seed {seed}"));
        assert!(code == 0 && result["soaked"] == 3 && result["case"] == "case.yaml", "{shown}");
        result["seed"].clone()
    };
    assert!(last_seed(7) == last_seed(7) && last_seed(7) != last_seed(8));
    assert!(!folder.path("soak-failures").exists());
}

#[test]
fn a_soak_for_a_time_ends() {
    let (code, result, shown) = Folder::with_case("").check("case.yaml -b scalar --soak 1s");
    assert!(code == 0 && result["soaked"].as_u64() >= Some(1), "{shown}");
}

#[test]
fn a_soak_needs_a_length_and_a_generator() {
    let folder = Folder::new();
    for length in ["0x", "0", "1.5x", "soon", "1e99h"] {
        assert!(
            folder.refusal(&format!("check --soak {length}")).contains("such as 90s"),
            "{length}"
        );
    }
    assert!(folder.refusal("check runtime --soak 1x").contains("`input.generate`"));
}

#[test]
fn a_case_that_a_soak_cannot_take_is_a_skip_and_holds_up_no_other() {
    let folder = Folder::with_kernel("st.u32 [own], t;", "");
    let (code, result, shown) = folder.check(". vertex/dbscan runtime -b sim --soak 2x");
    assert!(code == 0 && shown.contains("1 passed, 0 failed, 1 skipped"), "{shown}");
    assert_eq!(result["reason"], "a soak needs a chain's case with `input.generate`");
    assert_eq!(folder.json("report.json")["results"][1]["soaked"], 2);
}
