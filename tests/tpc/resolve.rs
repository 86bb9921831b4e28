//! Components against a flood fill, and the shape of the ladders, for any links at all.

use coincide::chain::RunOptions;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::common::scalar;
use crate::common::tpc::{Merged, generate, pipeline};

/// The lowest part that each can reach over some edges, taken both ways.
fn flood(parts: usize, edges: &[&[i32]]) -> Vec<i32> {
    let mut label: Vec<i32> = (0..parts as i32).collect();
    for _ in 0..parts {
        for (a, &b) in
            edges.iter().flat_map(|ends| ends.iter().enumerate()).filter(|(_, b)| **b >= 0)
        {
            let lowest = label[a].min(label[b as usize]);
            (label[a], label[b as usize]) = (lowest, lowest);
        }
    }
    label
}

#[test]
fn any_links_give_the_components_of_brute_force_and_one_ladder_for_each() {
    let merged = Merged::new(generate("primaries=12 pt_min=0.08 pt_max=0.3 eta_max=0.3", 1, 1), "");
    let mut runner =
        TestRunner::new(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() });
    let outcome = runner.run(&merged.any_links(), |links| {
        let joins = merged.resolve(&mut pipeline(&scalar(), "", &RunOptions::default()), &links);
        let [component, previous, next, previous_leg, next_leg] =
            ["component", "previous", "next", "previous_leg", "next_leg"]
                .map(|name| joins.column::<i32>(name).unwrap());
        let earlier = [merged.get("shallow_joins.next"), merged.get("shallow_joins.next_leg")];
        prop_assert_eq!(component, flood(links.len(), &[&links, earlier[0], earlier[1]]));
        prop_assert_eq!(component, flood(links.len(), &[next, next_leg]));

        for part in 0..links.len() {
            for (forward, back) in [
                (next, previous),
                (previous, next),
                (next_leg, previous_leg),
                (previous_leg, next_leg),
            ] {
                prop_assert!(forward[part] == -1 || back[forward[part] as usize] == part as i32);
            }
            prop_assert!(previous[part] == -1 || (previous_leg[part], next_leg[part]) == (-1, -1));
        }
        // With one start in each component, there is no cycle.
        let starts =
            (0..links.len()).filter(|&part| previous[part] == -1 && previous_leg[part] == -1);
        prop_assert_eq!(
            starts.count(),
            (0..).zip(component).filter(|(part, root)| part == *root).count()
        );
        Ok(())
    });
    outcome.unwrap();
}
