//! Runs loops over a warp's lanes with the host's widest common vector instructions.
//!
//! The crate is compiled for the oldest x86-64, which has no fused multiply-add and only narrow
//! vectors. So each hot loop is compiled a second time for AVX2, and the choice is made at run time.
//! Both versions come from the same safe code.

#![allow(unsafe_code)]

/// Runs `work`, compiled for AVX2 if the host has it. Mark the closure `#[inline(always)]`, because
/// only code that is inlined here is compiled a second time.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the host has every feature that `run` is compiled for.
        return unsafe { avx2::run(work) };
    }
    portably(work)
}

#[inline(never)]
fn portably<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(test)]
thread_local! {
    /// Lets a test compare the two versions on one host.
    pub static IS_FORBIDDEN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    #[inline(always)]
    pub fn is_available() -> bool {
        #[cfg(test)]
        if super::IS_FORBIDDEN.get() {
            return false;
        }
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    #[target_feature(enable = "avx2,fma")]
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
}
