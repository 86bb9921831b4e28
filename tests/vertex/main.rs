//! The scalar engine, which every golden comes from, against things that it cannot influence.

mod oracle;
#[path = "../common/trial.rs"]
mod trial;
mod truth;

use coincide::Registry;
use coincide::chain::{RunOptions, Wanted};
use coincide::compare::compare;
use coincide::device::Device;
use proptest::prelude::*;

fn scalar() -> Device {
    Registry::builtin().find(&["scalar"]).unwrap().targets[0].open().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn the_scalar_engine_gives_the_bits_of_brute_force(trial in trial::trials(100)) {
        let actual = trial.run(&scalar(), &RunOptions::default(), Wanted::Final);
        let expected = oracle::products(&trial);
        prop_assert_eq!(actual.len(), expected.len());
        for (expected, actual) in expected.iter().zip(&actual) {
            prop_assert_eq!(compare(expected, actual), None);
        }
    }
}
