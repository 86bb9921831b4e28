//! The preprocessor directives of a text in C that decide which files a compiler reads.
//!
//! Conditions are not evaluated and block comments are not skipped, so this may find more than a
//! compiler would, but not less.

const INCLUDES: [&str; 4] = ["include", "include_next", "import", "embed"];
const QUERIES: [&str; 3] = ["__has_include", "__has_include_next", "__has_embed"];
/// A directive starts with `#`, or with its digraph or trigraph.
const HASHES: [&str; 3] = ["#", "%:", "??="];

/// How a directive names a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operand {
    /// In quotes or angle brackets.
    Name(String),
    /// By a macro without arguments.
    Macro(String),
    /// By anything else, which only a preprocessor can work out.
    Expression(String),
}

/// What one text asks for and defines.
#[derive(Debug, Default)]
pub struct Directives {
    pub operands: Vec<Operand>,
    /// Each macro's name, and all that follows the name in its definition.
    pub macros: Vec<(String, String)>,
}

impl Directives {
    pub fn of(text: &str) -> Self {
        let (text, mut found) = (spliced(text), Self::default());
        for (at, hash) in HASHES.iter().flat_map(|hash| text.match_indices(hash)) {
            let before = text[..at].trim_end_matches(is_blank);
            if !(before.is_empty() || before.ends_with('\n') || before.ends_with("*/")) {
                continue;
            }
            match split_word(skip_blanks(&text[at + hash.len()..])) {
                (word, rest) if INCLUDES.contains(&word) => found.operands.push(Operand::at(rest)),
                ("define", rest) => {
                    let (name, body) = split_word(skip_blanks(rest));
                    let body = first_line(skip_blanks(body));
                    if QUERIES.contains(&split_word(body).0) && !body.contains('(') {
                        // The query has another name now, whose uses we would not recognise.
                        found.operands.push(Operand::Expression(body.to_owned()));
                    }
                    found.macros.push((name.to_owned(), body.to_owned()));
                }
                _ => {}
            }
        }
        for (at, _) in text.match_indices("__has_") {
            let (word, rest) = split_word(&text[at..]);
            let argument = skip_blanks(rest).strip_prefix('(').filter(|_| QUERIES.contains(&word));
            found.operands.extend(argument.map(Operand::at));
        }
        found
    }
}

impl Operand {
    /// The one that `text` starts with.
    pub fn at(text: &str) -> Self {
        let text = skip_blanks(text);
        let between =
            |open: char, close: char| first_line(text).strip_prefix(open)?.split_once(close);
        if let Some((name, _)) = between('"', '"').or_else(|| between('<', '>')) {
            return Self::Name(name.to_owned());
        }
        let (word, rest) = split_word(text);
        let rest = first_line(skip_blanks(rest));
        if !word.is_empty() && (rest.is_empty() || rest.starts_with(')') || rest.starts_with("//"))
        {
            return Self::Macro(word.to_owned());
        }
        Self::Expression(first_line(text).to_owned())
    }
}

/// `text` with plain line ends, and with each line that ends in a backslash joined to the next.
pub fn spliced(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.split_inclusive('\n').map(|line| {
        let end = line.trim_end();
        end.strip_suffix('\\').or_else(|| end.strip_suffix("??/")).unwrap_or(line)
    });
    lines.collect()
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

pub fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()))
}

fn is_blank(letter: char) -> bool {
    letter != '\n' && letter.is_whitespace() || letter == '\u{feff}'
}

/// Skips spaces and block comments.
pub fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(is_blank);
        match text.strip_prefix("/*") {
            Some(comment) => text = comment.split_once("*/").map_or("", |(_, rest)| rest),
            None => return text,
        }
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
