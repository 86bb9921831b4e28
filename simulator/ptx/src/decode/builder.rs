//! Building one function: its scopes, registers and blocks.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Loader;
use super::facts::Facts;
use super::lines::LineTracker;
use crate::address::{self, Region};
use crate::error::{DecodeError, NameProblem, SiteError};
use crate::limits::MAX_PRIVATE_BYTES;
use crate::outline::{Module, Outline, Symbol, declare_shared};
use crate::program::{
    Block, BlockId, End, Function, Op, Reg, SharedKind, Site, SourceLocation, Step,
};
use crate::text::syntax::{self, Definition, Linkage, Shape, Statement, Variable};
use crate::types::{Space, Type};

/// What a name inside a function stands for.
#[derive(Debug, Clone)]
pub enum Binding {
    Register(Reg, Type),
    /// An offset into the `.local` variables.
    Private(usize),
    CallParameter(Range<usize>),
    KernelParameter(Range<usize>),
    Label(BlockId),
    BranchTargets(Rc<[BlockId]>),
    Symbol(Symbol),
}

/// A constant's value, its kind of register, and the slot of shared memory that it points into, if any.
type ConstantKey = (u64, Reg, Option<usize>);

/// A function that has been through no pass yet.
pub struct Built {
    pub function: Function,
    pub line: u32,
    /// The index of each of its constants that points into shared memory, with the slot. Those still lack
    /// the variable's skew, which depends on all functions of the kernel.
    pub shared_constants: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Binding>,
    /// Declarations such as `%r<8>`, whose registers get their rows when they are first used.
    numbered: FxHashMap<&'a str, (Type, usize)>,
}

pub(super) struct Builder<'a, 'b> {
    pub outline: &'a Outline,
    pub module: &'a Module,
    pub loader: &'b mut Loader,
    pub declared: &'a syntax::Function<'a>,
    pub is_kernel: bool,
    linkage: Linkage,
    pub function: Function,
    pub site: Site,
    scopes: Vec<Scope<'a>>,
    current: BlockId,
    constants: FxHashMap<ConstantKey, Reg>,
    shared_constants: Vec<(usize, usize)>,
    /// The end of the `.param` variables that are in scope.
    parameter_top: usize,
    /// The frame outside system headers that each location was last seen inlined into.
    callers: FxHashMap<SourceLocation, Option<SourceLocation>>,
    /// By row, the factors of each register that this block has made a product, under contraction.
    pub products: FxHashMap<u32, [Reg; 2]>,
    /// The flag of `add.cc` and its kin.
    pub carry: Reg,
    /// The results that are registers, each after the `.param` variable that it is returned in.
    pub result_registers: Vec<(Range<usize>, Reg, Type)>,
    /// The block that stores those and returns, once there is one.
    pub epilogue: Option<BlockId>,
    pub facts: Facts<'a>,
    lines: Option<LineTracker>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn build(
        (outline, module): (&'a Outline, &'a Module),
        loader: &'b mut Loader,
        declared: &'a syntax::Function<'a>,
        (is_kernel, definition): (bool, &Definition),
    ) -> Result<Built, SiteError> {
        let mut builder = Self {
            lines: loader.modes.records_lines.then(LineTracker::default),
            outline,
            module,
            loader,
            declared,
            is_kernel,
            linkage: definition.linkage,
            function: Function { rows: 1, ..Function::default() },
            site: Site { ptx_line: declared.line, source: None },
            scopes: vec![Scope::default()],
            current: 0,
            constants: FxHashMap::default(),
            shared_constants: Vec::new(),
            parameter_top: 0,
            callers: FxHashMap::default(),
            products: FxHashMap::default(),
            carry: Reg::new(0, Type::PRED),
            result_registers: Vec::new(),
            epilogue: None,
            facts: Facts::new(module, definition),
        };
        builder.describe_function();
        builder.new_block();
        let body = &declared.body;
        let built = builder.enter().and_then(|()| builder.scope(body));
        built.map_err(|problem| SiteError(builder.site, problem))?;
        builder.leave();
        Ok(Built {
            function: builder.function,
            line: declared.line,
            shared_constants: builder.shared_constants,
        })
    }

    fn scope(&mut self, statements: &'a [Statement<'a>]) -> Result<(), DecodeError> {
        let parameter_top = self.parameter_top;
        self.scopes.push(Scope::default());
        for statement in statements {
            if let Statement::Label { line, name } = statement
                && self.declared.targets.contains(name)
            {
                self.site.ptx_line = *line;
                let block = self.new_block();
                self.name(name, Binding::Label(block))?;
            }
        }
        for statement in statements {
            if let Statement::BranchTargets { line, name, labels } = statement {
                self.site.ptx_line = *line;
                let targets = labels.iter().map(|label| self.label(label));
                let targets = targets.collect::<Result<_, _>>()?;
                self.name(name, Binding::BranchTargets(targets))?;
            }
        }
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.scopes.pop();
        self.end_call();
        self.parameter_top = parameter_top;
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Result<(), DecodeError> {
        match statement {
            Statement::Scope(statements) => self.scope(statements)?,
            Statement::Variable(variable) => self.declare(variable)?,
            Statement::Label { name, .. } => {
                let is_target = self.declared.targets.contains(name);
                self.lines
                    .iter_mut()
                    .for_each(|lines| lines.pass_label(name, is_target, self.facts.function));
                if is_target {
                    let block = self.label(name)?;
                    self.end_block(End::Jump(block), block);
                }
            }
            Statement::BranchTargets { .. } => {}
            Statement::SourceLocation { at, inlined_at } => self.move_to(*at, *inlined_at),
            Statement::Instruction(instruction) => {
                self.site.ptx_line = instruction.line;
                let block = &mut self.function.blocks[self.current];
                block.instructions += 1;
                if let Some(lines) = &self.lines {
                    lines.add(&mut block.lines, self.module, instruction);
                    block.lines.has_own_branch &= !self.facts.is_foreign(instruction.line);
                }
                let has = |modifier| instruction.mnemonic.split('.').any(|word| word == modifier);
                self.loader.may_signal_host |= has("sys") || has("volatile") && !has("shared");
                let parameter_top = self.parameter_top;
                self.instruction(instruction)?;
                self.add_facts(instruction);
                self.parameter_top = parameter_top;
            }
        }
        Ok(())
    }

    fn move_to(&mut self, at: SourceLocation, inlined_at: Option<SourceLocation>) {
        let own = |at: SourceLocation| {
            (at.line > 0 && !self.module.system_files.contains(&at.file)).then_some(at)
        };
        let caller = |caller| self.callers.get(&caller).copied().unwrap_or(own(caller));
        let shown = own(at).or_else(|| inlined_at.and_then(caller));
        self.callers.insert(at, shown);
        self.facts.at = Some(at);
        self.lines.iter_mut().for_each(|lines| lines.move_to(at, inlined_at));
        // What the compiler has added, at line 0, is best shown with what came before.
        self.site.source = shown.or(self.site.source);
    }

    pub fn declare(&mut self, variable: &Variable<'a>) -> Result<(), DecodeError> {
        self.site.ptx_line = variable.line;
        let meaning = match (variable.space, variable.shape) {
            (Space::Reg, Shape::Numbered(count)) => {
                self.innermost().numbered.insert(variable.name, (variable.element, count));
                return Ok(());
            }
            (Space::Reg, _) => Binding::Register(self.register(variable.element), variable.element),
            (Space::Param, _) => Binding::CallParameter(self.call_parameter(variable)?),
            (Space::Local, _) => {
                self.function.private_alignment =
                    self.function.private_alignment.max(variable.alignment);
                Binding::Private(place(&mut self.function.private_bytes, variable)?.start)
            }
            (Space::Shared, _) => Binding::Symbol(declare_shared(
                &mut self.loader.shared,
                variable,
                (self.linkage, SharedKind::OfFunction),
            )?),
            _ => Binding::Symbol(
                self.module.inner_variable(variable).ok_or(DecodeError::Unsupported)?,
            ),
        };
        self.name(variable.name, meaning)
    }

    /// Room among the `.param` variables, until the end of the scope or the instruction.
    pub fn call_parameter(&mut self, variable: &Variable<'_>) -> Result<Range<usize>, DecodeError> {
        let range = place(&mut self.parameter_top, variable)?;
        self.function.parameter_bytes = self.function.parameter_bytes.max(range.end);
        Ok(range)
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the function's own scope is never left")
    }

    pub fn name(&mut self, name: &'a str, meaning: Binding) -> Result<(), DecodeError> {
        match self.innermost().names.insert(name, meaning) {
            None => Ok(()),
            Some(_) => Err(NameProblem::DefinedTwice.of(name)),
        }
    }

    pub fn meaning(&mut self, name: &'a str) -> Result<Binding, DecodeError> {
        let prefix = name.trim_end_matches(|last: char| last.is_ascii_digit());
        let number = name[prefix.len()..].parse::<usize>().ok();
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(meaning) = scope.names.get(name) {
                return Ok(meaning.clone());
            }
            if let Some(&(ty, count)) = scope.numbered.get(prefix)
                && number.is_some_and(|number| number < count)
            {
                let meaning = Binding::Register(self.register(ty), ty);
                self.scopes[depth].names.insert(name, meaning.clone());
                return Ok(meaning);
            }
        }
        match self.module.symbols.get(name) {
            Some(&Symbol::Unsupported(index)) => {
                Err(DecodeError::Syntax(self.outline.refusals[index].clone()))
            }
            Some(Symbol::Undefined) | None if let Some(lacking) = DecodeError::lacking(name) => {
                Err(lacking)
            }
            Some(Symbol::Undefined) => Err(NameProblem::NotDefined.of(name)),
            Some(symbol) => Ok(Binding::Symbol(*symbol)),
            None if name.starts_with('%') => Err(NameProblem::UnknownRegister.of(name)),
            None => Err(NameProblem::NotDeclared.of(name)),
        }
    }

    pub fn label(&mut self, name: &'a str) -> Result<BlockId, DecodeError> {
        match self.meaning(name)? {
            Binding::Label(block) => Ok(block),
            _ => Err(NameProblem::NotALabel.of(name)),
        }
    }

    pub fn register(&mut self, ty: Type) -> Reg {
        let reg = Reg::new(self.function.rows as u32, ty);
        self.function.rows += if reg.is_wide { 2 } else { 1 };
        reg
    }

    pub fn constant(&mut self, value: u64, ty: Type) -> Reg {
        self.constant_for((value & ty.mask(), Reg::new(0, ty), None))
    }

    fn constant_for(&mut self, key: ConstantKey) -> Reg {
        if let Some(&reg) = self.constants.get(&key) {
            return reg;
        }
        let reg = Reg { row: self.function.rows as u32, ..key.1 };
        self.function.rows += reg.bytes() / 4;
        self.constants.insert(key, reg);
        self.function.constants.push((reg, key.0));
        reg
    }

    /// The address of the shared variable in a `slot`, plus an `offset`.
    pub fn shared_constant(&mut self, slot: usize, offset: i64, ty: Type) -> Reg {
        let value = address::within(Space::Shared, Region::Shared(slot).start())
            .wrapping_add_signed(offset)
            & ty.mask();
        let key = (value, Reg::new(0, ty), Some(slot));
        if !self.constants.contains_key(&key) {
            self.shared_constants.push((self.function.constants.len(), slot));
        }
        self.constant_for(key)
    }

    pub fn emit(&mut self, op: Op) {
        op.writes().iter().for_each(|reg| _ = self.products.remove(&reg.row));
        self.function.blocks[self.current].steps.push(Step { op, site: self.site });
    }

    pub fn new_block(&mut self) -> BlockId {
        let (steps, end_site) = (Vec::new(), self.site);
        self.function.blocks.push(Block {
            steps,
            end: End::Trap,
            end_site,
            instructions: 0,
            lines: Default::default(),
        });
        self.function.blocks.len() - 1
    }

    /// Ends the current block with `end`, and goes on in `next`.
    pub fn end_block(&mut self, end: End, next: BlockId) {
        // Clearing the map would take as long as its capacity, for every later block.
        self.products = FxHashMap::default();
        let block = &mut self.function.blocks[self.current];
        (block.end, block.end_site, self.current) = (end, self.site, next);
    }

    /// Ends the current block with what `end` makes of a new one, and goes on in that.
    pub fn split(&mut self, end: impl FnOnce(BlockId) -> End) {
        let next = self.new_block();
        self.end_block(end(next), next);
    }
}

/// Appends `variable` to a block that ends at `top`.
pub fn place(top: &mut usize, variable: &Variable<'_>) -> Result<Range<usize>, DecodeError> {
    let start = top.next_multiple_of(variable.alignment);
    *top = start.saturating_add(variable.bytes());
    if *top > MAX_PRIVATE_BYTES {
        let name = variable.name;
        return Err(NameProblem::BeyondPrivateMemory.of(name));
    }
    Ok(start..*top)
}
