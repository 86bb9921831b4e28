//! Allocations, transfers, copies and fills. None of these needs a kernel.

use coincide_core::device::View;

use super::evidence::{Expected, Guarded, bytes};
use super::{Rig, Tested, ensure};

/// Sizes of whole words come first, so that a fault in a partial word is reported as such.
const SIZES: [usize; 11] = [64, 67, 1, 2, 3, 5, 13, 255, 257, 4099, 65_537];
/// Pairs of offsets, for the source and for the target.
const OFFSETS: [(usize, usize); 4] = [(0, 0), (0, 3), (1, 0), (6, 13)];
/// A size that is more than drivers stage in one piece.
const LARGE: usize = (1 << 20) + 3;
const GUARD: usize = 64;

/// One operation on `len` bytes: its source, and its target between guards.
struct Span {
    source: Vec<u8>,
    from: usize,
    len: usize,
    target: Guarded,
}

impl Span {
    fn shapes() -> impl Iterator<Item = (usize, (usize, usize))> {
        let small = OFFSETS.into_iter().flat_map(|offsets| SIZES.map(|len| (len, offsets)));
        small.chain([(LARGE, (1, 2))])
    }

    fn new(rig: &mut Rig<'_>, (len, (from, to)): (usize, (usize, usize))) -> Self {
        // Setting up and reading back then move only whole, round buffers, as `round_trip` does.
        let room = (len + 3 * GUARD).next_multiple_of(GUARD);
        let source = rig.random(room);
        let target = Guarded::new(rig.random(room), GUARD + to, &source[from..][..len]);
        Self { source, from, len, target }
    }

    fn source_in(&self, whole: &View) -> Tested<View> {
        Ok(whole.part("source", self.from, self.len)?)
    }

    fn target_in(&self, whole: &View) -> Tested<View> {
        Ok(whole.part("target", self.target.range.start, self.len)?)
    }

    fn check(&self, actual: &[u8], operation: &str) -> Tested {
        let (size, from, to) = (bytes(self.len), self.from, self.target.range.start);
        self.target.check(actual, &format!("{operation} of {size} from offset {from} to {to}"))
    }
}

fn kind(is_pinned: bool) -> &'static str {
    if is_pinned { "a pinned" } else { "an unpinned" }
}

pub fn round_trip(rig: &mut Rig<'_>) -> Tested {
    let words: Vec<u32> = rig.random(1024);
    let actual = rig.read(&rig.buffer("words", &words)?)?;
    Expected::new(&words).over(rig.poison()).check(&actual, |at| format!("word {at}"))
}

pub fn upload(rig: &mut Rig<'_>) -> Tested {
    for shape in Span::shapes() {
        let span = Span::new(rig, shape);
        for is_pinned in [true, false] {
            let whole = rig.buffer("whole", &span.target.before)?;
            let host = rig.host(&span.source, is_pinned)?;
            rig.queue.upload(host.into(), span.from, &span.target_in(&whole)?)?.finish()?;
            span.check(&rig.read(&whole)?, &format!("{} upload", kind(is_pinned)))?;
        }
    }
    Ok(())
}

pub fn download(rig: &mut Rig<'_>) -> Tested {
    for shape in Span::shapes() {
        let span = Span::new(rig, shape);
        let source = span.source_in(&rig.buffer("whole", &span.source)?)?;
        for is_pinned in [true, false] {
            let host = rig.host(&span.target.before, is_pinned)?;
            let host = rig.queue.download(&source, host, span.target.range.start)?.finish()?;
            span.check(host.bytes(), &format!("{} download", kind(is_pinned)))?;
        }
    }
    Ok(())
}

pub fn allocation(rig: &mut Rig<'_>) -> Tested {
    const COUNT: usize = 200;
    let mut live = Vec::new();
    for number in 0..COUNT {
        let contents: Vec<u8> = rig.random(1 + number * number % 4999);
        live.push((number, rig.buffer("one of many", &contents)?, contents));
        // Leaves holes, which later ones of other sizes may be put in.
        if number % 3 == 2 {
            live.swap_remove(number * 7 % live.len());
        }
    }
    for (number, view, contents) in &live {
        let later = live.iter().filter(|(other, ..)| other > number);
        let actual = rig.read::<u8>(view)?;
        let mut expected = Expected::new(contents);
        for (other, _, theirs) in later.filter(|(.., theirs)| start_alike(&actual, theirs)) {
            expected = expected.suspect(theirs, format!("that of allocation {other}"));
        }
        let size = bytes(contents.len());
        expected.check(&actual, |at| format!("byte {at} of allocation {number}, of {size}"))?;
    }

    let blocks =
        live.iter().take(16).map(|(.., contents)| Ok((rig.host(contents, true)?, contents)));
    for (number, (block, contents)) in blocks.collect::<Tested<Vec<_>>>()?.iter().enumerate() {
        let start = block.bytes().as_ptr();
        ensure!(start.addr() % 8 == 0, "pinned block {number} is at {start:p}, not aligned to 8");
        Expected::new(contents)
            .check(block.bytes(), |at| format!("byte {at} of pinned block {number}"))?;
    }
    Ok(())
}

/// Whether two lists of random bytes start alike, for longer than chance allows.
fn start_alike(some: &[u8], others: &[u8]) -> bool {
    some.first_chunk::<4>().is_some_and(|start| others.starts_with(start))
}

pub fn copy(rig: &mut Rig<'_>) -> Tested {
    for shape in Span::shapes() {
        let span = Span::new(rig, shape);
        let from = rig.buffer("from", &span.source)?;
        let to = rig.buffer("to", &span.target.before)?;
        rig.queue.copy(&span.source_in(&from)?, &span.target_in(&to)?)?;
        span.check(&rig.read(&to)?, "a copy")?;

        let room = span.source.len();
        let both = rig.buffer("both", &[&span.source[..], &span.target.before].concat())?;
        let to = both.part("to", room, room)?;
        rig.queue.copy(&span.source_in(&both)?, &span.target_in(&to)?)?;
        span.check(&rig.read(&to)?, "between the halves of one buffer, a copy")?;
    }
    Ok(())
}

pub fn fill(rig: &mut Rig<'_>) -> Tested {
    let bytes_to_set = [0x5a, 0, 0xff, 0x80, 1].into_iter().cycle();
    for ((len, (from, to)), byte) in Span::shapes().zip(bytes_to_set) {
        let (start, room) = (GUARD + from + to, (len + 3 * GUARD).next_multiple_of(GUARD));
        let target = Guarded::new(rig.random(room), start, &vec![byte; len]);
        let whole = rig.buffer("whole", &target.before)?;
        rig.queue.fill(&whole.part("target", start, len)?, byte)?;
        let operation = format!("a fill of {} at offset {start} with {byte:#04x}", bytes(len));
        target.check(&rig.read(&whole)?, &operation)?;
    }
    Ok(())
}

pub fn zero_sizes(rig: &mut Rig<'_>) -> Tested {
    // A queue that has never had work.
    rig.another_queue()?.record()?.wait()?;

    let contents: Vec<u8> = rig.random(GUARD);
    let (whole, empty) = (rig.buffer("whole", &contents)?, rig.device().allocate("empty", 0)?);
    for offset in [0, 5, GUARD] {
        let nothing = whole.part("nothing", offset, 0)?;
        rig.queue.fill(&nothing, rig.run.poison)?;
        rig.queue.copy(&empty, &nothing)?;
        rig.write::<u8>(&nothing, &[])?;
        let download = rig.queue.download(&nothing, rig.host(&contents, true)?, offset)?;
        let event = download.event().clone();
        Expected::new(&contents)
            .check(download.finish()?.bytes(), |at| format!("byte {at} on the host"))?;
        ensure!(event.has_fired()?, "an empty download has ended, and its event has not fired");
    }
    Expected::new(&contents).check(&rig.read(&whole)?, |at| format!("byte {at} on the device"))
}
