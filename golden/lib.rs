//! The built-in cases of coincide, embedded so that an installed binary needs no checkout.

/// Every file of every case, as `("CHAIN/NAME/FILE", contents)`, in order of name.
pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

#[cfg(test)]
mod tests {
    use super::FILES;

    #[test]
    fn the_goldens_stay_under_8_mb() {
        let bytes: usize = FILES.iter().map(|(_, contents)| contents.len()).sum();
        assert!(bytes < 8_000_000, "{bytes} bytes");
    }
}
