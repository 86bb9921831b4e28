//! Sorts the lists that the module `bins` makes, so that their order is the same on every device.

use coincide_core::chain::{Batch, Grid};
use coincide_core::device::View;
use coincide_core::twin::Twin;
use coincide_core::{Error, args};

use crate::bins::{self, Lists};

/// How the sorts are enqueued, which changes no result.
#[derive(Debug, Clone, Copy)]
pub enum Launches {
    One,
    /// One for each list of a `period`, dealt out to this many queues.
    Apart {
        period: usize,
        queues: usize,
    },
}

/// Lists items by `bin`, and each list by rising `u32` `key` and then by item.
pub fn list(
    batch: &mut Batch<'_>,
    bin: &View,
    bins: usize,
    key: &View,
    launches: Launches,
) -> Result<Lists, Error> {
    let (lists, items) = (bins::list(batch, bin, bins)?, bin.len() / size_of::<u32>());
    let (from, to) =
        (batch.scratch::<u64>("sorted_from", items)?, batch.scratch::<u64>("sorted_to", items)?);
    let args = |first: usize, step: usize| {
        args![first as u32, step as u32, lists.first, *key, lists.members, from, to]
    };
    match launches {
        Launches::One => batch.launch("sort_lists", Grid::Groups(bins), args(0, 1))?,
        Launches::Apart { period, queues } => {
            let launch = |first| ("sort_lists", Grid::Groups(bins / period), args(first, period));
            batch.launch_across(queues, (0..period).map(launch))?;
        }
    }
    Ok(lists)
}

/// A key that rises with `value`.
pub fn key_of(value: f32) -> u32 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 31 }
}

/// The inverse of [`key_of`].
pub fn value_of(key: u32) -> f32 {
    f32::from_bits(if key >> 31 == 1 { key & !(1 << 31) } else { !key })
}

pub fn twin() -> Twin {
    Twin::new("sort_lists", sort_lists)
}

fn sort_lists(
    first_list: u32,
    step: u32,
    first: &[u32],
    key: &[u32],
    members: &mut [u32],
    _: &mut [u64],
    _: &mut [u64],
) {
    for list in crate::events::events(first).skip(first_list as usize).step_by(step as usize) {
        members[list].sort_unstable_by_key(|&item| (key[item as usize], item));
    }
}
