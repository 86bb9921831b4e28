//! `coincide toolkit`: says where the nvcc that came with the wheel is.

use coincide_runner::programs::own_toolkit;

use crate::Stop;

pub fn run() -> Result<(), Stop> {
    let missing = || {
        Stop::Unavailable(
            "this installation has no nvcc of its own; install the wheel with its extra `cuda`"
                .into(),
        )
    };
    println!("{}", own_toolkit()?.ok_or_else(missing)?.display());
    Ok(())
}
