//! A user's options take the place of ours.

use coincide::Target;
use coincide::backend::DeviceKind;

use crate::kernels::{command, edit, folder};

pub fn the_users_version_of_opencl_c_is_the_one_compiled(target: &Target) {
    let source = "KERNEL {
        int own[16] = {0, two}, *pointer = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        *out = __OPENCL_C_VERSION__ + vload16(0, pointer).s1 + get_global_id(0) - 2;
    }";
    let mut versions =
        vec![("", 120), ("-cl-std=CL1.1", 110), ("-cl-std=CL1.2 -cl-std=CL1.1", 110)];
    let is_simulator = target.info().kind == DeviceKind::Simulator;
    // The simulator's own prelude must not cause a warning in any version.
    let strictness = if is_simulator { "-Werror" } else { "-w" };
    // A driver need not have the others.
    if is_simulator {
        versions.extend([("-cl-std=CL1.0", 100), ("-cl-std=CL2.0", 200), ("-cl-std=CL3.0", 300)]);
    }
    for (options, version) in versions {
        let folder = folder("cl", source);
        edit(folder.path(), "buffers", &format!("options: {strictness} {options}\nbuffers"));
        edit(folder.path(), "[7]", &format!("[{version}]"));
        let (code, shown) = command("check", folder.path(), target);
        assert_eq!(code, 0, "{options}: {shown}");
    }
}

pub fn the_simulator_holds_a_source_to_its_version(target: &Target) {
    let folder =
        folder("cl", "static int five(void) { return 5; } KERNEL { *out = five() + two; }");
    edit(folder.path(), "buffers", "options: -cl-std=CL1.1\nbuffers");
    let (code, shown) = command("check", folder.path(), target);
    assert!(code == 2 && shown.contains("k.cl:1:") && shown.contains("'static'"), "{shown}");
}
