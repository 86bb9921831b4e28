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
    /// The body of a function or a section with its braces, which has not been split into tokens.
    Body,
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
    /// A cursor over a whole module, in which each body is one token. It starts at `line`.
    pub fn over_module(text: &'a str, line: u32) -> Result<Self, SyntaxError> {
        Self::new(text, line, true)
    }

    /// A cursor over one function, which starts at `line` of its module.
    pub fn over_function(text: &'a str, line: u32) -> Result<Self, SyntaxError> {
        Self::new(text, line, false)
    }

    fn new(text: &'a str, mut line: u32, mut skips_bodies: bool) -> Result<Self, SyntaxError> {
        let (mut tokens, mut counted) = (Vec::<Token>::new(), 0);
        let (mut lexer, mut awaits_body) = (Kind::lexer(text), false);
        while let Some(kind) = lexer.next() {
            let span = lexer.span();
            let passed = &text.as_bytes()[counted..span.start];
            line += passed.iter().filter(|&&byte| byte == b'\n').count() as u32;
            counted = span.start;
            let Ok(mut kind) = kind else {
                match text[span.start..].chars().next().unwrap_or_default() {
                    '"' => refuse!(line, "this string does not end"),
                    '/' if text[span.start..].starts_with("/*") => {
                        refuse!(line, "this comment does not end")
                    }
                    other => refuse!(line, "unexpected character {other:?}"),
                }
            };
            match lexer.slice() {
                ".entry" | ".func" | ".section" => awaits_body = skips_bodies,
                // The `;` after a string ends a `.pragma`, which may come before the body.
                ";" => awaits_body &= tokens.last().is_some_and(|last| last.kind == Kind::Text),
                "{" if std::mem::take(&mut awaits_body) => match rest_of_body(lexer.remainder()) {
                    Some(length) => {
                        lexer.bump(length);
                        kind = Kind::Body;
                    }
                    // The parser will say what is wrong, for which it needs the tokens.
                    None => skips_bodies = false,
                },
                _ => {}
            }
            tokens.push(Token { kind, span: lexer.span(), line });
        }
        tokens.push(Token { kind: Kind::End, span: text.len()..text.len(), line });
        Ok(Self { text, tokens, next: 0 })
    }

    pub fn line(&self) -> u32 {
        self.tokens[self.next].line
    }

    /// Where the next token lies in the text.
    pub fn span(&self) -> Range<usize> {
        self.tokens[self.next].span.clone()
    }

    pub fn kind(&self) -> Kind {
        self.tokens[self.next].kind
    }

    /// The kind of the token after the next.
    pub fn next_kind(&self) -> Kind {
        self.tokens.get(self.next + 1).map_or(Kind::End, |token| token.kind)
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
            Kind::Body => "`{`".to_owned(),
            _ => format!("`{:.60}`", self.peek()),
        };
        SyntaxError { line: self.line(), problem: format!("expected {what}, found {found}") }
    }
}

/// The length of `text` up to and including the `}` that closes a brace before it, if there is one.
fn rest_of_body(text: &str) -> Option<usize> {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 1_usize);
    while depth > 0 {
        at += bytes[at..].iter().position(|byte| matches!(byte, b'{' | b'}' | b'/' | b'"'))?;
        match bytes[at..] {
            [b'{', ..] => depth += 1,
            [b'}', ..] => depth -= 1,
            [b'/', b'/', ..] => at += text[at..].find('\n')?,
            [b'/', b'*', ..] => at += text[at + 2..].find("*/")? + 3,
            [b'"', ..] => {
                let mut string = Kind::lexer(&text[at..]);
                string.next()?.ok()?;
                at += string.span().end - 1;
            }
            _ => {}
        }
        at += 1;
    }
    Some(at)
}
