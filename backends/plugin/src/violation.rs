//! The ways in which the other side of the C interface can break its rules.

/// A rule that a struct or an answer breaks. The caller adds the name of the function.
#[derive(Debug, thiserror::Error)]
pub enum Violation {
    #[error("the `{0}` is null")]
    NullStruct(&'static str),
    #[error(
        "the `struct_size` of the `{name}`, {size}, is too short for the {required} bytes that are \
         required; set it to its `sizeof`"
    )]
    StructTooShort { name: &'static str, size: usize, required: usize },
    #[error("the `struct_size` of the `{name}`, {size}, cannot be true; set it to its `sizeof`")]
    StructTooLong { name: &'static str, size: usize },
    #[error("`{field}[{index}]` has another `struct_size` than the first")]
    UnevenArray { field: String, index: usize },
    #[error("`{field}` cannot have {count} elements")]
    ArrayTooLong { field: String, count: usize },
    #[error("`{field}` is null, but its count is {count}")]
    NullArray { field: String, count: usize },
    #[error("`{field}` is null")]
    NullString { field: String },
    #[error("`{field}` is not UTF-8")]
    NotUtf8 { field: String },
    #[error("{code} is no `{enumeration}`")]
    UnknownCode { code: u32, enumeration: &'static str },
    #[error("{code} is no `CoincideStatus` (its message is: {message})")]
    UnknownStatus { code: u32, message: String },
    #[error("it succeeded, but its result is null")]
    NullResult,

    #[error("`alignment` must be a power of two up to {largest}, not {given}")]
    BadAlignment { given: usize, largest: usize },
    #[error("`{0}` must not be 0")]
    ZeroLimit(&'static str),
    #[error("`*memory` is not a multiple of 8")]
    MisalignedMemory,
    #[error("it did not call `reply->kernel`")]
    KernelNotDescribed,
    #[error("a parameter that is a number has the `size` 0")]
    NumberWithoutSize,
    #[error("`{name}` cannot have {bytes} bytes, above `max_allocation`")]
    VariableTooLarge { name: String, bytes: usize },

    #[error("one of its {things} has an empty `name`")]
    EmptyName { things: &'static str },
    #[error("two of its {things} are called `{name}`")]
    DuplicateName { things: &'static str, name: String },
    #[error("a group may not be called `default`, which stands for the first")]
    GroupCalledDefault,
    #[error("the group `{0}` has no metric")]
    EmptyGroup(String),
    #[error("`{metric}` has no `value_type`")]
    NoValueType { metric: String },
    #[error("a value of `{metric}` has another `value_type`")]
    WrongValueType { metric: String },
    #[error("a sample has {given} values, and its group {wanted} metrics")]
    WrongValueCount { given: usize, wanted: usize },
    #[error("a sample's `end` is not a time of `CLOCK_MONOTONIC` since it opened")]
    WrongClock,
    #[error("a sample cannot last from {start} to {end}")]
    ImpossibleSpan { start: u64, end: u64 },
}
