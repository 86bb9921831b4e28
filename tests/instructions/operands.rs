//! The operands that every form is run on: each pair of edge values, and then seeded ones. The
//! recorded results depend on every line of this file.

pub const GROUPS: usize = 8;
pub const GROUP_SIZE: usize = 256;
pub const THREADS: usize = GROUPS * GROUP_SIZE;

const EDGES: usize = 32;

/// Four operands for each thread, of the types that `codes` name, such as `f32`.
pub fn of(codes: &[String]) -> Vec<[u64; 4]> {
    let halves = Vec::from_iter(codes.iter().map(|code| code.replace("16x2", "16")));
    let rows = of_single_values(&halves);
    // The high half of a pair is the low half of another thread.
    let paired = |thread: usize, place: usize| match codes.get(place) == halves.get(place) {
        true => rows[thread][place],
        false => rows[(thread * 5 + 77) % THREADS][place] << 16 | rows[thread][place] & 0xffff,
    };
    (0..THREADS).map(|thread| std::array::from_fn(|place| paired(thread, place))).collect()
}

fn of_single_values(codes: &[String]) -> Vec<[u64; 4]> {
    let mut stream =
        blake3::Hasher::new_derive_key("coincide instruction operands 1").finalize_xof();
    let mut random = || {
        let mut bytes = [0; 8];
        stream.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    };
    let kinds = [0, 1, 2, 3].map(|place| Kind::named(codes.get(place).map_or("b64", |code| code)));
    let edges = kinds.map(Kind::edges);
    let mut rows = Vec::new();
    for thread in 0..THREADS {
        let mut row = [0; 4];
        for (place, kind) in kinds.into_iter().enumerate() {
            let (choice, bits) = (random(), random());
            row[place] = match (thread < EDGES * EDGES, place) {
                _ if matches!(kind, Kind::Agreeing | Kind::Packed) => {
                    kind.seeded(thread, choice, bits)
                }
                _ if let Some(code) =
                    codes.get(place).and_then(|code| code.strip_prefix("matrix ")) =>
                {
                    Kind::named(code).elements(thread / 32, place == 2, &mut random)
                }
                (true, 0) if codes.len() > 1 => edges[0][thread / EDGES],
                (true, 0) if thread < EDGES => edges[0][thread],
                (true, 1) => edges[1][thread % EDGES],
                (true, 2 | 3) => edges[place][choice as usize % EDGES],
                _ if thread % 5 == 4 => kind.at_underflow(place, choice, bits),
                _ => kind.seeded(thread, choice, bits),
            };
        }
        rows.push(row);
    }
    rows
}

#[derive(Clone, Copy)]
enum Kind {
    Integer {
        bits: u32,
    },
    Float {
        bits: u32,
        fraction: u32,
    },
    /// Often the same throughout a warp or a group, for votes and matches.
    Agreeing,
    /// Bytes that are often at the edges of their range.
    Packed,
}

impl Kind {
    fn named(code: &str) -> Self {
        match code {
            "f16" => Self::Float { bits: 16, fraction: 10 },
            "bf16" => Self::Float { bits: 16, fraction: 7 },
            "f32" | "tf32" => Self::Float { bits: 32, fraction: 23 },
            "f64" => Self::Float { bits: 64, fraction: 52 },
            "agreeing" => Self::Agreeing,
            "packed" => Self::Packed,
            _ => Self::Integer { bits: code[1..].parse().unwrap_or(32) },
        }
    }

    fn edges(self) -> [u64; EDGES] {
        match self {
            Self::Agreeing | Self::Packed => [0; EDGES],
            Self::Integer { bits } => {
                let top = 1_u64 << (bits - 1);
                let small = [0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256];
                let larger = [0x7fff, 0x8000, 0xffff, 0x80_0000, 0x100_0001, 0x8000_0000];
                let negative = [1, 2, 32, 129].map(u64::wrapping_neg);
                let extreme = [top - 1, top, top + 1, u64::MAX / 3];
                [&small[..], &larger, &negative, &extreme].concat().try_into().unwrap()
            }
            Self::Float { bits, fraction } => {
                let (sign, unit) = (1_u64 << (bits - 1), 1_u64 << fraction);
                let (infinity, one) = (sign - unit, sign / 2 - unit);
                let power = |exponent: u64| (one + exponent * unit).min(infinity - 2);
                let both =
                    [0, 1, unit - 1, unit, one - unit, one, one + unit / 2, infinity - 1, infinity];
                let others = [
                    one - 1,
                    one + 1,
                    one + unit + unit / 4,
                    one - u64::from(fraction + 1) * unit,
                    unit + 1,
                    power(7) | sign,
                    power(8),
                    power(16) - unit / 2048,
                    power(31),
                    power(63) | sign,
                    power(64),
                    infinity | (unit / 2),
                    infinity | (unit / 4) | 5,
                    sign | infinity | (unit / 2) | (unit / 8) | 3,
                ];
                [&both[..], &both.map(|value| value | sign), &others].concat().try_into().unwrap()
            }
        }
    }

    /// Operands whose product, quotient, reciprocal or narrowing is nearly the least normal number.
    fn at_underflow(self, place: usize, choice: u64, random: u64) -> u64 {
        let Self::Float { bits, fraction } = self else { return random };
        let bias = (1 << (bits - fraction - 2)) - 1;
        let (exponent, step) = match (place, choice % 4) {
            (0, 0) => (2 * bias - 1, 1),
            (0, 1) if bits == 64 => (bias - 126, 1 << 26),
            (0, _) => (1, 1),
            (1, _) => (bias, 1),
            _ => return (choice % 2) << fraction,
        };
        (random & 1) << (bits - 1) | ((exponent << fraction) + (random >> 1) % 13 * step - 6 * step)
    }

    /// A word of a matrix's elements. A `warp` has floats of one size, so that their sums cancel, underflow
    /// or overflow, and a few have edge values. An accumulator's integers can be near to overflowing.
    fn elements(self, warp: usize, is_sum: bool, random: &mut impl FnMut() -> u64) -> u64 {
        let Self::Float { bits, fraction } = self else {
            return if is_sum && warp % 2 == 1 {
                random() & 0x3ff_0000_03ff ^ 0x8000_0000_7fff_ffff
            } else {
                random()
            };
        };
        let bias = (1_i64 << (bits - fraction - 2)) - 1;
        let centre = [0, 0, 0, 0, 2, -bias / 2 - 3, -bias / 2 - 12, bias / 2 - 1][warp % 8]
            * (1 + i64::from(is_sum));
        let spread = [0, 1, 2, 3, 5, 8, 13, 2][warp / 8];
        (0..64).step_by(bits as usize).fold(0, |word, shift| {
            let (choice, digits) = (random(), random());
            let exponent = (bias + centre + (choice >> 8) as i64 % (2 * spread + 1) - spread)
                .clamp(0, 2 * bias);
            let element = match choice % 256 {
                ..4 if warp >= 56 => self.edges()[digits as usize % EDGES],
                ..64 if warp.is_multiple_of(3) => 0,
                _ => {
                    (digits & 1) << (bits - 1)
                        | (exponent as u64) << fraction
                        | digits >> (64 - fraction)
                }
            };
            word | element << shift
        })
    }

    fn seeded(self, thread: usize, choice: u64, random: u64) -> u64 {
        match self {
            Self::Packed if thread % 8 == 7 => random % 70,
            Self::Packed => u64::from_le_bytes(std::array::from_fn(|byte| {
                let edges = [0, 0, 0xff, 0xff, 0x7f, 0x80, 1, 0x20];
                let pick = (choice >> (8 * byte)) as usize % (8 << (thread % 4));
                edges.get(pick).copied().unwrap_or(random.to_le_bytes()[byte])
            })),
            Self::Agreeing => match thread / GROUP_SIZE {
                0 => 0,
                1 => 1 << 32 | 1,
                2 | 3 => (thread / 16 % 3) as u64,
                4 | 5 => random & (1 << 32 | 1),
                _ => random,
            },
            Self::Integer { bits } => match choice % 4 {
                0 => random % 70,
                1 => {
                    (random.cast_signed() >> (64 - bits) >> ((choice >> 8) % u64::from(bits)))
                        as u64
                }
                _ => random,
            },
            Self::Float { bits, fraction } => {
                let bias = (1 << (bits - fraction - 2)) - 1;
                let near = |centre: u64, reach: u64| {
                    (centre + (choice >> 8) % (2 * reach + 1)).saturating_sub(reach).min(2 * bias)
                };
                // A thread's operands are of one size, so that sums cancel and products underflow.
                let exponent = match thread % 8 {
                    0 | 1 => near(bias, 2),
                    2 => near(bias + 5, 8),
                    3 => near(bias + 30, 36),
                    4 => near(bias / 2 - 3, 4),
                    5 => near(1, 2),
                    // Around the least and the greatest of the next narrower format.
                    6 if bits == 64 => near(bias - 135, 18),
                    6 if bits == 32 => near(bias - 18, 8),
                    _ => near(bias, bias),
                };
                // Short fractions make exact results and ties.
                let dropped =
                    if choice.is_multiple_of(3) { (choice >> 40) % u64::from(fraction) } else { 0 };
                let digits = random >> (64 - fraction) >> dropped << dropped;
                (random & 1) << (bits - 1) | exponent << fraction | digits
            }
        }
    }
}
