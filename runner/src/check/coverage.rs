//! Counts the coverage of a case, in a run of its own with no checks. That is of the unoptimised build, in
//! which every line has its own instructions.

use coincide_core::coverage::Coverage;
use coincide_core::device::Device;
use coincide_sim::Simulator;

use super::source_lines::Texts;
use super::{Execution, FORWARD, IsolatedStage, Job, stop};
use crate::case::{Case, Variant};
use crate::simulation::{Checks, Simulation};
use crate::{Stop, Target, profiles};

impl Job {
    /// What has run of `case`, up to any failure. It is `None` unless `target` is a simulator.
    pub(super) fn coverage(&self, case: &Case, target: &Target) -> Option<Coverage> {
        let simulation = Simulation { checks: Checks::from(Vec::new()), ..Simulation::default() };
        let mut profile = profiles::load(target.name().strip_prefix("sim:")?, simulation).ok()?;
        profile.counts_coverage = true;
        let simulator = Simulator::new(profile);
        // The case's own runs have said why it fails.
        let _ = self.run_for_coverage(case, &Device::new(Box::new(simulator.clone())));
        let mut coverage = simulator.coverage()?;
        Texts::new(Some(case)).add_to(&mut coverage);
        Some(coverage)
    }

    fn run_for_coverage(&self, case: &Case, device: &Device) -> Result<(), Stop> {
        let variant = Variant::unoptimised_for;
        match case {
            Case::Kernel(case) => {
                case.sources_for(device.info())?.into_iter().try_for_each(|source| {
                    let built = source
                        .compile(device, variant(source.language))
                        .map_err(|error| stop(error, ""))?;
                    Execution::new(case, (source, &built.module), device, FORWARD)?
                        .launch(0..case.launches.len())
                })
            }
            Case::Chain(case) => {
                let language =
                    device.info().source_for(&case.chain.program()).map(|source| source.language());
                let mut pipeline = self.pipeline(
                    case,
                    device,
                    FORWARD,
                    language.map(variant).unwrap_or_default(),
                )?;
                IsolatedStage::all(case, case.golden()?)
                    .iter()
                    .try_for_each(|stage| stage.run(&mut pipeline).map(drop))
            }
            Case::Runtime(_) => Ok(()),
        }
    }
}
