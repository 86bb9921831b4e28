//! For each instruction form, a kernel that runs it and stores all that it does.
//!
//! A thread finds its operands in `%x0` to `%x3`, and leaves its results in `%y0` to `%y7`.

use crate::operands::GROUP_SIZE;
use crate::{asynchronous, matrices, video};

pub const RESULTS: usize = 8;

pub struct Probe {
    pub form: String,
    /// The types of its operands.
    pub inputs: Vec<String>,
    body: String,
}

const SPECIAL_REGISTERS: &str = "tid.x tid.y ntid.x ntid.z ctaid.x nctaid.x nctaid.y laneid \
    lanemask_eq lanemask_lt lanemask_le lanemask_gt lanemask_ge dynamic_smem_size";

pub fn all() -> Vec<Probe> {
    let forms = coincide_sim::instruction_forms().into_iter();
    // `tests/programs/cuda/textures.cu` holds these to a GPU, since only a program can make their objects.
    let forms = forms
        .filter(|(form, _)| !["tex", "tld4", "suld", "sust"].iter().any(|it| form.starts_with(it)));
    let mut probes: Vec<Probe> = forms.map(|(form, operands)| probe(form, operands)).collect();
    let mut add = |form: String, body: String| probes.push(Probe { form, inputs: vec![], body });
    for name in SPECIAL_REGISTERS.split(' ') {
        add(format!("mov.u32 %{name}"), format!("mov.u32 %w0, %{name}; {}", keep(0, "%w0", "b32")));
    }
    let packing = "mov.b64 {%w0, %w1}, %x0; mov.b64 %y0, {%w1, %w0};
        mov.b64 {%h0, %h1, %h2, %h3}, %x1; mov.b64 %y1, {%h2, %h0, %h3, %h1};
        mov.b32 {_, %h0}, %w0; mov.b32 %w2, {%h1, %h0}; cvt.u64.u32 %y2, %w2;";
    add("mov {}".into(), packing.into());
    probes
}

/// A program with the kernel `probeN` for each of `probes`.
pub fn program(probes: &[Probe], target: u32) -> String {
    let table: Vec<_> =
        (1..=64_u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_string()).collect();
    let mut text = format!(
        ".version 8.1\n.target sm_{target}\n.address_size 64
        .const .align 16 .u64 table[64] = {{{}}};
        .shared .align 16 .b8 tile[{}];
        .shared .align 16 .b8 area[{}];
        .shared .align 8 .b64 gate;
        .func (.param .align 16 .b8 r[16]) echo(.param .align 16 .b8 a[16]) {{
            .reg .b64 %v<2>; ld.param.v2.b64 {{%v0, %v1}}, [a]; st.param.v2.b64 [r], {{%v1, %v0}}; ret.uni;
        }}\n",
        table.join(", "),
        16 * GROUP_SIZE,
        8 * RESULTS * GROUP_SIZE
    );
    for (index, probe) in probes.iter().enumerate() {
        let each = |line: &dyn Fn(usize) -> String| (0..RESULTS).map(line).collect::<String>();
        text += &format!(
            ".visible .entry probe{index}(.param .u64 in, .param .u64 out, .param .align 16 .b8 blob[16]) {{
            .local .align 16 .b8 cell[16];
            .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %w<8>, %t, %i;
            .reg .b64 %d<8>, %x<4>, %y<8>, %first, %in, %out, %global, %shared, %local, %const, %at;
            mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, {GROUP_SIZE}, %t;
            ld.param.u64 %first, [in]; mad.wide.u32 %in, %i, 32, %first;
            ld.param.u64 %out, [out]; mad.wide.u32 %out, %i, {}, %out; mov.u64 %global, %out;
            mov.u64 %shared, tile; mad.wide.u32 %shared, %t, 16, %shared; mov.u64 %local, cell;
            and.b32 %w0, %t, 31; mov.u64 %const, table; mad.wide.u32 %const, %w0, 16, %const;
            ld.global.v2.b64 {{%x0, %x1}}, [%in]; ld.global.v2.b64 {{%x2, %x3}}, [%in+16];
            {}\n{}\n{}\nret; }}\n",
            8 * RESULTS,
            each(&|slot| format!("mov.b64 %y{slot}, 0; ")),
            probe.body,
            each(&|slot| format!("st.global.b64 [%out+{}], %y{slot}; ", 8 * slot)),
        );
    }
    text
}

pub fn is_type(word: &str) -> bool {
    let mut letters = word.chars();
    ["pred", "bf16", "bf16x2", "tf32", "e4m3x2", "e5m2x2"].contains(&word)
        || letters.next().is_some_and(|first| "busf".contains(first))
            && letters.next().is_some_and(|second| second.is_ascii_digit())
}

pub fn bits(ty: &str) -> u32 {
    match ty {
        "pred" => 1,
        "e4m3x2" | "e5m2x2" => 16,
        _ if ty.ends_with("x2") => 32,
        _ => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
    }
}

fn is_float(ty: &str) -> bool {
    ty.contains('f') || ty.starts_with('e')
}

/// Register `index` of the smallest kind that holds `ty`.
fn register(index: usize, ty: &str) -> String {
    let kind = match bits(ty) {
        1 => 'p',
        8 | 16 => 'h',
        32 => 'w',
        _ => 'd',
    };
    format!("%{kind}{index}")
}

/// Puts the operand `index` into its [`register`].
pub fn fetch(index: usize, ty: &str) -> String {
    match bits(ty) {
        1 => format!("and.b64 %at, %x{index}, 1; setp.ne.b64 %p{index}, %at, 0; "),
        bits => format!("cvt.u{}.u64 {}, %x{index}; ", bits.max(16), register(index, ty)),
    }
}

/// Makes the register `name`, which holds `ty`, the result `slot`.
pub fn keep(slot: usize, name: &str, ty: &str) -> String {
    match bits(ty) {
        1 => format!("selp.b64 %y{slot}, 1, 0, {name}; "),
        bits => format!("cvt.u64.u{} %y{slot}, {name}; ", bits.max(16)),
    }
}

fn probe(form: String, codes: &[&str]) -> Probe {
    let words: Vec<&str> = form.split('.').collect();
    let types: Vec<&str> = words.iter().copied().filter(|word| is_type(word)).collect();
    let ty = types.first().copied().unwrap_or("b32");
    let resolve = |code: &&str| match *code {
        "T" => ty.to_owned(),
        "S" => types[types.len() - 1].to_owned(),
        "W" => format!("{}{}", &ty[..1], 2 * bits(ty)),
        other => other.to_owned(),
    };
    let operands: Vec<String> = codes.iter().map(resolve).collect();
    let (inputs, body) = match words[0] {
        _ if !operands.is_empty() => (operands[1..].to_vec(), lanewise(&form, &words, &operands)),
        "ld" | "ldu" | "st" => (vec!["b64".into(); 4], transfer(&form, &words, ty)),
        "atom" | "red" => (vec![ty.into(); 3], atomic(&form, &words, ty)),
        "cp" | "mbarrier" => (vec!["b64".into(); 4], asynchronous::probe(&form, &words)),
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrices::probe(&form, &words),
        opcode if opcode.starts_with('v') && opcode != "vote" => {
            (vec!["packed".into(); 3], video::probe(&form, &words))
        }
        "shfl" => (vec!["b32".into(); 3], together(&form, &words, ty)),
        "vote" | "match" | "redux" | "bar" | "barrier" => {
            (vec!["agreeing".into()], together(&form, &words, ty))
        }
        _ => (vec!["b64".into(); 4], other(&form, &words)),
    };
    Probe { form, inputs, body }
}

fn lanewise(form: &str, words: &[&str], operands: &[String]) -> String {
    let (to, from) = (&*operands[0], &operands[1..]);
    let in_registers = || from.iter().enumerate().filter(|(_, ty)| *ty != "literal");
    let mut body: String = in_registers().map(|(index, ty)| fetch(index, ty)).collect();
    let sources: Vec<String> = in_registers().map(|(index, ty)| register(index, ty)).collect();
    let (output, sources) = (register(4, to), sources.join(", "));
    let run =
        |slot, sources: &str| format!("{form} {output}, {sources}; {}", keep(slot, &output, to));
    match words[0] {
        "lop3" => {
            let tables = [0x00, 0x1a, 0x80, 0x96, 0xca, 0xe8, 0xf0, 0xfe].into_iter().enumerate();
            body.extend(tables.map(|(slot, table)| run(slot, &format!("{sources}, {table}"))));
        }
        "setp" if bits(&from[0]) == 16 && is_float(&from[0]) => body += &run(0, &sources),
        "setp" => {
            body.extend((!from[0].ends_with("x2")).then(|| run(0, &sources)));
            body += &format!("{form} %p4|%p5, {}; ", sources.replace("%p", "!%p"));
            body += &(keep(1, "%p4", to) + &keep(2, "%p5", to));
        }
        // Registers may be larger than the types of a conversion.
        "cvt" if !words.iter().any(|word| ["pack", "bf16"].contains(word)) => {
            body += &run(0, &sources);
            if !is_float(&from[0]) {
                body += &run(1, "%x0");
            }
            if !is_float(to) {
                body += &format!("{form} %y2, {sources}; ");
            }
        }
        opcode if words.contains(&"cc") || ["addc", "subc", "madc"].contains(&opcode) => {
            // The flag is set and read by the instruction's own kind, at its own width.
            let (kind, ty) =
                (if opcode.starts_with("sub") { "sub" } else { "add" }, format!("u{}", bits(to)));
            let flag = register(5, to);
            body +=
                &format!("shr.u64 %d6, %x3, 1; and.b64 %d6, %d6, 1; cvt.{ty}.u64 {flag}, %d6; ");
            body +=
                &format!("{kind}.cc.{ty} {flag}, {flag}, {}; ", if kind == "sub" { 1 } else { -1 });
            body += &format!("{form} {output}, {sources}; {kind}c.{ty} {flag}, 0, 0; ");
            body += &(keep(0, &output, to) + &keep(1, &flag, to));
        }
        _ => body += &run(0, &sources),
    }
    body
}

/// Each space that a form can reach, with the code that points `%at` to the thread's cell there.
fn cells(words: &[&str], generic: &[&'static str]) -> Vec<(&'static str, String)> {
    let spaces = ["global", "shared", "local", "const", "param"];
    let is_named = |space: &&str| words.iter().any(|word| word.starts_with(space));
    match spaces.into_iter().find(is_named) {
        Some(space) => vec![(space, format!("mov.u64 %at, %{space}; "))],
        None => generic
            .iter()
            .map(|&space| (space, format!("cvta.{space}.u64 %at, %{space}; ")))
            .collect(),
    }
}

fn transfer(form: &str, words: &[&str], ty: &str) -> String {
    let count = if words.contains(&"v4") { 4 } else { 1 + usize::from(words.contains(&"v2")) };
    let names: Vec<String> = (0..count).map(|index| register(index, ty)).collect();
    let list = if count == 1 { names[0].clone() } else { format!("{{{}}}", names.join(", ")) };
    // Hints and orderings are not defined for private memory.
    let is_plain = words.len() == 2 + usize::from(count > 1) && words[0] != "ldu";
    let is_hinted = words.len() > 2 + usize::from(count > 1)
        && !["volatile", "relaxed", "acquire", "release"].contains(&words[1]);
    let generic = match () {
        () if is_plain => &["global", "shared", "local"][..],
        () if is_hinted || words[0] == "ldu" => &["global"],
        () => &["global", "shared"],
    };
    let mut body = String::new();
    for (turn, (space, point)) in cells(words, generic).into_iter().enumerate() {
        let (first, second) = (2 * turn, 2 * turn + 1);
        if words[0] == "st" {
            body.extend((0..count).map(|index| fetch(index, ty)));
            body += &match space {
                "param" => format!(
                    "{{ .param .align 16 .b8 a[16], r[16]; st.param.v2.b64 [a], {{%x3, %x2}}; {form} [a], {list};
                    call.uni (r), echo, (a); ld.param.v2.b64 {{%y0, %y1}}, [r]; }}"
                ),
                _ => format!(
                    "st.{space}.v2.b64 [%{space}], {{%x3, %x2}}; {point} {form} [%at], {list};
                    ld.{space}.v2.b64 {{%y{first}, %y{second}}}, [%{space}]; "
                ),
            };
            // A GPU passes arguments in registers, and a store to one clears the rest of it.
            if space == "param" && count as u32 * bits(ty) < 32 {
                body += &format!("and.b64 %y1, %y1, {}; ", (1 << (count as u32 * bits(ty))) - 1);
            }
            continue;
        }
        let (setup, address) = match space {
            "param" => (String::new(), "blob"),
            "const" => (point, "%at"),
            "global" if words[0] == "ldu" => (String::new(), "%first+4096"),
            "global" => (String::new(), "%in"),
            _ => (format!("st.{space}.v2.b64 [%{space}], {{%x0, %x1}}; {point}"), "%at"),
        };
        body += &format!("{setup} {form} {list}, [{address}]; ");
        for name in &names {
            body +=
                &format!("{} mad.lo.u64 %y{first}, %y{first}, 1000003, %y7; ", keep(7, name, ty));
        }
        if count == 1 && !ty.starts_with('f') {
            body += &format!("{form} %y{second}, [{address}]; ");
        }
    }
    body
}

fn atomic(form: &str, words: &[&str], ty: &str) -> String {
    let (old, mut body) = (register(4, ty), fetch(1, ty) + &fetch(2, ty));
    let (first, second) = (register(1, ty), register(2, ty));
    if ty.ends_with("x2") {
        // CUDA 13.0 assembles these wrongly for shared memory if the pair is half of a 64-bit register.
        body += &format!("xor.b32 {first}, {first}, {second}; ");
    }
    for (turn, (space, point)) in cells(words, &["global", "shared"]).into_iter().enumerate() {
        body += &format!("st.{space}.b64 [%{space}], %x0; {point}");
        body += &match words[0] {
            "red" => format!("{form} [%at], {first}; "),
            _ if words.contains(&"cas") => format!("{form} {old}, [%at], {first}, {second}; "),
            _ => format!("{form} {old}, [%at], {first}; "),
        };
        if words[0] == "atom" {
            body += &keep(2 * turn, &old, ty);
        }
        body += &format!("ld.volatile.{space}.b64 %y{}, [%{space}]; ", 2 * turn + 1);
    }
    body
}

/// What a warp or a group does together.
fn together(form: &str, words: &[&str], ty: &str) -> String {
    let mirrored = |mask: usize| {
        format!(
            "xor.b32 %w1, %t, {mask}; mov.u64 %at, tile; mad.wide.u32 %at, %w1, 16, %at; ld.shared.b64 %y0, [%at];"
        )
    };
    let (store, output) = ("st.shared.b64 [%shared], %x0;", register(4, ty));
    // The whole warp, and then its odd and its even lanes apart.
    let with_masks = |run: &dyn Fn(usize, &str) -> String| {
        format!(
            "{} and.b32 %w7, %t, 1; shl.b32 %w7, 0x55555555, %w7; {}",
            run(0, "-1"),
            run(2, "%w7")
        )
    };
    match words[0] {
        "shfl" => format!(
            "{} {form} %w4|%p4, %w0, %w1, %w2, -1; {} {} {form} %w4, %w0, 3, 0x181f, -1; {}",
            (0..3).map(|index| fetch(index, ty)).collect::<String>(),
            keep(0, "%w4", ty),
            keep(1, "%p4", "pred"),
            keep(2, "%w4", ty)
        ),
        "vote" => {
            fetch(0, "pred")
                + &with_masks(&|slot, mask| {
                    let vote = |slot, not| {
                        format!("{form} {output}, {not}%p0, {mask}; {}", keep(slot, &output, ty))
                    };
                    vote(slot, "") + &vote(slot + 1, "!")
                })
        }
        "match" | "redux" => {
            fetch(0, ty)
                + &with_masks(&|slot, mask| {
                    let (flag, kept) = if words[1] == "all" {
                        ("|%p4", keep(slot + 1, "%p4", "pred"))
                    } else {
                        ("", String::new())
                    };
                    format!(
                        "{form} %w4{flag}, {}, {mask}; {} {kept}",
                        register(0, ty),
                        keep(slot, "%w4", "b32")
                    )
                })
        }
        _ if words.contains(&"warp") => format!("{store} {form} -1; {}", mirrored(31)),
        _ if words.contains(&"red") => format!(
            "{} {form} {output}, 0, %p0; {} {form} {output}, 3, {GROUP_SIZE}, !%p0; {}",
            fetch(0, "pred"),
            keep(0, &output, ty),
            keep(1, &output, ty)
        ),
        _ if words.contains(&"arrive") => format!(
            "{store} setp.lt.u32 %p0, %t, 128; @%p0 bra WAIT; {form} 1, {GROUP_SIZE}; bra DONE;
            WAIT: bar.sync 1, {GROUP_SIZE}; {} DONE:",
            mirrored(255)
        ),
        _ => format!(
            "{store} {form} 0; {} shr.u32 %w2, %t, 6; add.u32 %w2, %w2, 1; {form} %w2, 64;",
            mirrored(255)
        ),
    }
}

fn other(form: &str, words: &[&str]) -> String {
    let space = cells(words, &["global"])[0].0;
    let fill =
        if space == "const" { String::new() } else { format!("st.{space}.b64 [%{space}], %x0;") };
    let uniform = "mov.u32 %w0, %ctaid.x;";
    let index = if words.contains(&"uni") { uniform } else { "cvt.u32.u64 %w0, %x1;" };
    let odd = format!("{index} and.b32 %w0, %w0, 1; setp.ne.u32 %p0, %w0, 0;");
    match words[0] {
        "cvta" if space == "param" => format!("{form} %at, blob; ld.b64 %y0, [%at+8];"),
        "cvta" if words[1] == "to" => {
            format!(
                "{fill} cvta.{space}.u64 %at, %{space}; {form} %at, %at; ld.{space}.b64 %y0, [%at];"
            )
        }
        "cvta" => format!("{fill} {form} %at, %{space}; ld.b64 %y0, [%at];"),
        "isspacep" => {
            // Constant memory is a part of global memory on some GPUs.
            let others = ["shared", "local", if space == "const" { "const" } else { "global" }];
            let test = |(slot, space)| {
                format!(
                    "cvta.{space}.u64 %at, %{space}; {form} %p0, %at; {}",
                    keep(slot, "%p0", "pred")
                )
            };
            others.into_iter().enumerate().map(test).collect()
        }
        "membar" | "fence" => format!("{fill} {form}; ld.global.b64 %y0, [%global];"),
        "prefetch" | "prefetchu" => {
            format!("{fill} {form} [%{space}]; ld.{space}.b64 %y0, [%{space}];")
        }
        "nanosleep" => format!("{form} 20; mov.b64 %y0, %x0;"),
        "activemask" => format!("{form} %w0; {}", keep(0, "%w0", "b32")),
        "bra" => format!("{odd} @!%p0 {form} OVER; mov.b64 %y0, %x0; OVER:"),
        "brx" => format!(
            "{index} rem.u32 %w0, %w0, 3; list: .branchtargets A, B, C; {form} %w0, list;
            A: mov.b64 %y0, 1; B: mov.b64 %y1, 2; C: mov.b64 %y2, 3;"
        ),
        "call" => format!(
            "{{ .param .align 16 .b8 a[16], r[16]; st.param.v2.b64 [a], {{%x0, %x1}};
            {form} (r), echo, (a); ld.param.v2.b64 {{%y0, %y1}}, [r]; }}"
        ),
        "ret" | "exit" => format!("{odd} @%p0 {form}; mov.b64 %y0, 1;"),
        // One that fires would end the GPU's context. The simulator's own tests have that.
        "trap" => format!("setp.gt.u32 %p0, %t, 5000; @%p0 {form}; mov.b64 %y0, 1;"),
        _ => panic!("`{form}` has no probe"),
    }
}
