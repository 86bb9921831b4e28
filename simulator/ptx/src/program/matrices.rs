//! How the elements of a matrix lie in the registers of a warp.
//!
//! The lanes form eight groups of four. A matrix is cut into tiles, in each of which a group has one
//! line, and each lane a run of that line's elements. The PTX manual gives this layout for `mma`. It
//! leaves that of `wmma` open, so ours is the one that an H200 shows.

use super::Reg;
use crate::forms::Form;
use crate::types::Type;

const GROUPS: usize = 8;
const GROUP_LANES: usize = 4;

/// One matrix in a warp's registers.
#[derive(Debug, Clone)]
pub struct Fragment {
    /// The type of its elements.
    pub element: Type,
    /// Its rows and its columns.
    pub size: [usize; 2],
    /// The axis along which a lane's run lies.
    pub run_axis: usize,
    /// How many elements a run has.
    pub run: usize,
    /// The row and the column of each element of lane 0, from the low bits of its first register on.
    pub elements: Vec<[usize; 2]>,
}

/// The product `D = A * B + C`.
#[derive(Debug, Clone)]
pub struct Product {
    /// The instruction, whose modifiers say how it rounds or saturates.
    pub form: Form,
    /// A, B and C.
    pub operands: [Fragment; 3],
    /// D.
    pub result: Fragment,
}

impl Product {
    /// The registers of A, of B and of C, from all its `inputs`.
    pub fn split<'a>(&self, mut inputs: &'a [Reg]) -> [&'a [Reg]; 3] {
        self.operands
            .each_ref()
            .map(|fragment| inputs.split_off(..fragment.registers()).unwrap_or_default())
    }
}

impl Fragment {
    /// The matrix A of a product of this `shape`.
    pub(crate) fn left([m, _, k]: [usize; 3], element: Type) -> Self {
        Self::tiled(element, [m, k], (1, per_register(element)), 2)
    }

    /// Its matrix B.
    pub(crate) fn right([_, n, k]: [usize; 3], element: Type) -> Self {
        Self::tiled(element, [k, n], (0, per_register(element)), if n > 16 { 2 } else { 1 })
    }

    /// Its matrices C and D. A GPU computes the transpose of a wide product.
    pub(crate) fn sum([m, n, _]: [usize; 3], element: Type) -> Self {
        Self::tiled(element, [m, n], (usize::from(m >= n), 2), 2)
    }

    /// The tiles come in bands of so many tiles' `width`, each of which is followed along the runs.
    fn tiled(
        element: Type,
        size: [usize; 2],
        (run_axis, run): (usize, usize),
        width: usize,
    ) -> Self {
        let (lines, mut elements) =
            (Vec::from_iter((0..size[1 - run_axis]).step_by(GROUPS)), Vec::new());
        for band in lines.chunks(width) {
            for start in (0..size[run_axis]).step_by(GROUP_LANES * run) {
                for &line in band {
                    let place = |along| if run_axis == 1 { [line, along] } else { [along, line] };
                    elements.extend((start..start + run).map(place));
                }
            }
        }
        Self { element, size, run_axis, run, elements }
    }

    /// How many of its elements one register holds.
    #[inline]
    pub fn per_register(&self) -> usize {
        per_register(self.element)
    }

    /// How many registers it takes.
    #[inline]
    pub fn registers(&self) -> usize {
        self.elements.len() / self.per_register()
    }

    /// The row and the column of a `lane`'s element with an `index`.
    #[inline]
    pub fn place(&self, lane: usize, index: usize) -> [usize; 2] {
        let ([row, column], line, along) =
            (self.elements[index], lane / GROUP_LANES, lane % GROUP_LANES * self.run);
        if self.run_axis == 1 { [row + line, column + along] } else { [row + along, column + line] }
    }
}

#[inline]
fn per_register(element: Type) -> usize {
    (32 / element.bits).max(1) as usize
}
