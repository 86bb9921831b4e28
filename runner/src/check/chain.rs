//! Judges a chain.
//!
//! First each stage runs in isolation on the golden's inputs. A wrong product therefore never
//! reaches a later kernel as an index, and one fault does not hide the next. If all stages are
//! right, the whole chain runs as `reco` and the benchmarks run it. A simulator then runs the
//! isolated stages again under each further schedule and, if it compiles the kernels itself,
//! without optimisation.

use std::collections::HashSet;
use std::time::Instant;

use coincide_core::Error;
use coincide_core::backend::{DeviceError, DeviceKind, FindingKind, Mark, Schedule};
use coincide_core::chain::{Pipeline, RunOptions, Stage, Wanted};
use coincide_core::compare::compare;
use coincide_core::device::Device;
use coincide_core::program::Language;
use coincide_core::table::Table;

use super::unoptimised::{self, UnoptimisedCause};
use super::{FORWARD, Job, POISONS, Watch, is_simulator};
use crate::case::chain::Golden;
use crate::case::{ChainCase, Rebuilt, Variant};
use crate::results::{LocatedFinding, Outcome, StoppedBy};
use crate::{Stop, Target};

/// The tables that one run gave, or the finding that says why they could not be read.
pub type Outputs = Result<Vec<Table>, Box<LocatedFinding>>;

impl Job {
    /// Adds what it finds to `outcome`, and fails with the reason if it cannot go on.
    pub(super) fn judge_chain(
        &self,
        case: &ChainCase,
        target: &Target,
        outcome: &mut Outcome,
        watch: &mut Watch<'_>,
    ) -> Result<(), Stop> {
        outcome.seed = case.seed();
        let golden = case.golden().inspect_err(|_| outcome.stopped_by = Some(StoppedBy::Golden))?;
        let device = target.open().map_err(|error| stop(error, ""))?;
        let pipeline =
            |poison, schedule| self.pipeline(case, &device, (poison, schedule), Variant::default());
        let mut pipelines =
            [pipeline(POISONS[0], Schedule::Forward)?, pipeline(POISONS[1], Schedule::Forward)?];
        outcome.compile_options = Some(pipelines[0].module().compile_options().to_owned());
        outcome.from_cache = pipelines[0].module().is_from_cache();

        let (mut judge, mut forward) =
            (Judge { case, golden, outcome, order_dependent: HashSet::new() }, Vec::new());
        let mut ended =
            judge.stages_alone(&mut pipelines[0], "", |judge, pipeline, stage, products| {
                let wrong = stage.mismatch(stage.expected, &products);
                judge.outcome.findings.extend(wrong.map(|wrong| {
                    let write = last_write(pipeline, &wrong, stage.expected);
                    wrong.written_at(write)
                }));
                products.iter().for_each(|tables| watch((forward.len(), &stage.name), tables));
                forward.push(products);
            });
        if ended.is_ok() && judge.outcome.findings.is_empty() {
            ended =
                (1..=self.repeat as usize).try_for_each(|run| judge.whole(&mut pipelines[run % 2]));
        }
        if ended.is_ok()
            && judge.outcome.findings.is_empty()
            && target.info().kind == DeviceKind::Gpu
        {
            ended = judge.results_alone(&mut pipelines[0]);
        }
        judge.outcome.group_size = Some(pipelines[0].group_size());
        judge.outcome.peak_bytes = pipelines.iter().map(Pipeline::peak_bytes).max();
        if ended.is_err() || !is_simulator(target) {
            return ended;
        }

        for schedule in self.schedules_to_run().further() {
            judge.reorder(
                [&mut pipelines[0], &mut pipeline(POISONS[0], schedule)?],
                schedule,
                &forward,
            )?;
        }
        let program = case.chain.program();
        let language = device.info().source_for(&program).map(|source| source.language());
        if self.schedules.count > 1 && matches!(language, Ok(Language::OpenCl | Language::Cuda)) {
            match self.pipeline(case, &device, FORWARD, Variant::UNOPTIMISED) {
                Ok(mut pipeline) => judge.unoptimised(&mut pipeline, |stage| {
                    self.cause_in_stage(case, &device, stage)
                })?,
                Err(why) => judge.outcome.unchecked = Some(why.to_string()),
            }
        }
        Ok(())
    }

    /// Builds the chain of `case` on `device`, with this job's block size and placement of stages.
    pub fn pipeline(
        &self,
        case: &ChainCase,
        device: &Device,
        (poison, schedule): (u8, Schedule),
        variant: Variant,
    ) -> Result<Pipeline, Stop> {
        let mut options = RunOptions::default();
        (options.poison, options.schedule) = (Some(poison), schedule);
        options.group_size = self.group_size.or(case.definition.group_size);
        for (stage, target) in &self.placed {
            options.placed.push((stage.clone(), target.open().map_err(|error| stop(error, ""))?));
        }
        let (chain, parameters) = (Rebuilt(&*case.chain, variant), &case.definition.parameters);
        Pipeline::new(device, &chain, parameters, &options).map_err(|error| stop(error, ""))
    }
}

/// Ends a job because of `error`. An unsupported feature is a skip, and anything else is a failure
/// whose message starts with `context`.
pub(crate) fn stop(error: Error, context: &str) -> Stop {
    match error {
        Error::Device(DeviceError::Unsupported(why)) => Stop::Unavailable(why),
        error => Stop::device_failure(&error, format!("{context}{error}")),
    }
}

/// One stage of a chain, with the golden's inputs and outputs for it.
pub struct IsolatedStage<'a> {
    /// The name of the stage.
    pub name: String,
    input: &'a Table,
    earlier: &'a [Table],
    /// The products that the golden has for it.
    pub expected: &'a [Table],
}

impl<'a> IsolatedStage<'a> {
    /// Every stage of `case`, in order.
    pub fn all(case: &ChainCase, golden: &'a Golden) -> Vec<Self> {
        let mut done = 0;
        let isolate = |stage: &Stage| {
            let (earlier, rest) = golden.products.split_at(done);
            let expected = &rest[..stage.products().count()];
            done += expected.len();
            Self { name: stage.name().to_owned(), input: &golden.input, earlier, expected }
        };
        case.stages.iter().map(isolate).collect()
    }

    /// Runs this stage on the golden's inputs.
    pub fn run(&self, pipeline: &mut Pipeline) -> Result<Outputs, Stop> {
        match pipeline.run_stage(&self.name, self.input, self.earlier) {
            Ok(products) => Ok(Ok(products)),
            Err(Error::BrokenTable { table, event, problem }) => Ok(Err(LocatedFinding::in_table(
                &self.name,
                &table,
                format!("event {event}: {problem}"),
            )
            .into())),
            Err(error) => Err(stop(error, &format!("stage `{}`: ", self.name))),
        }
    }

    /// The first difference between `expected` and the `products` of a run.
    pub fn mismatch(&self, expected: &[Table], products: &Outputs) -> Option<LocatedFinding> {
        let mut pairs = match products {
            Ok(products) => expected.iter().zip(products),
            Err(broken) => return Some(LocatedFinding::clone(broken)),
        };
        pairs.find_map(|(expected, actual)| mismatch(&self.name, expected, actual))
    }
}

struct Judge<'a> {
    case: &'a ChainCase,
    golden: &'a Golden,
    outcome: &'a mut Outcome,
    /// The stages whose products have changed with the schedule.
    order_dependent: HashSet<String>,
}

impl Judge<'_> {
    /// Runs each stage in isolation, and passes its products to `judge`. The backend's findings are
    /// recorded with `context` after their message.
    fn stages_alone(
        &mut self,
        pipeline: &mut Pipeline,
        context: &str,
        mut judge: impl FnMut(&mut Self, &Pipeline, &IsolatedStage<'_>, Outputs),
    ) -> Result<(), Stop> {
        for stage in IsolatedStage::all(self.case, self.golden) {
            let (start, products) = (Instant::now(), stage.run(pipeline));
            self.outcome
                .stage_seconds
                .entry(stage.name.clone())
                .or_insert(start.elapsed().as_secs_f64());
            self.outcome.add_all(pipeline.take_findings(), &self.case.waivers, context);
            judge(self, pipeline, &stage, products?);
        }
        Ok(())
    }

    /// Compares each stage's products under `schedule` with those in `forward` order.
    fn reorder(
        &mut self,
        [in_forward_order, pipeline]: [&mut Pipeline; 2],
        schedule: Schedule,
        forward: &[Outputs],
    ) -> Result<(), Stop> {
        let mut forward = forward.iter();
        self.stages_alone(
            pipeline,
            &format!(" (in {schedule})"),
            |judge, pipeline, stage, products| {
                let Some(Ok(first)) = forward.next() else { return };
                if !judge.outcome.looks_for(FindingKind::OrderDependence) {
                    return;
                }
                let is_known = |known: &LocatedFinding| {
                    known.finding.kind == FindingKind::OrderDependence
                        && known.stage.as_ref() == Some(&stage.name)
                };
                if let Some(wrong) = stage.mismatch(first, &products).filter(|_| {
                    !judge.outcome.has_junk() && !judge.outcome.findings.iter().any(is_known)
                }) {
                    judge.order_dependent.insert(stage.name.clone());
                    // The stage has run in this order before. Running it again only restores the
                    // record of which thread wrote each value.
                    let _ = stage.run(in_forward_order);
                    let writes =
                        [&*in_forward_order, pipeline].map(|run| last_write(run, &wrong, first));
                    judge.outcome.add(
                        wrong.into_order_dependence(schedule, writes),
                        &judge.case.waivers,
                        "",
                    );
                }
            },
        )
    }

    /// Compares each stage's products in the unoptimised build with the golden, unless the case has
    /// already failed.
    fn unoptimised(
        &mut self,
        pipeline: &mut Pipeline,
        find_cause: impl Fn(&IsolatedStage<'_>) -> UnoptimisedCause,
    ) -> Result<(), Stop> {
        self.stages_alone(pipeline, unoptimised::CONTEXT, |judge, pipeline, stage, products| {
            let wrong = stage.mismatch(stage.expected, &products);
            if let Some(wrong) = wrong.filter(|_| judge.outcome.findings.is_empty()) {
                let write = last_write(pipeline, &wrong, stage.expected);
                let cause = match judge.order_dependent.contains(&stage.name) {
                    true => UnoptimisedCause::WaivedOrder,
                    false => find_cause(stage),
                };
                judge.outcome.add(cause.apply(wrong.written_at(write)), &[], unoptimised::CONTEXT);
            }
        })
    }

    fn whole(&mut self, pipeline: &mut Pipeline) -> Result<(), Stop> {
        let Self { case, golden, outcome, .. } = self;
        outcome.repeats += 1;
        let context = format!(
            "in run {} of the whole chain, though each stage was right alone",
            outcome.repeats
        );
        let products = pipeline.run(&golden.input, Wanted::All);
        let findings = pipeline.take_findings();
        if let Ok(products) = &products
            && outcome.add_hash(products)
            && outcome.findings.is_empty()
        {
            outcome.findings.extend(first_mismatch(case, golden, products).map(|mut located| {
                located.finding.message += &format!(" ({context})");
                located
            }));
        }
        outcome.add_all(findings, &case.waivers, "");
        products
            .map(drop)
            .map_err(|error| Stop::device_failure(&error, format!("{context}: {error}")))
    }

    /// Runs the chain twice for only its final products, as `reco` and `bench` do. They are then copied
    /// earlier than when all products are wanted, and CUDA may run the launches as a graph.
    fn results_alone(&mut self, pipeline: &mut Pipeline) -> Result<(), Stop> {
        const CONTEXT: &str =
            "in a run that copied only the final products, though a run that copied all was right";
        let Self { case, golden, outcome, .. } = self;
        for _ in 0..2 {
            let results = pipeline.run(&golden.input, Wanted::Final);
            outcome.add_all(pipeline.take_findings(), &case.waivers, "");
            let results = results
                .map_err(|error| Stop::device_failure(&error, format!("{CONTEXT}: {error}")))?;
            let finals = Vec::from_iter(Wanted::Final.among(&case.stages).map(Stage::name));
            let expected = Vec::from_iter(
                case.products()
                    .zip(&golden.products)
                    .filter(|((stage, _), _)| finals.contains(stage)),
            );
            if results.len() != expected.len() {
                return Err(Stop::Failed(format!(
                    "{CONTEXT}: there are {} tables, and there should be {}",
                    results.len(),
                    expected.len()
                )));
            }
            let mut pairs = expected.into_iter().zip(&results);
            let wrong = pairs
                .find_map(|(((stage, _), expected), actual)| mismatch(stage, expected, actual));
            if let Some(mut located) = wrong {
                located.finding.message += &format!(" ({CONTEXT})");
                outcome.findings.push(located);
                break;
            }
        }
        Ok(())
    }
}

/// The first difference between the golden and the `products` of all stages.
pub fn first_mismatch(
    case: &ChainCase,
    golden: &Golden,
    products: &[Table],
) -> Option<LocatedFinding> {
    let mut tables = case.products().zip(&golden.products).zip(products);
    tables.find_map(|(((stage, _), expected), actual)| mismatch(stage, expected, actual))
}

fn mismatch(stage: &str, expected: &Table, actual: &Table) -> Option<LocatedFinding> {
    Some(
        LocatedFinding::mismatch(stage, &expected.schema().name, compare(expected, actual)?)
            .with_histogram([expected, actual]),
    )
}

/// Where the pipeline's latest batch wrote the value that is `wrong` in one of `tables`.
fn last_write(pipeline: &Pipeline, wrong: &LocatedFinding, tables: &[Table]) -> Vec<Mark> {
    let table = tables.iter().find(|table| wrong.table.as_ref() == Some(&table.schema().name));
    let write = table.zip(wrong.value.as_ref()).map(|(table, value)| {
        let row = table.event_rows(value.event).start + value.row;
        pipeline.last_write(&table.schema().name, &value.column, row)
    });
    write.unwrap_or_default()
}
