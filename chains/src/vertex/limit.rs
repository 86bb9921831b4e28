//! Refuses an event so dense that counting its tracks' neighbours, which needs every pair, would take too long.

use coincide_core::Error;
use coincide_core::table::Table;

use super::parameters::Parameters;
use super::twins::is_selected;
use crate::events::events;

/// The most selected tracks that may lie within `eps` of each other.
const MAX_CROWD: usize = 65_536;

pub fn refuse_crowds(input: &Table, parameters: Parameters) -> Result<(), Error> {
    for (event, rows) in
        events(input.offsets()).enumerate().filter(|(_, rows)| rows.len() > MAX_CROWD)
    {
        let [z, ez, pt] =
            ["z", "ez", "pt"].map(|name| input.column::<f32>(name).unwrap_or_default());
        let [hits, quality] = ["hits", "quality"].map(|name| input.column::<i32>(name));
        let counts = |&track: &usize| {
            let [hits, quality] = [hits, quality].map(|column| Some(column?[track]));
            is_selected([z[track], ez[track], pt[track]], hits, quality, parameters.pt_min)
        };
        let mut sorted = Vec::from_iter(rows.clone().filter(counts).map(|track| z[track]));
        sorted.sort_unstable_by(f32::total_cmp);
        let Some(crowd) =
            sorted.windows(MAX_CROWD + 1).find(|run| run[MAX_CROWD] - run[0] <= parameters.eps)
        else {
            continue;
        };
        return Err(Error::BadRow {
            table: input.schema().name.clone(),
            event,
            row: rows
                .clone()
                .position(|track| z[track] == crowd[0] && counts(&track))
                .unwrap_or_default(),
            problem: format!(
                "more than {MAX_CROWD} selected tracks, which is the limit, lie within `eps` = {} of each other from z = {} on",
                parameters.eps, crowd[0]
            ),
        });
    }
    Ok(())
}
