//! The padding in a case's buffers of structs. It may hold anything, so it is neither compared nor required
//! to be defined. The types of the kernels' parameters, in the simulator's unoptimised build, say where it is.

use std::sync::Arc;

use coincide_core::device::Module;
use coincide_core::table::Table;

use crate::case::KernelCase;
use crate::case::kernel::{Argument, Home};

/// For each of a case's arrays, which bytes of each of its structs are padding. It may be empty.
#[derive(Clone, Default)]
pub struct Padding(Vec<Arc<[bool]>>);

impl Padding {
    /// That of the outputs of `case`, if any has some. It costs a build of the case's source.
    #[cfg(feature = "sim")]
    pub fn find(case: &KernelCase) -> Option<Self> {
        let driver = Arc::new(crate::profiles::SimDriver::default());
        let found = driver.add("padding", coincide_sim::Profile::default());
        let target = crate::Target::new(driver, found);
        let (source, device) = (case.sources_for(target.info()).ok()?[0], target.open().ok()?);
        Self::of_module(
            case,
            &source.compile(&device, crate::case::Variant::UNOPTIMISED).ok()?.module,
        )
    }

    /// Without the simulator, no padding is known.
    #[cfg(not(feature = "sim"))]
    pub fn find(_: &KernelCase) -> Option<Self> {
        None
    }

    #[cfg_attr(not(feature = "sim"), allow(dead_code))]
    fn of_module(case: &KernelCase, module: &Module) -> Option<Self> {
        // A buffer has padding only if all kernels that are given it agree on that.
        let mut given = vec![Vec::new(); case.arrays.len()];
        for launch in &case.launches {
            let kernel = module.kernel(&launch.kernel).ok()?;
            let is_passed = |argument: &&Argument| {
                kernel.info().parameters.len() == launch.arguments.len()
                    || !matches!(argument, Argument::Local(_))
            };
            for (position, argument) in launch.arguments.iter().filter(is_passed).enumerate() {
                if let &Argument::Array(index) = argument {
                    given[index].push(
                        kernel.info().padding.get(position).cloned().flatten().unwrap_or_default(),
                    );
                }
            }
        }
        let agreed = |index: usize| {
            given[index].first().filter(|first| given[index].iter().all(|other| other == *first))
        };
        let of_array = |index: usize| match case.arrays[index].home {
            Home::Within { buffer, offset } if given[index].is_empty() => {
                let mut padding = agreed(buffer)?.clone();
                let shift = offset.checked_rem(padding.len())?;
                padding.rotate_left(shift);
                Some(padding)
            }
            _ => agreed(index).cloned(),
        };
        let all = Self(
            (0..given.len()).map(|index| of_array(index).unwrap_or_default().into()).collect(),
        );
        case.expectations
            .iter()
            .any(|expectation| !all.of(expectation.array).is_empty())
            .then_some(all)
    }

    /// That of the array with this `index`.
    pub fn of(&self, index: usize) -> Arc<[bool]> {
        self.0.get(index).cloned().unwrap_or_default()
    }

    /// The `bytes` of that array as a table, with zeros for its padding.
    pub fn table(&self, case: &KernelCase, index: usize, bytes: &[u8]) -> Table {
        let (array, padding) = (&case.arrays[index], self.of(index));
        if padding.is_empty() {
            return array.table(bytes);
        }
        let cleared = bytes
            .iter()
            .zip(padding.iter().cycle())
            .map(|(&byte, &is_padding)| if is_padding { 0 } else { byte });
        array.table(&Vec::from_iter(cleared))
    }
}
