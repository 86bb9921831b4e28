//! Catches arguments that have the size of their parameter but are the wrong kind of value.

use coincide_core::backend::Parameter;

use crate::case::kernel::Argument;

/// How an argument differs from its parameter. The message completes "the argument must be".
#[derive(Debug, thiserror::Error)]
pub enum WrongArgument {
    #[error("a float, not an integer")]
    IntegerForFloat,
    #[error("an integer, not a float")]
    FloatForInteger,
    #[error("a buffer or an integer, not a float")]
    FloatForBufferOrInteger,
    #[error("an integer, not a buffer")]
    BufferForInteger,
}

/// Checks that `argument` is the kind of value that `parameter` takes.
pub fn check_kind(
    argument: &Argument,
    parameter: Option<Parameter>,
    is_opencl: bool,
) -> Result<(), WrongArgument> {
    match (argument, parameter) {
        (Argument::Number { is_float: false, .. }, Some(Parameter::Float(_))) => {
            Err(WrongArgument::IntegerForFloat)
        }
        (Argument::Number { is_float: true, .. }, Some(Parameter::Integer(_))) => {
            Err(WrongArgument::FloatForInteger)
        }
        (Argument::Number { is_float: true, .. }, Some(Parameter::BufferOrValue)) => {
            Err(WrongArgument::FloatForBufferOrInteger)
        }
        // From OpenCL C, every pointer is marked as one.
        (Argument::Array(_), Some(Parameter::BufferOrValue)) if is_opencl => {
            Err(WrongArgument::BufferForInteger)
        }
        _ => Ok(()),
    }
}
