//! Generates kernels and launches on both sides of each limit. The recorded answers depend on every line.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

pub struct Specimen {
    pub family: &'static str,
    pub name: String,
    /// `ptx` or `cu`.
    pub extension: &'static str,
    pub source: String,
    pub launch: Value,
    /// Whether only NVIDIA's tools can tell which side it is on.
    pub needs_tools: bool,
}

/// The parts of a specimen, whose kernel is `k`.
struct Draft {
    header: String,
    declarations: String,
    /// Parameters after `out`, and then what follows the list.
    signature: String,
    body: String,
    launch: Value,
    /// A source in CUDA, which takes the place of all that PTX.
    cuda: Option<String>,
}

struct Dice(blake3::OutputReader);

impl Dice {
    fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        let mut bytes = [0; 4];
        self.0.fill(&mut bytes);
        range.start() + u32::from_le_bytes(bytes) as usize % (range.end() - range.start() + 1)
    }

    fn among<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..=choices.len() - 1)]
    }
}

type Generator = fn(&mut Draft, &mut Dice);

/// Each family with its number of specimens, and whether it needs NVIDIA's tools.
const FAMILIES: [(&str, Generator, usize, bool); 14] = [
    ("static-shared", static_shared, 24, true),
    ("dynamic-shared", dynamic_shared, 20, false),
    ("constants", constants, 24, false),
    ("parameters", parameters, 24, false),
    ("launch-bounds", launch_bounds, 16, false),
    ("shapes", shapes, 16, false),
    ("targets", targets, 40, false),
    ("barriers", barriers, 30, false),
    ("shared-alignment", shared_alignment, 80, false),
    ("constant-alignment", constant_alignment, 40, false),
    ("versions", versions, 10, true),
    ("stack", stack, 50, true),
    ("registers", registers, 30, true),
    ("cooperative", cooperative, 36, true),
];

pub fn all() -> Vec<Specimen> {
    let mut specimens = Vec::new();
    for (family, generate, count, needs_tools) in FAMILIES {
        let mut dice = Dice(blake3::Hasher::new_derive_key(family).finalize_xof());
        for number in 0..count {
            let mut draft = Draft {
                header: ".version 8.1\n.target sm_80".into(),
                declarations: String::new(),
                signature: ")".into(),
                body: String::new(),
                launch: json!({"kernel": "k", "groups": [1], "group_size": [1], "args": ["out"]}),
                cuda: None,
            };
            generate(&mut draft, &mut dice);
            let Draft { header, declarations, signature, body, launch, cuda } = draft;
            let ptx = format!(
                "{header}\n.address_size 64\n{declarations}\n.visible .entry k(.param .u64 out{signature} {{
                .reg .pred %p; .reg .b16 %h; .reg .b32 %zero, %r<300>; .reg .b64 %out, %at;
                ld.param.u64 %out, [out]; ld.global.u32 %zero, [%out+4092]; mov.u32 %r0, 1;
                {body}
                red.global.or.b32 [%out], %r0; ret; }}\n"
            );
            let (extension, source) = cuda.map_or(("ptx", ptx), |cuda| ("cu", cuda));
            specimens.push(Specimen {
                family,
                name: format!("{family}-{number}"),
                extension,
                source,
                launch,
                needs_tools,
            });
        }
    }
    specimens
}

/// Uses so many `bytes` of a variable, at a place that no assembler can know.
fn touch(space: &str, name: &str, bytes: usize) -> String {
    let (ty, registers) = match bytes {
        1 => ("u8", "%r1"),
        2 => ("u16", "%r1"),
        4 => ("u32", "%r1"),
        8 => ("v2.u32", "{%r1, %r2}"),
        _ => ("v4.u32", "{%r1, %r2, %r3, %r4}"),
    };
    let prepare = format!(
        "mov.u32 %r1, 0; mov.u32 %r2, 0; mov.u32 %r3, 0; mov.u32 %r4, 0; mov.u64 %at, {name}; {{ .reg .b64 %wide; cvt.u64.u32 %wide, %zero; xor.b64 %at, %at, %wide; }}"
    );
    let access = match space {
        // The assembler splits a vector of constants into words, and then forgives what PTX forbids.
        "const" if bytes == 8 => format!("ld.const.u64 %at, [%at]; mov.b64 {registers}, %at;"),
        "shared" => format!(
            "st.volatile.shared.{ty} [%at], {registers}; ld.volatile.shared.{ty} {registers}, [%at];"
        ),
        _ => format!("ld.const.{ty} {registers}, [%at];"),
    };
    format!(
        "{prepare} {access} lop3.b32 %r0, %r0, %r1, %r2, 0xfe; lop3.b32 %r0, %r0, %r3, %r4, 0xfe;\n"
    )
}

/// Sizes that have the `total`, each with an alignment.
fn variables(dice: &mut Dice, total: usize) -> Vec<(usize, usize)> {
    let mut sizes = Vec::from_iter((0..dice.within(0..=3)).map(|_| dice.within(16..=60)));
    sizes.insert(dice.within(0..=sizes.len()), total - sizes.iter().sum::<usize>());
    sizes.into_iter().map(|size| (size, dice.among(&[1, 1, 2, 4, 8, 16]))).collect()
}

/// Declares shared `variables` outside the functions, in the kernel or in a function that it calls. It uses
/// one byte of each, or so many as `width` says.
fn declare_shared(
    draft: &mut Draft,
    dice: &mut Dice,
    variables: &[(usize, usize)],
    width: impl Fn(usize) -> usize,
) {
    for (index, (size, alignment)) in variables.iter().enumerate() {
        let (declaration, used) = (
            format!(".shared .align {alignment} .b8 v{index}[{size}];\n"),
            touch("shared", &format!("v{index}"), width(index)),
        );
        match dice.within(0..=4) {
            0 => {
                draft.declarations += &declaration;
                draft.body += &used;
            }
            1 => {
                draft.declarations += &format!(
                    ".func f{index}(.reg .b32 %zero) {{ .reg .b32 %r<5>; .reg .b64 %at; {declaration} mov.u32 %r0, 0; {used} ret; }}\n"
                );
                draft.body += &format!("call f{index}, (%zero);\n");
            }
            _ => draft.body += &(declaration + &used),
        }
    }
}

/// These are in CUDA, because a driver that compiles PTX itself does not hold a kernel to this limit.
fn static_shared(draft: &mut Draft, dice: &mut Dice) {
    let total = dice.within(49_152 - 16..=49_152 + 4);
    let declare = |(index, (size, alignment)): (usize, (usize, usize))| {
        format!(
            "__shared__ __align__({alignment}) volatile char v{index}[{size}]; v{index}[out[1023]] = 1; *out += v{index}[0];\n"
        )
    };
    let body: String = variables(dice, total).into_iter().enumerate().map(declare).collect();
    draft.cuda = Some(format!("extern \"C\" __global__ void k(unsigned *out) {{\n{body}}}\n"));
}

fn use_dynamic_shared(draft: &mut Draft, bytes: usize) {
    draft.declarations += ".extern .shared .align 16 .b8 dynamic[];\n";
    draft.body += &touch("shared", "dynamic", 1);
    draft.launch["shared_bytes"] = bytes.into();
}

fn dynamic_shared(draft: &mut Draft, dice: &mut Dice) {
    let declared = dice.among(&[0, 1, 1000, 4099]);
    declare_shared(draft, dice, &[(declared, 1)][..declared.min(1)], |_| 1);
    use_dynamic_shared(draft, dice.within(232_448 - 20..=232_448 + 4) - declared);
}

fn declare_constants(draft: &mut Draft, variables: &[(usize, usize)]) {
    for (index, (size, alignment)) in variables.iter().enumerate() {
        draft.declarations += &format!(".const .align {alignment} .b8 v{index}[{size}];\n");
    }
}

fn constants(draft: &mut Draft, dice: &mut Dice) {
    let total = dice.within(65_536 - 16..=65_536 + 4);
    declare_constants(draft, &variables(dice, total));
    draft.body = touch("const", "v0", 1);
}

fn parameters(draft: &mut Draft, dice: &mut Dice) {
    let (version, total) = dice.among(&[
        ("7.8", 4096),
        ("7.8", 4352),
        ("8.0", 4352),
        ("8.1", 4352),
        ("8.1", 32_764),
        ("8.4", 32_764),
    ]);
    let bytes = dice.within(total - 2..=total + 2) - 8;
    draft.header = format!(".version {version}\n.target sm_80");
    draft.signature = format!(", .param .b8 block[{bytes}])");
    draft.body = format!("ld.param.u8 %r0, [block+{}];", bytes - 1);
    draft.launch["args"] = json!(["out", {"u8": vec![1; bytes]}]);
}

fn launch_bounds(draft: &mut Draft, dice: &mut Dice) {
    draft.signature =
        format!(") {} {}", dice.among(&[".maxntid", ".reqntid"]), dice.among(&["128", "16, 8"]));
    draft.launch["group_size"] =
        json!(dice.among(&[[128, 1], [16, 8], [129, 1], [8, 16], [127, 1], [16, 9]]));
}

fn shapes(draft: &mut Draft, dice: &mut Dice) {
    match dice.within(0..=2) {
        0 => {
            draft.launch["groups"] =
                json!(dice.among(&[[1, 65_535, 1], [1, 65_536, 1], [1, 1, 65_536], [65_536, 1, 1]]))
        }
        _ => {
            draft.launch["group_size"] = json!(dice.among(&[
                [1024, 1, 1],
                [1025, 1, 1],
                [1, 1024, 1],
                [1, 1, 64],
                [1, 1, 65],
                [33, 32, 1],
                [4, 4, 64]
            ]))
        }
    }
}

fn targets(draft: &mut Draft, dice: &mut Dice) {
    let target = dice.among(&["70", "75", "80", "86", "89", "90", "90a", "100"]);
    draft.header = format!(".version 8.6\n.target sm_{target}");
    let instruction = dice.among(&[
        "tanh.approx.f32 %r0, %zero;",
        "redux.sync.add.s32 %r0, %zero, 1;",
        "min.xorsign.abs.f32 %r0, %zero, %zero;",
        "cvt.rn.satfinite.e4m3x2.f32 %h, %zero, %zero;",
        "add.bf16x2 %r0, %zero, %zero;",
    ]);
    draft.body = instruction.into();
}

fn versions(draft: &mut Draft, dice: &mut Dice) {
    draft.header = format!(".version {}\n.target sm_80", dice.among(&["6.5", "7.0", "8.0", "8.1"]));
    draft.body = dice
        .among(&[
            "cvt.rn.satfinite.f16.f32 %h, %zero;",
            "bmsk.clamp.b32 %r0, %zero, 3;",
            "add.f32 %r0, %zero, %zero;",
        ])
        .into();
}

fn barriers(draft: &mut Draft, dice: &mut Dice) {
    let (threads, count) = dice.among(&[
        (64, 64),
        (64, 48),
        (48, 64),
        (64, 32),
        (33, 33),
        (96, 96),
        (64, 96),
        (64, 2048),
        (128, 64),
    ]);
    draft.launch["group_size"] = json!([threads]);
    draft.body = match dice.within(0..=1) {
        0 => format!("bar.sync 1, {count};"),
        _ => format!("add.u32 %r1, %zero, {count}; bar.sync 1, %r1;"),
    };
}

fn shared_alignment(draft: &mut Draft, dice: &mut Dice) {
    let variables = variables(dice, 299);
    let (chosen, width) = (dice.within(0..=variables.len() - 1), dice.among(&[2, 4, 8, 16]));
    declare_shared(draft, dice, &variables, |index| if index == chosen { width } else { 1 });
}

fn constant_alignment(draft: &mut Draft, dice: &mut Dice) {
    let variables = variables(dice, 299);
    declare_constants(draft, &variables);
    draft.body = touch(
        "const",
        &format!("v{}", dice.within(0..=variables.len() - 1)),
        dice.among(&[2, 4, 8]),
    );
}

/// Keeps so many `bytes` on the stack over the `call`, if there is any.
fn with_frame(name: &str, (bytes, alignment): (usize, usize), call: &str) -> String {
    format!(
        ".local .align {alignment} .b8 {name}[{bytes}]; mov.u64 %at, {name}; mad.wide.u32 %at, %zero, 4, %at;
        st.local.u32 [{name}], %zero; st.local.u32 [%at+{}], %zero; {call} ld.local.u32 %r1, [%at]; or.b32 %r0, %r0, %r1;",
        bytes - 4
    )
}

fn stack(draft: &mut Draft, dice: &mut Dice) {
    let (outer, inner) =
        (dice.among(&[8, 8, 200, 2000]), (4 * dice.within(2..=40), dice.among(&[4, 8, 16])));
    let call = |depth: &str| {
        format!(
            "{{ .param .b32 a, b, r; st.param.b32 [a], {depth}; st.param.b32 [b], %zero; call (r), f, (a, b); ld.param.b32 %r0, [r]; }}"
        )
    };
    let deeper =
        format!("setp.eq.u32 %p, %r2, 0; @%p bra LAST; sub.u32 %r2, %r2, 1; {} LAST:", call("%r2"));
    draft.declarations = format!(
        ".func (.param .b32 result) f(.param .b32 depth, .param .b32 zero) {{ .reg .pred %p; .reg .b32 %zero, %r<3>; .reg .b64 %at;
        ld.param.b32 %r2, [depth]; ld.param.b32 %zero, [zero]; mov.u32 %r0, 1; {} st.param.b32 [result], %r0; ret; }}",
        with_frame("own", inner, &deeper)
    );
    // A call saves some registers too.
    let depth =
        (1024_usize.saturating_sub(outer) / (inner.0 + 20) + dice.within(0..=2)).saturating_sub(2);
    draft.body =
        with_frame("first", (outer, 4), &format!("add.u32 %r2, %zero, {depth}; {}", call("%r2")));
}

/// Keeps so many values live at once.
fn keep_live(draft: &mut Draft, count: usize) {
    let load = |index| format!("ld.volatile.global.u32 %r{index}, [%out+{}]; ", 4 * index);
    let mix =
        |index| format!("mad.lo.u32 %r{index}, %r{index}, %r{}, %r{index}; ", 1 + index % count);
    let sum = |index| format!("or.b32 %r0, %r0, %r{index}; ");
    let [load, mix, sum]: [String; 3] = [
        (1..=count).map(load).collect(),
        (1..=count).map(mix).collect(),
        (1..=count).map(sum).collect(),
    ];
    draft.body += &format!("{load} AGAIN: {mix} setp.ne.u32 %p, %r1, 0; @%p bra AGAIN; {sum}");
}

fn registers(draft: &mut Draft, dice: &mut Dice) {
    let live = dice.within(54..=200);
    keep_live(draft, live);
    if dice.within(0..=5) == 0 {
        draft.signature = ") .maxnreg 64".into();
    }
    let fitting = 2048 / (live + 6).next_multiple_of(8) / 4 * 128;
    draft.launch["group_size"] = json!([(fitting + dice.among(&[0, 0, 1, 32, 128])).min(1024)]);
}

fn cooperative(draft: &mut Draft, dice: &mut Dice) {
    // Threads, values that are live, bytes of shared memory, and about how many groups fit.
    let (threads, live, bytes, groups) = dice.among(&[
        (32, 1, 0, 32),
        (96, 1, 0, 21),
        (1024, 1, 0, 2),
        (64, 1, 22_272, 10),
        (64, 1, 22_273, 9),
        (32, 1, 115_712, 2),
        (128, 66, 0, 7),
        (160, 90, 0, 4),
    ]);
    keep_live(draft, live);
    let launch = json!({"groups": [132 * groups + dice.within(0..=1)], "group_size": [threads], "shared_bytes": bytes, "cooperative": true});
    launch.as_object().unwrap().iter().for_each(|(key, value)| draft.launch[key] = value.clone());
}
