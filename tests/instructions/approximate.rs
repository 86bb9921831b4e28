//! The errors that the PTX manual allows its approximate instructions.

use std::f64::consts::PI;

pub fn is_approximate(form: &str) -> bool {
    form.contains(".approx") || form.contains(".full")
}

/// Whether the simulator's result is near enough to the GPU's. The simulator's is the exact value
/// rounded, so the two may differ by the documented error and by that rounding.
pub fn agree(form: &str, operands: [u64; 4], gpu: u64, simulated: u64) -> bool {
    if form.contains("f16") {
        let half = |shift: u32| {
            agree_in_16_bits(form, [gpu, simulated].map(|bits| (bits >> shift) as u16))
        };
        return half(0) && half(16);
    }
    let is_double = form.ends_with("f64");
    let value =
        |bits| if is_double { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    let ([a, b], expected, actual) =
        ([operands[0], operands[1]].map(value), value(gpu), value(simulated));
    let (steps, distance) = (gpu.abs_diff(simulated), (expected - actual).abs());
    let rounding = if is_double { 0.0 } else { actual.abs() * 2_f64.powi(-24) + 2_f64.powi(-150) };
    let within = |error: f64| distance <= error + rounding;
    let relative = |exponent: f64| within(actual.abs() * exponent.exp2());
    match form.split('.').next().unwrap() {
        _ if gpu == simulated => true,
        // The manual promises nothing for these operands.
        "sin" | "cos" if a.is_finite() && a.abs() > 100.0 * PI => true,
        "div" if form.contains("approx") && b != 0.0 && b.abs() < f32::MIN_POSITIVE.into() => true,
        // It states no error for these. The first have 20 bits of fraction, and the others 52.
        "rcp" | "rsqrt" if is_double && form.contains("ftz") => steps == 1 << 32,
        "rsqrt" if is_double => steps <= 2,
        "rcp" => steps <= 1,
        "div" | "ex2" => steps <= 2,
        "sqrt" => relative(-23.0),
        "rsqrt" => relative(-22.9),
        "tanh" => relative(-11.0),
        "sin" | "cos" => within(f64::exp2(if a.abs() <= 2.0 * PI { -20.5 } else { -14.7 })),
        "lg2" if 0.5 < a && a < 2.0 => within(2_f64.powi(-22)),
        "lg2" => relative(-22.0),
        _ => false,
    }
}

/// For one result of `ex2` or `tanh`.
fn agree_in_16_bits(form: &str, [gpu, simulated]: [u16; 2]) -> bool {
    let (is_brain, steps) = (form.contains("bf16"), gpu.abs_diff(simulated));
    // One step is at most 2^-10 of an `f16` and 2^-7 of a `bf16`, and half as much below 1.
    steps <= 1 || form.starts_with("tanh") && !is_brain && steps <= 2
}
