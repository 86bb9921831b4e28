//! Estimates from a few generated events whether all of them would exceed the limit on rows.

use coincide_core::chain::Generator;
use coincide_core::table::Table;
use coincide_formats::input::MAX_CASE_ROWS;

use super::definition::Generate;

const SAMPLED_EVENTS: u32 = 16;
/// By how many standard errors the estimate must exceed the limit. Nearer to it, the exact count that
/// is kept while generating decides.
const MARGIN: f64 = 8.0;

/// An estimate of the rows that `generate` asks for, if these are surely more than a case may have.
pub fn surely_too_many_rows(generator: &dyn Generator, generate: &Generate) -> Option<u64> {
    if generate.events <= 2 * SAMPLED_EVENTS {
        return None;
    }
    let (events, limit) = (f64::from(generate.events), MAX_CASE_ROWS as f64);
    let mut sizes = Vec::new();
    for index in 0..SAMPLED_EVENTS {
        let event = generator.event(generate.seed, index.into()).ok()?;
        sizes.push(event.all().map(Table::rows).max().unwrap_or(0) as f64);
        let (count, sum) = (sizes.len() as f64, sizes.iter().sum::<f64>());
        // Nearly every case is far below the limit, and pays for one event.
        if sum / count * events < limit / 2.0 {
            return None;
        }
        if sum > limit {
            return Some((sum / count * events) as u64);
        }
    }
    let count = f64::from(SAMPLED_EVENTS);
    let mean = sizes.iter().sum::<f64>() / count;
    let variance = sizes.iter().map(|size| (size - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let least = mean - MARGIN * (variance / count).sqrt();
    (least * events > limit).then_some((mean * events) as u64)
}
