//! Parsers for the values of options. clap prints their errors after the name of the option.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

/// What an option's value should have been.
#[derive(Debug, thiserror::Error)]
pub enum InvalidValue {
    #[error("write it as NAME=VALUE")]
    Setting,
    #[error("write it as STAGE=BACKEND")]
    Placement,
    #[error("give a whole number from 1 to {}", u32::MAX)]
    Groups,
    #[error("give milliseconds from 0.01 to 60000")]
    SchedulerTime,
    #[error("give a number of milliseconds from {least} to {most}")]
    SamplingPeriod { least: f64, most: f64 },
    #[error("give an octal mode from 600 to 777")]
    SocketMode,
}

pub fn setting(text: &str) -> Result<(String, String), InvalidValue> {
    pair(text).ok_or(InvalidValue::Setting)
}

pub fn placement(text: &str) -> Result<(String, String), InvalidValue> {
    pair(text).ok_or(InvalidValue::Placement)
}

pub fn groups(text: &str) -> Result<NonZeroU32, InvalidValue> {
    text.trim().parse().map_err(|_| InvalidValue::Groups)
}

pub fn scheduler_time(text: &str) -> Result<Duration, InvalidValue> {
    milliseconds(text, 0.01..=60_000.0).ok_or(InvalidValue::SchedulerTime)
}

pub fn sampling_period(text: &str) -> Result<Duration, InvalidValue> {
    let [least, most] =
        coincide_runner::timeline::PERIODS.map(|period| period.as_micros() as f64 / 1e3);
    milliseconds(text, least..=most).ok_or(InvalidValue::SamplingPeriod { least, most })
}

pub fn socket_mode(text: &str) -> Result<u32, InvalidValue> {
    let mode = u32::from_str_radix(text, 8).ok().filter(|mode| (0o600..=0o777).contains(mode));
    mode.ok_or(InvalidValue::SocketMode)
}

fn pair(text: &str) -> Option<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
}

fn milliseconds(text: &str, allowed: RangeInclusive<f64>) -> Option<Duration> {
    let value = text.trim().parse().ok().filter(|value| allowed.contains(value))?;
    Some(Duration::from_secs_f64(value / 1e3))
}
