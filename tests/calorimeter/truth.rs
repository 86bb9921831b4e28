//! Energies and positions against the generator's truth. `--nocapture` prints the figures.

use coincide::chain::Chain;
use coincide::chains::HgcalChain;
use coincide::table::Table;

use crate::Products;
use crate::common::settings;

const EVENTS: usize = 100;

fn generate(generator: &str, conditions: &str) -> (Table, Products) {
    let conditions = format!("conditions={conditions}");
    let generator = HgcalChain.generator(&settings(&format!("{generator} {conditions}"))).unwrap();
    let truth = generator.batch(&generator.schema(), 1, EVENTS).unwrap();
    let products =
        Products::of(&generator.batch(&HgcalChain.input(), 1, EVENTS).unwrap(), &conditions);
    (truth, products)
}

fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let mean = |values: &mut dyn Iterator<Item = f64>| {
        let (sum, count) =
            values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        sum / count
    };
    let centre = mean(&mut values.iter().copied());
    (centre, mean(&mut values.iter().map(|value| (value - centre).powi(2))).sqrt())
}

/// For the one shower of each event, from the clusters whose peak it made: their energy over the
/// truth, and their energy-weighted offsets from its axis in x and in y.
fn measure(generator: &str, conditions: &str) -> [(f64, f64); 3] {
    let (truth, products) =
        generate(&format!("showers=1 energy_min=50 energy_max=50 {generator}"), conditions);
    let known = |name, hit: usize| f64::from(truth.column::<f32>(name).unwrap()[hit]);
    let found = |name, cluster: usize| f64::from(products.get::<f32>(name)[cluster]);
    let shower = |event| {
        let mut sums = [0.0; 3];
        for cluster in products.table("clusters").event_rows(event) {
            let hit = truth.event_rows(event).start
                + products.get::<i32>("clusters.peak_hit")[cluster] as usize;
            if truth.column::<i32>("true_shower").unwrap()[hit] == 0 {
                let energy = found("clusters.energy", cluster);
                sums[0] += energy / known("shower_energy", hit);
                sums[1] += energy * (found("clusters.x", cluster) - known("shower_x", hit));
                sums[2] += energy * (found("clusters.y", cluster) - known("shower_y", hit));
            }
        }
        (sums[0], sums[1] / (50.0 * sums[0]), sums[2] / (50.0 * sums[0]))
    };
    let (response, x, y): (Vec<_>, Vec<_>, Vec<_>) = (0..EVENTS).map(shower).collect();
    let figures = [response, x, y].map(|values| mean_and_deviation(&values));
    println!(
        "{generator}, {conditions}: response, x and y in cm, as mean and deviation: {figures:.3?}"
    );
    figures
}

fn assert_within(
    [response, x, y]: [(f64, f64); 3],
    least_response: f64,
    resolution: f64,
    spread: f64,
) {
    assert!(
        (least_response..1.02).contains(&response.0) && response.1 < resolution,
        "{response:?}"
    );
    for (bias, deviation) in [x, y] {
        let is_unbiased = bias.abs() < 4.0 * deviation / (EVENTS as f64).sqrt();
        assert!(is_unbiased && deviation < spread, "{bias} +- {deviation}");
    }
}

#[test]
fn photons_have_their_energy_and_position() {
    for (generator, conditions) in [
        ("hadrons=0", "start-of-life"),
        ("hadrons=0", "aged"),
        ("hadrons=0 pileup=20", "start-of-life"),
    ] {
        assert_within(measure(generator, conditions), 0.95, 0.03, 0.1);
    }
}

#[test]
fn hadrons_have_their_energy_and_position() {
    assert_within(measure("hadrons=1", "start-of-life"), 0.85, 0.1, 0.2);
}

#[test]
fn rechits_differ_from_the_deposits_by_their_noise_in_every_interval() {
    let (truth, products) = generate("hadrons=0.5 events_per_lumi=33", "ageing");
    let (deposits, selected) =
        (truth.column::<f32>("true_energy").unwrap(), products.table("selected"));
    // The efficiency scales the noise of the energy, but not the noise that CMS quotes.
    for (events, efficiencies) in [(0..33, 1.0..=1.0), (33..66, 0.75..=0.85), (66..100, 0.5..=0.7)]
    {
        let mut pulls = Vec::new();
        for (event, point) in
            events.flat_map(|event| selected.event_rows(event).map(move |point| (event, point)))
        {
            let hit =
                truth.event_rows(event).start + products.get::<i32>("selected.hit")[point] as usize;
            let [energy, noise] =
                ["selected.weight", "selected.noise"].map(|name| products.get::<f32>(name)[point]);
            if deposits[hit] > 20.0 * noise {
                pulls.push(f64::from((energy - deposits[hit]) / noise));
            }
        }
        let (mean, deviation) = mean_and_deviation(&pulls);
        let expected = 0.97 / efficiencies.end()..1.03 / efficiencies.start();
        assert!(mean.abs() < 0.05 && expected.contains(&deviation), "{mean} +- {deviation}");
    }
}
