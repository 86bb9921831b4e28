//! Atomics on global and local memory, spread over a few words and all on one.

use coincide_core::args;
use coincide_core::backend::Arg;

use super::evidence::Expected;
use super::{Rig, Tested, ensure};

/// A count, a sum, the least value and the greatest.
type Tally = [u32; 4];

const EMPTY: Tally = [0, 0, u32::MAX, 0];
const OPERATIONS: [&str; 4] = ["atomic_inc", "atomic_add", "atomic_min", "atomic_max"];

pub fn atomics(rig: &mut Rig<'_>) -> Tested {
    for is_local in [false, true] {
        for bins in [7, 1] {
            tally(rig, is_local, bins)?;
        }
    }
    Ok(())
}

fn tally(rig: &mut Rig<'_>, is_local: bool, bins: usize) -> Tested {
    let kernel = rig.kernel(if is_local { "tally_locally" } else { "tally_globally" })?;
    let values: Vec<u32> = rig.random(kernel.items(rig.amount(3, 149)));
    // The work-items that share a set of bins.
    let sharers = if is_local { kernel.items(1) } else { values.len() };
    let mut members = vec![Vec::new(); values.len() / sharers * bins];
    for (item, &value) in values.iter().enumerate() {
        members[item / sharers * bins + value as usize % bins].push(item);
    }

    let tallies = rig.buffer("tallies", &EMPTY.repeat(members.len()))?;
    let tickets = rig.output::<u32>("tickets", values.len())?;
    let mut args = args![rig.buffer("values", &values)?, bins as u32, tallies, tickets];
    args.extend(is_local.then(|| Arg::from(&kernel.size)));
    kernel.run(&rig.queue, values.len(), args)?;
    let (tallies, tickets) = (rig.read::<Tally>(&tallies)?, rig.read::<u32>(&tickets)?);

    for (bin, (items, tally)) in members.iter().zip(&tallies).enumerate() {
        let place = match is_local {
            true => format!("local bin {} of {bins} in group {}", bin % bins, bin / bins),
            false => format!("global bin {bin} of {bins}"),
        };
        let of_items = |all: &[u32]| items.iter().map(|&item| all[item]).collect::<Vec<_>>();
        check_bin(&place, &of_items(&values), tally, of_items(&tickets))?;
    }
    Ok(())
}

fn check_bin(place: &str, values: &[u32], tally: &Tally, mut tickets: Vec<u32>) -> Tested {
    let (count, counted) = (values.len() as u32, tally[0]);
    ensure!(
        counted >= count,
        "{count} calls of `atomic_inc` on {place} left {counted}, so {} updates were lost",
        count - counted
    );
    let with_order = |key: fn(&u32) -> i64| -> Tally {
        let values = || values.iter().copied();
        let least = values().chain([EMPTY[2]]).min_by_key(key).unwrap_or_default();
        let greatest = values().chain([EMPTY[3]]).max_by_key(key).unwrap_or_default();
        [count, values().fold(0, u32::wrapping_add), least, greatest]
    };
    Expected::new(&with_order(|&value| value.into()))
        .suspect(&with_order(|value| value.cast_signed().into()), "the result of signed comparison")
        .check(tally, |at| format!("{count} calls of `{}` on {place}", OPERATIONS[at]))?;

    tickets.sort_unstable();
    Expected::new(&Vec::from_iter(0..count))
        .suspect(&Vec::from_iter(1..=count), "the value after the update")
        .check(&tickets, |at| {
            format!("number {at}, in rising order, of what `atomic_inc` returned on {place}")
        })
}
