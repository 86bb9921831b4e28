//! Edits whole words and statements. Most edits of single bytes end in the parser, and these often
//! give a program that still reaches the passes.

use std::sync::LazyLock;

use coincide_ptx::forms::instruction_forms;
use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;

static MNEMONICS: LazyLock<Vec<String>> =
    LazyLock::new(|| instruction_forms().into_iter().map(|(mnemonic, _)| mnemonic).collect());

/// Changes the first `size` bytes of `data`, and returns their new number.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let edited = match rng.u8(..16) {
        _ if size == 0 => None,
        0 => Some([&data[..size - 1], &[rng.u8(..)]].concat()),
        1..=4 => Some(edit_statements(&data[..size], &mut rng)),
        5..=8 => edit_word(&data[..size], &mut rng),
        _ => None,
    };
    match edited {
        Some(edited) if edited.len() <= max_size => {
            data[..edited.len()].copy_from_slice(&edited);
            edited.len()
        }
        _ => fuzzer_mutate(data, size, max_size),
    }
}

fn edit_statements(text: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut statements = Vec::from_iter(text.split_inclusive(|byte| b";:\n".contains(byte)));
    let (here, there) = (rng.usize(..statements.len()), rng.usize(..statements.len()));
    match rng.u8(..3) {
        0 => _ = statements.remove(here),
        1 => statements.swap(here, there),
        _ => statements.insert(here, statements[there]),
    }
    statements.concat()
}

/// Replaces a word with a mnemonic of the table, or with a word that starts with the same byte.
fn edit_word(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%$.".contains(byte);
    let mut words = Vec::from_iter(text.chunk_by(|one, next| is_in_word(one) && is_in_word(next)));
    let places = Vec::from_iter((0..words.len()).filter(|&place| is_in_word(&words[place][0])));
    let here = *rng.choice(&places)?;
    let (word, mnemonic) = (words[here], rng.choice(&*MNEMONICS)?.as_bytes());
    let is_mnemonic = word[0].is_ascii_lowercase() && word.contains(&b'.');
    words[here] = match rng.u8(..4) {
        0 => words[*rng.choice(&places)?],
        1 if is_mnemonic => mnemonic,
        _ => *rng.choice(Vec::from_iter(words.iter().filter(|other| other[0] == word[0])))?,
    };
    Some(words.concat())
}
