//! What the stored goldens cover.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::scalar;
use crate::common::tpc::pipeline;

fn cases() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("golden/tpc");
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The 32-bit values of `table.column` in a case's golden, if it has them.
fn column(case: &Path, name: &str) -> Vec<i32> {
    let read = || {
        let mut archive =
            zip::ZipArchive::new(fs::File::open(case.join("expected.npz")).ok()?).unwrap();
        let mut bytes = Vec::new();
        let mut entry = archive.by_name(&format!("{name}.npy")).ok()?;
        npyz::NpyHeader::from_reader(&mut entry).unwrap();
        std::io::copy(&mut entry, &mut bytes).unwrap();
        Some(bytemuck::pod_collect_to_vec(&bytes))
    };
    read().unwrap_or_default()
}

fn has(name: &str, test: fn(i32) -> bool) -> bool {
    cases().iter().any(|case| column(case, name).into_iter().any(test))
}

fn differs(before: &str, after: &str) -> bool {
    let both = |case: &PathBuf| [before, after].map(|name| column(case, name));
    cases()
        .iter()
        .map(both)
        .any(|[before, after]| !before.is_empty() && !after.is_empty() && before != after)
}

#[test]
fn each_stage_changes_something_in_some_golden() {
    let mut joins = "unpacked".to_owned();
    for stage in pipeline(&scalar(), "", &Default::default()).stages() {
        let changes = match stage.name().split_once('_').unwrap_or((stage.name(), "")) {
            ("refit", _) => {
                differs("refits.q", "refits.inner_q") && has("refits.status", |status| status == 1)
            }
            ("unpack", _) => {
                has("segment_parts.part", |part| part == -1)
                    && differs("segment_parts.part", "unpacked_joins.component")
            }
            ("match", pass) => has(&format!("{pass}_links.partner"), |partner| partner >= 0),
            ("resolve", pass) => differs(
                &format!("{}_joins.component", std::mem::replace(&mut joins, pass.into())),
                &format!("{pass}_joins.component"),
            ),
            ("collect", _) => {
                has("collected.legs", |legs| legs > 2) && has("collected.size", |size| size > 900)
            }
            ("join", _) => {
                differs("collected_entries.cluster", "entries.cluster")
                    && has("candidates.crosses", |crosses| crosses == 1)
            }
            ("rank", _) => {
                has("uses.tracks", |tracks| tracks > 1) && has("ranks.rank", |rank| rank > 0)
            }
            ("fit", _) => {
                differs("candidates.q", "fits.q") && differs("uses.claim", "fit_claims.claim")
            }
            ("follow", _) => differs("fit_claims.claim", "followed_claims.claim"),
            ("finalize", _) => differs("followed_claims.claim", "claims.claim"),
            ("afterburner", _) => has("loopers.is_looper", |flag| flag == 1),
            ("output", _) => {
                differs("fits.q", "tracks.q")
                    && differs("entries.cluster", "track_clusters.cluster")
            }
            _ => false,
        };
        assert!(changes, "stage `{}`", stage.name());
    }
}

#[test]
fn each_rare_path_is_taken_in_some_golden() {
    assert!(
        has("refits.status", |status| status == 0)
            && has("refits.status", |status| status == 2)
            && has("refits.status", |status| status == 3)
    );
    assert!(has("verdicts.flags", |flags| flags == 1) && has("verdicts.flags", |flags| flags == 3));
    assert!(
        has("turns.heading", |heading| heading == 1)
            && has("turns.heading", |heading| heading == -1)
    );
    assert!(
        has("electrode_firsts.list", |list| list >= 18)
            || has("electrode_seconds.list", |list| list >= 18)
    );
    // Its last track has 1050 clusters, 150 of them six times, and the last 150 do not fit.
    assert_eq!(
        column(&cases().into_iter().find(|case| case.ends_with("ties")).unwrap(), "collected.size")
            .last(),
        Some(&150)
    );
    let outcomes = cases().into_iter().flat_map(|case| {
        column(&case, "fits.is_valid").into_iter().zip(column(&case, "fits.attempts"))
    });
    assert_eq!(
        outcomes.collect::<std::collections::BTreeSet<_>>(),
        [(0, 2), (1, 1), (1, 2)].into()
    );
}

#[test]
fn no_option_changes_a_hash() {
    let hashes = |case: &Path| {
        fs::read_to_string(case.join("expected.hashes"))
            .unwrap()
            .split_once("hashes:")
            .unwrap()
            .1
            .to_owned()
    };
    let mut family = cases();
    family.retain(|case| case.file_name().unwrap().to_string_lossy().starts_with("mixed"));
    assert_eq!(family.len(), 8);
    assert!(family.iter().all(|case| hashes(case) == hashes(&family[0])));
}
