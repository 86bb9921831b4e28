//! NVIDIA's cuobjdump, which takes the PTX out of a fat binary. It needs no GPU.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use coincide_core::backend::Unavailable;

use crate::{ptxas, tool};

/// An installation of cuobjdump.
#[derive(Debug, Clone)]
pub struct Cuobjdump(PathBuf);

/// One module of PTX in a fat binary.
#[derive(Debug, PartialEq, Eq)]
pub struct EmbeddedPtx {
    /// The compute capability that it was compiled for, such as 80.
    pub capability: u32,
    /// The PTX.
    pub text: String,
}

impl Cuobjdump {
    /// Takes `COINCIDE_CUOBJDUMP`, or looks on the path, beside nvcc and in the toolkit's usual place.
    pub fn find() -> Result<Self, Unavailable> {
        tool::find_in_toolkit("COINCIDE_CUOBJDUMP", "cuobjdump").map(Self).ok_or_else(|| {
            Unavailable::new(
                "taking PTX from a program needs NVIDIA's cuobjdump, which was not found",
                "install the CUDA toolkit or PyPI's nvidia-cuda-cuobjdump, and add it to PATH or set \
                 COINCIDE_CUOBJDUMP",
            )
        })
    }

    /// The PTX in the fat binary that `bytes` start with. Only cuobjdump knows where that ends, so other
    /// bytes may follow. It complains of those only after it has printed the PTX.
    pub fn ptx(&self, bytes: &[u8]) -> io::Result<Vec<EmbeddedPtx>> {
        // The file has no name, so not even a kill leaves it behind.
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes)?;
        let output =
            Command::new(&self.0).args(["-all", "-ptx", "/dev/stdin"]).stdin(file).output()?;
        let listing = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() && !listing.contains("Fatbin ") {
            return Err(io::Error::other(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            ));
        }
        Ok(parse(&listing))
    }
}

fn parse(listing: &str) -> Vec<EmbeddedPtx> {
    let module = |entry: &str| {
        let (heading, _) = entry.strip_prefix("ptx code:")?.split_once("\n.version")?;
        let number_after = |label: &str| {
            let rest = heading.split_once(label)?.1.trim_start_matches(['=', ' ']);
            rest.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
        };
        let mut text = entry["ptx code:".len() + heading.len() + 1..].to_owned();
        if let Some(registers) = number_after("-maxrregcount") {
            ptxas::limit_registers(&mut text, registers);
        }
        Some(EmbeddedPtx { capability: number_after("arch = sm_")?, text })
    };
    listing.split("\nFatbin ").filter_map(module).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ptx_of_a_listing_is_taken() {
        let listing = "\nFatbin elf code:\n====\narch = sm_80\n\nFatbin ptx code:\n====\narch = sm_90a\n\n.version 9.0\n\
                       .entry k() {}\n\nFatbin nvvm code:\n====\narch = sm_80\n";
        assert_eq!(
            parse(listing),
            [EmbeddedPtx { capability: 90, text: ".version 9.0\n.entry k() {}\n".into() }]
        );
    }
}
