//! Reading piglit's description of a program and its tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

/// The `key: value` lines of one section.
#[derive(Default, Clone)]
pub struct Section(Vec<(String, String)>);

impl Section {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == key).map(|(_, value)| &**value)
    }

    /// Three sizes, of which those beyond `dimensions` are `unused`. `None` stands for NULL.
    pub fn sizes(&self, key: &str, unused: usize) -> Option<[usize; 3]> {
        let mut sizes = [unused; 3];
        let given = self.get(key).unwrap_or_default().split_whitespace().take(self.dimensions());
        for (size, text) in sizes.iter_mut().zip(given) {
            *size = integer(text)? as usize;
        }
        Some(sizes)
    }

    pub fn dimensions(&self) -> usize {
        self.get("dimensions").map_or(1, |text| text.parse().unwrap())
    }

    /// By index: what each argument starts as, and what it must end as.
    pub fn arguments(&self) -> BTreeMap<usize, [Option<Data>; 2]> {
        let mut arguments = BTreeMap::<_, [_; 2]>::new();
        for (key, value) in self.0.iter().filter(|(key, _)| key.starts_with("arg_")) {
            let (index, data) = value.split_once(char::is_whitespace).unwrap();
            arguments.entry(index.parse().unwrap()).or_default()[usize::from(key == "arg_out")] =
                Some(Data::parse(data));
        }
        arguments
    }
}

pub struct Program {
    pub source: String,
    pub config: Section,
    /// Each with the defaults of `config` before its own lines.
    pub tests: Vec<Section>,
}

impl Program {
    pub fn read(path: &Path) -> Self {
        let read = |path: &Path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let (text, is_source) = (read(path), path.extension().unwrap() == "cl");
        let comment = text.split_once("/*!").and_then(|(_, rest)| rest.rsplit_once("!*/"));
        let description = if is_source { comment.map_or("", |(inside, _)| inside) } else { &text };
        let (mut sections, mut inline) = (vec![Section::default()], None::<String>);
        let (mut source, mut line) =
            (if is_source { text.clone() } else { String::new() }, String::new());
        for raw in description.lines() {
            let content = raw.split('#').next().unwrap().trim();
            if content.starts_with('[') && content.ends_with(']') {
                source.extend(inline.take());
                match content {
                    "[test]" => sections.push(sections[0].clone()),
                    "[program source]" => inline = Some(String::new()),
                    _ => assert_eq!(content, "[config]"),
                }
            } else if let Some(inline) = &mut inline {
                inline.extend([raw, "\n"]);
            } else if let Some(start) = content.strip_suffix('\\') {
                line.extend([start, " "]);
            } else if let Some((key, value)) = (std::mem::take(&mut line) + content).split_once(':')
            {
                sections.last_mut().unwrap().0.push((key.trim().into(), value.trim().into()));
            }
        }
        let config = sections.remove(0);
        source
            .extend(inline.or(
                config.get("program_source_file").map(|name| read(&path.with_file_name(name))),
            ));
        Self { source, config, tests: sections }
    }
}

/// An argument's contents.
pub struct Data {
    pub is_buffer: bool,
    /// Empty for NULL.
    numbers: Vec<String>,
    scalar: String,
    width: usize,
    vectors: usize,
    tolerance: f64,
    is_in_ulps: bool,
}

impl Data {
    fn parse(text: &str) -> Self {
        let (text, tolerance) = text.split_once("tolerance").unwrap_or((text, "0"));
        let mut words = text
            .split(|mark: char| mark.is_whitespace() || "[]".contains(mark))
            .filter(|word| !word.is_empty())
            .peekable();
        let is_buffer = words.next_if_eq(&"buffer").is_some();
        let ty = words.next().unwrap();
        let vectors = if is_buffer { words.next().unwrap().parse().unwrap() } else { 1 };
        let scalar = ty.trim_end_matches(|last: char| last.is_ascii_digit());
        Self {
            is_buffer,
            numbers: words
                .filter(|word| !["repeat", "NULL"].contains(word))
                .map(str::to_owned)
                .collect(),
            scalar: scalar.to_owned(),
            width: ty[scalar.len()..].parse().unwrap_or(1),
            vectors,
            tolerance: float(tolerance.split_whitespace().next().unwrap()),
            is_in_ulps: tolerance.contains("ulp"),
        }
    }

    pub fn is_null(&self) -> bool {
        self.numbers.is_empty()
    }

    fn size(&self) -> usize {
        match self.scalar.trim_start_matches('u') {
            "char" => 1,
            "short" | "half" => 2,
            "int" | "float" => 4,
            _ => 8,
        }
    }

    pub fn bytes(&self) -> usize {
        self.vectors * self.width.next_power_of_two() * self.size()
    }

    /// Each number's offset and bits. A vector of three has room for four.
    fn elements(&self) -> impl Iterator<Item = (usize, u64)> {
        let numbers = self.numbers.iter().cycle().take(self.vectors * self.width).enumerate();
        numbers.map(|(index, text)| {
            let place = index / self.width * self.width.next_power_of_two() + index % self.width;
            let bits = match &*self.scalar {
                "double" => float(text).to_bits(),
                "float" => (float(text) as f32).to_bits().into(),
                "half" => {
                    let half: Half =
                        Double::from_bits(float(text).to_bits().into()).convert(&mut false).value;
                    half.to_bits() as u64
                }
                _ => integer(text).unwrap_or_else(|| panic!("`{text}` is no integer")),
            };
            (place * self.size(), bits & u64::MAX >> (64 - 8 * self.size()))
        })
    }

    pub fn write(&self, bytes: &mut [u8]) {
        for (offset, bits) in self.elements() {
            bytes[offset..][..self.size()].copy_from_slice(&bits.to_le_bytes()[..self.size()]);
        }
    }

    /// Compares as piglit's manual says, which is stricter than its code.
    pub fn check(&self, bytes: &[u8]) -> Result<(), String> {
        let value = |bits: u64| match &*self.scalar {
            "double" => Some(f64::from_bits(bits)),
            "float" => Some(f32::from_bits(bits as u32).into()),
            "half" => {
                let double: Double = Half::from_bits(bits.into()).convert(&mut false).value;
                Some(f64::from_bits(double.to_bits() as u64))
            }
            _ => None,
        };
        for (offset, expected) in self.elements() {
            let actual = bytes[offset..][..self.size()]
                .iter()
                .rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
            let is_near = match (value(expected), value(actual)) {
                (Some(a), Some(b)) if a.is_nan() || a == b => a.is_nan() == b.is_nan(),
                (Some(a), Some(b)) if !self.is_in_ulps => (a - b).abs() <= self.tolerance,
                _ => expected.abs_diff(actual) as f64 <= self.tolerance,
            };
            if !is_near {
                return Err(format!("at byte {offset}, expected {expected:#x}, got {actual:#x}"));
            }
        }
        Ok(())
    }
}

/// As C reads it.
fn integer(text: &str) -> Option<u64> {
    let digits = text.trim_start_matches(['-', '+']).to_lowercase();
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(&digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    magnitude.ok().map(|value| if text.starts_with('-') { value.wrapping_neg() } else { value })
}

fn float(text: &str) -> f64 {
    let text = text.to_lowercase();
    let with_exponent = if text.contains('p') { text.clone() } else { format!("{text}p0") };
    let hexadecimal =
        || with_exponent.parse::<Double>().map(|value| f64::from_bits(value.to_bits() as u64));
    text.parse().or_else(|_| hexadecimal()).unwrap_or_else(|_| panic!("`{text}` is no float"))
}
