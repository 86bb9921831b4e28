//! Compares a chain's products with its generator's truth, for plots. The TPC chain does this in
//! `tpc/truth.rs`.

use std::collections::BTreeMap;

use coincide_core::Error;
use coincide_core::table::{Element, Table};

pub type Distributions = Vec<(String, Vec<f64>)>;

/// A true and a found vertex are one if they are this near, in cm.
const VERTEX_MATCH: f32 = 0.03;

pub fn product<'a>(products: &'a [Table], name: &str) -> Result<&'a Table, Error> {
    let found = products.iter().find(|table| table.schema().name == name);
    found.ok_or_else(|| Error::Invalid(format!("the product `{name}` is needed")))
}

pub fn tally<Key: Ord>(keys: impl Iterator<Item = Key>) -> BTreeMap<Key, usize> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

fn column<'a, T: Element>(table: &'a Table, name: &str, event: usize) -> Result<&'a [T], Error> {
    let missing = || Error::Invalid(format!("the column `{name}` is needed"));
    Ok(&table.column(name).ok_or_else(missing)?[table.event_rows(event)])
}

/// For each found label, the percentage of its members that have its commonest true one.
fn purities(found: &[i32], truth: &[i32]) -> impl Iterator<Item = f64> {
    let mut labels = BTreeMap::<i32, (usize, usize)>::new();
    for ((&label, _), count) in tally(found.iter().zip(truth).filter(|(label, _)| **label >= 0)) {
        let (most, all) = labels.entry(label).or_default();
        (*most, *all) = (count.max(*most), *all + count);
    }
    labels.into_values().map(|(most, all)| 100.0 * most as f64 / all as f64)
}

pub fn vertex(generated: &Table, products: &[Table]) -> Result<Distributions, Error> {
    let (mut errors, mut found_shares, mut pure) = (Vec::new(), Vec::new(), Vec::new());
    for event in 0..generated.events() {
        let (labels, true_z) = (
            column::<i32>(generated, "true_vertex", event)?,
            column::<f32>(generated, "true_z", event)?,
        );
        let truths =
            BTreeMap::from_iter(labels.iter().zip(true_z).filter(|(label, _)| **label >= 0));
        let (found, before) =
            (column::<f32>(product(products, "vertices")?, "z", event)?, errors.len());
        for truth in truths.values() {
            let near = found.iter().map(|z| z - *truth).filter(|error| error.abs() <= VERTEX_MATCH);
            errors.extend(
                near.min_by(|a, b| a.abs().total_cmp(&b.abs())).map(|error| 1e4 * f64::from(error)),
            );
        }
        found_shares.push(100.0 * (errors.len() - before) as f64 / truths.len() as f64);
        pure.extend(purities(column(product(products, "tracks")?, "vertex", event)?, labels));
    }
    Ok(vec![
        ("found minus true z of a vertex, µm".into(), errors),
        ("true vertices found in an event, %".into(), found_shares),
        ("purity of a vertex, %".into(), pure),
    ])
}

pub fn clue(generated: &Table, products: &[Table]) -> Result<Distributions, Error> {
    let (mut pure, mut whole) = (Vec::new(), Vec::new());
    for event in 0..generated.events() {
        let (found, truth) = (
            column(product(products, "points")?, "cluster", event)?,
            column(generated, "true_cluster", event)?,
        );
        pure.extend(purities(found, truth));
        whole.extend(purities(truth, found));
    }
    Ok(vec![
        ("purity of a cluster, %".into(), pure),
        ("largest piece of a true cluster, %".into(), whole),
    ])
}

pub fn hgcal(generated: &Table, products: &[Table]) -> Result<Distributions, Error> {
    let (selected, clusters) = (product(products, "selected")?, product(products, "clusters")?);
    let (mut pulls, mut responses) = (Vec::new(), Vec::new());
    for event in 0..generated.events() {
        let (deposit, shower) = (
            column::<f32>(generated, "true_energy", event)?,
            column::<i32>(generated, "true_shower", event)?,
        );
        let (energy, noise) =
            (column::<f32>(selected, "weight", event)?, column::<f32>(selected, "noise", event)?);
        for (point, &hit) in column::<i32>(selected, "hit", event)?.iter().enumerate() {
            // Nearer to the noise, the cut on it would pick the hits that came out high.
            if deposit[hit as usize] > 10.0 * noise[point] {
                pulls.push(f64::from((energy[point] - deposit[hit as usize]) / noise[point]));
            }
        }
        let (total, mut showers) =
            (column::<f32>(generated, "shower_energy", event)?, BTreeMap::<i32, f64>::new());
        for (&hit, energy) in column::<i32>(clusters, "peak_hit", event)?
            .iter()
            .zip(column::<f32>(clusters, "energy", event)?)
        {
            if shower[hit as usize] >= 0 {
                *showers.entry(shower[hit as usize]).or_default() +=
                    f64::from(energy / total[hit as usize]);
            }
        }
        responses.extend(showers.into_values());
    }
    Ok(vec![
        ("found minus true energy of a hit, over its noise".into(), pulls),
        ("clustered over true energy of a shower".into(), responses),
    ])
}
