//! The histories are what `benches/gate/run` recorded on an H200. In `planted`, the kernel `second`
//! does 10% more work. `chain` has five runs of one build of the vertex chain on the same device.

use coincide_report::Report;
use coincide_runner::results::{Series, Timing, Verdict};

use super::baseline::Baseline;
use super::gaps::Coverage;
use super::threshold::RUNS;

fn recorded(history: &str) -> Vec<Report> {
    history.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn baseline() -> Vec<Report> {
    recorded(include_str!("baseline.jsonl"))
}

fn unchanged() -> Vec<Report> {
    recorded(include_str!("unchanged.jsonl"))
}

fn planted() -> Vec<Report> {
    recorded(include_str!("planted.jsonl"))
}

fn timing(run: &Report) -> Timing {
    run.results[0].timing.clone().unwrap()
}

/// What is accused when measuring gives these runs in turn. All of them must be asked for.
fn accused(history: &[Report], runs: &[&Report]) -> Vec<Option<String>> {
    let baseline = Baseline::find(history, runs[0], &runs[0].results[0], 0.05).unwrap();
    let mut rest = runs[1..].iter();
    let again = || rest.next().map(|run| timing(run)).ok_or("measured too often");
    let (_, slowdowns) = baseline.judge(timing(runs[0]), again).unwrap();
    assert!(rest.next().is_none(), "measured too seldom");
    slowdowns.into_iter().map(|slowdown| slowdown.kernel).collect()
}

/// With the rounds of `second` multiplied by these factors in turn.
fn scaled(mut run: Report, factors: &[f64]) -> Report {
    let second = &mut run.results[0].timing.as_mut().unwrap().kernels["second"];
    let rounds = second.rounds.iter().zip(factors.iter().cycle());
    *second = Series::new(rounds.map(|(round, factor)| round * factor).collect());
    run
}

#[test]
fn every_planted_run_is_accused_of_that_kernel_alone_and_no_unchanged_one_is_suspected() {
    for run in planted() {
        assert_eq!(accused(&baseline(), &[&run; 3]), [Some("second".into())]);
    }
    for run in unchanged() {
        assert_eq!(accused(&baseline(), &[&run]), []);
    }
}

#[test]
fn a_short_history_allows_for_short_kernels_differing_between_processes() {
    let mut runs = recorded(include_str!("chain.jsonl"));
    runs.iter_mut().for_each(|run| run.results[0].verdict = Verdict::Pass);
    for subset in 1..1_u32 << runs.len() {
        let chosen = runs.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
        let history = Vec::from_iter(chosen.map(|(_, run)| run.clone()));
        for run in &runs {
            assert_eq!(accused(&history, &[run]), []);
        }
    }
}

#[test]
fn a_longer_history_sees_a_tenth_of_a_short_kernel() {
    let history = recorded(include_str!("chain.jsonl"));
    let history = [&history[..], &history[..1]].concat();
    let mut slow = history[0].clone();
    let kernel = &mut slow.results[0].timing.as_mut().unwrap().kernels["vertex_find_windows"];
    *kernel = Series::new(kernel.rounds.iter().map(|round| round * 1.1).collect());
    assert_eq!(accused(&history[..1], &[&slow]), []);
    assert_eq!(accused(&history, &[&slow; 3]), [Some("vertex_find_windows".into())]);
}

#[test]
fn a_slowdown_that_passes_is_not_accused() {
    let (slow, usual) = (&planted()[0], &unchanged()[0]);
    assert_eq!(accused(&baseline(), &[slow, usual]), []);
    assert_eq!(accused(&baseline(), &[slow, slow, usual]), []);
}

#[test]
fn noise_within_or_between_earlier_runs_is_allowed_for() {
    let within = baseline().into_iter().map(|run| scaled(run, &[0.9, 1.1]));
    let factors = [1.1, 1.05, 1.0, 0.95, 0.9];
    let between = baseline().into_iter().zip(factors).map(|(run, factor)| scaled(run, &[factor]));
    for history in [Vec::from_iter(within), Vec::from_iter(between)] {
        assert_eq!(accused(&history, &[&planted()[0]]), []);
        assert_eq!(accused(&history, &[&scaled(planted().remove(0), &[2.0]); 3]).len(), 1);
    }
}

#[test]
fn one_stray_earlier_run_does_not_blind_the_gate() {
    let mut history = baseline();
    history.push(scaled(unchanged().remove(0), &[3.0]));
    assert_eq!(accused(&history, &[&planted()[0]; 3]).len(), 1);
    let slow = scaled(unchanged().remove(0), &[80.0]);
    assert_eq!(accused(&[baseline().remove(0), slow.clone()], &[&slow; 3]).len(), 1);
}

#[test]
fn slow_runs_that_passed_without_a_gate_do_not_join_the_baseline() {
    let (mut history, mut slow) = (baseline(), planted().remove(0));
    slow.results[0].verdict = Verdict::Pass;
    history.extend(std::iter::repeat_n(slow.clone(), 2 * RUNS));
    assert_eq!(accused(&history, &[&slow; 3]), [Some("second".into())]);
}

#[test]
fn small_steps_cannot_walk_the_baseline_away_even_from_an_improvement() {
    for start in [1.0, 0.5] {
        let run = |factor: f64| scaled(unchanged().remove(0), &[start * factor]);
        let mut history = baseline();
        // Each step lasts until it has become the baseline.
        for factor in [1.0, 1.04, 1.08] {
            assert_eq!(accused(&history, &[&run(factor)]), []);
            history.extend(std::iter::repeat_n(run(factor), RUNS));
        }
        let slow = run(1.12);
        let baseline = Baseline::find(&history, &slow, &slow.results[0], 0.05).unwrap();
        let slowdowns = baseline.slowdowns(&timing(&slow));
        assert!(matches!(&slowdowns[..], [only] if only.is_drift), "{slowdowns:?}");
    }
}

#[test]
fn a_kernel_keeps_its_baseline_however_many_runs_lack_it() {
    let (mut history, mut without) = (baseline(), unchanged().remove(0));
    without.results[0].timing.as_mut().unwrap().kernels.shift_remove("second");
    history.extend(std::iter::repeat_n(without, 2 * RUNS));
    assert_eq!(accused(&history, &[&planted()[0]; 3]), [Some("second".into())]);
}

#[test]
fn on_another_host_a_gpus_kernels_have_a_baseline_and_the_time_end_to_end_has_none() {
    let (history, mut run) = (baseline(), planted().remove(0));
    run.origin.machine.cpu = "another".into();
    assert_eq!(accused(&history, &[&run; 3]), [Some("second".into())]);
    let coverage = Coverage { report: &run, cases: &[], large: false };
    let gaps = coverage.without_baseline(&history, 0.05);
    assert!(matches!(&gaps[..], [gap] if gap.to_string().contains("end to end")), "{gaps:?}");
}

#[test]
fn a_slowdown_joins_the_baseline_only_when_it_is_accepted() {
    let (mut history, mut slow) = (baseline(), planted().remove(0));
    history.extend(std::iter::repeat_n(slow.clone(), 2 * RUNS));
    assert_eq!(accused(&history, &[&slow; 3]).len(), 1);
    (slow.accepted, slow.results[0].verdict) = (true, Verdict::Pass);
    history.push(slow.clone());
    assert_eq!(accused(&history, &[&slow]), []);
}

#[test]
fn a_new_driver_is_compared_and_another_device_is_not() {
    let mut run = planted().remove(0);
    run.devices[0].info.driver = "newer".into();
    assert_eq!(accused(&baseline(), &[&run; 3]).len(), 1);
    run.devices[0].info.name = "another".into();
    assert!(Baseline::find(&baseline(), &run, &run.results[0], 0.05).is_none());
}
