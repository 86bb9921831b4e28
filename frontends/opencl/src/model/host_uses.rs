//! The host's memory in the transfers that have run, for as long as later ones may race with them.

use std::collections::BTreeMap;

use coincide_sim::direct::{Point, Region, Work};

use super::memory::overlap;

/// The host's memory in a transfer that has run.
#[derive(Clone)]
pub struct HostUse {
    pub work: Work,
    pub region: Region,
    pub writes: bool,
}

#[derive(Default)]
pub struct HostUses {
    /// By the highest bit of their reach, and then by their start, so that a search looks only nearby.
    by_size: BTreeMap<u32, BTreeMap<u64, Vec<HostUse>>>,
    /// How many have been added since those that are settled were last dropped, and how many stayed then.
    added: usize,
    kept: usize,
}

impl HostUses {
    /// Adds the transfer at `point`. Returns an earlier one that shares its `region`, with nothing to order the two.
    pub fn add(&mut self, point: &Point, region: Region, writes: bool) -> Option<HostUse> {
        self.drop_settled();
        let end = region.start + region.reach() as u64;
        let nearby = self.by_size.iter().flat_map(|(bit, uses)| {
            uses.range(region.start.saturating_sub(2 << bit)..end).flat_map(|(_, uses)| uses)
        });
        let mut unordered = nearby.filter(|earlier| {
            (writes || earlier.writes)
                && !earlier.work.is_settled()
                && !point.follows(&earlier.work)
        });
        let rival = unordered.find(|earlier| overlap([earlier.region, region])).cloned();
        let of_size = self.by_size.entry(region.reach().max(1).ilog2()).or_default();
        let alike = of_size.entry(region.start).or_default();
        // Whatever races with an earlier use that this one follows and covers races with this one too.
        alike.retain(|earlier| {
            !(earlier.region == region && writes >= earlier.writes && point.follows(&earlier.work))
        });
        alike.push(HostUse { work: point.latest.clone(), region, writes });
        rival
    }

    fn drop_settled(&mut self) {
        self.added += 1;
        if self.added > self.kept {
            (self.added, self.kept) = (0, 0);
            for of_size in self.by_size.values_mut() {
                of_size.retain(|_, uses| {
                    uses.retain(|earlier| !earlier.work.is_settled());
                    self.kept += uses.len();
                    !uses.is_empty()
                });
            }
        }
    }
}
