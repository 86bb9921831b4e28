//! Measures times in rounds. The timing methods take turns, so a passing disturbance spoils a few
//! rounds of each method instead of all the rounds of one.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::Stop;
use crate::results::series::{Series, median};

const ROUNDS: u32 = 8;
/// This many rounds run even if they exceed the time budget.
const MIN_ROUNDS: u32 = 3;
const MAX_RUNS_IN_ROUND: usize = 10_000;

/// Seconds by name.
pub type Times = IndexMap<String, f64>;

/// Calls `run` with the index of each of `N` timing methods, for about `budget` in all. The first
/// round only warms up. `heartbeat` is called between the rounds.
pub fn measure<const N: usize>(
    budget: Duration,
    heartbeat: &dyn Fn(),
    mut run: impl FnMut(usize) -> Result<Times, Stop>,
) -> Result<[IndexMap<String, Series>; N], Stop> {
    let (start, turn) = (Instant::now(), budget / (ROUNDS + 1) / N as u32);
    let mut rounds = [(); N].map(|()| IndexMap::<String, Vec<f64>>::new());
    for round in
        (0..=ROUNDS).take_while(|&round| round <= MIN_ROUNDS || start.elapsed() / 2 < budget)
    {
        for (method, rounds) in rounds.iter_mut().enumerate() {
            heartbeat();
            let (turn_start, mut runs) = (Instant::now(), IndexMap::<String, Vec<f64>>::new());
            for _ in
                (0..MAX_RUNS_IN_ROUND).take_while(|&done| done == 0 || turn_start.elapsed() < turn)
            {
                run(method)?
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

/// Times `work` with the host's clock. The result's name is the empty string.
pub fn on_host(work: impl FnOnce() -> Result<(), Stop>) -> Result<Times, Stop> {
    let start = Instant::now();
    work().map(|()| start.elapsed()).map(|time| [(String::new(), time.as_secs_f64())].into())
}
