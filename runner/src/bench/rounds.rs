//! Timing in rounds. The ways of timing take turns, so a passing disturbance spoils a few rounds of
//! each, and not all of one.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::Stop;
use crate::results::series::{Series, median};

const ROUNDS: u32 = 8;
/// Even if that takes longer than it should.
const LEAST_ROUNDS: u32 = 3;
const MAX_RUNS_IN_ROUND: usize = 10_000;

/// Seconds by name.
pub type Times = IndexMap<String, f64>;

/// Calls `run` with each of `N` ways for about `budget` in all, after a round to warm up, and `beat`
/// between the rounds.
pub fn measure<const N: usize>(
    budget: Duration,
    beat: &dyn Fn(),
    mut run: impl FnMut(usize) -> Result<Times, Stop>,
) -> Result<[IndexMap<String, Series>; N], Stop> {
    let (start, turn) = (Instant::now(), budget / (ROUNDS + 1) / N as u32);
    let mut rounds = [(); N].map(|()| IndexMap::<String, Vec<f64>>::new());
    for round in
        (0..=ROUNDS).take_while(|&round| round <= LEAST_ROUNDS || start.elapsed() / 2 < budget)
    {
        for (way, rounds) in rounds.iter_mut().enumerate() {
            beat();
            let (turn_start, mut runs) = (Instant::now(), IndexMap::<String, Vec<f64>>::new());
            for _ in
                (0..MAX_RUNS_IN_ROUND).take_while(|&done| done == 0 || turn_start.elapsed() < turn)
            {
                run(way)?
                    .into_iter()
                    .for_each(|(name, seconds)| runs.entry(name).or_default().push(seconds));
            }
            for (name, runs) in runs.into_iter().filter(|_| round > 0) {
                rounds.entry(name).or_default().push(median(&runs));
            }
        }
    }
    Ok(rounds
        .map(|all| all.into_iter().map(|(name, rounds)| (name, Series::new(rounds))).collect()))
}

/// The host's time for `work`, with no name.
pub fn on_host(work: impl FnOnce() -> Result<(), Stop>) -> Result<Times, Stop> {
    let start = Instant::now();
    work().map(|()| start.elapsed()).map(|time| [(String::new(), time.as_secs_f64())].into())
}
