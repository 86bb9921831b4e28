//! Converts a column of A and its counterpart in B to the same type, so that the file formats do
//! not matter. It never chooses a type that would make two different numbers equal.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use coincide_core::table::ElementType::{self, F32, F64, I64, U64};
use coincide_core::table::Value;
use coincide_formats::columns::{Cells, NULL, Words};

use super::decimal::{Decimal, nearest};

/// When a pair of columns is compared as integers. That depends on whether either or both are
/// written without a decimal point.
#[derive(Clone, Copy)]
pub enum AsIntegers {
    IfEither,
    IfBoth,
    Never,
}

/// When a pair of columns is compared as `f32`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AsF32 {
    Never,
    IfStored,
    /// Also if neither has floats with a type, and their numbers all look printed from `f32`.
    IfStoredOrPrinted,
    /// Also if neither has floats with a type, whatever digits that loses.
    Always,
}

/// The types that a pair of columns may be compared in, in the order in which they are tried.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    #[default]
    I64,
    U64,
    F32,
    F64,
    /// Numbers that no type holds.
    Decimals,
    Text,
}

/// What the rows so far have shown about a pair of columns.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs {
    least: Kind,
    /// For each, whether it has looked like floats while the pair was still compared as integers.
    has_floats: [bool; 2],
}

/// What the options ask of a pair of columns.
#[derive(Clone, Copy)]
pub struct TypeRules {
    pub whole: AsIntegers,
    pub single: AsF32,
    /// Whether two numbers in text must be the same beyond the digits of an `f64`.
    pub is_exact: bool,
    /// Whether one comes from a text file, which cannot tell numbers from words or null from nothing.
    pub has_text_file: bool,
    /// For each, whether a binary file stores it as strings, which are no numbers whatever they spell.
    pub has_strings: [bool; 2],
}

/// The numbers that earlier windows have read as `f32` for a tolerance, by their column and that float.
#[derive(Default)]
pub struct Singles(HashMap<(u32, u32), u32>);

impl Singles {
    /// This bounds the memory. A number that cannot be remembered counts as a clash, so `f64` is used.
    const MOST: usize = 1 << 22;

    /// Whether each of the `fitted` floats stands for the same number as in earlier windows.
    fn agree(&mut self, column: usize, words: &[Cells; 2], fitted: &[Cells; 2]) -> bool {
        words_of(words).zip(floats_of(fitted)).all(|(word, float)| {
            let number = Decimal::parse(word).map(|number| number.to_string());
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(number) as u32;
            let key = (column as u32, (float as f32).to_bits());
            match self.0.len() < Self::MOST {
                true => *self.0.entry(key).or_insert(hash) == hash,
                false => self.0.get(&key) == Some(&hash),
            }
        })
    }
}

/// Converts both columns to integers if they hold only those, or else to `f32` or `f64` if that
/// loses no difference, or else to text.
pub fn unify(
    columns: [Cells; 2],
    type_rules: TypeRules,
    needs: &mut Needs,
    singles: (&mut Singles, usize),
) -> [Cells; 2] {
    let looks_whole = |cells: &Cells| match cells {
        Cells::Words(words) => words.iter().all(|word| !word.contains(['.', 'e', 'E'])),
        Cells::Numbers(element, _) => !element.is_float(),
    };
    let has_floats = [0, 1].map(|side| needs.has_floats[side] || !looks_whole(&columns[side]));
    let (columns, least) =
        convert_pair(columns, type_rules, Needs { has_floats, ..*needs }, singles);
    *needs = Needs { least, has_floats: if least <= Kind::U64 { has_floats } else { [true; 2] } };
    columns
}

fn convert_pair(
    columns: [Cells; 2],
    type_rules: TypeRules,
    needs: Needs,
    (singles, column): (&mut Singles, usize),
) -> ([Cells; 2], Kind) {
    let stored = columns.each_ref().map(Cells::element);
    let has_strings = type_rules.has_strings.contains(&true);
    if (stored == [None; 2] || has_strings) && !type_rules.has_text_file {
        let [a, b] = columns.map(Cells::into_words);
        let words = match type_rules.has_strings {
            [true, false] => [quoted(&a), b],
            [false, true] => [a, quoted(&b)],
            _ => [a, b],
        };
        return (words.map(Cells::Words), Kind::Text);
    }
    let are_numbers = |cells: &Cells| match cells {
        Cells::Words(words) => words.iter().all(|word| nearest(word).is_some()),
        Cells::Numbers(..) => true,
    };
    if has_strings || needs.least == Kind::Text || !columns.iter().all(are_numbers) {
        let text = |cells: Cells| {
            Cells::Words(
                cells
                    .into_words()
                    .iter()
                    .map(|word| if word == NULL { "" } else { word })
                    .collect(),
            )
        };
        return (columns.map(text), Kind::Text);
    }
    let convert_both = |columns: &[Cells; 2], kind, element| {
        (kind >= needs.least).then(|| {
            Some(([convert(&columns[0], element)?, convert(&columns[1], element)?], kind))
        })?
    };
    let decimals = |columns: [Cells; 2]| (columns.map(as_decimals), Kind::Decimals);
    let looks_whole = match type_rules.whole {
        AsIntegers::IfEither => needs.has_floats.contains(&false),
        AsIntegers::IfBoth => needs.has_floats == [false; 2],
        AsIntegers::Never => false,
    };
    let has_floats = stored.iter().flatten().any(|element| element.is_float());
    // Text that is all whole says nothing beside floats that have a type.
    let may_be_whole = looks_whole && !(stored.contains(&None) && has_floats);
    if may_be_whole
        && let Some(whole) = convert_both(&columns, Kind::I64, I64)
            .or_else(|| convert_both(&columns, Kind::U64, U64))
    {
        return whole;
    }
    if has_floats {
        let may_be_single = type_rules.single != AsF32::Never && stored.contains(&Some(F32));
        // Text may have been printed from a float. A binary file's decimals and whole numbers are what they are.
        let is_fair = |(fitted, _): &([Cells; 2], Kind)| {
            type_rules.has_text_file || spell_alike(&columns, fitted)
        };
        let single =
            may_be_single.then(|| convert_both(&columns, Kind::F32, F32)).flatten().filter(is_fair);
        let double = || {
            convert_both(&columns, Kind::F64, F64)
                .filter(|found| !type_rules.is_exact || is_fair(found))
        };
        return single.or_else(double).unwrap_or_else(|| decimals(columns));
    }
    let columns = columns.map(|cells| Cells::Words(cells.into_words()));
    let single = match type_rules.single {
        AsF32::Never | AsF32::IfStored => None,
        AsF32::IfStoredOrPrinted
            if needs.least > Kind::F32 || !words_of(&columns).all(is_printed_single) =>
        {
            None
        }
        AsF32::IfStoredOrPrinted => convert_both(&columns, Kind::F32, F32).filter(|(fitted, _)| {
            stay_apart(&columns, fitted)
                && (type_rules.is_exact || singles.agree(column, &columns, fitted))
        }),
        AsF32::Always => convert_both(&columns, Kind::F32, F32),
    };
    let double = || {
        convert_both(&columns, Kind::F64, F64)
            .filter(|(fitted, _)| !type_rules.is_exact || stay_apart(&columns, fitted))
    };
    single.or_else(double).unwrap_or_else(|| decimals(columns))
}

/// Puts `strings` in quotes, so that none equals the spelling of a number. A null stays a null.
fn quoted(strings: &Words) -> Words {
    let mut words = Words::default();
    for string in strings.iter() {
        match string.starts_with(NULL) {
            true => words.push(string),
            false => words.push(&format!("\"{string}\"")),
        }
    }
    words
}

fn words_of(columns: &[Cells; 2]) -> impl Iterator<Item = &str> {
    let words = columns.iter().filter_map(|cells| match cells {
        Cells::Words(words) => Some(words),
        Cells::Numbers(..) => None,
    });
    words.flat_map(Words::iter)
}

fn floats_of(columns: &[Cells; 2]) -> impl Iterator<Item = f64> {
    columns
        .iter()
        .flat_map(|cells| (0..cells.len()).filter_map(|row| Some(cells.number(row)?.to_f64())))
}

/// Whether each word of `columns` is still the same number when its float is spelt out.
fn spell_alike(columns: &[Cells; 2], fitted: &[Cells; 2]) -> bool {
    let is_same = |(word, again): (&str, &str)| {
        word == NULL || word == again || Decimal::parse(word) == Decimal::parse(again)
    };
    columns.iter().zip(fitted).all(|(cells, fitted)| match cells {
        Cells::Words(words) => words.iter().zip(fitted.clone().into_words().iter()).all(is_same),
        Cells::Numbers(..) => true,
    })
}

/// Whether no two different numbers among the words of `columns` have become one float.
fn stay_apart(columns: &[Cells; 2], fitted: &[Cells; 2]) -> bool {
    let mut first_words = HashMap::new();
    words_of(columns).zip(floats_of(fitted)).all(|(word, float)| {
        let first = *first_words.entry(float.to_bits()).or_insert(word);
        first == word
            || Decimal::parse(first).is_some_and(|first| Some(first) == Decimal::parse(word))
    })
}

/// Numbers that no type holds, as words that are equal only if the numbers are.
fn as_decimals(cells: Cells) -> Cells {
    let mut decimals = Words::default();
    for word in cells.into_words().iter() {
        decimals.push(&Decimal::parse(word).map_or(word.to_owned(), |number| number.to_string()));
    }
    Cells::Words(decimals)
}

/// `None` if `element` cannot hold one of the cells.
fn convert(cells: &Cells, element: ElementType) -> Option<Cells> {
    if cells.element() == Some(element) {
        return Some(cells.clone());
    }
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

/// Parses `word` as `element`. A float is rounded to the nearest value, but a number beyond the
/// type's range, or an integer with more digits than an `f64` keeps, gives `None`.
fn read(word: &str, element: ElementType) -> Option<Value> {
    let whole = || Decimal::parse(word)?.to_integer();
    if !element.is_float() {
        let plain = element.parse(word).filter(|_| !word.starts_with("-0"));
        return plain.or_else(|| element.integer(whole()?));
    }
    let Some(value) = element.parse(word) else {
        let float = || cast(Value::F64(nearest(word)?), element);
        return if whole().is_some_and(is_too_long) { None } else { float() };
    };
    let is_extreme = value.to_f64() == 0.0 || value.to_f64().is_infinite();
    let is_beyond = is_extreme && Decimal::parse(word)?.precision() > 0;
    let is_rounded = element == F64 && word.parse().is_ok_and(is_too_long);
    (!is_beyond && !is_rounded).then_some(value)
}

/// Whether `word` is an `f32` in its shortest form, or rounded to as many digits as it has.
fn is_printed_single(word: &str) -> bool {
    let (Ok(narrow), Some(number)) = (word.parse::<f32>(), Decimal::parse(word)) else {
        return true;
    };
    let is_same = |text: String| Decimal::parse(&text).as_ref() == Some(&number);
    number.precision() <= f32::DIGITS as usize
        || is_same(format!("{narrow:e}"))
        || is_same(format!("{narrow:.0$e}", number.precision().min(200) - 1))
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
    fn a_number_that_cannot_be_remembered_is_not_taken_for_an_f32() {
        let (text, floats) =
            ([words("0.5"), words("0.5")], [stored(&[0.5_f32]), stored(&[0.5_f32])]);
        assert!(Singles::default().agree(0, &text, &floats));
        let mut full = Singles((0..Singles::MOST as u32).map(|bits| ((1, bits), 0)).collect());
        assert!(!full.agree(0, &text, &floats));
    }

    #[test]
    fn numbers_are_equal_only_if_they_are_the_same_or_text_reads_back_to_a_stored_float() {
        let type_rules = TypeRules {
            whole: AsIntegers::IfEither,
            single: AsF32::IfStoredOrPrinted,
            is_exact: true,
            has_text_file: true,
            has_strings: [false; 2],
        };
        for (a, b, element, is_equal) in [
            (words("0.1 2"), words("1e-1 2.0"), Some(F32), true),
            (words("0.1"), words("0.100000001"), Some(F64), false),
            (words("0.1"), words("0.10000000149011612"), Some(F64), false),
            (words("0.1"), words("0.10000000000000000001"), None, false),
            (words("0.5 1700000100"), words("0.5 1700000128"), Some(F64), false),
            (words("0.5 1700000100"), stored(&[1, 1_700_000_128]), Some(F64), false),
            (words("0.5 9007199254740993.0"), words("0.5 9007199254740992.0"), None, false),
            (words("0.5 9007199254740993"), words(".50 9007199254740993.0"), None, true),
            (words(&format!("{}1", "9".repeat(50))), words(&"9".repeat(51)), None, false),
            (words("3.00000000000000000001"), stored(&[3]), None, false),
            (words("0.1 "), stored(&[0.1, f32::NAN]), Some(F32), true),
            (words("0.100000001"), stored(&[0.1_f32]), Some(F32), true),
            (words("0.10000001"), stored(&[0.1_f32]), Some(F32), false),
            (words("0.1"), stored(&[0.1_f64]), Some(F64), true),
            (words("9007199254740993"), stored(&[9_007_199_254_740_992_f64]), None, false),
            (stored(&[0.1_f32]), stored(&[0.1_f64]), Some(F64), false),
            (stored(&[0.1_f32]), stored(&[f64::from(0.1_f32)]), Some(F32), true),
            (stored(&[16_777_217]), stored(&[16_777_216_f32]), Some(I64), false),
            (words("3.00 True 0x1F"), stored(&[3_u8, 1, 31]), Some(I64), true),
            (words("0"), words("-0"), Some(F32), false),
            (words("1e39"), stored(&[f32::INFINITY]), Some(F64), false),
            (words("1e400"), words("inf"), None, false),
            (words("1e-50"), words("0.0"), Some(F64), false),
            (words("1e-400"), stored(&[0.0]), None, false),
            (words("18446744073709551615"), stored(&[u64::MAX - 1]), Some(U64), false),
        ] {
            let shown = [&a, &b].map(|cells| cells.show(cells.len() - 1));
            let [a, b] =
                unify([a, b], type_rules, &mut Needs::default(), (&mut Singles::default(), 0));
            let is_same = |row| a.show(row) == b.show(row);
            let first = usize::from(!is_equal) * (a.len() - 1);
            assert_eq!(
                (a.element(), (first..a.len()).all(is_same)),
                (element, is_equal),
                "{shown:?}"
            );
        }
    }
}
