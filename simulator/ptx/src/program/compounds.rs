//! The steps that have more registers, or do more, than a computation or an access.

use super::{GroupCopyStep, Product, Reg, Remark};

/// Such a step. Its kind says what its registers are for.
pub struct Compound {
    /// What it does.
    pub kind: CompoundKind,
    /// The registers that it reads.
    pub inputs: Vec<Reg>,
    /// The registers that it sets. If it moves memory, the last five are only its own room: four for
    /// words and one for an address.
    pub outputs: Vec<Reg>,
    /// The [number](super::Access::number) of the accesses that it makes.
    pub access_number: usize,
}

/// What a [`Compound`] does.
pub enum CompoundKind {
    /// Nothing, but the whole warp must be here, with one value in each input.
    WholeWarp,
    /// Multiplies matrices. The inputs are the registers of A, B and C, and the outputs those of D.
    Product(Box<Product>),
    /// Starts asynchronous copies, or waits for them.
    Copy(CopyStep),
    /// Nothing, but it says how far a thread has come with a copy of its whole group.
    GroupCopy(GroupCopyStep),
    /// Nothing, but it says what the source means by an address.
    Remark(Remark),
    /// Reads a texture. The inputs are its handle and the coordinates, and the first four outputs get
    /// the result.
    Fetch(Fetch),
    /// Finds some bytes of a surface. The inputs are its handle and the coordinates, and the outputs get
    /// their address and whether there are such bytes.
    LocateTexel {
        /// What the coordinates mean.
        geometry: Geometry,
        /// How many bytes are wanted.
        bytes: usize,
        /// What happens outside the surface.
        boundary: Boundary,
    },
}

/// The steps of `cp.async`. Their addresses are generic.
#[derive(Debug, Clone, Copy)]
pub enum CopyStep {
    /// Starts a copy of so many bytes. The inputs are the destination, the source, and how many of the
    /// bytes to read. The others become zero.
    Start(usize),
    /// Makes a batch of the copies that have been started since the last one.
    Commit,
    /// Waits for all batches but so many of the latest.
    Wait(u32),
    /// Leaves all copies that have been started to the current phase of an `mbarrier`. The inputs are
    /// its address and its word.
    Attach,
    /// Follows a successful wait for an `mbarrier`, with the same inputs.
    Collect,
}

/// How a texture is read.
#[derive(Debug, Clone, Copy)]
pub struct Fetch {
    /// What the coordinates mean.
    pub geometry: Geometry,
    /// Whether the coordinate is an index, and not a float.
    pub is_indexed: bool,
    /// For `tld4`, the channel that it takes from each of four texels.
    pub gathered_channel: Option<usize>,
}

/// The coordinates of a texture or a surface.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Geometry {
    /// Whether the first is the index of a layer.
    pub is_layered: bool,
    /// How many others there are.
    pub axes: usize,
    /// Whether those are a direction, which picks a face of a cube.
    pub is_cube: bool,
}

/// What an access outside a surface does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    /// It is a fault.
    Trap,
    /// It goes to the nearest place inside.
    Clamp,
    /// It reads zeros, and writes nothing.
    Zero,
}

impl Compound {
    /// The registers through which it moves memory: four for words, and one for an address.
    pub fn staging(&self) -> (&[Reg], Reg) {
        let (&address, rest) =
            self.outputs.split_last().expect("a step that moves memory has room");
        (&rest[rest.len() - 4..], address)
    }
}
