//! Giving a column of A and one of B the same type, so that the formats do not matter.

use coincide_core::table::ElementType::{self, F32, F64, I64, U64};
use coincide_core::table::Value;

use crate::files::columns::Cells;
use crate::files::csv::{Numbers, is_number};

/// When columns of whole numbers count as such, by which of them are written without a point.
#[derive(Clone, Copy)]
pub enum Whole {
    IfEither,
    IfBoth,
    Never,
}

/// Whole numbers if both hold only those; else f32 if that holds both, unless `double` forbids it;
/// else f64; else words.
pub fn unify(columns: [Cells; 2], whole: Whole, double: bool) -> [Cells; 2] {
    let stored = columns.each_ref().map(|cells| match cells {
        Cells::Numbers(element, _) => Some(*element),
        Cells::Words(_) => None,
    });
    let are_numbers = |cells: &Cells| match cells {
        Cells::Words(words) => {
            words.iter().all(|word| word.is_empty() || is_number(word) || flag(word).is_some())
        }
        Cells::Numbers(..) => true,
    };
    if !columns.iter().all(are_numbers) {
        return columns.map(as_words);
    }
    let is_integer = |cells: &Cells| match cells {
        Cells::Words(words) => words.iter().all(|word| !word.contains(['.', 'e', 'E'])),
        Cells::Numbers(element, _) => !element.is_float(),
    };
    let looks_whole = match whole {
        Whole::IfEither => columns.iter().any(is_integer),
        Whole::IfBoth => columns.iter().all(is_integer),
        Whole::Never => false,
    };
    // Text that is all whole says nothing beside floats that have a type.
    let may_be_whole = looks_whole
        && !(stored.contains(&None) && stored.iter().flatten().any(|element| element.is_float()));
    let may_be_single = !double && (stored.contains(&Some(F32)) || !stored.contains(&Some(F64)));
    let candidates = [(I64, may_be_whole), (U64, may_be_whole), (F32, may_be_single)];
    let fit = |element| Some([convert(&columns[0], element)?, convert(&columns[1], element)?]);
    let fitted =
        candidates.into_iter().filter(|(_, may)| *may).find_map(|(element, _)| fit(element));
    fitted.or_else(|| fit(F64)).unwrap_or_else(|| columns.map(as_words))
}

fn as_words(cells: Cells) -> Cells {
    let shown = Vec::from_iter((0..cells.len()).map(|row| cells.show(row)));
    Cells::Words(shown.iter().map(String::as_str).collect())
}

fn flag(word: &str) -> Option<i128> {
    ["false", "true"]
        .iter()
        .position(|known| known.eq_ignore_ascii_case(word))
        .map(|flag| flag as i128)
}

/// `None` if `element` cannot hold one of the cells.
fn convert(cells: &Cells, element: ElementType) -> Option<Cells> {
    let mut bytes = Vec::with_capacity(cells.len() * element.size());
    for row in 0..cells.len() {
        let value = match cells {
            Cells::Words(words) => read(words.get(row), element),
            Cells::Numbers(..) => cast(cells.number(row)?, element),
        };
        bytes.extend_from_slice(value?.bytes());
    }
    Some(Cells::Numbers(element, bytes))
}

fn cast(value: Value, element: ElementType) -> Option<Value> {
    let float = value.to_f64();
    match element {
        F32 | F64 if value.to_integer().is_some_and(is_too_long) => None,
        F64 => Some(Value::F64(float)),
        F32 => Some(Value::F32(float as f32))
            .filter(|narrow| float.is_nan() || narrow.to_f64() == float),
        _ => {
            let is_whole = ((float as i128) as f64).to_bits() == float.to_bits();
            element.integer(value.to_integer().or(is_whole.then_some(float as i128))?)
        }
    }
}

fn is_too_long(whole: i128) -> bool {
    whole as f64 as i128 != whole
}

/// pandas writes NaN as nothing.
fn read(word: &str, element: ElementType) -> Option<Value> {
    let whole = || flag(word).or_else(|| Numbers::default().integer(word, 0).ok());
    match element.parse(if word.is_empty() { "nan" } else { word }) {
        _ if element.is_float() && word.parse().is_ok_and(is_too_long) => None,
        Some(Value::F32(narrow)) => spells(word, narrow).then_some(Value::F32(narrow)),
        _ if !element.is_float() && word.starts_with('-') && whole() == Some(0) => None,
        None if element.is_float() => cast(Value::F64(whole()? as f64), element),
        parsed => parsed.or_else(|| element.integer(whole()?)),
    }
}

/// Whether `word` is `narrow` rounded to as many digits as it has, or in its shortest form.
fn spells(word: &str, narrow: f32) -> bool {
    let mantissa = word.split(['e', 'E']).next().unwrap_or_default();
    let digits =
        mantissa.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let wide = word.parse::<f64>().ok().filter(|wide| !wide.is_nan());
    let is_same = |text: String| text.parse().ok() == wide;
    wide.is_none()
        || is_same(format!("{narrow:e}"))
        || is_same(format!("{narrow:.0$e}", digits.clamp(1, 200) - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Cells {
        Cells::Words(text.split(' ').collect())
    }

    fn stored<T: coincide_core::table::Element>(values: &[T]) -> Cells {
        Cells::Numbers(T::TYPE, bytemuck::cast_slice(values).to_vec())
    }

    #[test]
    fn numbers_are_equal_across_types_only_if_they_are_the_same_or_spell_one_f32() {
        for (a, b, element, is_equal) in [
            (words("0.1 2"), words("0.100000001 2.0"), F32, true),
            (words("0.1"), words("0.10000000149011612"), F32, true),
            (words("0.1"), words("0.10000000001"), F64, false),
            (words("0.1 "), stored(&[0.1, f32::NAN]), F32, true),
            (words("0.10000000001"), stored(&[0.1_f32]), F64, false),
            (words("0.1"), stored(&[0.1_f64]), F64, true),
            (stored(&[0.1_f32]), stored(&[0.1_f64]), F64, false),
            (stored(&[0.1_f32]), stored(&[f64::from(0.1_f32)]), F32, true),
            (words("3.00 True"), stored(&[3_u8, 1]), I64, true),
            (words("0"), words("-0"), F32, false),
            (words("16777217"), stored(&[16_777_216_f32]), F64, false),
            (words("1e39"), words("inf"), F64, false),
            (words("1e-50"), words("0.0"), F64, false),
            (words("18446744073709551615"), stored(&[u64::MAX - 1]), U64, false),
        ] {
            let shown = [a.show(0), b.show(0)];
            let [Cells::Numbers(found, a), Cells::Numbers(_, b)] =
                unify([a, b], Whole::IfEither, false)
            else {
                panic!("{shown:?}")
            };
            assert_eq!((found, a == b), (element, is_equal), "{shown:?}");
        }
    }
}
