use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{Backend, CheckedLaunch, DeviceError, Download, Handle, HostMemory};
use coincide_core::chain::{Pipeline, RunOptions, Settings, Wanted};
use coincide_core::device::View;
use similar_asserts::assert_eq;

use super::faulty::{Fault, FaultyDriver};
use super::*;
use crate::Registry;
use crate::case::{self, ChainCase};
use crate::results::Verdict;

fn builtin(name: &str) -> Case {
    case::find(&Registry::builtin(), &[name.to_owned()]).unwrap().remove(0)
}

fn chain(case: &Case) -> &ChainCase {
    let Case::Chain(chain) = case else { panic!("{} is no chain", case.name()) };
    chain
}

fn target(driver: FaultyDriver) -> Target {
    Registry::builtin().with_driver(driver).find(&["faulty"]).unwrap().targets.remove(0)
}

fn check(case: &Case, repeat: u32, faults: Vec<Fault>) -> Outcome {
    let target = target(FaultyDriver { faults, allocations: Arc::default() });
    Job { repeat, ..Job::new(case.name(), &target) }.run(case, &target)
}

fn flip(view: &str, byte: usize) -> Fault {
    Fault::Flip { view: view.to_owned(), byte, only: None }
}

#[test]
fn a_backend_without_faults_passes_with_one_hash() {
    let outcome = check(&builtin("vertex/pileup-50"), 3, vec![]);
    assert_eq!((outcome.verdict, outcome.repeats, outcome.hashes.len()), (Verdict::Pass, 3, 1));
}

#[test]
fn one_wrong_bit_in_any_column_of_any_stage_is_located() {
    let case = builtin("vertex/pileup-50");
    let mut columns = 0;
    for ((stage, schema), expected) in
        chain(&case).products().zip(&chain(&case).golden().unwrap().products)
    {
        for values in expected.columns() {
            let (column, row) = (&values.column.name, expected.event_rows(2).start + 5);
            let fault =
                flip(&format!("{}.{column}", schema.name), row * values.column.element.size());
            let outcome = check(&case, 1, vec![fault]);
            let [found] = &outcome.findings[..] else { panic!("{outcome:?}") };
            let wrong = found.value.as_ref().unwrap();
            assert_eq!(outcome.verdict, Verdict::Fail);
            assert_eq!(
                (found.stage.as_deref(), found.table.as_ref()),
                (Some(stage), Some(&schema.name))
            );
            assert_eq!((&wrong.column, wrong.event, wrong.row), (column, 2, 5));
            assert_eq!((wrong.ulp, wrong.differing_rows), (Some(1), 1));
            assert_eq!(wrong.expected, values.get(row).to_string());
            columns += 1;
        }
    }
    assert_eq!(columns, 28);
}

#[test]
fn one_wrong_bit_in_any_offsets_that_a_stage_makes_is_located() {
    let case = builtin("vertex/pileup-50");
    // The other products share the offsets of a table that the host has given to their stage.
    let counted = ["clusters", "split_vertices", "vertices"];
    for (stage, schema) in
        chain(&case).products().filter(|(_, schema)| counted.contains(&&*schema.name))
    {
        // The lowest byte and the highest: one row off, and beyond the table.
        for (byte, problem) in [(12, "event 2: expected "), (15, "event 2: its rows are ")] {
            let outcome = check(&case, 1, vec![flip(&format!("{}.offsets", schema.name), byte)]);
            let start = format!("stage `{stage}`, table `{}`, {problem}", schema.name);
            assert!(outcome.findings[0].finding.message.starts_with(&start), "{outcome:?}");
        }
    }
}

#[test]
fn poison_shows_a_value_that_was_never_written_even_where_zero_is_right() {
    let outcome = check(&builtin("vertex/one-track"), 1, vec![Fault::Skip("vertex_fit")]);
    let wrong = outcome.findings[0].value.as_ref().unwrap();
    assert_eq!((&*wrong.expected, wrong.actual.parse()), ("0", Ok(0xcdcd_cdcd_u32.cast_signed())));
}

struct CountsDownloads(Box<dyn Backend>, Arc<AtomicUsize>);

impl Layer for CountsDownloads {
    fn inner(&self) -> &dyn Backend {
        &*self.0
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        at: usize,
    ) -> Result<Download, DeviceError> {
        self.1.fetch_add(1, SeqCst);
        self.0.download(queue, from, to, at)
    }
}

#[test]
fn a_lost_copy_cannot_pass_on_the_answer_of_the_run_before() {
    for name in ["vertex/chi2-zero", "vertex/one-track", "vertex/pileup-50"] {
        let (case, downloads) = (builtin(name), Arc::<AtomicUsize>::default());
        let counter = downloads.clone();
        let counting = target(FaultyDriver { faults: vec![], allocations: Arc::default() })
            .layered(move |inner| Box::new(Layered(CountsDownloads(inner, counter.clone()))));
        Job { repeat: 2, ..Job::new(name, &counting) }.run(&case, &counting);
        // The stages alone, and then two whole runs of twelve tables.
        let copies = downloads.load(SeqCst);
        assert!(copies > 2 * 12, "{name}: {copies}");
        let verdict = |lost| check(&case, 2, vec![Fault::LoseDownload(lost)]).verdict;
        (1..=copies).for_each(|lost| assert_eq!(verdict(lost), Verdict::Fail, "{name}: {lost}"));
        assert_eq!(verdict(copies + 1), Verdict::Pass);
    }
}

#[test]
fn a_device_that_fails_in_a_stage_gets_a_verdict() {
    // A CPU sorts only very large events.
    let case = builtin("vertex/tracks-100000");
    let outcome = check(&case, 1, vec![Fault::Skip("vertex_merge_runs")]);
    assert_eq!(outcome.verdict, Verdict::Fail);
    assert!(outcome.reason.unwrap().starts_with("stage `cluster`: `vertex_find_windows` panicked"));
}

#[test]
fn a_device_without_denormals_skips_only_the_case_that_needs_them() {
    let verdict = |name| check(&builtin(name), 1, vec![Fault::NoDenormals]).verdict;
    assert_eq!(
        [verdict("vertex/denormals"), verdict("vertex/one-track")],
        [Verdict::Skip, Verdict::Pass]
    );
}

#[test]
fn steady_state_allocates_neither_device_nor_pinned_memory() {
    let driver = FaultyDriver { faults: vec![], allocations: Arc::default() };
    let (case, device) = (builtin("vertex/pileup-50"), target(driver.clone()).open().unwrap());
    let mut pipeline =
        Pipeline::new(&device, &*chain(&case).chain, &Settings::new(), &RunOptions::default())
            .unwrap();
    let counts = [(); 3].map(|()| {
        pipeline.run(&chain(&case).golden().unwrap().input, Wanted::All).unwrap();
        driver.allocations.swap(0, SeqCst)
    });
    assert!(counts[0] > 0 && counts[1..] == [0, 0], "{counts:?}");
}

#[test]
fn an_outcome_survives_serialisation() {
    let outcome = check(
        &builtin("vertex/chi2-zero"),
        1,
        vec![flip("vertices.w", 0), flip("clusters.offsets", 7)],
    );
    let outcome = Outcome { seconds: 0.5, stage_seconds: [("fit".into(), 0.25)].into(), ..outcome };
    assert_eq!(outcome.findings.len(), 2);
    assert_eq!(
        serde_json::from_str::<Outcome>(&serde_json::to_string(&outcome).unwrap()).unwrap(),
        outcome
    );
}

#[cfg(feature = "sim")]
#[test]
fn a_missing_wait_between_queues_is_reported_as_a_race() {
    let case = builtin("tpc/pp");
    let input = &chain(&case).golden().unwrap().input;
    let settings = [("border_sort", "per_sector"), ("queues", "2"), ("delayed_output", "true")];
    let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let kinds_without = |wait| {
        let driver =
            FaultyDriver { faults: vec![Fault::IgnoreWait(wait)], allocations: Arc::default() };
        let device = target(driver).open().unwrap();
        let mut pipeline =
            Pipeline::new(&device, &*chain(&case).chain, &settings, &RunOptions::default())
                .unwrap();
        // The second batch reuses the memory that the first one's results are copied from.
        let batches = [(); 2].map(|()| pipeline.acquire(input, Wanted::Final).unwrap());
        drop(batches);
        let mut kinds: Vec<_> =
            pipeline.take_findings().iter().map(|finding| finding.kind).collect();
        kinds.dedup();
        kinds
    };
    assert_eq!(kinds_without(0), []);
    // Each of the seven sorts has two waits before it and two after. Then come two before the copies
    // of results, and one after them.
    for wait in [1, 2, 3, 4, 29, 30, 31] {
        assert_eq!(kinds_without(wait), [coincide_core::backend::FindingKind::Race], "wait {wait}");
    }
}

struct NoLaunches(Box<dyn Backend>);

impl Layer for NoLaunches {
    fn inner(&self) -> &dyn Backend {
        &*self.0
    }

    fn launch(&self, _: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        panic!("`{}` was launched", launch.name)
    }
}

#[test]
fn inconsistent_input_is_refused_before_any_kernel_is_enqueued() {
    let (case, driver) =
        (builtin("tpc/pp"), FaultyDriver { faults: vec![], allocations: Arc::default() });
    let (input, device) = (
        &chain(&case).golden().unwrap().input,
        target(driver).layered(|inner| Box::new(Layered(NoLaunches(inner)))).open().unwrap(),
    );
    let offsets = input.related()[0].offsets();
    let beyond = vec![i32::MAX; input.related()[0].rows()];
    let listed = Table::builder("segment_clusters", "entry", offsets)
        .column("cluster", &beyond)
        .build()
        .unwrap();
    let bad = input.clone().with_related(vec![listed, input.related()[1].clone()]).unwrap();

    let pipeline =
        Pipeline::new(&device, &*chain(&case).chain, &Settings::new(), &RunOptions::default());
    let error = pipeline.unwrap().run(&bad, Wanted::Final).unwrap_err().to_string();
    assert!(
        error.starts_with("table `segments`, event 0, row 0: segment 0 lists cluster 2147483647"),
        "{error}"
    );
}
