//! Tokens, and a cursor over them that knows its line.

use std::ops::Range;

use logos::Logos;

use super::{SyntaxError, refuse};

#[derive(Logos, Debug, Clone, Copy, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*[^*]*\*+([^/*][^*]*\*+)*/")]
pub enum Kind {
    #[regex(r"[A-Za-z_$%][A-Za-z0-9_$]*")]
    Name,
    /// A directive or a modifier.
    #[regex(r"\.[A-Za-z0-9_]+(::[A-Za-z0-9_]+)*")]
    Dotted,
    #[regex(r"[0-9][A-Za-z0-9]*|[0-9]+\.[0-9]*([eE][+-]?[0-9]+)?|[0-9]+[eE][+-][0-9]+")]
    Number,
    #[regex(r#""([^"\\\n]|\\.)*""#)]
    Text,
    #[regex(r"[,;:(){}\[\]<>+\-*!@|=]")]
    Mark,
    End,
}

#[derive(Debug, Clone)]
struct Token {
    kind: Kind,
    span: Range<usize>,
    line: u32,
}

pub struct Cursor<'a> {
    text: &'a str,
    /// Ends with [`Kind::End`], which the cursor never passes.
    tokens: Vec<Token>,
    next: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Result<Self, SyntaxError> {
        let (mut tokens, mut line, mut counted) = (Vec::new(), 1, 0);
        for (kind, span) in Kind::lexer(text).spanned() {
            let passed = &text.as_bytes()[counted..span.start];
            line += passed.iter().filter(|&&byte| byte == b'\n').count() as u32;
            counted = span.start;
            let Ok(kind) = kind else {
                match text[span.start..].chars().next().unwrap_or_default() {
                    '"' => refuse!(line, "this string does not end"),
                    '/' if text[span.start..].starts_with("/*") => {
                        refuse!(line, "this comment does not end")
                    }
                    other => refuse!(line, "unexpected character {other:?}"),
                }
            };
            tokens.push(Token { kind, span, line });
        }
        tokens.push(Token { kind: Kind::End, span: text.len()..text.len(), line });
        Ok(Self { text, tokens, next: 0 })
    }

    pub fn line(&self) -> u32 {
        self.tokens[self.next].line
    }

    pub fn kind(&self) -> Kind {
        self.tokens[self.next].kind
    }

    pub fn peek(&self) -> &'a str {
        &self.text[self.tokens[self.next].span.clone()]
    }

    pub fn take(&mut self) -> &'a str {
        let text = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        text
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let is_there = self.peek() == text;
        if is_there {
            self.take();
        }
        is_there
    }

    pub fn expect(&mut self, text: &str) -> Result<(), SyntaxError> {
        if self.eat(text) {
            return Ok(());
        }
        let mut refusal = self.expected(&format!("`{text}`"));
        if text == ";" {
            // It is missing from the end of the statement, however far away the next one is.
            refusal.line = self.tokens[self.next.saturating_sub(1)].line;
        }
        Err(refusal)
    }

    /// Takes a token of `kind`, which a message would call `what`.
    pub fn take_kind(&mut self, kind: Kind, what: &str) -> Result<&'a str, SyntaxError> {
        if self.kind() == kind { Ok(self.take()) } else { Err(self.expected(what)) }
    }

    pub fn name(&mut self) -> Result<&'a str, SyntaxError> {
        self.take_kind(Kind::Name, "a name")
    }

    /// A name with the modifiers that follow it, such as `ld.global.f32` or `%tid.x`.
    pub fn dotted_name(&mut self) -> Result<&'a str, SyntaxError> {
        let Token { span: Range { start, mut end }, line, .. } = self.tokens[self.next];
        self.name()?;
        while self.kind() == Kind::Dotted && self.line() == line {
            end = self.tokens[self.next].span.end;
            self.take();
        }
        Ok(&self.text[start..end])
    }

    /// Items between commas, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        let mut items = Vec::new();
        if !self.eat(close) {
            items.push(item(self)?);
            while self.eat(",") {
                items.push(item(self)?);
            }
            self.expect(close)?;
        }
        Ok(items)
    }

    /// Passes everything up to and including `text`.
    pub fn skip_past(&mut self, text: &str) -> Result<(), SyntaxError> {
        while self.kind() != Kind::End && self.peek() != text {
            self.take();
        }
        self.expect(text)
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        let found = match self.kind() {
            Kind::End => "the end of the file".to_owned(),
            _ => format!("`{:.60}`", self.peek()),
        };
        SyntaxError { line: self.line(), problem: format!("expected {what}, found {found}") }
    }
}
