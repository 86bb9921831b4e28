//! The workloads of `coincide bench`, end to end. The large ones run only where there is a GPU.

mod common;

use coincide::backend::DeviceKind;

use common::{Outcome, Workload};

fn main() -> Outcome<()> {
    let mut criterion = common::criterion();
    let has_gpu = common::targets()?.iter().any(|target| target.info().kind == DeviceKind::Gpu);
    // Criterion would apply it only after the input had been generated and verified.
    let filter = common::filter();
    let is_wanted = |name: &str, is_large: bool| {
        (name.contains(&filter) || filter.starts_with(name)) && (has_gpu || !is_large)
    };
    for workload in coincide::Workload::all(is_wanted) {
        let coincide::Workload { name, chain, settings, input } = workload?;
        let events = input.events();
        Workload::new(&*chain, settings, input)?.bench(&mut criterion, &name, events)?;
    }
    criterion.final_summary();
    Ok(())
}
