//! Chooses which launches to time when timing all of them would slow the run. An event stalls a GPU
//! for microseconds, which matters beside a short kernel.

use std::collections::HashMap;

use super::queues::KernelInterval;

/// The first launches of each kernel are all timed, so the table of a short run is exact.
const ALWAYS_TIMED: u64 = 32;
const ONE_IN: u32 = 128;
/// A launch this long is always timed, because two events add almost nothing to it.
const LONG_NANOSECONDS: u64 = 4_000_000;

pub struct Thinning {
    kernels: HashMap<String, Kernel>,
    /// A fixed stride could keep step with a chain, and always pick the same launch of a kernel.
    random: fastrand::Rng,
}

#[derive(Default)]
struct Kernel {
    launches: u64,
    was_long: bool,
    /// How many of its next launches have been picked already.
    picked: u32,
}

impl Default for Thinning {
    fn default() -> Self {
        Self { kernels: HashMap::new(), random: fastrand::Rng::with_seed(1) }
    }
}

impl Thinning {
    pub fn picks(&mut self, name: &str) -> bool {
        let kernel = self.kernels.entry(name.to_owned()).or_default();
        kernel.launches += 1;
        let was_picked = kernel.picked > 0;
        kernel.picked -= u32::from(was_picked);
        was_picked
            || kernel.launches <= ALWAYS_TIMED
            || kernel.was_long
            || self.random.u32(..ONE_IN) == 0
    }

    /// Decides for all launches of a graph at once, since timing one takes the graph apart. If they
    /// are not skipped, [`Thinning::picks`] will pick each.
    pub fn skips_all<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> bool {
        let names = Vec::from_iter(names);
        let is_settled = |name: &&str| {
            self.kernels
                .get(*name)
                .is_some_and(|kernel| kernel.launches >= ALWAYS_TIMED && !kernel.was_long)
        };
        let skips = names.iter().all(is_settled) && self.random.u32(..ONE_IN) != 0;
        for name in names.into_iter().filter(|_| !skips) {
            self.kernels.entry(name.to_owned()).or_default().picked += 1;
        }
        skips
    }

    pub fn learn(&mut self, runs: &[KernelInterval]) {
        for run in runs {
            if let Some(kernel) = self.kernels.get_mut(&run.kernel) {
                kernel.was_long = run.end - run.start >= LONG_NANOSECONDS;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_is_timed_whole_at_first_and_then_now_and_then() {
        let (mut thinning, graph) = (Thinning::default(), ["a", "b", "a"]);
        let mut timed = |replays| {
            let is_timed = |_: &u32| {
                !thinning.skips_all(graph.into_iter())
                    && graph.map(|name| thinning.picks(name)) == [true; 3]
            };
            (0..replays).filter(is_timed).count()
        };
        assert_eq!(timed(32), 32);
        assert!((70..130).contains(&timed(12_800)));
    }

    #[test]
    fn the_first_launches_and_long_ones_are_timed_and_few_of_the_rest() {
        let mut thinning = Thinning::default();
        let mut timed = |name, launches| (0..launches).filter(|_| thinning.picks(name)).count();
        assert_eq!([timed("short", 32), timed("long", 32)], [32; 2]);
        assert!((70..130).contains(&timed("short", 12_800)));
        thinning.learn(&[KernelInterval {
            kernel: "long".into(),
            start: 0,
            end: LONG_NANOSECONDS,
        }]);
        assert!((0..100).all(|_| thinning.picks("long")));
    }
}
