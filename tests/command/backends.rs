//! Machines that lack a runtime, and names that pick no device.

use crate::Folder;

#[test]
#[cfg(feature = "opencl")]
fn without_an_opencl_driver_the_command_says_what_to_install() {
    let folder = Folder::new();
    folder.write("drivers/none.txt", "");
    let hidden = [("OCL_ICD_VENDORS", folder.path("drivers")), ("OCL_ICD_FILENAMES", "".into())];

    let devices = folder.run_with("devices", &hidden);
    let line = devices.stdout.lines().find(|line| line.starts_with("opencl")).unwrap();
    assert!(
        line.contains("unavailable: the OpenCL loader") && line.contains("pocl-opencl-icd"),
        "{line}"
    );
    assert_eq!(devices.code, 0);

    let asked = folder.run_with("check vertex/empty -b opencl", &hidden);
    assert!(
        asked.stderr.starts_with("error: `opencl` is unavailable: the OpenCL loader"),
        "{asked:?}"
    );
    assert_eq!(asked.code, 3);
    assert_eq!(folder.run_with("check vertex/empty", &hidden).code, 0);
}

#[test]
#[cfg(feature = "opencl")]
fn without_a_usable_opencl_loader_the_command_still_starts() {
    let folder = Folder::new();
    // The search for a library ends at a file of its name that is none.
    folder.write("libraries/libOpenCL.so.1", "");
    let run = folder.run_with("devices", &[("LD_LIBRARY_PATH", folder.path("libraries"))]);
    assert!(
        run.stdout.contains("unavailable: the OpenCL loader libOpenCL.so.1 was not found"),
        "{run:?}"
    );
    assert_eq!(run.code, 0);
}

#[test]
fn a_misspelt_backend_is_bad_usage_and_a_missing_one_is_unavailable() {
    let folder = Folder::new();
    assert_eq!(
        folder.refusal("check -b scaler"),
        "there is no backend `scaler`; did you mean `scalar`?"
    );
    assert_eq!(folder.run("check vertex/empty -b scalar:1").code, 3);
}

#[test]
fn too_few_devices_give_exit_code_3() {
    let run = Folder::new().run("check vertex/empty -b scalar -b scalar --expect-devices 2");
    assert_eq!((run.code, &*run.stderr), (3, "error: expected 2 devices, and found 1\n"));
}

#[test]
fn completions_know_every_command() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().succeed(&format!("completions {shell}"));
        assert!(
            ["bench", "submit", "baseline"].iter().all(|word| script.contains(word)),
            "{shell}"
        );
    }
}
