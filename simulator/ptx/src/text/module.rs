//! Parsing the top level of a module. A function is only found here, and is parsed when it is needed.

use std::path::PathBuf;

use super::lexer::{Cursor, Kind};
use super::syntax::{Definition, Header, Linkage, Module};
use super::{SyntaxError, refuse};
use crate::limits::MAX_PTX_BYTES;

/// Parses a module, whose first line gets the number `line`.
pub fn parse(text: &str, line: u32) -> Result<Module<'_>, SyntaxError> {
    if text.len() > MAX_PTX_BYTES {
        refuse!(line, "PTX may have at most {MAX_PTX_BYTES} bytes");
    }
    let mut cursor = Cursor::over_module(text, line)?;
    let mut module = Module { header: cursor.header()?, ..Module::default() };
    while cursor.kind() != Kind::End {
        cursor.item(&mut module)?;
    }
    Ok(module)
}

impl<'a> Cursor<'a> {
    fn header(&mut self) -> Result<Header, SyntaxError> {
        self.expect(".version")?;
        let (line, version) = (self.line(), self.take_kind(Kind::Number, "a version")?);
        let parts = version.split_once('.').map(|(major, minor)| (major.parse(), minor.parse()));
        let Some((Ok(major), Ok(minor))) = parts else {
            refuse!(line, "`{version:.60}` is no version of PTX, such as 8.0");
        };
        self.expect(".target")?;
        let (line, mut names) = (self.line(), vec![self.name()?]);
        while self.eat(",") {
            names.push(self.name()?);
        }
        let capability = |name: &str| {
            let number = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
            number.trim_end_matches(['a', 'f']).parse().ok()
        };
        let Some(target) = names.into_iter().find_map(capability) else {
            refuse!(line, "expected a target, such as `sm_80`");
        };
        let line = self.line();
        if !self.eat(".address_size") || self.count()? != 64 {
            refuse!(line, "expected `.address_size 64`: the simulator has no 32-bit addresses");
        }
        Ok(Header { version: [major, minor], target })
    }

    fn item(&mut self, module: &mut Module<'a>) -> Result<(), SyntaxError> {
        let is_extern = self.eat(".extern");
        let linkage = match self.peek() {
            _ if is_extern => Linkage::Internal,
            ".visible" => Linkage::Visible,
            ".weak" => Linkage::Weak,
            ".common" => Linkage::Common,
            _ => Linkage::Internal,
        };
        if linkage != Linkage::Internal {
            self.take();
        }
        match self.peek() {
            ".entry" | ".func" => self.find_function(module, linkage)?,
            ".global" | ".const" | ".shared" => {
                self.module_variables(module, linkage, is_extern)?
            }
            ".file" => module.files.extend([self.file()?]),
            ".section" => {
                self.take();
                let name = self.peek();
                while !matches!(self.kind(), Kind::Body | Kind::End) {
                    self.take();
                }
                module.sections.push((name, self.span()));
                self.take_kind(Kind::Body, "`}`")?;
            }
            ".pragma" => self.skip_past(";")?,
            _ => return Err(self.unsupported("a function or a variable")),
        }
        Ok(())
    }

    fn file(&mut self) -> Result<(u32, String), SyntaxError> {
        self.take();
        let (number, first) = (self.count()?, self.take_kind(Kind::Text, "a path")?);
        let mut path = PathBuf::from(first.trim_matches('"'));
        // clang writes a folder first.
        if self.kind() == Kind::Text {
            path = path.strip_prefix(".").unwrap_or(&path).join(self.take().trim_matches('"'));
        }
        while self.eat(",") {
            self.take_kind(Kind::Number, "a number")?;
        }
        Ok((number, path.display().to_string()))
    }

    fn module_variables(
        &mut self,
        module: &mut Module<'a>,
        linkage: Linkage,
        is_extern: bool,
    ) -> Result<(), SyntaxError> {
        match self.qualifiers(is_extern) {
            Ok(qualified) => {
                let declared = self.declarators(&qualified)?.into_iter();
                module.variables.extend(declared.map(|variable| (linkage, variable)));
            }
            // A qualifier such as `.texref` matters only to a kernel that uses the variable.
            Err(refusal) if self.kind() == Kind::Dotted => {
                while self.kind() != Kind::End && ![";", "="].contains(&self.peek()) {
                    if self.kind() == Kind::Name {
                        module.unsupported.push((self.peek(), refusal.clone()));
                    }
                    self.take();
                }
                self.skip_past(";").map_err(|_| refusal)?;
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    fn find_function(
        &mut self,
        module: &mut Module<'a>,
        linkage: Linkage,
    ) -> Result<(), SyntaxError> {
        let (line, start) = (self.line(), self.span().start);
        let is_kernel = self.take() == ".entry";
        if !is_kernel && self.eat("(") {
            self.skip_past(")")?;
        }
        let name = self.name()?;
        loop {
            match (self.kind(), self.peek()) {
                (Kind::Body, _) => {
                    let (name, braces) = (name.to_owned(), self.span());
                    module.functions.push(Definition {
                        line,
                        name,
                        linkage,
                        is_kernel,
                        start,
                        braces,
                    });
                    break;
                }
                (_, ";") => {
                    module.prototypes.push(name);
                    break;
                }
                (_, ".pragma") => self.skip_past(";")?,
                // This body has no end, and parsing it shows best where the mistake is.
                (_, "{") => {
                    self.scope(&mut Default::default(), 1)?;
                    refuse!(line, "the body of `{name:.60}` cannot be told from what follows it");
                }
                (Kind::End, _) | (_, ".entry" | ".func") => {
                    return Err(self.expected("a function's body"));
                }
                _ => _ = self.take(),
            }
        }
        self.take();
        Ok(())
    }
}
