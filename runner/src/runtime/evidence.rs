//! Comparing what came back with what was expected, and saying what the difference suggests.

use std::fmt::LowerHex;
use std::ops::Range;

use super::{ProbeFailure, Tested};

/// The first position at which two lists differ, and the number of those.
pub fn differences<T: PartialEq>(expected: &[T], actual: &[T]) -> Option<(usize, usize)> {
    if expected == actual {
        return None;
    }
    let mut wrong = (0..expected.len()).filter(|&at| actual.get(at) != expected.get(at));
    Some((wrong.next()?, 1 + wrong.count()))
}

/// Whole numbers that a device must give.
pub struct Expected<'a, T> {
    values: &'a [T],
    /// What a likely fault would give instead, and how to say so.
    suspects: Vec<(&'a [T], String)>,
    poison: Option<T>,
}

impl<'a, T: Copy + PartialEq + LowerHex + Into<u64>> Expected<'a, T> {
    pub fn new(values: &'a [T]) -> Self {
        Self { values, suspects: Vec::new(), poison: None }
    }

    /// A wrong value that is found at the same position of `values` "equals" `what`.
    pub fn suspect(mut self, values: &'a [T], what: impl Into<String>) -> Self {
        self.suspects.push((values, what.into()));
        self
    }

    /// Says what the buffer was filled with.
    pub fn over(self, poison: T) -> Self {
        Self { poison: Some(poison), ..self }
    }

    /// `describe` says what the value at a position is, and what it is made from.
    pub fn check(self, actual: &[T], describe: impl FnOnce(usize) -> String) -> Tested {
        let Some((at, count)) = differences(self.values, actual) else { return Ok(()) };
        let (place, expected, all) = (describe(at), self.values[at], self.values.len());
        let Some(&got) = actual.get(at) else {
            return Err(ProbeFailure::Broken(format!("{place} is missing")));
        };
        let flipped = expected.into() ^ got.into();
        let hint = match self.suspects.iter().find(|(values, _)| values.get(at) == Some(&got)) {
            Some((_, what)) => format!(", which equals {what}"),
            None if self.poison == Some(got) => ", so it was never written".to_owned(),
            None if flipped.is_power_of_two() && count == 1 => {
                format!(", which differs only in bit {}", flipped.ilog2())
            }
            None => String::new(),
        };
        Err(ProbeFailure::Broken(format!(
            "{place}: expected {expected:#x}, got {got:#x}{hint}; {count} of {all} values differ"
        )))
    }
}

/// Memory of which an operation must write one range, and leave the guard bytes around it alone.
pub struct Guarded {
    pub range: Range<usize>,
    /// Every byte of the range differs from what it must become.
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl Guarded {
    pub fn new(mut surroundings: Vec<u8>, start: usize, contents: &[u8]) -> Self {
        let range = start..start + contents.len();
        surroundings[range.clone()].copy_from_slice(contents);
        let mut before = surroundings.clone();
        before[range.clone()].iter_mut().for_each(|byte| *byte = !*byte);
        Self { range, before, after: surroundings }
    }

    pub fn check(&self, actual: &[u8], operation: &str) -> Tested {
        let Some((at, count)) = differences(&self.after, actual) else { return Ok(()) };
        let Range { start, end } = self.range;
        let is_untouched = |part: Range<usize>| actual.get(part.clone()) == self.before.get(part);
        let fault = if at < start {
            format!("it wrote {} before its start", bytes(start - at))
        } else if at >= end {
            format!("it wrote past its end, and changed {} there", bytes(count))
        } else if is_untouched(start..end) {
            "nothing was written".to_owned()
        } else if is_untouched(at..end) {
            format!("the last {} not written", were(end - at))
        } else if at == start && is_untouched(start..start + count) {
            format!("the first {} not written", were(count))
        } else {
            format!("{} wrong", were(count))
        };
        let got = actual.get(at).map_or("missing".to_owned(), |byte| format!("{byte:#04x}"));
        let expected = self.after[at];
        Err(ProbeFailure::Broken(format!(
            "{operation}: {fault}; byte {at} is {got}, not {expected:#04x}"
        )))
    }
}

pub fn bytes(count: usize) -> String {
    if count == 1 { "1 byte".to_owned() } else { format!("{count} bytes") }
}

fn were(count: usize) -> String {
    bytes(count) + if count == 1 { " was" } else { " were" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(tested: Tested) -> String {
        match tested {
            Err(ProbeFailure::Broken(evidence)) => evidence,
            _ => String::new(),
        }
    }

    #[test]
    fn wrong_bytes_say_where_an_operation_went_astray() {
        let guarded = Guarded::new(vec![0; 6], 1, &[1, 2, 3]);
        for (actual, fault) in [
            (&[0, 1, 2, 3, 0, 0][..], ""),
            (&[9, 1, 2, 3, 0, 0], "it wrote 1 byte before its start; byte 0 is 0x09, not 0x00"),
            (&[0, 1, 2, 3, 9, 9], "it wrote past its end, and changed 2 bytes there"),
            (&[0, !1, !2, !3, 0, 0], "nothing was written"),
            (&[0, 1, !2, !3, 0, 0], "the last 2 bytes were not written"),
            (&[0, !1, 2, 3, 0, 0], "the first 1 byte was not written"),
            (&[0, 1, 9, 3, 0, 0], "1 byte was wrong"),
            (&[0, 1], "byte 2 is missing"),
        ] {
            let evidence = evidence(guarded.check(actual, "copy"));
            assert!(
                evidence.contains(fault) && evidence.is_empty() == fault.is_empty(),
                "{evidence}"
            );
        }
    }

    #[test]
    fn a_wrong_word_names_the_fault_that_would_give_it() {
        let check = |got: u32| {
            let expected = Expected::new(&[1, 2]).suspect(&[0, 5], "the old one").over(7);
            evidence(expected.check(&[1, got], |at| format!("word {at}")))
        };
        assert_eq!(check(2), "");
        assert_eq!(check(9), "word 1: expected 0x2, got 0x9; 1 of 2 values differ");
        assert!(check(5).contains("which equals the old one"));
        assert!(check(7).contains("never written"));
        assert!(check(18).contains("only in bit 4"));
    }
}
