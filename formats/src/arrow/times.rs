//! Spells dates, times and durations, so that their unit makes no difference.

use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_schema::{DataType, TimeUnit};

use super::arrays::scaled;

const NANOSECONDS: i128 = 1_000_000_000;
const SECONDS_IN_A_DAY: i128 = 86_400;

/// Values of two types can be compared if this is the same for both.
pub fn kind(data_type: &DataType) -> Option<&'static str> {
    Some(match data_type {
        DataType::Timestamp(_, None) => "timestamps",
        DataType::Timestamp(_, Some(_)) => "timestamps with a time zone",
        DataType::Date32 | DataType::Date64 => "dates",
        DataType::Time32(_) | DataType::Time64(_) => "times of day",
        DataType::Duration(_) => "durations",
        _ => return None,
    })
}

/// Spells the value with these `bytes`, if its type has a [`kind`]. A timestamp with a zone is given in UTC.
pub fn spell(data_type: &DataType, bytes: &[u8]) -> Option<String> {
    let unit = match data_type {
        DataType::Date32 => SECONDS_IN_A_DAY * NANOSECONDS,
        DataType::Date64 => nanoseconds(TimeUnit::Millisecond),
        &(DataType::Timestamp(unit, _)
        | DataType::Time32(unit)
        | DataType::Time64(unit)
        | DataType::Duration(unit)) => nanoseconds(unit),
        _ => return None,
    };
    let time = unit
        * match bytes.try_into() {
            Ok(narrow) => i32::from_ne_bytes(narrow).into(),
            Err(_) => i128::from(i64::from_ne_bytes(bytes.try_into().ok()?)),
        };
    let (seconds, fraction) = (time.div_euclid(NANOSECONDS), time.rem_euclid(NANOSECONDS));
    let (moment, fraction) =
        (timestamp_s_to_datetime(seconds as i64), &scaled(&fraction.to_string(), 9)[1..]);
    Some(match (data_type, moment) {
        (DataType::Timestamp(..), Some(moment)) => format!("{moment}{fraction}"),
        (DataType::Date32 | DataType::Date64, Some(moment))
            if time % (SECONDS_IN_A_DAY * NANOSECONDS) == 0 =>
        {
            moment.date().to_string()
        }
        (DataType::Time32(_) | DataType::Time64(_), Some(moment))
            if (0..SECONDS_IN_A_DAY).contains(&seconds) =>
        {
            format!("{}{fraction}", moment.time())
        }
        _ => format!("{} s", scaled(&time.to_string(), 9)),
    })
}

fn nanoseconds(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => NANOSECONDS,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}
