//! Tells whether the roundings that a kernel's code leaves open can account for all of a difference.

use coincide_core::compare::compare_within;
use coincide_core::table::Table;
use coincide_runner::case::Variant;
use coincide_runner::check::POISONS;
use coincide_runner::spread;
use coincide_sim::Profile;

use super::trial::{Suspect, simulator};

/// So many simulated runs each move those roundings in their own way.
const RUNS: u32 = 6;

/// Whether both the expected outputs and the `device`'s lie within the range over which contraction and approximate
/// instructions move the simulator's.
pub fn account_for(suspect: &dyn Suspect, device: &[Table]) -> bool {
    let run = |nudges| {
        let mut profile = Profile::default();
        profile.nudges = nudges;
        suspect.run(&simulator(profile), Variant::default(), POISONS[0]).ok()?.ok()
    };
    let (Some(plain), Some(others)) =
        (run(None), (0..RUNS).map(|seed| run(Some(seed))).collect::<Option<Vec<_>>>())
    else {
        return false;
    };
    let is_near = |index: usize, table: &Table| {
        let [own] = Vec::from_iter(plain[index].columns())[..] else {
            return compare_within(&plain[index], table, &Default::default()).is_none();
        };
        let moved = others
            .iter()
            .flat_map(|tables| tables[index].columns())
            .map(|values| values.bytes.to_vec());
        let moved = Vec::from_iter(
            moved.filter(|bytes| bytes.len() == own.bytes.len() && bytes != own.bytes),
        );
        let tolerance =
            (!moved.is_empty()).then(|| spread::tolerance(own.column.element, own.bytes, &moved));
        compare_within(&plain[index], table, &tolerance.flatten().unwrap_or_default()).is_none()
    };
    let are_near = |tables: &[Table]| {
        tables.len() == plain.len()
            && tables.iter().enumerate().all(|(index, it)| is_near(index, it))
    };
    are_near(device) && suspect.expected().is_some_and(|expected| are_near(&expected))
}
