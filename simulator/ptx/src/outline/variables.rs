//! The `.global`, `.const` and `.shared` variables of a program, and their initial values.

use std::ops::Range;

use super::{Outline, Symbol};
use crate::address;
use crate::error::{DecodeError, NameProblem, SiteError};
use crate::limits::{
    MAX_CONSTANT_BYTES, MAX_SHARED_BYTES, MAX_SHARED_VARIABLES, MAX_VARIABLE_BYTES, WIDEST_ACCESS,
};
use crate::program::{SharedKind, SharedVariable};
use crate::text::syntax::{self, Initial, Linkage, Statement};
use crate::types::Space;

/// A `.global` or `.const` variable.
pub struct Variable {
    /// Its name in the PTX.
    pub name: String,
    /// Whether it is in constant memory.
    pub is_constant: bool,
    /// Whether another module's definition of the same name is used in its place.
    pub is_replaced: bool,
    /// Its size.
    pub bytes: usize,
    /// How far beyond an address that suits any access it starts on a GPU. Only constants lie so close.
    pub skew: usize,
    alignment: usize,
    line: u32,
    /// Its first bytes. The others are zero.
    pub initial: Vec<u8>,
    /// The parts of those bytes that hold addresses.
    pub pointers: Vec<Pointer>,
}

/// Part of a variable's initial value, which is known once the variables have their addresses.
pub struct Pointer {
    /// The bytes that hold it.
    pub at: Range<usize>,
    /// The index of the variable that it points into.
    pub variable: usize,
    /// What is added to that variable's address.
    pub offset: i64,
    /// Picks the bits of the address that go here.
    pub mask: u64,
}

impl Outline {
    /// Declares a function's `.global` and `.const` variables, of which all kernels share one copy.
    pub(super) fn declare_inner(
        &mut self,
        module: usize,
        statements: &[Statement<'_>],
    ) -> Result<(), SiteError> {
        for statement in statements {
            match statement {
                Statement::Scope(inner) => self.declare_inner(module, inner)?,
                Statement::Variable(variable)
                    if matches!(variable.space, Space::Global | Space::Const) =>
                {
                    let refused = |why| SiteError::at(variable.line, why);
                    let symbol = self.declare(variable, Linkage::Internal).map_err(refused)?;
                    self.initialise(module, variable, symbol).map_err(refused)?;
                    let inner_variables = &mut self.modules[module].inner_variables;
                    inner_variables.insert(variable.name.as_ptr().addr(), symbol);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes room for a `.global`, `.const` or `.shared` variable.
    pub(super) fn declare(
        &mut self,
        variable: &syntax::Variable<'_>,
        linkage: Linkage,
    ) -> Result<Symbol, DecodeError> {
        match variable.space {
            Space::Shared => {
                declare_shared(&mut self.shared, variable, (linkage, SharedKind::OfModule))
            }
            _ if variable.is_extern => Ok(Symbol::Undefined),
            space => {
                let (name, bytes) = (variable.name.to_owned(), variable.bytes());
                self.variable_bytes = self.variable_bytes.saturating_add(bytes);
                if self.variable_bytes > MAX_VARIABLE_BYTES {
                    return Err(NameProblem::BeyondVariableMemory.of(&name));
                }
                self.variables.push(Variable {
                    name,
                    is_constant: space == Space::Const,
                    is_replaced: false,
                    bytes,
                    skew: 0,
                    alignment: variable.alignment,
                    line: variable.line,
                    initial: Vec::new(),
                    pointers: Vec::new(),
                });
                Ok(Symbol::Variable(self.variables.len() - 1))
            }
        }
    }

    /// Lays the constants out one after another, as NVIDIA's assembler does.
    pub(super) fn place_constants(&mut self) -> Result<(), SiteError> {
        let mut end = 0_usize;
        for variable in self.variables.iter_mut().filter(|it| it.is_constant && !it.is_replaced) {
            let offset = end.next_multiple_of(variable.alignment);
            (variable.skew, end) = (offset % WIDEST_ACCESS, offset + variable.bytes);
            if self.modes.has_nvidia_limits && end > MAX_CONSTANT_BYTES {
                let problem = NameProblem::BeyondConstantMemory(end).of(&variable.name);
                return Err(SiteError::at(variable.line, problem));
            }
        }
        Ok(())
    }

    /// Gives a variable of a `module`, which has been declared as `symbol`, its initial values.
    pub(super) fn initialise(
        &mut self,
        module: usize,
        declared: &syntax::Variable<'_>,
        symbol: Symbol,
    ) -> Result<(), DecodeError> {
        let Symbol::Variable(index) = symbol else { return Ok(()) };
        let (variable, size) = (&mut self.variables[index], declared.element.bytes());
        let symbols = &self.modules[module].symbols;
        for initial in &declared.initial {
            let value = match *initial {
                Initial::Number(syntax::Number::Integer(0)) => 0,
                Initial::Number(number) => number
                    .bits(declared.element)
                    .ok_or_else(|| DecodeError::InitialValue(declared.name.to_owned()))?,
                Initial::Address { name, offset, mask } => match symbols.get(name) {
                    Some(&Symbol::Function(index)) => {
                        self.stored_functions.push(index);
                        (address::of_function(index) & mask) >> mask.trailing_zeros()
                    }
                    Some(&Symbol::Variable(target)) => {
                        let at = variable.initial.len()..variable.initial.len() + size;
                        variable.pointers.push(Pointer { at, variable: target, offset, mask });
                        0
                    }
                    _ => return Err(NameProblem::NoInitialAddress.of(name)),
                },
            };
            variable.initial.extend(&value.to_le_bytes()[..size]);
        }
        Ok(())
    }
}

/// Gives a `.shared` variable the next of the `slots`. Its kind is `if_internal` unless `linkage` exports it.
pub(crate) fn declare_shared(
    slots: &mut Vec<SharedVariable>,
    variable: &syntax::Variable<'_>,
    (linkage, if_internal): (Linkage, SharedKind),
) -> Result<Symbol, DecodeError> {
    let kind = if linkage == Linkage::Internal { if_internal } else { SharedKind::Exported };
    let bytes = variable.bytes();
    if variable.is_extern {
        Ok(Symbol::Shared(0))
    } else if bytes > MAX_SHARED_BYTES {
        Err(NameProblem::BeyondSharedMemory(bytes).of(variable.name))
    } else if slots.len() > MAX_SHARED_VARIABLES {
        Err(DecodeError::TooManySharedVariables)
    } else {
        slots.push(SharedVariable {
            name: variable.name.to_owned(),
            bytes,
            alignment: variable.alignment,
            rank: (kind, variable.line),
            skew: None,
            source: None,
        });
        Ok(Symbol::Shared(slots.len() - 1))
    }
}
