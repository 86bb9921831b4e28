//! What OpenCL C and CUDA see of the simulator's profiles.

use std::fs;

use coincide::{Registry, Target};

use crate::kernels::command;

/// A group that ends in part of a sub-group at every width but 1.
const ITEMS: i32 = 3 * 47;

/// The exit code and the output of a case whose kernel `k` writes `expected`.
fn check(profile: &str, (extension, source): (&str, &str), expected: &[i32]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let case = format!(
        "format: 1\nsource: k.{extension}\nbuffers: {{out: {{type: i32, len: {}}}}}
launches: [{{kernel: k, groups: 1, group_size: [47, 3], args: [out]}}]\nexpect: {{out: {{values: {expected:?}}}}}",
        expected.len()
    );
    let path = folder.path().join("profile.yaml");
    fs::write(folder.path().join(format!("k.{extension}")), source).unwrap();
    fs::write(folder.path().join("case.yaml"), case).unwrap();
    fs::write(&path, format!("format: 1\n{profile}")).unwrap();
    let found = Registry::builtin().find(&[format!("sim:{}", path.display())]).unwrap();
    command("check", folder.path(), &found.targets[0])
}

pub fn sub_group_functions_follow_the_width(_: &Target) {
    let source = "__kernel void k(__global int *out) {
        const int t = get_local_id(1) * 47 + get_local_id(0), own = get_sub_group_local_id();
        const int size = get_sub_group_size();
        const int values[] = {
            get_sub_group_id(), own, size, get_max_sub_group_size(), get_num_sub_groups(),
            sub_group_reduce_add(t), sub_group_scan_exclusive_add((long)t), sub_group_scan_inclusive_max((float)-t),
            sub_group_broadcast((double)t, size - 1), sub_group_shuffle((short)t, size - 1 - own),
            sub_group_any(t == 70), sub_group_all(t != 70), own > 0 ? sub_group_shuffle_up(t, own > 1) : t,
        };
        for (int column = 0; column < 13; column++) out[13 * t + column] = values[column];
    }";
    for width in [1, 8, 16, 32, 64, 128] {
        let row = |t: i32| {
            let (first, own) = (t / width * width, t % width);
            let (end, sum) = (ITEMS.min(first + width), |end| (first..end).sum());
            let has_70 = i32::from((first..end).contains(&70));
            let ids = [t / width, own, end - first, width, (ITEMS - 1) / width + 1];
            let values = [
                sum(end),
                sum(t),
                -first,
                end - 1,
                end - 1 - own,
                has_70,
                1 - has_70,
                t - i32::from(own > 1),
            ];
            ids.into_iter().chain(values)
        };
        let expected: Vec<i32> = (0..ITEMS).flat_map(row).collect();
        let (code, shown) = check(&format!("sub_group_width: {width}"), ("cl", source), &expected);
        assert!(code == 0 && !shown.contains("note:"), "{width}: {shown}");
    }
}

pub fn opencl_c_has_doubles_only_where_the_profile_does(_: &Target) {
    let source =
        |real: &str| format!("__kernel void k(__global int *out) {{ *out = sizeof({real}); }}");
    let adapting = format!(
        "#ifdef cl_khr_fp64\n#define REAL double\n#else\n#define REAL float\n#endif\n{}",
        source("REAL")
    );
    assert_eq!(check("f64: true", ("cl", &adapting), &[8]).0, 0);
    assert_eq!(check("f64: false", ("cl", &adapting), &[4]).0, 0);
    let (code, shown) = check("f64: false", ("cl", &source("double")), &[8]);
    assert!(code == 3 && shown.contains("the kernel needs f64"), "{shown}");
    assert_eq!(check("f64: false", ("cl", &source("nonsense")), &[8]).0, 2);
}

pub fn floats_and_their_vectors_are_printed_without_doubles(_: &Target) {
    let source = r#"__kernel void k(__global int *out) {
        if (get_local_id(0) + get_local_id(1) > 0) return;
        *out = 1;
        printf("<%f %d %g %.1v3hlf %.2e %v2hhd>\n", 1.5f, 7, -0.25f, (float3)(1, 2, 3), 1e10f, (char2)(8, -9));
    }"#;
    for profile in ["f64: true", "f64: false"] {
        let (code, shown) = check(profile, ("cl", source), &[1]);
        let is_printed = shown.contains("<1.500000 7 -0.25 1.0,2.0,3.0 1.00e+10 8,-9>\n");
        assert!(code == 0 && is_printed, "{profile}: {shown}");
    }
}

pub fn opencl_c_has_64_bit_integers_only_where_the_profile_does(_: &Target) {
    let run = |profile, heading: &str, size| {
        let kernel = "__kernel void k(__global int *out) { *out = sizeof(Index); }";
        check(profile, ("cl", &format!("{heading}\n{kernel}")), &[size])
    };
    let adapting =
        "#ifdef __opencl_c_int64\ntypedef long Index;\n#else\ntypedef int Index;\n#endif";
    assert_eq!(run("i64: true", adapting, 8).0, 0);
    assert_eq!(run("i64: false", adapting, 4).0, 0);
    for needy in ["typedef long Index;", "#define Index ulong"] {
        let (code, shown) = run("i64: false", needy, 8);
        assert!(code == 3 && shown.contains("need 64-bit integers"), "{shown}");
    }
    assert_eq!(run("i64: false", "#define Index nonsense", 8).0, 2);
}

pub fn cuda_warps_stay_32_wide(_: &Target) {
    let source = "__global__ void k(int *out) { *out = warpSize; }";
    assert_eq!(check("sub_group_width: 64", ("cu", source), &[32]).0, 0);
}
