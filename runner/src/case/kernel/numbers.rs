//! Typed numbers from a case's text, and seeded ones.

use coincide_core::table::{ElementType, Value};
use coincide_formats::InputError;
use coincide_formats::names::unknown_name;
use coincide_formats::text::excerpt;
use coincide_formats::yaml::KeyPath;

pub fn element_type(name: &str, place: &KeyPath<'_>) -> Result<ElementType, InputError> {
    let names: Vec<String> = ElementType::ALL.iter().map(ToString::to_string).collect();
    let position = names.iter().position(|known| known == name).ok_or_else(|| {
        let known: Vec<&str> = names.iter().map(String::as_str).collect();
        place.error(unknown_name("type", name, &known))
    })?;
    Ok(ElementType::ALL[position])
}

/// A whole number as YAML writes it: decimal, or with `0x`, `0o` or `0b`.
pub fn whole(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, digits),
    };
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

pub fn number(element: ElementType, text: &str, place: &KeyPath<'_>) -> Result<Value, InputError> {
    let plain = match whole(text) {
        // As a float, `-0` keeps its sign.
        Some(value) if value != 0 || !element.is_float() => value.to_string(),
        _ => text.to_lowercase().replace(".nan", "nan").replace(".inf", "inf"),
    };
    let has_overflowed = |value: &Value| value.to_f64().is_infinite() && !plain.contains("inf");
    let value = element.parse(&plain).filter(|value| !has_overflowed(value));
    value.ok_or_else(|| place.error(format!("`{}` is not a value of {element}", excerpt(text))))
}

/// The bytes of a list of numbers.
pub fn numbers(
    element: ElementType,
    texts: &[String],
    place: &KeyPath<'_>,
) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        bytes.extend(number(element, text, &place.index(index))?.bytes());
    }
    Ok(bytes)
}

/// Fills `bytes` with numbers from `min` to `max`. Each is made from eight bytes of BLAKE3's
/// stream for `seed`, so they never change. `bytes` starts at the element `first` of its array.
pub fn fill_randomly(bytes: &mut [u8], first: usize, [min, max]: [Value; 2], seed: u64) {
    let mut hasher = blake3::Hasher::new_derive_key("coincide random buffer 1");
    let mut stream = hasher.update(&seed.to_le_bytes()).finalize_xof();
    stream.set_position(first as u64 * 8);
    let size = min.bytes().len();
    match (min.to_integer(), max.to_integer()) {
        (Some(min), Some(max)) => fill_from(bytes, size, stream, |word| {
            let step = (u128::from(word) * (max.abs_diff(min) + 1)) >> 64;
            (min + step.cast_signed()) as u64
        }),
        _ => fill_from(bytes, size, stream, |word| {
            let (min, max) = (min.to_f64(), max.to_f64());
            let share = (word >> 11) as f64 / (1_u64 << 53) as f64;
            let value = (min * (1.0 - share) + max * share).clamp(min, max);
            if size == 4 { (value as f32).to_bits().into() } else { value.to_bits() }
        }),
    }
}

/// Gives each element of `size` bytes the `bits` that the next word of `stream` stands for.
fn fill_from(
    bytes: &mut [u8],
    size: usize,
    mut stream: blake3::OutputReader,
    bits: impl Fn(u64) -> u64,
) {
    const CHUNK: usize = 128;
    let (mut words, mut packed) = ([[0; 8]; CHUNK], [0; 8 * CHUNK]);
    for chunk in bytes.chunks_mut(size * CHUNK) {
        stream.fill(words.as_flattened_mut());
        // A copy of a known length is far quicker. The next element overwrites what is too much.
        for (index, &word) in words.iter().enumerate() {
            packed[index * size..][..8]
                .copy_from_slice(&bits(u64::from_le_bytes(word)).to_le_bytes());
        }
        chunk.copy_from_slice(&packed[..chunk.len()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_numbers_cover_their_range_and_never_change() {
        let mut bytes = [0; 4000];
        fill_randomly(&mut bytes, 0, [(-2_i16).into(), 2_i16.into()], 1);
        let values: Vec<i16> = bytemuck::pod_collect_to_vec(&bytes);
        let counts =
            [-2, -1, 0, 1, 2].map(|wanted| values.iter().filter(|&&value| value == wanted).count());
        assert_eq!(counts.iter().sum::<usize>(), values.len());
        assert!(counts.iter().all(|count| (340..460).contains(count)), "{counts:?}");
        assert_eq!(values[..8], [1, 2, -2, -2, -2, 1, -1, 1]);
        let mut tail = [0; 3000];
        fill_randomly(&mut tail, 500, [(-2_i16).into(), 2_i16.into()], 1);
        assert_eq!(tail, bytes[1000..]);

        fill_randomly(&mut bytes, 0, [f64::MIN.into(), f64::MAX.into()], 2);
        assert!(
            bytemuck::pod_collect_to_vec::<u8, f64>(&bytes).iter().all(|value| value.is_finite())
        );
    }
}
