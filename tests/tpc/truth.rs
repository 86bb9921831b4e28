//! The merger against the generator's truth. `--nocapture` prints the figures.

use std::collections::HashMap;

use coincide::chain::Chain;
use coincide::chains::TpcChain;

use crate::common::settings;
use crate::common::tpc::{Merged, generate};

/// Each figure's value and count, by name.
fn figures(merged: &Merged, parameters: &str) -> HashMap<String, (f64, usize)> {
    let figures =
        TpcChain.validate(&settings(parameters), &merged.input, &merged.products).unwrap();
    let lines: Vec<_> = figures
        .iter()
        .map(|one| format!("{}: {:.3} of {}", one.name, one.value, one.count))
        .collect();
    println!("{parameters}\n  {}", lines.join("\n  "));
    figures.into_iter().map(|figure| (figure.name, (figure.value, figure.count))).collect()
}

fn assert_pulls(figures: &HashMap<String, (f64, usize)>, parameters: &str) {
    for name in parameters.chars() {
        let [mean, width] =
            ["mean", "width"].map(|kind| figures[&format!("{kind} of the pull of {name}")].0);
        assert!(mean.abs() <= 0.1 && (0.85..=1.15).contains(&width), "{name}: {mean} +- {width}");
    }
}

#[test]
fn central_collisions_are_reconstructed_and_better_than_by_the_original_rules() {
    let input = generate("primaries=3500", 1, 6);
    let [ours, original] = ["rules=extended", "rules=original"]
        .map(|rules| figures(&Merged::new(input.clone(), rules), rules));
    assert!(
        ours["efficiency, %"].0 >= 98.0 && ours["clones, %"].0 <= 2.0 && ours["fakes, %"].0 <= 0.5
    );
    assert_pulls(&ours, "yzstq");
    for joins in ["joined across the electrode, %", "legs joined at an outer turn, %"] {
        assert!(ours[joins].0 >= 90.0 && ours[joins].1 >= 200, "{joins}");
    }
    assert!((94.0..ours["efficiency, %"].0).contains(&original["efficiency, %"].0));
}

#[test]
fn the_fit_is_right_in_a_reversed_field_and_in_none() {
    // Over 4% of straight tracks never leave the dead zone between two sectors.
    for (field, parameters, efficiency) in [("bz=-5.00668", "yzstq", 98.0), ("bz=0", "yzst", 94.0)]
    {
        let input = generate(&format!("{field} primaries=100 pt_min=0.5 pt_max=0.7"), 2, 20);
        let figures = figures(&Merged::new(input, field), field);
        assert!(figures["efficiency, %"].0 >= efficiency);
        assert_pulls(&figures, parameters);
    }
}

#[test]
fn later_turns_are_flagged_on_both_sides_and_in_both_fields_and_single_tracks_are_not() {
    for field in ["bz=5.00668", "bz=-5.00668"] {
        let loopers =
            format!("{field} primaries=10 pt_min=0.1 pt_max=0.15 eta_max=0.2 secondaries=0");
        let merged = Merged::new(generate(&loopers, 3, 20), field);
        assert!(figures(&merged, field)["later turns flagged, %"].0 > 30.0);
        let single = Merged::new(generate(&format!("{loopers} turns=1 splits=0"), 3, 20), field);
        let flags = single.get::<i32>("tracks.is_looper");
        assert!(20 * flags.iter().sum::<i32>() < flags.len() as i32);
    }
}

#[test]
fn spare_clusters_are_claimed_by_the_track_of_their_own_particle() {
    let merged = Merged::new(
        generate("primaries=60 pt_min=0.1 pt_max=0.18 eta_max=0.4 turns=1 secondaries=0", 4, 1),
        "",
    );
    let (particle, entries) =
        (merged.get::<i32>("true_clusters.particle"), merged.get::<i32>("entries.cluster"));
    let (first, size) =
        (merged.get::<i32>("candidates.first"), merged.get::<i32>("candidates.size"));
    let claims = ["uses.claim", "fit_claims.claim", "followed_claims.claim", "claims.claim"]
        .map(|name| merged.get::<u32>(name));
    for stage in [1, 2] {
        let new = (0..particle.len()).filter(|&at| {
            claims[stage - 1][at] == 0 && claims[stage][at] != 0 && particle[at] >= 0
        });
        let is_right = |cluster: usize| {
            let owner = (claims[3][cluster] & 0x03ff_ffff) as usize;
            entries[first[owner] as usize..][..size[owner] as usize]
                .iter()
                .any(|&own| particle[own as usize] == particle[cluster])
        };
        let verdicts: Vec<bool> = new.map(is_right).collect();
        let right = verdicts.iter().filter(|&&is_right| is_right).count();
        assert!(right > 50 && 100 * right >= 97 * verdicts.len(), "{right} of {}", verdicts.len());
    }
}
