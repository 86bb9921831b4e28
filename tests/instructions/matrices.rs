//! Probes of the tensor cores' instructions. They keep each lane's raw registers, and so hold the layout of
//! a matrix to the GPU's too.

use crate::probes::{RESULTS, bits, is_type};

/// The registers that hold a matrix.
struct Fragment {
    names: Vec<String>,
    bits: u32,
}

impl Fragment {
    /// That of the matrix with this letter, in a product of a `shape`.
    fn new(letter: &str, [m, n, k]: [u32; 3], ty: &str, is_repeated: bool) -> Self {
        let elements = match letter {
            "a" => m * k,
            "b" => k * n,
            _ => m * n,
        };
        let width = bits(ty).max(32);
        let count = if is_repeated && ty == "f16" && letter < "c" {
            8
        } else {
            elements / 32 * bits(ty) / width
        };
        Self::of(letter, count, width)
    }

    fn of(letter: &str, count: u32, bits: u32) -> Self {
        Self { names: (0..count).map(|index| format!("%m{letter}{index}")).collect(), bits }
    }

    fn list(&self) -> String {
        format!("{{{}}}", self.names.join(", "))
    }

    fn declare(&self) -> String {
        format!(".reg .b{} {};", self.bits, self.names.join(", "))
    }

    /// Fills it from the `operand` of this lane and of others in its warp.
    fn fill(&self, operand: usize) -> String {
        let load = |(index, name): (usize, &String)| {
            let offset = 8 * operand + if self.bits == 32 { index % 2 * 4 } else { 0 };
            format!(
                "xor.b32 %w0, %i, {}; mad.wide.u32 %at, %w0, 32, %first; ld.global.b{} {name}, [%at+{offset}];",
                index * 11 % 32,
                self.bits
            )
        };
        self.declare() + &self.names.iter().enumerate().map(load).collect::<String>()
    }

    /// Adds it to the results, after what they hold.
    fn keep(&self) -> String {
        let keep = |(slot, name): (usize, &String)| {
            format!(
                "cvt.u64.u{} %d7, {name}; mad.lo.u64 %y{slot}, %y{slot}, 0x100000001, %d7;",
                self.bits
            )
        };
        self.names.iter().enumerate().map(keep).collect()
    }
}

/// Points `%d0` to the byte `%w1` of the shared `area`, in the space that `form` names.
fn point_into_area(form: &str) -> String {
    let start =
        if form.contains("shared") { "mov.u64 %d0, area;" } else { "cvta.shared.u64 %d0, area;" };
    format!("{start} mad.wide.u32 %d0, %w1, 1, %d0;")
}

/// Moves each thread's part of the shared `area`, or of the results in global memory, to or from `%y`.
fn each_result(is_load: bool, is_global: bool) -> String {
    let (space, own) = if is_global { ("global", "%out") } else { ("shared", "%d1") };
    let one = |slot: usize| match is_load {
        true => format!("ld.{space}.b64 %y{slot}, [{own}+{}];", 8 * slot),
        false => format!(
            "mad.lo.u64 %d2, %x{}, {slot}, %x3; st.{space}.b64 [{own}+{}], %d2;",
            slot % 3,
            8 * slot
        ),
    };
    let all: String = (0..RESULTS).map(one).collect();
    format!(
        "bar.sync 0; mov.u64 %d1, area; mad.wide.u32 %d1, %t, {}, %d1; {all} bar.sync 0;",
        8 * RESULTS
    )
}

pub fn probe(form: &str, words: &[&str]) -> (Vec<String>, String) {
    let (types, is_wmma) =
        (Vec::from_iter(words.iter().copied().filter(|word| is_type(word))), words[0] == "wmma");
    let shape = words.iter().find_map(|word| {
        let sizes = word.strip_prefix('m')?.split(['n', 'k']).map(|size| size.parse().ok());
        <[u32; 3]>::try_from(sizes.collect::<Option<Vec<_>>>()?).ok()
    });
    let body = match (shape, words[1]) {
        (None, _) => rows(form, words),
        (Some(shape), "load" | "store") => {
            transfer(form, words, Fragment::new(words[2], shape, types[0], true), shape)
        }
        (Some(shape), _) => {
            let types = if let [d, c] = types[..] { vec![d, "f16", "f16", c] } else { types };
            let [d, a, b, c] = [("d", 0), ("a", 1), ("b", 2), ("c", 3)]
                .map(|(letter, index)| Fragment::new(letter, shape, types[index], is_wmma));
            let lists = [&d, &a, &b, &c].map(Fragment::list).join(", ");
            let body = format!(
                "{} {} {} {} {form} {lists}; {}",
                a.fill(0),
                b.fill(1),
                c.fill(2),
                d.declare(),
                d.keep()
            );
            return (types[1..].iter().map(|ty| format!("matrix {ty}")).collect(), body);
        }
    };
    (vec!["matrix b64".into(); 4], body)
}

/// `ldmatrix`, `stmatrix` and `movmatrix`.
fn rows(form: &str, words: &[&str]) -> String {
    let held = Fragment::of(
        "a",
        words.iter().find_map(|word| word.strip_prefix('x')?.parse().ok()).unwrap_or(1),
        32,
    );
    let (list, point) = (
        held.list(),
        format!("xor.b32 %w1, %t, 13; mul.lo.u32 %w1, %w1, 48; {}", point_into_area(form)),
    );
    let prepare = format!("{} {} {point}", held.fill(0), each_result(false, false));
    match words[0] {
        "ldmatrix" => format!("{prepare} {form} {list}, [%d0+16]; {}", held.keep()),
        "stmatrix" => format!("{prepare} {form} [%d0+16], {list}; {}", each_result(true, false)),
        _ => format!("{prepare} {form} %ma0, %ma0; {}", held.keep()),
    }
}

/// `wmma.load` and `wmma.store`. Each warp has the memory of its own results.
fn transfer(form: &str, words: &[&str], held: Fragment, [m, n, k]: [u32; 3]) -> String {
    let is_global = words.contains(&"global");
    let point = match is_global {
        true => format!(
            "and.b32 %w1, %t, 31; mul.wide.u32 %d0, %w1, {}; sub.u64 %d0, %out, %d0;",
            8 * RESULTS
        ),
        false => format!(
            "and.b32 %w1, %t, -32; mul.lo.u32 %w1, %w1, {}; {}",
            8 * RESULTS,
            point_into_area(form)
        ),
    };
    let stride = 2 * match (words[2], words.contains(&"row")) {
        ("a", true) | ("b", false) => k,
        ("b" | "c" | "d", true) => n,
        _ => m,
    };
    let (list, prepare) =
        (held.list(), format!("{} {} {point}", held.fill(0), each_result(false, is_global)));
    match words[1] {
        "load" => format!(
            "{prepare} {form} {list}, [%d0], {stride}; {0} {form} {list}, [%d0+256]; {0} bar.sync 0;",
            held.keep()
        ),
        _ => format!("{prepare} {form} [%d0], {list}, {stride}; {}", each_result(true, is_global)),
    }
}
