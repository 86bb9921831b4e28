//! The text of an explanation.

use coincide_formats::text::printable;

/// Prints each line at once, because a driver may crash, and keeps the text for the stand-alone
/// case.
pub struct Log<'a> {
    text: String,
    print: &'a mut dyn FnMut(&str),
}

impl<'a> Log<'a> {
    pub fn new(print: &'a mut dyn FnMut(&str)) -> Self {
        Self { text: String::new(), print }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        let text = printable(text.as_ref());
        (self.print)(&text);
        self.text += &(text + "\n");
    }
}
