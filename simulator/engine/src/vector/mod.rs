//! Runs loops over a warp's lanes with the host's widest common vector instructions.
//!
//! The crate is compiled for the oldest x86-64, which has no fused multiply-add and only narrow
//! vectors. So each hot loop is compiled a second time for AVX2, and the choice is made at run time.
//! Mark each closure that is given to this module `#[inline(always)]`, because only code that is
//! inlined here is compiled a second time. The hottest loops are written for AVX2 by hand, and
//! property tests hold each to its portable version.

#![allow(unsafe_code)]

mod fusion;
#[cfg(target_arch = "x86_64")]
mod interpreter;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod row_ops;
pub(crate) mod scans;

use std::ops::Range;

pub(crate) use row_ops::{Layout, RowOps};

use crate::lanes::{Lanes, Row};
#[cfg(target_arch = "x86_64")]
use avx2::is_available as has_avx2;

/// A closure that was compiled for the host's vector instructions.
pub type Vectorised<A, B> = Box<dyn Fn(&mut A, B) + Send + Sync>;

/// Runs `work`, compiled for AVX2 if the host has it.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        // SAFETY: the host has every feature that `run` is compiled for.
        return unsafe { avx2::run(work) };
    }
    portably(work)
}

/// Makes that choice once, for `work` that will run many times.
pub(crate) fn boxed<A, B>(work: impl Fn(&mut A, B) + Send + Sync + 'static) -> Vectorised<A, B> {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        // SAFETY: the host has every feature that `boxed` and its closure are compiled for.
        return unsafe { avx2::boxed(work) };
    }
    Box::new(work)
}

/// Runs a `part` of `ops` in `lanes`, as far as vector instructions can. Returns the index of the first
/// op that it has not run.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn run(ops: &RowOps, part: Range<usize>, rows: &mut [Row], lanes: Lanes) -> usize {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        // SAFETY: the host has every feature that `run` is compiled for.
        return unsafe { interpreter::run(ops, part, rows, lanes) };
    }
    part.start
}

#[inline(never)]
fn portably<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(test)]
thread_local! {
    /// Lets a test compare the two versions on one host.
    pub(crate) static IS_FORBIDDEN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::Vectorised;

    /// Whether the host is known to have all features. One flag is far quicker to test than six.
    static IS_KNOWN: AtomicBool = AtomicBool::new(false);

    #[cold]
    fn detect() -> bool {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        if has_all {
            IS_KNOWN.store(true, Relaxed);
        }
        has_all
    }

    #[inline(always)]
    pub fn is_available() -> bool {
        #[cfg(test)]
        if super::IS_FORBIDDEN.get() {
            return false;
        }
        IS_KNOWN.load(Relaxed) || detect()
    }

    /// It is never inlined, so that the compiler does not move its work ahead of the caller's loops.
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    /// A closure has the features of the function that it is written in.
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    #[allow(clippy::redundant_closure)]
    pub fn boxed<A, B>(work: impl Fn(&mut A, B) + Send + Sync + 'static) -> Vectorised<A, B> {
        Box::new(move |first: &mut A, second: B| work(first, second))
    }
}
