//! Numbers the places in kernels that the findings of later launches may refer to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_core::backend::Mark;
use coincide_engine::machine::{Grid, Shape};
use coincide_ptx::program::{ProgramId, Site};
use rustc_hash::FxHashMap;

/// A site in a kernel, which outlives its program.
pub struct KernelSite {
    pub kernel: String,
    pub program: ProgramId,
    pub shape: Shape,
    /// As a message starts.
    pub shown: String,
    mark: Option<Mark>,
}

impl KernelSite {
    pub fn mark(&self, label: impl Into<String>) -> Option<Mark> {
        let mut mark = self.mark.clone()?;
        mark.label = label.into();
        Some(mark)
    }
}

/// An instruction that writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Store {
    pub place: u32,
    /// The place of the latest atomic before it whose effect depends on its order.
    pub arrival: Option<u32>,
    /// Whether it is such an atomic itself.
    pub is_arrival: bool,
    pub element_bytes: usize,
    pub is_float: bool,
}

/// One device's places. Host threads share them, so their numbers vary, and no message shows those.
#[derive(Default, Clone)]
pub struct KernelSites(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    sites: Vec<Arc<KernelSite>>,
    site_numbers: FxHashMap<(ProgramId, Shape, Site), u32>,
    stores: Vec<Store>,
    store_numbers: FxHashMap<Store, usize>,
}

impl KernelSites {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, number: u32) -> Arc<KernelSite> {
        self.lock().sites[number as usize].clone()
    }

    pub fn number(&self, grid: &Grid, site: Site) -> u32 {
        let (Tables { sites, site_numbers, .. }, shape) =
            (&mut *self.lock(), for_names(grid.shape));
        *site_numbers.entry((grid.program().id, shape, site)).or_insert_with(|| {
            let (shown, mark) = (grid.program().paths.show(site), mark(grid, site, ""));
            let (kernel, program) = (grid.name.clone(), grid.program().id);
            sites.push(Arc::new(KernelSite { kernel, program, shape, shown, mark }));
            sites.len() as u32 - 1
        })
    }

    pub fn store(&self, number: usize) -> Store {
        self.lock().stores[number]
    }

    pub fn stores(&self) -> Vec<Store> {
        self.lock().stores.clone()
    }

    pub fn store_number(&self, store: Store) -> usize {
        let Tables { stores, store_numbers, .. } = &mut *self.lock();
        *store_numbers.entry(store).or_insert_with(|| {
            stores.push(store);
            stores.len() - 1
        })
    }
}

/// The place that best shows a `site` of the kernel of `grid`.
pub fn mark(grid: &Grid, site: Site, label: &str) -> Option<Mark> {
    grid.program().paths.locate(site).map(|at| Mark::new(at.file, at.line, at.column, label))
}

/// The number of groups along the last axis that has several names none of them, and it varies from
/// batch to batch.
fn for_names(mut shape: Shape) -> Shape {
    let last = shape.all_groups.iter().rposition(|&groups| groups > 1).unwrap_or(0);
    shape.all_groups[last] = u32::MAX;
    shape
}
