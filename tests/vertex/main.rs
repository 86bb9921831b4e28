//! The scalar engine, which every golden comes from, against things that it cannot influence.

#[path = "../common/mod.rs"]
mod common;
mod oracle;
mod truth;

use coincide::chain::{RunOptions, Wanted};
use proptest::prelude::*;

use common::{assert_same, scalar, trial};

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn the_scalar_engine_gives_the_bits_of_brute_force(trial in trial::trials(100)) {
        let actual = trial.run(&scalar(), &RunOptions::default(), Wanted::Final);
        assert_same(&oracle::products(&trial), &actual);
    }
}
