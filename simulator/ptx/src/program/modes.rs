//! The ways in which the meaning of a program depends on the device and the compiler.

/// The ways in which a program departs from what its PTX says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modes {
    /// Every `f32` instruction takes and gives denormals as zero.
    pub flushes_denormals: bool,
    /// Arithmetic in `f64` ends the launch.
    pub lacks_doubles: bool,
    /// OpenCL's `printf` gets each float as it is, because there is no double to promote it to.
    pub prints_single_precision: bool,
    /// An `f32` quotient is a product with the rounded reciprocal, and a root is made likewise.
    pub approximates_division: bool,
    /// Fuses products into the sums that use them in the same block.
    pub contraction: Option<Contraction>,
    /// With this seed, each result moves whose rounding the code leaves open.
    pub nudges: Option<u32>,
    /// The source is compiled anew for each device, which may fuse any product and approximate any `f32` division.
    pub has_open_maths: bool,
    /// NVIDIA's limits on shared memory, constants and parameters apply.
    pub has_nvidia_limits: bool,
    /// What the source's language says about threads that leave before a barrier.
    pub early_exit: EarlyExit,
    /// In the debug information, `volatile` on a pointer parameter stands for `restrict`.
    pub marks_restrict: bool,
    /// NaNs and infinities are among the results that the program is meant to give.
    pub expects_non_finite: bool,
    /// Each block notes the lines that it stands for.
    pub records_lines: bool,
    /// No block stores to shared or global memory after it has loaded from there.
    pub splits_at_stores: bool,
}

/// Which term of a sum is fused, where both are products.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contraction {
    /// The first.
    Left,
    /// The second.
    Right,
}

/// Whether threads may end while others of their group have a barrier to pass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EarlyExit {
    /// They may not, as in OpenCL.
    #[default]
    Forbidden,
    /// They may, as in CUDA.
    Allowed,
    /// They may, and no optimiser has merged what they do last with what the others do.
    AllowedAsWritten,
}
