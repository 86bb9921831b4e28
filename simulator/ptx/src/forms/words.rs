//! The words of a mnemonic, other than its types and its state space.

// Each variant is the word of the same name in the PTX manual.
#![allow(missing_docs)]

use strum::EnumString;

/// The first word of a mnemonic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub enum Opcode {
    Add, Sub, Mul, Mad, Div, Rem, Min, Max, Abs, Neg, Mul24, Mad24, Sad, Dp4a, Dp2a, Addc, Subc, Madc,
    And, Or, Xor, Not, Cnot, Lop3, Shl, Shr, Shf, Popc, Clz, Brev, Bfind, Fns, Bfe, Bfi, Szext, Bmsk, Prmt,
    Fma, Rcp, Sqrt, Rsqrt, Sin, Cos, Lg2, Ex2, Tanh, Copysign, Testp,
    Setp, Set, Selp, Slct, Mov, Cvt, Cvta, Isspacep,
    Ld, Ldu, St, Atom, Red, Membar, Fence, Prefetch, Prefetchu, Nanosleep,
    Bar, Barrier, Shfl, Vote, Match, Redux, Activemask,
    Vadd, Vsub, Vabsdiff, Vmin, Vmax, Vshl, Vshr, Vmad, Vset,
    Vadd2, Vsub2, Vavrg2, Vabsdiff2, Vmin2, Vmax2, Vset2, Vadd4, Vsub4, Vavrg4, Vabsdiff4, Vmin4, Vmax4, Vset4,
    Cp, Mbarrier, Mma, Wmma, Ldmatrix, Stmatrix, Movmatrix, Tex, Tld4, Suld, Sust,
    Bra, Call, Ret, Brx, Exit, Trap,
    /// The simulator's own instructions, for OpenCL C.
    Coincide,
}

/// A later word of a mnemonic. Those that change nothing in the simulator, such as cache hints, have
/// no variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Modifier {
    Sat, Lo, Hi, Wide, Cc, L, Clamp, Shiftamt, F4e, B4e, Rc8, Ecl, Ecr, Rc16,
    Rz, Rm, Rp, Rni, Rzi, Rmi, Rpi, Ftz, Approx, Relu, Satfinite, Rna, Xorsign, Pack,
    /// The `.NaN` of `min` and `max`.
    #[strum(serialize = "NaN")]
    KeepNan,
    Finite, Infinite, Number, Notanumber, Normal, Subnormal,
    Eq, Ne, Lt, Le, Gt, Ge, Ls, Hs, Equ, Neu, Ltu, Leu, Gtu, Geu, Num, Nan,
    And, Or, Xor, Min, Max, Inc, Dec, Exch, Cas,
    To, V2, V4, Volatile, Relaxed, Acquire, Release, AcqRel, Cta,
    Arrive, Rebased, Aligned, Red, Warp, Up, Down, Bfly, All, Any, Uni, Barrier, Uniform, Nc,
    Broadcast, Fence, Checked, Result, Member, Copy, Copied, Wait,
    Add, Po, Shr7, Shr15,
    Cg, CommitGroup, WaitGroup, WaitAll, Mbarrier, Noinc,
    Init, Inval, ArriveDrop, TestWait, TryWait, Parity, PendingCount,
    #[strum(serialize = "noComplete")]
    NoComplete,
    Load, Store, Row, Col, Trans, X2, X4,
    /// A matrix of `wmma`, or with [`Self::G`] a channel of `tld4`.
    A, B, G,
    #[strum(serialize = "2d")]
    Plane,
    #[strum(serialize = "3d")]
    Volume,
    A1d, A2d, Cube, Acube, Level, Zero,
}
