//! Users' own kernels, through the command, on each backend that can run their language.

use std::fs;
use std::path::Path;

use coincide::Target;
use coincide::program::Language;
use coincide_compilers::nvcc::Nvcc;

pub fn runs_opencl(target: &Target) -> bool {
    target.info().languages.contains(&Language::OpenCl)
}

pub fn runs_cuda(target: &Target) -> bool {
    target.info().languages.contains(&Language::Cuda)
}

/// The extensions of the sources that `target` compiles.
pub fn extensions(target: &Target) -> impl Iterator<Item = &'static str> {
    [("cl", runs_opencl(target)), ("cu", runs_cuda(target))]
        .into_iter()
        .filter(|(_, runs)| *runs)
        .map(|(name, _)| name)
}

/// The exit code, and all that the command printed.
pub fn command(verb: &str, folder: &Path, target: &Target) -> (i32, String) {
    let mut command = crate::coincide();
    let output = command
        .args([verb, "case.yaml", "-b", target.name()])
        .current_dir(folder)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    )
}

/// A folder with a case that runs `k(out, 2)` and expects `out` to be 7. In `source`, `KERNEL`
/// stands for that kernel's heading.
pub fn folder(extension: &str, source: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let heading = match extension {
        "cl" => "__kernel void k(__global int *out, int two)",
        _ => "__global__ void k(int *out, int two)",
    };
    fs::write(folder.path().join(format!("k.{extension}")), source.replace("KERNEL", heading))
        .unwrap();
    let case = format!(
        "format: 1\nsource: k.{extension}\ndefines: {{A: 1, B: 2}}\nbuffers: {{out: {{type: i32, values: [0]}}}}
launches:\n  - {{kernel: k, groups: 1, group_size: 1, args: [out, {{i32: 2}}]}}\nexpect: {{out: {{values: [7]}}}}\n"
    );
    fs::write(folder.path().join("case.yaml"), case).unwrap();
    folder
}

pub fn edit(folder: &Path, old: &str, new: &str) {
    let case = fs::read_to_string(folder.join("case.yaml")).unwrap();
    assert!(case.contains(old));
    fs::write(folder.join("case.yaml"), case.replace(old, new)).unwrap();
}

pub fn the_clean_twins_of_the_planted_faults_give_their_hashes(target: &Target) {
    let folder = tempfile::tempdir().unwrap();
    let mut count = 0;
    for line in include_str!("../faults/expected.tsv").lines() {
        let [file, kernel, _, hash] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let lacks_nvcc = crate::planted::needs_nvcc(file) && Nvcc::find().is_err();
        if lacks_nvcc || !extensions(target).any(|extension| file.ends_with(extension)) {
            continue;
        }
        let case = crate::planted::text(file, kernel, 0, "{file: out.npy}");
        fs::write(folder.path().join("case.yaml"), case).unwrap();
        let (code, shown) = command("bless", folder.path(), target);
        assert_eq!(code, 0, "{kernel}: {shown}");
        let file = fs::read(folder.path().join("out.npy")).unwrap();
        let out: Vec<u32> = bytemuck::pod_collect_to_vec(&file[file.len() - 2048..]);
        let sum = out.iter().fold(0_u32, |sum, &value| sum.wrapping_mul(31).wrapping_add(value));
        assert_eq!(format!("{sum:08x}"), hash, "{kernel}");
        count += 1;
    }
    assert!(count >= 6);
}

pub fn the_built_in_functions_on_halves_have_their_values(target: &Target) {
    let (folder, source) = (tempfile::tempdir().unwrap(), include_str!("halves.cl"));
    let ones = vec![1; source.matches("*out++").count()];
    fs::write(folder.path().join("k.cl"), source).unwrap();
    for version in ["1.1", "3.0"] {
        let case = format!(
            "format: 1\nsource: k.cl\noptions: -cl-std=CL{version}
buffers: {{in: {{type: f32, values: [1]}}, out: {{type: i32, len: {}}}}}
launches: [{{kernel: halves, groups: 1, group_size: 1, args: [in, out]}}]
expect: {{out: {{values: {ones:?}}}}}",
            ones.len()
        );
        fs::write(folder.path().join("case.yaml"), case).unwrap();
        let (code, shown) = command("check", folder.path(), target);
        assert_eq!(code, 0, "{shown}");
    }
}

pub fn a_compile_error_is_shown_at_the_users_own_line(target: &Target) {
    for extension in extensions(target) {
        let folder = folder(extension, "\n\nKERNEL { *out = undeclared; }");
        let (code, shown) = command("check", folder.path(), target);
        assert!(code == 2 && (shown.contains("k.cl:3:") || shown.contains("k.cu(3)")), "{shown}");
    }
}

pub fn arguments_are_held_to_the_signature(target: &Target) {
    for extension in extensions(target) {
        for (arguments, problem) in [
            ("out", "`k` takes 2 arguments, not 1"),
            ("out, out", "argument 2 of `k` must be a value of 4 bytes, not the buffer `out`"),
            (
                "out, {i64: 2}",
                "argument 2 of `k` must be a value of 4 bytes, not a value of 8 bytes",
            ),
            ("out, {f32: 2}", "argument 2 of `k` must be an integer, not a float"),
            (
                "out, {struct: [{i32: 1}, {u8: 2}]}",
                "must be a value of 4 bytes, not a value of 8 bytes",
            ),
            ("{local: 4}, {i32: 2}", "not 4 bytes of local memory"),
        ] {
            let folder = folder(extension, "KERNEL { *out = 5 + two; }");
            edit(folder.path(), "out, {i32: 2}", arguments);
            let (code, shown) = command("check", folder.path(), target);
            assert!(
                code == 2
                    && shown.contains("case.yaml:6:5: launches[0]: ")
                    && shown.contains(problem),
                "{shown}"
            );
        }
    }
}

pub fn a_header_beside_the_source_wins_over_one_in_the_working_folder(target: &Target) {
    for extension in extensions(target) {
        let folder = folder(extension, "#include \"five.h\"\nKERNEL { *out = FIVE + two; }");
        let (outer, inner, source) =
            (folder.path(), folder.path().join("my work"), format!("k.{extension}"));
        fs::create_dir(&inner).unwrap();
        fs::rename(outer.join(&source), inner.join(&source)).unwrap();
        fs::write(outer.join("five.h"), "#define FIVE 6").unwrap();
        fs::write(inner.join("five.h"), "#define FIVE 5").unwrap();
        edit(outer, "source: k", "source: my work/k");
        let (code, shown) = command("check", outer, target);
        assert_eq!(code, 0, "{shown}");
    }
}

pub fn a_struct_is_held_to_its_parameters_size(target: &Target) {
    for extension in extensions(target) {
        let kernel = if extension == "cl" {
            "__kernel void k(__global int"
        } else {
            "__global__ void k(int"
        };
        let folder = folder(
            extension,
            &format!("typedef struct {{ int a; char b; }} S; {kernel} *out, S s) {{}}"),
        );
        let (code, shown) = command("check", folder.path(), target);
        assert!(
            code == 2 && shown.contains("must be a value of 8 bytes, not a value of 4"),
            "{shown}"
        );
    }
}

pub fn strict_maths_does_not_contract(target: &Target) {
    for extension in extensions(target) {
        // The square's last bit survives the subtraction only if the two are fused.
        let source =
            "KERNEL { float x = 1 + two * 0x1p-14f; *out = 7 + (x * x - (1 + 0x1p-12f) != 0); }";
        let folder = folder(extension, source);
        assert_eq!(command("check", folder.path(), target).0, 0);
        edit(folder.path(), "buffers", "math: fast\nbuffers");
        assert_eq!(command("check", folder.path(), target).0, 1);
    }
}

pub fn an_element_that_holds_the_first_poison_by_chance_cannot_pass(target: &Target) {
    for extension in extensions(target) {
        let folder = folder(extension, "KERNEL {}");
        edit(folder.path(), "values: [0]", "len: 1");
        edit(folder.path(), "[7]", "[-842150451]");
        let (code, shown) = command("check", folder.path(), target);
        assert!(code == 1 && shown.contains(": `out[0]`"), "{shown}");
    }
}

pub fn a_race_that_only_the_optimiser_makes_is_a_note(target: &Target) {
    let source = "KERNEL {
        __local int total;
        if (get_local_id(0) == 0) total = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int round = 0; round < 2 * two; round++)
            if (get_local_id(0) == 0) total += round;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 1) *out = total;
    }";
    let folder = folder("cl", source);
    edit(folder.path(), "group_size: 1", "group_size: 64");
    let (code, shown) = command("check", folder.path(), target);
    assert!(code == 0 && shown.contains("the optimiser has added a load"), "{shown}");
}

pub fn a_kernel_that_would_see_a_slices_ids_is_skipped(target: &Target) {
    for extension in extensions(target) {
        let (folder, mut command) = (folder(extension, "KERNEL { *out = 7; }"), crate::coincide());
        command.args(["check", "case.yaml", "--slice", "1", "-b", target.name()]);
        let output = command.current_dir(folder.path()).output().unwrap();
        let is_skipped = String::from_utf8_lossy(&output.stdout).contains("cannot be sliced here");
        let expected =
            if target.info().slices_any_kernel { (Some(0), false) } else { (Some(3), true) };
        assert_eq!((output.status.code(), is_skipped), expected);
    }
}

/// One for each limit that the device has, as a case would write it.
pub fn grids_beyond_limits(target: &Target) -> Vec<String> {
    let info = target.info();
    let too_many = info.max_total_groups.map(|_| "[131072, 32768, 2]".to_owned());
    let too_high = info.max_groups[1].checked_add(1).map(|height| format!("[1, {height}]"));
    too_many.into_iter().chain(too_high).collect()
}

pub fn a_grid_beyond_the_devices_limits_is_refused(target: &Target) {
    for groups in grids_beyond_limits(target) {
        for extension in extensions(target) {
            let folder = folder(extension, "KERNEL { *out = 7; }");
            edit(folder.path(), "groups: 1", &format!("groups: {groups}"));
            let (code, shown) = command("check", folder.path(), target);
            assert!(code == 1 && shown.contains("`k` cannot run"), "{groups}: {shown}");
        }
    }
}

pub fn a_kernel_prints(target: &Target) {
    for extension in extensions(target) {
        let source = r#"KERNEL { *out = 7; printf("<%d|%5.2f|%-3s|%#x|%c|%ld|%e|100%%>\n", -two, 0.125f * two, "a", 255, 65, -5000000000L, 1e10f); }"#;
        let (code, shown) = command("check", folder(extension, source).path(), target);
        assert!(
            code == 0 && shown.contains("<-2| 0.25|a  |0xff|A|-5000000000|1.000000e+10|100%>\n"),
            "{shown}"
        );
    }
}

/// NVIDIA's OpenCL crashes on this.
pub fn a_kernel_prints_vectors(target: &Target) {
    let source = r#"KERNEL { *out = 7; printf("<%d %.1v4hlf %v2hld>\n", two, (float4)(1, 2, 3, two), (int2)(8, -9)); }"#;
    let (_, shown) = command("check", folder("cl", source).path(), target);
    assert!(shown.contains("<2 1.0,2.0,3.0,2.0 8,-9>\n"), "{shown}");
}

pub fn a_failed_assertion_fails_the_case(target: &Target) {
    let (code, shown) =
        command("check", folder("cu", "KERNEL { *out = 7;\nassert(two == 3); }").path(), target);
    assert!(
        code == 1 && shown.contains("k.cu:2: ") && shown.contains("`two == 3` failed"),
        "{shown}"
    );
}

pub fn a_missing_header_suggests_nvcc(target: &Target) {
    let (code, shown) =
        command("check", folder("cu", "#include <vector>\nKERNEL {}").path(), target);
    assert!(code == 2 && shown.contains("Write `compiler: nvcc` in the case"), "{shown}");
}

pub fn a_missed_name_lists_the_kernels_as_they_are_written(target: &Target) {
    let source = "namespace ns { KERNEL {} template <int N> __global__ void t() {} template __global__ void t<4>(); }";
    for name in ["k", "ns::u<4>"] {
        let folder = folder("cu", source);
        edit(folder.path(), "kernel: k", &format!("kernel: {name}"));
        let (code, shown) = command("check", folder.path(), target);
        assert!(
            code == 2 && shown.contains(&format!("no kernel `{name}`; it has ns::k, ns::t<4>")),
            "{shown}"
        );
    }
}

/// clang gets these wrong unaided, and NVIDIA's OpenCL does too.
pub fn tables_of_vectors_of_three_keep_their_padding(target: &Target) {
    let source = "typedef struct { float3 place; int id; } Module;
        __constant float3 corners[] = {{1, 2, 3}, {4, 5, 6}};
        __constant Module modules[] = {{{1, 2, 3}, 4}, {{5, 6, 7}, 8}};
        __kernel __attribute__((noinline)) void look_up(__global int *out, int i) {
            const int3 steps[] = {{1, 2, 3}, {4, 5, 6}};
            *out = 1000 * corners[i].x + 100 * modules[i].place.z + 10 * modules[i].id + steps[i].y;
        }
        KERNEL { look_up(out, two - 1); }";
    let folder = folder("cl", source);
    edit(folder.path(), "[7]", "[4785]");
    let (code, shown) = command("check", folder.path(), target);
    assert_eq!(code, 0, "{shown}");
}
