//! Divides two tables into windows that can be compared one after another, with the same result as
//! comparing the tables whole. No event may have rows in two windows, unless its rows are paired in order.

use std::collections::{BTreeSet, HashMap};

use coincide_formats::InputError;
use coincide_formats::input::chunk::Seen;

use super::feed::Feed;

/// What is assumed about the events, which decides how much must be remembered. A comparison begins with the
/// first, and starts again with the next if that turns out to be wrong.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum EventOrder {
    /// Each window's events have higher numbers than those before.
    #[default]
    Rising,
    /// No event comes again in a later window.
    Grouped,
    /// An event comes again only after both sides have had equally many rows of it.
    Recurring,
    /// The tables must be compared whole.
    Scattered,
}

/// For events that go on from earlier windows, the rows that each side has had of them.
pub type EarlierRows = HashMap<i128, [usize; 2]>;

pub enum Next {
    /// The window has these numbers of entries.
    Window { entries: [usize; 2], earlier: EarlierRows, is_last: bool },
    /// The events are not in the order that was assumed, and may be in this one.
    Disorder(EventOrder),
}

pub struct Windows {
    order: EventOrder,
    bytes: usize,
    /// Whether each entry is a row, and the rows of an event are paired in their order.
    may_divide_events: bool,
    /// The events that may go on.
    open: EarlierRows,
    /// The events of earlier windows. While they rise, the highest is enough.
    highest: Option<i128>,
    closed: Seen,
}

impl Windows {
    /// Each side of a window should take about this many `bytes`.
    pub fn new(order: EventOrder, bytes: usize, may_divide_events: bool) -> Self {
        let bytes = if order == EventOrder::Scattered { usize::MAX } else { bytes };
        Self {
            order,
            bytes,
            may_divide_events,
            open: EarlierRows::new(),
            highest: None,
            closed: Seen::default(),
        }
    }

    /// Reads ahead until a window can be cut off.
    pub fn next(&mut self, feeds: &mut [Feed; 2]) -> Result<Next, InputError> {
        let mut bytes = self.bytes;
        loop {
            feeds.iter_mut().try_for_each(|feed| feed.fill(bytes))?;
            let (is_over, runs) =
                (feeds.each_mut().map(Feed::is_over), feeds.each_ref().map(Feed::runs));
            let (is_last, are_even) =
                (is_over == [true; 2], feeds.iter().all(|feed| feed.len().is_some()));
            let divided = self.divide(&runs, is_over).filter(|_| are_even && !is_last);
            let entries = match is_last {
                true => Some([usize::MAX; 2]),
                false => divided
                    .map(|(_, entries)| entries)
                    .or_else(|| between_events(&runs, is_over).filter(|_| are_even)),
            };
            let Some(entries) = entries else {
                bytes = bytes.saturating_mul(2);
                continue;
            };
            let now = count_entries(&runs, entries);
            let earlier =
                now.keys().filter_map(|event| Some((*event, *self.open.get(event)?))).collect();
            return Ok(match self.close(now, divided.map(|(event, _)| event)) {
                Some(order) => Next::Disorder(order),
                None => Next::Window { entries, earlier, is_last },
            });
        }
    }

    /// Cuts inside an event, if there is no other at hand.
    fn divide(
        &self,
        runs: &[Vec<(i128, usize)>; 2],
        is_over: [bool; 2],
    ) -> Option<(i128, [usize; 2])> {
        match (&runs[0][..], &runs[1][..]) {
            _ if !self.may_divide_events => None,
            (&[(event, a)], &[(same, b)]) if event == same => Some((event, [a.min(b); 2])),
            (&[(event, rows)], []) if is_over[1] => Some((event, [rows, 0])),
            ([], &[(event, rows)]) if is_over[0] => Some((event, [0, rows])),
            _ => None,
        }
    }

    /// Remembers a window's events, of which the `divided` one goes on. If the window cannot be compared by
    /// itself, it returns what to assume instead.
    fn close(&mut self, now: EarlierRows, divided: Option<i128>) -> Option<EventOrder> {
        let mut new = now.keys().copied().filter(|event| !self.open.contains_key(event));
        // A row would then have its partner in an earlier window.
        let catches_up = |(event, rows): (&i128, &[usize; 2])| {
            self.open
                .get(event)
                .is_some_and(|had| (0..2).any(|side| had[side] < had[1 - side] && rows[side] > 0))
        };
        match self.order {
            _ if now.iter().any(catches_up) => return Some(EventOrder::Scattered),
            EventOrder::Rising if new.clone().any(|event| Some(event) <= self.highest) => {
                return Some(EventOrder::Grouped);
            }
            EventOrder::Rising => self.highest = self.highest.max(new.max()),
            EventOrder::Grouped if new.any(|event| self.closed.contains(event)) => {
                return Some(if self.may_divide_events {
                    EventOrder::Recurring
                } else {
                    EventOrder::Scattered
                });
            }
            EventOrder::Grouped => {
                // In their order, consecutive numbers are stored as one range.
                BTreeSet::from_iter(now.keys())
                    .into_iter()
                    .for_each(|&event| _ = self.closed.insert(event));
            }
            EventOrder::Recurring | EventOrder::Scattered => {}
        }
        let stays_open =
            |event: &i128| self.order == EventOrder::Recurring || divided == Some(*event);
        if self.order != EventOrder::Recurring {
            self.open.retain(|event, _| stays_open(event));
        }
        for (event, rows) in now.into_iter().filter(|(event, _)| stays_open(event)) {
            let had = self.open.entry(event).or_default();
            *had = [0, 1].map(|side| had[side] + rows[side]);
        }
        None
    }
}

/// How many of the first `entries` of each side belong to each event.
fn count_entries(runs: &[Vec<(i128, usize)>; 2], entries: [usize; 2]) -> EarlierRows {
    let mut counts = EarlierRows::new();
    for (side, runs) in runs.iter().enumerate() {
        let mut start = 0;
        for &(event, end) in runs {
            if start < entries[side] {
                counts.entry(event).or_default()[side] += end.min(entries[side]) - start;
            }
            start = end;
        }
    }
    counts
}

/// Cuts behind the last event that both sides have whole. The last one at hand may still go on.
fn between_events(runs: &[Vec<(i128, usize)>; 2], is_over: [bool; 2]) -> Option<[usize; 2]> {
    let [a, b] =
        [0, 1].map(|side| &runs[side][..runs[side].len().saturating_sub((!is_over[side]).into())]);
    match (a.last(), b.last()) {
        (Some(&(_, end)), None) if is_over[1] => Some([end, 0]),
        (None, Some(&(_, end))) if is_over[0] => Some([0, end]),
        // Tables that are in step stay so, even if an event number comes twice.
        _ if !a.is_empty() && a.first() == b.first() && a.iter().zip(b).all(|(a, b)| a == b) => {
            Some([a[a.len().min(b.len()) - 1].1; 2])
        }
        _ => {
            let ends_in_b: HashMap<i128, usize> = b.iter().copied().collect();
            a.iter().rev().find_map(|(event, end)| Some([*end, *ends_in_b.get(event)?]))
        }
    }
}
