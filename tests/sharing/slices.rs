//! `--slice`.

use std::fs;

use coincide::Registry;

use crate::Folder;

#[test]
fn every_chain_gives_its_golden_bits_in_slices_on_each_backend() {
    let found = Registry::builtin().find_from_env().unwrap();
    let backends: String =
        found.targets.iter().map(|target| format!(" -b {}", target.name())).collect();
    for groups in [1, 7] {
        let cases = "runtime vertex/pileup-50 clue/blobs hgcal/photons tpc/pp";
        let (code, shown) =
            Folder::new().run(&format!("check {cases} --slice {groups} --no-skips{backends}"));
        assert_eq!(code, 0, "{shown}");
    }
}

/// A case in which each of 3 x 4 groups of one work-item runs `body`, where `g` is its number.
pub fn with_kernel(body: &str, expectation: &str) -> Folder {
    let folder = Folder::new();
    let ptx = format!(
        ".version 7.0 .target sm_70 .address_size 64
.entry k(.param .u64 buffer) {{ .reg .b32 g, x, y; .reg .b64 out, own; ld.param.u64 out, [buffer];
mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 g, %nctaid.x; mad.lo.u32 g, y, g, x; mad.wide.u32 own, g, 4, out;
{body} }}"
    );
    fs::write(folder.path("k.ptx"), ptx).unwrap();
    let case = "format: 1\nsource: k.ptx\nbuffers: {out: {type: u32, len: 13, fill: 0}}
launches: [{kernel: k, groups: [3, 4], group_size: 1, args: [out]}]";
    fs::write(folder.path("case.yaml"), format!("{case}\nexpect: {{out: {expectation}}}")).unwrap();
    folder
}

#[test]
fn a_users_kernel_sees_the_whole_grid_in_each_slice() {
    let folder = with_kernel(
        "st.global.u32 [own], g;",
        "{values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0]}",
    );
    for groups in [1, 2, 7, 1000] {
        let (code, shown) = folder.run(&format!("check case.yaml -b sim --slice {groups}"));
        assert_eq!(code, 0, "{shown}");
    }
}

#[test]
fn a_kernel_that_counts_on_the_order_of_its_groups_fails_in_an_order_that_follows_the_seed() {
    let body = "atom.global.add.u32 x, [out + 48], 1; st.global.u32 [own], x;";
    let folder = with_kernel(body, "{values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}");
    let check = |options: &str| {
        let (code, shown) = folder.run(&format!("check case.yaml -b sim --schedules 1 {options}"));
        (code, shown.lines().filter(|line| line.starts_with("  ")).collect::<String>())
    };
    assert_eq!(check("").0, 0);
    let [first, again, other] = [5, 5, 6].map(|seed| check(&format!("--slice 1 --seed {seed}")));
    assert!(first.0 == 1 && first.1.contains("--slice 1 --schedules 1 --seed 5"), "{first:?}");
    assert!(first == again && first.1.split("replay").next() != other.1.split("replay").next());

    let (_, shown) = with_kernel(body, "agree").run("check case.yaml -b sim --slice 1");
    assert!(shown.contains("order-dependence"), "{shown}");
}

#[test]
fn a_race_between_groups_of_different_slices_is_reported() {
    let folder = with_kernel("st.global.u32 [out], g;", "{agree: true, abs: 99}");
    for groups in [1, 2, 11] {
        let (code, shown) =
            folder.run(&format!("check case.yaml -b sim --schedules 1 --slice {groups}"));
        assert!(code == 1 && shown.contains("no barrier orders two groups"), "{shown}");
    }
}

#[test]
fn slices_of_successive_launches_do_not_race() {
    let body = "ld.global.u32 x, [own]; add.u32 x, x, 1; st.global.u32 [own], x;";
    let folder = with_kernel(body, "{values: [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 0]}");
    let case = fs::read_to_string(folder.path("case.yaml")).unwrap();
    let twice =
        case.replace("launches: [", "launches: [&once ").replace("[out]}]", "[out]}, *once]");
    fs::write(folder.path("case.yaml"), twice).unwrap();
    let (code, shown) = folder.run("check case.yaml -b sim --slice 1 --schedules 3");
    assert_eq!(code, 0, "{shown}");
}

#[test]
fn fences_and_atomics_order_groups_of_different_slices() {
    // The last group to take a ticket reads what group 5 has written.
    let body = ".reg .pred p; .global .u32 tickets;
        st.global.u32 [own], g; membar.gl; atom.global.add.u32 x, [tickets], 1;
        setp.ne.u32 p, x, 11; @p ret;
        membar.gl; ld.global.u32 y, [out + 20]; st.global.u32 [out + 48], y;";
    let check = |body: &str| {
        with_kernel(body, "{values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 5]}")
            .run("check case.yaml -b sim --slice 1 --schedules 4")
    };
    let (fenced, unfenced) = (check(body), check(&body.replace("membar.gl;", "")));
    assert_eq!(fenced.0, 0, "{}", fenced.1);
    assert!(unfenced.0 == 1 && unfenced.1.contains("race: "), "{}", unfenced.1);
}
