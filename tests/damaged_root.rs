//! Fuzzes the readers of ROOT files. Damage must give an error or other values, and never a panic, a hang or
//! a huge allocation. `COINCIDE_FUZZ_ROUNDS` sets the number of damaged copies of each file.

use std::os::unix::fs::FileExt;
use std::{env, panic};

use coincide_formats::InputError;
use coincide_formats::source::Source;
use rustix::process::{Resource, Rlimit, setrlimit};
use twox_hash::XxHash3_64;

const FILES: [(&str, &[u8]); 6] = [
    ("structure-a", include_bytes!("formats/structure-a.root")),
    ("made-by-root", include_bytes!("formats/made-by-root.root")),
    ("kinds-tree", include_bytes!("formats/kinds-tree.root")),
    ("kinds-rntuple", include_bytes!("formats/kinds-rntuple.root")),
    ("kinds-encoded", include_bytes!("formats/kinds-encoded.root")),
    ("kinds-histograms", include_bytes!("formats/kinds-histograms.root")),
];
const MEMORY_BYTES: u64 = 1 << 30;
/// None of the files has a hundredth as many. A damaged count of entries must not be believed for long.
const MOST_ENTRIES: usize = 1 << 25;

/// Reads every value and object, and returns the number of values.
fn read_all(source: &Source) -> Result<usize, InputError> {
    let (inventory, mut values) = (source.inventory()?.0, 0);
    for table in inventory.tables.into_iter().chain(inventory.histograms) {
        let columns = table.open().map_err(|error| source.error(error))?;
        let (all, mut entries) = (Vec::from_iter(0..columns.fields().len()), 0);
        for block in columns.read_any(&all).map_err(|error| source.error(error))? {
            let arrays = block.map_err(|error| source.error(error))?.arrays;
            entries += arrays.iter().map(|array| array.entries()).max().unwrap_or(1).max(1);
            assert!(entries < MOST_ENTRIES, "it does not end");
            for (array, _) in arrays.into_iter().map(|array| array.flattened()) {
                let counted =
                    array.counts.as_ref().map(|counts| counts.iter().sum::<u32>() as usize);
                assert!(counted.is_none_or(|counted| counted == array.cells.len()));
                values += array.cells.len();
            }
        }
    }
    for object in inventory.objects {
        (object.digest)().map_err(|error| source.error(error))?;
    }
    Ok(values)
}

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..][..8].try_into().unwrap())
}

/// The start of each RNTuple envelope that is stored in one piece, and of its checksum. The header is first.
fn envelopes(bytes: &[u8]) -> Vec<[usize; 2]> {
    let at = |start: usize| {
        let (kind, len) = (word(bytes, start) as u16, (word(bytes, start) >> 16) as usize);
        let end = (start + len)
            .checked_sub(8)
            .filter(|&end| (1..=3).contains(&kind) && end > start && end + 8 <= bytes.len())?;
        (XxHash3_64::oneshot(&bytes[start..end]) == word(bytes, end)).then_some([start, end])
    };
    (0..bytes.len() - 8).filter_map(at).collect()
}

/// Makes the checksums fit again, so that the damage gets past them. Later envelopes repeat the header's.
fn seal(bytes: &mut [u8], original: &[u8], envelopes: &[[usize; 2]]) {
    for &[start, end] in envelopes {
        let (old, new) = (word(original, end), XxHash3_64::oneshot(&bytes[start..end]));
        let repeats = envelopes.iter().flat_map(|&[start, _]| [start + 8, start + 16]);
        for at in repeats.chain([end]).filter(|&at| word(original, at) == old) {
            bytes[at..][..8].copy_from_slice(&new.to_le_bytes());
        }
    }
}

fn damage(bytes: &mut [u8], random: &mut fastrand::Rng) {
    let (at, from) = (random.usize(8..bytes.len() - 8), random.usize(..bytes.len() - 8));
    let extreme = [0, 1, 0xff, 0xffff, 1 << 24, 1 << 30, i32::MAX as u32, 1 << 31, u32::MAX]
        [random.usize(..9)];
    match random.u8(..6) {
        0 => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes[at] = random.u8(..),
        2 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-2..=2)),
        3 => bytes[at..][..4].copy_from_slice(&extreme.to_be_bytes()),
        4 => bytes[at..][..4].copy_from_slice(&extreme.to_le_bytes()),
        _ => bytes.copy_within(from..from + 8, at),
    }
}

#[test]
fn a_damaged_root_file_is_read_or_refused() {
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY_BYTES), maximum: Some(MEMORY_BYTES) })
        .unwrap();
    let rounds = env::var("COINCIDE_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    for (name, original) in FILES {
        let (file, envelopes) = (tempfile::NamedTempFile::new().unwrap(), envelopes(original));
        let read = |bytes: &[u8]| {
            file.as_file().write_all_at(bytes, 0).unwrap();
            panic::catch_unwind(|| read_all(&Source::open(file.path()).unwrap()))
        };
        assert!(read(original).unwrap().unwrap() > 100, "{name}");
        let mut refused = 0;
        for seed in 0..rounds {
            let (mut bytes, mut random) = (original.to_vec(), fastrand::Rng::with_seed(seed));
            (0..random.u8(1..=4)).for_each(|_| damage(&mut bytes, &mut random));
            seal(&mut bytes, original, &envelopes);
            refused +=
                u64::from(read(&bytes).unwrap_or_else(|_| panic!("{name}, seed {seed}")).is_err());
        }
        println!("{name}: {refused} of {rounds} refused");
        assert!(refused > 0 && refused < rounds, "{name}");
    }
}
