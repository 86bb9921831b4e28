//! Splits the first lines of a file, while its delimiter and its header are not yet known.

use super::numbers::is_number;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

impl Delimiter {
    /// What separates fields once runs of spaces have been made tabs.
    pub fn byte(self) -> u8 {
        match self {
            Self::Byte(byte) => byte,
            Self::Spaces => b'\t',
        }
    }

    fn ends_field(self, character: char) -> bool {
        match self {
            Self::Byte(byte) => character == '\n' || character == char::from(byte),
            Self::Spaces => character.is_whitespace(),
        }
    }

    /// The first field of `text`, with any quotes. Building a CSV parser for each line and each
    /// delimiter would cost far more than the split itself.
    pub fn first_field(self, text: &str) -> &str {
        let mut rest = text;
        // A doubled quote ends one quoted part and starts the next.
        while let Some((_, after)) = rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            rest = after;
        }
        let end = rest.find(|character| self.ends_field(character)).unwrap_or(rest.len());
        &text[..text.len() - rest.len() + end]
    }
}

/// One line, split by one delimiter.
pub struct Line<'a> {
    /// Its offset in the file's text.
    pub start: usize,
    pub text: &'a str,
    pub delimiter: Delimiter,
    /// The fields without padding and quotes, up to the last one that is not empty.
    pub fields: Vec<&'a str>,
    /// The number of fields with the empty ones at the end.
    pub width: usize,
}

impl<'a> Line<'a> {
    /// The first line of `text`, which is at the offset `start`. A quoted field may take it further.
    pub fn new(text: &'a str, start: usize, delimiter: Delimiter) -> Self {
        let first_line = text.split_inclusive('\n').next().unwrap_or_default();
        let text = if first_line.starts_with('#') { first_line } else { text };
        let (mut fields, mut rest) = (Vec::new(), text);
        loop {
            if delimiter == Delimiter::Spaces {
                rest = rest.trim_start_matches(|next: char| next != '\n' && next.is_whitespace());
            }
            let field = delimiter.first_field(rest);
            if delimiter != Delimiter::Spaces || !field.is_empty() {
                fields.push(field.trim().trim_matches('"').trim());
            }
            let mut after = rest[field.len()..].chars();
            let end = after.next();
            rest = after.as_str();
            if matches!(end, None | Some('\n')) {
                break;
            }
        }
        let width = fields.len();
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        Self { start, text: &text[..text.len() - rest.len()], delimiter, fields, width }
    }

    /// The offset of the next line.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The same line without a leading `#`, which is how NumPy writes a header.
    pub fn uncommented(&self) -> Self {
        let bare = self.text.strip_prefix('#').unwrap_or(self.text);
        Self { text: self.text, ..Self::new(bare, self.start, self.delimiter) }
    }

    pub fn split_by(&self, delimiter: Delimiter) -> Self {
        Self::new(self.text, self.start, delimiter)
    }

    pub fn starts_with_hash(&self) -> bool {
        self.text.trim_start_matches(' ').starts_with('#')
    }

    /// Whether it has nothing, not even a delimiter or a pair of quotes.
    pub fn is_blank(&self) -> bool {
        self.width <= 1 && self.text.trim().is_empty()
    }

    /// How many of its fields are numbers.
    pub fn numbers(&self) -> usize {
        self.fields.iter().filter(|field| is_number(field)).count()
    }

    /// Whether most of what it holds is numbers, as in a row and not in a title.
    pub fn is_mostly_numbers(&self) -> bool {
        2 * self.numbers() > self.fields.iter().filter(|field| !field.is_empty()).count()
    }
}
