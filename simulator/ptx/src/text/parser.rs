//! Parsing functions and declarations.

use rustc_hash::FxHashSet;

use super::lexer::{Cursor, Kind};
use super::syntax::{
    Definition, Function, Initial, Instruction, Operand, Shape, Statement, Variable,
};
use super::{SyntaxError, refuse};
use crate::forms::{Form, Opcode};
use crate::limits::MAX_NESTING;
use crate::program::SourceLocation;
use crate::types::{Space, Type};

impl Definition {
    /// The whole function, given the `text` of its module.
    pub fn parse<'a>(&self, text: &'a str) -> Result<Function<'a>, SyntaxError> {
        let mut cursor = Cursor::over_function(&text[self.start..self.braces.end], self.line)?;
        let mut function = cursor.signature()?;
        function.body = cursor.scope(&mut function.targets, 1)?;
        Ok(function)
    }

    /// The function without its body, which is all that a caller needs.
    pub fn parse_signature<'a>(&self, text: &'a str) -> Result<Function<'a>, SyntaxError> {
        Cursor::over_function(&text[self.start..=self.braces.start], self.line)?.signature()
    }
}

impl<'a> Cursor<'a> {
    pub fn unsupported(&self, wanted: &str) -> SyntaxError {
        if self.kind() != Kind::Dotted {
            return self.expected(wanted);
        }
        let (word, line) = (self.peek(), self.line());
        let kind =
            if word.ends_with("ref") { ", or any texture, image or sampler" } else { " here" };
        SyntaxError { line, problem: format!("the simulator does not support `{word:.60}`{kind}") }
    }

    fn signature(&mut self) -> Result<Function<'a>, SyntaxError> {
        let mut function = Function { line: self.line(), ..Function::default() };
        if self.take() == ".func" && self.eat("(") {
            function.results = self.list(")", Self::parameter)?;
        }
        self.name()?;
        if self.eat("(") {
            function.parameters = self.list(")", Self::parameter)?;
        }
        loop {
            match self.peek() {
                ".maxntid" => function.max_group_size = Some(self.sizes()?),
                ".reqntid" => function.required_group_size = Some(self.sizes()?),
                ".minnctapersm" | ".maxnctapersm" | ".maxnreg" => _ = self.sizes()?,
                ".noreturn" => _ = self.take(),
                ".pragma" => self.skip_past(";")?,
                "{" => return Ok(function),
                _ => return Err(self.unsupported("a function's body")),
            }
        }
    }

    /// A directive with one to three numbers.
    fn sizes(&mut self) -> Result<[u32; 3], SyntaxError> {
        self.take();
        let mut sizes = [self.count()?, 1, 1];
        for size in &mut sizes[1..] {
            if self.eat(",") {
                *size = self.count()?;
            }
        }
        Ok(sizes)
    }

    fn parameter(&mut self) -> Result<Variable<'a>, SyntaxError> {
        if ![".param", ".reg"].contains(&self.peek()) {
            return Err(self.expected("`.param`"));
        }
        let qualified = self.qualifiers(false)?;
        self.declarator(qualified)
    }

    /// The rest of a declaration, which may have several names.
    pub fn declarators(
        &mut self,
        qualified: &Variable<'a>,
    ) -> Result<Vec<Variable<'a>>, SyntaxError> {
        self.list(";", |cursor| cursor.declarator(qualified.clone()))
    }

    /// What precedes a variable's name, as a variable with no name yet.
    pub fn qualifiers(&mut self, is_extern: bool) -> Result<Variable<'a>, SyntaxError> {
        let line = self.line();
        let space = Space::named(&self.take()[1..]).unwrap_or(Space::Generic);
        let (mut element, mut shape, mut alignment, mut pointee) = (None, Shape::Scalar, 1, None);
        while self.kind() == Kind::Dotted {
            let word = &self.peek()[1..];
            match (word, Type::named(word), Space::named(word)) {
                ("align", ..) => {
                    self.take();
                    let given = self.count()?;
                    if !given.is_power_of_two() || given > 1 << 16 {
                        refuse!(line, "an alignment is a power of two up to 65536, not {given}");
                    }
                    // After `.ptr` it describes what the parameter points to.
                    alignment = if pointee.is_some() { alignment } else { given as usize };
                    continue;
                }
                ("attribute", ..) => {
                    self.skip_past(")")?;
                    continue;
                }
                ("ptr", ..) => pointee = Some(Space::Generic),
                ("v2", ..) if space != Space::Reg => shape = Shape::Array(2),
                ("v4", ..) if space != Space::Reg => shape = Shape::Array(4),
                (_, Some(ty), _) if element.is_none() && ty.is_declarable() => element = Some(ty),
                (_, _, Some(space)) if pointee.is_some() => pointee = Some(space),
                _ => return Err(self.unsupported("a name")),
            }
            self.take();
        }
        let element = element.ok_or_else(|| self.expected("a type"))?;
        if element == Type::PRED && space != Space::Reg {
            refuse!(line, "only a register can be a predicate");
        }
        let (name, initial) = ("", Vec::new());
        let mut variable =
            Variable { line, name, space, element, shape, alignment, is_extern, pointee, initial };
        variable.alignment = alignment.max(variable.bytes());
        Ok(variable)
    }

    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>, SyntaxError> {
        variable.name = self.name()?;
        if variable.space == Space::Reg {
            if self.eat("<") {
                variable.shape = Shape::Numbered(self.count()? as usize);
                self.expect(">")?;
            }
            return Ok(variable);
        }
        let mut lengths = Vec::new();
        while lengths.len() < MAX_NESTING && self.eat("[") {
            lengths.push(if self.peek() == "]" { 0 } else { self.count()? as usize });
            self.expect("]")?;
        }
        if let Shape::Array(width) = variable.shape {
            lengths.push(width);
        }
        if matches!(variable.space, Space::Global | Space::Const) && self.eat("=") {
            self.initial_values(&lengths, &mut variable.initial)?;
        }
        if !lengths.is_empty() {
            variable.shape = Shape::Array(elements(&lengths).max(variable.initial.len()));
        }
        Ok(variable)
    }

    /// The values of an array with `lengths`, in nested braces.
    fn initial_values(
        &mut self,
        lengths: &[usize],
        values: &mut Vec<Initial<'a>>,
    ) -> Result<(), SyntaxError> {
        let Some((&length, inner)) = lengths.split_first() else {
            values.push(self.initial()?);
            return Ok(());
        };
        let (line, start, mut rows) = (self.line(), values.len(), 0_usize);
        self.expect("{")?;
        self.list("}", |cursor| {
            let row_start = rows.saturating_mul(elements(inner)).saturating_add(start);
            if length > 0 && rows == length {
                refuse!(line, "this array has too many initial values");
            }
            // The manual pads a short row with zeros, and NVIDIA's assembler does not.
            if values.len() != row_start {
                refuse!(line, "only the last row of initial values may be short");
            }
            rows += 1;
            cursor.initial_values(inner, values)
        })?;
        Ok(())
    }

    pub fn scope(
        &mut self,
        targets: &mut FxHashSet<&'a str>,
        depth: usize,
    ) -> Result<Vec<Statement<'a>>, SyntaxError> {
        if depth > MAX_NESTING {
            refuse!(self.line(), "braces may nest at most {MAX_NESTING} deep");
        }
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            match self.peek() {
                "{" => statements.push(Statement::Scope(self.scope(targets, depth + 1)?)),
                ".reg" | ".param" | ".local" | ".shared" | ".global" | ".const" => {
                    let qualified = self.qualifiers(false)?;
                    statements
                        .extend(self.declarators(&qualified)?.into_iter().map(Statement::Variable));
                }
                ".loc" => statements.push(self.loc()?),
                ".pragma" => self.skip_past(";")?,
                ";" => _ = self.take(),
                word if word == "@" || self.kind() == Kind::Name => {
                    statements.extend(self.label_or_instruction(targets)?);
                }
                _ => return Err(self.unsupported("an instruction or `}`")),
            }
        }
        Ok(statements)
    }

    fn loc(&mut self) -> Result<Statement<'a>, SyntaxError> {
        let location = |cursor: &mut Self| -> Result<SourceLocation, SyntaxError> {
            cursor.take();
            Ok(SourceLocation {
                file: cursor.count()?,
                line: cursor.count()?,
                column: cursor.count()?,
            })
        };
        let (at, mut inlined_at) = (location(self)?, None);
        while self.eat(",") {
            if self.peek() == "inlined_at" {
                inlined_at = Some(location(self)?);
            } else {
                self.expect("function_name")?;
                self.take();
                self.displacement()?;
            }
        }
        Ok(Statement::SourceLocation { at, inlined_at })
    }

    fn label_or_instruction(
        &mut self,
        targets: &mut FxHashSet<&'a str>,
    ) -> Result<Option<Statement<'a>>, SyntaxError> {
        let line = self.line();
        let guard = match self.eat("@") {
            true if self.eat("!") => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?)),
            false => None,
        };
        let mnemonic = self.dotted_name()?;
        if guard.is_none() && self.eat(":") {
            return self.labelled(line, mnemonic, targets);
        }
        let form = Form::find(mnemonic);
        let operands = match form {
            Some(_) => self.list(";", Self::operand)?,
            None => self.skip_past(";").map(|()| Vec::new())?,
        };
        if let (Some(Form { opcode: Opcode::Bra, .. }), [Operand::Name(label)]) =
            (&form, &operands[..])
        {
            targets.insert(label);
        }
        Ok(Some(Statement::Instruction(Instruction { line, guard, mnemonic, form, operands })))
    }

    fn labelled(
        &mut self,
        line: u32,
        name: &'a str,
        targets: &mut FxHashSet<&'a str>,
    ) -> Result<Option<Statement<'a>>, SyntaxError> {
        if self.eat(".branchtargets") {
            let labels = self.list(";", Self::name)?;
            targets.extend(&labels);
            Ok(Some(Statement::BranchTargets { line, name, labels }))
        } else if self.eat(".callprototype") || self.eat(".calltargets") {
            // A call through a pointer is checked against the function that it reaches.
            self.skip_past(";").map(|()| None)
        } else {
            Ok(Some(Statement::Label { line, name }))
        }
    }
}

fn elements(lengths: &[usize]) -> usize {
    lengths.iter().fold(1, |product, &length| product.saturating_mul(length))
}
