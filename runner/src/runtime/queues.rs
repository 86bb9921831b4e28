//! When work takes effect: within a queue, at an event, and across queues.

use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use coincide_core::backend::Event;
use coincide_core::device::{Queue, View};

use super::evidence::Expected;
use super::launches::advanced;
use super::{ProbeFailure, Rig, Tested, ensure};

const WORDS: usize = 512;
/// A slow launch takes far longer than the host needs to enqueue the work that must wait for it.
const SLOW: Duration = Duration::from_millis(2);
const MAX_ROUNDS: u32 = 1 << 24;
/// How long an event may take to fire after a slow launch, on however busy a machine.
const PATIENCE: Duration = Duration::from_secs(20);

/// A buffer, and launches on it that are slow enough to be overtaken.
struct SlowWork {
    view: View,
    rounds: u32,
    /// What it must hold before and after the latest launch.
    before: Vec<u32>,
    after: Vec<u32>,
}

impl SlowWork {
    fn new(rig: &mut Rig<'_>) -> Tested<Self> {
        let after = rig.random(WORDS);
        let view = rig.buffer("words", &after)?;
        let mut work = Self { view, rounds: 1, before: Vec::new(), after };
        // The first launch may compile, and a busy host may delay any one of them.
        let mut slow_ones = 0;
        while slow_ones < rig.amount(0, 3) && work.rounds < MAX_ROUNDS {
            let start = Instant::now();
            work.enqueue(rig, &rig.queue)?;
            let actual = rig.read(&work.view)?;
            match start.elapsed() < SLOW {
                true => (slow_ones, work.rounds) = (0, 4 * work.rounds + 1),
                false => slow_ones += 1,
            }
            work.check(&actual, "on the launch's own queue")?;
        }
        Ok(work)
    }

    fn enqueue(&mut self, rig: &Rig<'_>, queue: &Queue) -> Tested {
        let after = advanced(&self.after, self.rounds, 1);
        self.before = std::mem::replace(&mut self.after, after);
        rig.advance(queue, &self.view, self.rounds, 1)
    }

    fn check(&self, actual: &[u32], when: &str) -> Tested {
        Expected::new(&self.after)
            .suspect(&self.before, "its value before the launch, so that had not ended")
            .check(actual, |at| format!("word {at}, read {when}"))
    }
}

pub fn reuse(rig: &mut Rig<'_>) -> Tested {
    let mut held: Vec<u32> = rig.random(WORDS);
    let words = rig.buffer("words", &held)?;
    // The first leaves the buffer in whatever cache there is.
    for way in ["an upload", "an upload", "a copy", "a fill", "a kernel"] {
        let mut fresh: Vec<u32> = rig.random(WORDS);
        match way {
            "an upload" => rig.write(&words, &fresh)?,
            "a copy" => rig.queue.copy(&rig.buffer("fresh", &fresh)?, &words)?,
            "a fill" => {
                fresh.fill(rig.poison());
                rig.queue.fill(&words, rig.run.poison)?;
            }
            _ => {
                fresh = advanced(&held, 1, 2);
                rig.advance(&rig.queue, &words, 1, 2)?;
            }
        }
        rig.queue.record()?.wait()?;
        rig.advance(&rig.queue, &words, 1, 1)?;
        let expected = advanced(&fresh, 1, 1);
        Expected::new(&expected)
            .suspect(&advanced(&held, 1, 1), "the result from the buffer's stale contents")
            .suspect(&held, "what the previous download gave")
            .suspect(&fresh, "its value before the launch")
            .check(&rig.read(&words)?, |at| {
                format!("word {at}, which {way} set to {:#x} before a launch", fresh[at])
            })?;
        held = expected;
    }
    Ok(())
}

pub fn order(rig: &mut Rig<'_>) -> Tested {
    let mut work = SlowWork::new(rig)?;
    let fresh: Vec<u32> = rig.random(WORDS);
    let host = rig.host(bytemuck::cast_slice(&fresh), true)?;
    let names = ["a launch", "two launches", "a launch and a fill", "an upload and a launch"];
    let copies = rig.output::<u32>("copies", names.len() * WORDS)?;
    let (queue, mut expected, mut earlier) = (&rig.queue, Vec::new(), Vec::new());
    // A copy keeps each state, and the host waits for nothing until the end.
    let mut keep = |work: &SlowWork| -> Tested {
        queue.copy(&work.view, &copies.part("copy", 4 * expected.len(), 4 * WORDS)?)?;
        expected.extend_from_slice(&work.after);
        earlier.extend_from_slice(&work.before);
        Ok(())
    };

    work.enqueue(rig, queue)?;
    keep(&work)?;

    work.enqueue(rig, queue)?;
    rig.advance(queue, &work.view, 1, 2)?;
    work.after = advanced(&work.after, 1, 2);
    keep(&work)?;

    work.enqueue(rig, queue)?;
    queue.fill(&work.view, 0x11)?;
    work.after.fill(0x1111_1111);
    keep(&work)?;

    work.enqueue(rig, queue)?;
    let upload = queue.upload(host.into(), 0, &work.view)?;
    work.after = fresh;
    work.enqueue(rig, queue)?;
    keep(&work)?;

    let actual = rig.read(&copies)?;
    ensure!(upload.event().has_fired()?, "a download has ended, and an upload before it has not");
    upload.finish()?;
    Expected::new(&expected)
        .suspect(&earlier, "its value before the launch, so the copy did not wait for that")
        .over(rig.poison())
        .check(&actual, |at| format!("word {}, copied after {}", at % WORDS, names[at / WORDS]))
}

fn poll(event: &dyn Event) -> Tested {
    let start = Instant::now();
    while !event.has_fired()? {
        let seconds = PATIENCE.as_secs();
        ensure!(start.elapsed() < PATIENCE, "`has_fired` is still false after {seconds} s");
        thread::yield_now();
    }
    Ok(())
}

pub fn events(rig: &mut Rig<'_>) -> Tested {
    // Only the event orders a download on this queue after the launch.
    let (other, mut work) = (rig.another_queue()?, SlowWork::new(rig)?);

    work.enqueue(rig, &rig.queue)?;
    let event = rig.queue.record()?;
    event.wait()?;
    let when = "on another queue once `wait` had returned for the launch's event";
    work.check(&rig.read_on(&other, &work.view)?, when)?;
    ensure!(event.has_fired()?, "`has_fired` is false after `wait` has returned");

    work.enqueue(rig, &rig.queue)?;
    poll(&*rig.queue.record()?)?;
    let when = "on another queue once `has_fired` was true for the launch's event";
    work.check(&rig.read_on(&other, &work.view)?, when)?;
    // An event stays fired, and may be waited for again.
    Ok(event.wait()?)
}

pub fn times(rig: &mut Rig<'_>) -> Tested {
    /// A margin for the resolution of the device's clock.
    const SLACK: Duration = Duration::from_millis(1);
    let mut work = SlowWork::new(rig)?;
    let (clock, start) = (Instant::now(), rig.queue.record()?);
    work.enqueue(rig, &rig.queue)?;
    let middle = rig.queue.record()?;
    work.enqueue(rig, &rig.queue)?;
    let end = rig.queue.record()?;
    [&start, &middle, &end].into_iter().try_for_each(|event| event.wait())?;
    let waited = clock.elapsed();

    let (first, second) = (middle.since(&*start)?, end.since(&*middle)?);
    let both = end.since(&*start)?;
    ensure!(
        !first.is_zero() && !second.is_zero(),
        "two launches took {first:?} and {second:?}, and the host waited {waited:?} for them"
    );
    ensure!(
        both.abs_diff(first.saturating_add(second)) <= SLACK,
        "two launches took {first:?} and {second:?}, and {both:?} together"
    );
    // The two clocks need not run at quite one rate.
    ensure!(
        both <= 2 * waited + SLACK,
        "two launches took {both:?}, and the host waited only {waited:?} for them"
    );
    work.check(&rig.read(&work.view)?, "after both launches")
}

pub fn waits(rig: &mut Rig<'_>) -> Tested {
    let (other, mut work) = (rig.another_queue()?, SlowWork::new(rig)?);
    let (copy, fresh) = (rig.output::<u32>("copy", WORDS)?, rig.random::<u32>(WORDS));
    let host = rig.host(bytemuck::cast_slice(&fresh), true)?;
    let own = &rig.queue;

    work.enqueue(rig, own)?;
    other.wait(&*own.record()?)?;
    work.check(&rig.read_on(&other, &work.view)?, "on a queue that waits for the launch's event")?;

    work.enqueue(rig, &other)?;
    own.wait(&*other.record()?)?;
    own.copy(&work.view, &copy)?;
    work.check(&rig.read(&copy)?, "from a copy on a queue that waits for the launch's event")?;

    // The slow launch keeps the upload pending.
    work.enqueue(rig, own)?;
    let upload = own.upload(host.into(), 0, &copy)?;
    other.wait(&**upload.event())?;
    rig.advance(&other, &copy, 1, 2)?;
    let actual = rig.read_on(&other, &copy)?;
    upload.finish()?;
    Expected::new(&advanced(&fresh, 1, 2))
        .suspect(&advanced(&work.before, 1, 2), "the result from the contents before the upload")
        .suspect(&fresh, "what was uploaded, so the launch came first")
        .check(&actual, |at| format!("word {at}, from a launch that waits for an upload's event"))
}

pub fn release(rig: &mut Rig<'_>) -> Tested {
    let (other, mut work) = (rig.another_queue()?, SlowWork::new(rig)?);
    let copy = rig.output::<u32>("copy", WORDS)?;
    work.enqueue(rig, &rig.queue)?;
    rig.queue.copy(&work.view, &copy)?;
    drop(work.view);

    // One of these gets the memory, if it was freed too soon.
    let mut successors = Vec::new();
    for _ in 0..4 {
        let successor = rig.device().allocate("successor", 4 * WORDS)?;
        other.fill(&successor, 0x11)?;
        successors.push(successor);
    }
    other.record()?.wait()?;
    let filled = vec![0x1111_1111; WORDS];
    let fault = "what a newer buffer was filled with, so the memory was handed out again";
    Expected::new(&work.after)
        .suspect(&filled, fault)
        .suspect(&advanced(&filled, work.rounds, 1), format!("the result from {fault}"))
        .over(rig.poison())
        .check(&rig.read(&copy)?, |at| format!("word {at}, copied from a released buffer"))?;
    successors.iter().try_for_each(|successor| {
        Expected::new(&filled)
            .suspect(&work.after, "the result of the launch on the released buffer")
            .check(&rig.read_on(&other, successor)?, |at| format!("word {at} of a newer buffer"))
    })
}

pub fn repeats(rig: &mut Rig<'_>) -> Tested {
    const TIMES: usize = 512;
    let input: Vec<u32> = rig.random(rig.amount(64, 1 << 15));
    let (source, words) = (rig.buffer("input", &input)?, rig.output::<u32>("words", input.len())?);
    // Two steps take turns, so that the previous result is never the right one.
    let results = [0, 1].map(|step| advanced(&input, 3, step));
    let (mut first, mut wrong) = (None, 0);
    for time in 0..TIMES {
        rig.queue.copy(&source, &words)?;
        rig.advance(&rig.queue, &words, 3, time as u32 % 2)?;
        let checked = Expected::new(&results[time % 2])
            .suspect(&results[1 - time % 2], "the previous result")
            .suspect(&input, "its value before the launch")
            .check(&rig.read(&words)?, |at| {
                format!("word {at}, from {:#x}, in launch {time}", input[at])
            });
        if let Err(ProbeFailure::Broken(evidence)) = checked {
            first.get_or_insert(evidence);
            wrong += 1;
        }
    }
    first.map_or(Ok(()), |first| {
        Err(ProbeFailure::Broken(format!("{wrong} of {TIMES} launches went wrong; {first}")))
    })
}

pub fn threads(rig: &mut Rig<'_>) -> Tested {
    const THREADS: u32 = 4;
    let (kernel, launches) = (&rig.kernel("advance_words")?, rig.amount(4, 200));
    let mut shares = Vec::new();
    for step in 1..=THREADS {
        let words: Vec<u32> = rig.random(WORDS);
        shares.push((rig.another_queue()?, rig.buffer("words", &words)?, words, step));
    }
    thread::scope(|scope| {
        let threads = Vec::from_iter(shares.iter().map(|(queue, view, _, step)| {
            scope.spawn(move || {
                (0..launches).try_for_each(|_| kernel.advance(queue, view, 1, *step))
            })
        }));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })?;
    shares.into_iter().try_for_each(|(queue, view, words, step)| {
        let expected = (0..launches).fold(words, |words, _| advanced(&words, 1, step));
        Expected::new(&expected)
            .check(&rig.read_on(&queue, &view)?, |at| format!("word {at} of thread {step}"))
    })
}
