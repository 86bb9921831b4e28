//! What the test targets share.

pub mod trial;

use coincide::Registry;
use coincide::compare::compare;
use coincide::device::Device;
use coincide::table::Table;

pub fn scalar() -> Device {
    Registry::builtin().find(&["scalar"]).unwrap().targets[0].open().unwrap()
}

pub fn assert_same(expected: &[Table], actual: &[Table]) {
    assert_eq!(expected.len(), actual.len());
    for (expected, actual) in expected.iter().zip(actual) {
        if let Some(difference) = compare(expected, actual) {
            panic!("table `{}`, {difference}", expected.schema().name);
        }
    }
}
