//! Divides two tables into windows that can be compared one after another, with the same result as
//! comparing the tables whole. No event may have rows in two windows, unless its rows are paired in order.

use std::collections::HashMap;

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
    /// The tables must be compared whole.
    Scattered,
}

/// An event that goes on from the window before, with the rows that each side has had of it.
pub type Continued = Option<(i128, [usize; 2])>;

pub enum Next {
    /// The window has these numbers of entries.
    Window { entries: [usize; 2], continued: Continued, is_last: bool },
    /// The events are not in the order that was assumed, and may be in this one.
    Disorder(EventOrder),
}

pub struct Windows {
    order: EventOrder,
    bytes: usize,
    /// Whether each entry is a row, and the rows of an event are paired in their order.
    may_divide_events: bool,
    continued: Continued,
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
            continued: None,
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
            let continued = self.continued;
            let inside = |side: usize| {
                runs[side]
                    .iter()
                    .filter(move |&&(_, end)| divided.is_some() || end <= entries[side])
            };
            let events = inside(0).chain(inside(1)).map(|&(event, _)| event);
            if let Some(order) =
                self.close(events.filter(|&event| continued.is_none_or(|(open, _)| open != event)))
            {
                return Ok(Next::Disorder(order));
            }
            self.continued = divided.map(|(event, entries)| {
                let before =
                    continued.filter(|&(open, _)| open == event).map_or([0; 2], |(_, rows)| rows);
                (event, [0, 1].map(|side| before[side] + entries[side]))
            });
            return Ok(Next::Window { entries, continued, is_last });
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

    /// Remembers the `events` of a window. If one may have been in an earlier one, it returns what to assume.
    fn close(&mut self, mut events: impl Iterator<Item = i128> + Clone) -> Option<EventOrder> {
        match self.order {
            EventOrder::Rising if events.clone().any(|event| Some(event) <= self.highest) => {
                return Some(EventOrder::Grouped);
            }
            EventOrder::Rising => self.highest = self.highest.max(events.max()),
            EventOrder::Grouped if events.clone().any(|event| self.closed.contains(event)) => {
                return Some(EventOrder::Scattered);
            }
            EventOrder::Grouped => events.by_ref().for_each(|event| _ = self.closed.insert(event)),
            EventOrder::Scattered => {}
        }
        None
    }
}

/// Cuts behind the last event that both sides have whole. The last one at hand may still go on.
fn between_events(runs: &[Vec<(i128, usize)>; 2], is_over: [bool; 2]) -> Option<[usize; 2]> {
    let [a, b] =
        [0, 1].map(|side| &runs[side][..runs[side].len().saturating_sub((!is_over[side]).into())]);
    match (a.last(), b.last()) {
        (Some(&(_, end)), None) if is_over[1] => Some([end, 0]),
        (None, Some(&(_, end))) if is_over[0] => Some([0, end]),
        _ => {
            let ends_in_b: HashMap<i128, usize> = b.iter().copied().collect();
            a.iter().rev().find_map(|(event, end)| Some([*end, *ends_in_b.get(event)?]))
        }
    }
}
