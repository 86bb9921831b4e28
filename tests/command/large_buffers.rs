//! Buffers of over 1 GiB, and those that are uploaded in pieces.

use serde_json::json;

use crate::Folder;

/// Stores each thread's id in the 256 bytes that follow the first GiB of `out`.
const FAR_STORE: &str = "st.global.u32 [own+1073741824], t;";
const OVER_1_GIB: &str = "{type: u8, len: 1073742080}";
/// A simulated device with room for many buffers of 4 GB.
const VAST_PROFILE: &str = "format: 1\nglobal_memory: 1125899906842624";

fn with_buffer(body: &str, buffer: &str, keys: &str) -> Folder {
    let folder = Folder::with_kernel(body, keys);
    folder.replace("case.yaml", "{type: u32, len: 64, fill: 0}", buffer);
    folder
}

#[test]
fn the_end_of_a_buffer_of_over_1_gib_is_written_and_compared_through_a_view() {
    let keys = "views: {end: {of: out, offset: 1073742072, type: u32, len: 2}}
expect: {end: {values: [62, 63]}}";
    let folder = with_buffer(FAR_STORE, OVER_1_GIB, keys);
    folder.succeed("check case.yaml -b sim --schedules 1 --trace trace.json");
    assert!(!folder.read("trace.json").contains("1073742080"), "all of it was copied or filled");
    folder.replace("case.yaml", "len: 1073742080", "len: 1073742076");
    folder.replace("case.yaml", "offset: 1073742072", "offset: 1073742068");
    let (code, result, _) = folder.check("case.yaml -b sim --schedules 1");
    assert_eq!((code, &result["findings"][0]["kind"]), (1, &json!("out-of-bounds")));
}

#[test]
fn an_index_that_overflows_32_bits_is_found_in_a_buffer_of_6_gb() {
    let store = |offset: &str| {
        format!(".reg .b64 far; {offset} add.u64 far, own, far; st.global.u32 [far], t;")
    };
    let keys = "views: {end: {of: out, offset: 5999999992, type: u32, len: 2}}
expect: {end: {values: [62, 63]}}";
    let case = |offset| with_buffer(&store(offset), "{type: u8, len: 6000000000}", keys);
    case("mul.wide.u32 far, 1499999936, 4;").succeed("check case.yaml -b sim");
    let (code, result, shown) =
        case("mul.lo.s32 x, 749999968, 4; mul.wide.s32 far, x, 2;").check("case.yaml -b sim");
    assert_eq!((code, &result["findings"][0]["kind"]), (1, &json!("out-of-bounds")));
    assert!(shown.contains("`out[-2589934848]`"), "{shown}");
}

#[test]
fn a_fill_reaches_the_end_whether_or_not_the_device_can_do_it() {
    for value in ["0", "-1", "16909060"] {
        let keys = format!(
            "views: {{end: {{of: out, offset: 67108860, type: i32, len: 3}}}}
expect: {{end: {{values: [{value}, {value}, {value}]}}}}"
        );
        let buffer = format!("{{type: i32, len: 16777218, fill: {value}}}");
        with_buffer("ret;", &buffer, &keys).succeed("check case.yaml -b sim --schedules 1");
    }
}

#[test]
fn a_benchmark_gives_a_large_buffer_and_its_views_their_contents_before_every_run() {
    let body = ".reg .pred p; ld.global.u32 x, [own]; setp.ne.u32 p, x, 5; @p trap;
st.global.u32 [own], t;";
    let keys = "views: {start: {of: out, type: u32, len: 64, fill: 5}}";
    let folder = with_buffer(body, "{type: u8, len: 67108868}", keys);
    folder.succeed("bench case.yaml -b sim --seconds 0.01 --json r.json");
    assert_eq!(folder.json("r.json")["results"][0]["peak_bytes"], 67_108_868);
}

#[test]
fn an_output_with_too_many_elements_to_compare_is_refused() {
    let folder = with_buffer(FAR_STORE, OVER_1_GIB, "expect: {out: agree}");
    let message = folder.refusal("check case.yaml -b sim");
    assert!(message.contains("expect.out: `out` has 1073742080 elements"), "{message}");
}

#[test]
fn a_buffer_beyond_the_devices_limit_fails_without_being_allocated() {
    let folder = with_buffer(FAR_STORE, "{type: u8, len: 1000000000000, fill: 1}", "");
    let (code, _, shown) = folder.check("case.yaml -b sim:embedded");
    assert!(code == 1 && shown.contains("out of memory for 1000000000000 more bytes"), "{shown}");
}

#[test]
fn buffers_that_the_host_cannot_hold_fail_with_the_amount() {
    let buffer = "{type: u32, len: 1000000000, fill: 7}";
    let others = String::from_iter((0..4000).map(|index| format!(", b{index}: {buffer}")));
    let folder = with_buffer("ret;", &format!("{buffer}{others}"), "");
    folder.write("vast.yaml", VAST_PROFILE);
    let (code, result, shown) = folder.check("case.yaml -b sim:vast.yaml");
    assert_eq!((code, &result["verdict"]), (1, &json!("fail")));
    assert!(shown.contains("needs about 15262603 MiB of host memory"), "{shown}");
}

#[test]
fn an_input_file_that_the_host_cannot_hold_is_refused_unread() {
    let folder = with_buffer("ret;", "{file: in.npy}", "");
    // The file is sparse, and so takes no room on the disk.
    std::fs::File::create(folder.path("in.npy")).unwrap().set_len(4 << 40).unwrap();
    let message = folder.refusal("check case.yaml -b sim");
    assert!(message.contains("in.npy: reading it needs about 8388608 MiB"), "{message}");
}
