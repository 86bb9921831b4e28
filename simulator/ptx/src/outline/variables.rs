//! The `.global`, `.const` and `.shared` variables of a program, and their initial values.

use std::ops::Range;

use super::{Outline, Symbol};
use crate::address;
use crate::error::{DecodeError, NameProblem, SiteError};
use crate::limits::{MAX_SHARED_BYTES, MAX_SHARED_VARIABLES, MAX_VARIABLE_BYTES};
use crate::text::syntax::{self, Initial, Statement};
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
                    let symbol = self.declare(variable).map_err(refused)?;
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
    ) -> Result<Symbol, DecodeError> {
        match variable.space {
            Space::Shared => declare_shared(&mut self.shared, variable),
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
                    initial: Vec::new(),
                    pointers: Vec::new(),
                });
                Ok(Symbol::Variable(self.variables.len() - 1))
            }
        }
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

/// Gives a `.shared` variable the next of the `slots`.
pub(crate) fn declare_shared(
    slots: &mut Vec<(String, usize)>,
    variable: &syntax::Variable<'_>,
) -> Result<Symbol, DecodeError> {
    let bytes = variable.bytes();
    if variable.is_extern {
        Ok(Symbol::Shared(0))
    } else if bytes > MAX_SHARED_BYTES {
        Err(NameProblem::BeyondSharedMemory(bytes).of(variable.name))
    } else if slots.len() > MAX_SHARED_VARIABLES {
        Err(DecodeError::TooManySharedVariables)
    } else {
        slots.push((variable.name.to_owned(), bytes));
        Ok(Symbol::Shared(slots.len() - 1))
    }
}
