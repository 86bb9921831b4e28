//! Probes of the video instructions, each with several choices of its operands' parts.

use crate::probes::{fetch, keep};

/// Each is the suffix of the destination, and then the sources.
const OF_ONE: [(&str, &str); 8] = [
    ("", "%w0, %w1"),
    ("", "%w0.b1, %w1.h1"),
    ("", "%w0.h0, %w1.b3"),
    ("", "%w0.b0, %w1"),
    (".b0", "%w0.b2, %w1.b0"),
    (".b3", "%w0, %w1.h0"),
    (".h0", "%w0.h1, %w1.b1"),
    (".b1", "%w0, %w1"),
];
const OF_TWO: [(&str, &str); 4] = [
    ("", "%w0, %w1"),
    (".h0", "%w0.h23, %w1.h01"),
    (".h1", "%w0.h00, %w1"),
    (".h10", "%w0.h31, %w1.h12"),
];
const OF_FOUR: [(&str, &str); 4] = [
    ("", "%w0, %w1"),
    (".b0", "%w0.b4567, %w1.b0123"),
    (".b31", "%w0.b0000, %w1"),
    (".b320", "%w0.b7142, %w1.b3665"),
];
const NEGATED: [&str; 4] =
    ["-%w0, %w1, %w2", "%w0, %w1, -%w2", "-%w0.h1, -%w1.b2, %w2", "%w0.b3, -%w1.h0, %w2"];

pub fn probe(form: &str, words: &[&str]) -> String {
    let is_combined =
        words[1..].iter().any(|word| ["add", "min", "max"].contains(word)) || words[0] == "vmad";
    let with = |choices: &[(&str, &str)], has_c: bool| {
        let list = |&(part, sources): &(&str, &str)| {
            format!("{part}, {sources}{}", if has_c || !part.is_empty() { ", %w2" } else { "" })
        };
        Vec::from_iter(choices.iter().map(list))
    };
    let mut lists = match words[0].chars().next_back() {
        Some('2') => with(&OF_TWO, true),
        Some('4') => with(&OF_FOUR, true),
        _ if is_combined || words.contains(&"sat") => with(&OF_ONE[..4], is_combined),
        _ => with(&OF_ONE, false),
    };
    if words[0] == "vmad" && !words.contains(&"po") {
        lists.extend(NEGATED.map(|sources| format!(", {sources}")));
    }
    let run = |(slot, list)| format!("{form} %w4{list}; {}", keep(slot, "%w4", "b32"));
    (0..3).map(|index| fetch(index, "b32")).chain(lists.into_iter().enumerate().map(run)).collect()
}
