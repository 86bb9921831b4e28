//! Assembles the data directives of a module's sections into bytes.

use rustc_hash::FxHashMap;

/// The sections of one module.
#[derive(Default)]
pub struct Sections<'a> {
    pub bytes: FxHashMap<&'a str, Vec<u8>>,
    /// The names whose addresses the sections hold. Each stands there as its place in this list, plus 1.
    names: Vec<&'a str>,
}

impl<'a> Sections<'a> {
    /// The name that has this `address`.
    pub fn name_at(&self, address: u64) -> Option<&'a str> {
        self.names.get(usize::try_from(address).ok()?.checked_sub(1)?).copied()
    }

    fn value(&mut self, text: &'a str) -> Option<u64> {
        let (first, added) = text.split_once('+').unwrap_or((text, "0"));
        let first = match first.trim() {
            section if section.starts_with('.') => 0,
            digits if digits.starts_with(|next: char| next.is_ascii_digit() || next == '-') => {
                number(digits)?
            }
            name => {
                self.names.push(name);
                self.names.len() as u64
            }
        };
        Some(first.wrapping_add(number(added.trim())?))
    }
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse::<i128>().ok().map(|value| value as u64),
    }
}

/// Returns `None` if a section has anything but data and labels.
pub fn assemble<'a>(given: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Sections<'a>> {
    let mut sections = Sections::default();
    for (name, body) in given {
        let mut bytes = Vec::new();
        let lines =
            body.trim_matches(['{', '}']).lines().filter_map(|line| line.split("//").next());
        for line in lines.map(str::trim).filter(|line| !line.is_empty() && !line.ends_with(':')) {
            let (bits, values) = line.strip_prefix(".b")?.split_once(char::is_whitespace)?;
            let size = bits.parse::<usize>().ok()? / 8;
            for value in values.split(',') {
                bytes.extend(sections.value(value)?.to_le_bytes().get(..size)?);
            }
        }
        sections.bytes.insert(name, bytes);
    }
    Some(sections)
}
