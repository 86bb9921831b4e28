//! What the source says about a program, beyond what its instructions do.

use super::Site;

/// A step that changes nothing, and tells the checks something about the address in its first input.
#[derive(Debug, Clone, Copy)]
pub enum Remark {
    /// It is that of the running call's private variable at this offset.
    Variable {
        /// Where the variable starts in the call's private memory.
        offset: u32,
        /// Its size, or 0 if the compiler has made it and has not described it.
        bytes: u32,
    },
    /// It points into the [`MemberArray`] with this index, which starts at the second input.
    Member(u32),
    /// It may have been moved by a number of bytes, which is how code gets from a member to its struct.
    Rebased,
    /// It has been moved back by whole elements, unless its statement casts it. Then it is [`Self::Rebased`].
    SteppedBack,
    /// It is the running call's argument at this position, and the call has a `restrict` one.
    Argument(u8),
    /// It is that of the program's `extern __shared__` array with this index.
    DynamicArray(u8),
    /// It must be a multiple of this.
    Aligned(u32),
}

/// An array that is a member of a struct.
pub struct MemberArray {
    /// Its size.
    pub bytes: usize,
    /// The size of its innermost elements.
    pub element_bytes: usize,
    /// Some instructions could also come from a cast of the whole struct. They mean the array only if
    /// the source mentions it.
    pub if_named: Option<Mention>,
}

/// What a statement must have, for its instructions to mean a [`MemberArray`].
#[derive(Debug, Clone)]
pub struct Mention {
    /// Where the statement starts.
    pub statement: Site,
    /// The member's name.
    pub name: String,
    /// If it is a struct's first member, how many of the statement's instructions seem to index it. Otherwise 0.
    pub indexings: usize,
}

/// The steps of OpenCL's `async_work_group_copy`. Ordinary accesses between the first two move the bytes.
#[derive(Debug, Clone, Copy)]
pub enum GroupCopyStep {
    /// The inputs are the generic addresses of the destination and the source, the number of elements,
    /// their size, the strides of the destination and the source in elements, and the event.
    Start,
    /// The thread has moved its share.
    Started,
    /// The input is an event that the thread waits for.
    Wait,
}
