//! A vector clock that shares its structure with the clocks that it was made from.
//!
//! A lock or a counter passes on everything that its earlier users knew, so clocks are joined often.
//! Each clock is a binary trie, and joining two costs only as much as they differ.

use std::collections::VecDeque;
use std::sync::Arc;

/// A count of the launch's synchronisations.
pub type Time = u32;

/// For some keys, a time before which all their accesses are known to have happened.
#[derive(Clone, Default)]
pub struct Knowledge(Option<Arc<Node>>);

struct Node {
    /// The high bits that all keys below have in common, and then zeros.
    prefix: u64,
    /// How many low bits that leaves open.
    open: u32,
    content: Content,
}

enum Content {
    Leaf(Time),
    Branch([Arc<Node>; 2]),
}

impl Knowledge {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Keys must be below 2^63.
    pub fn learn(&mut self, key: u64, time: Time) {
        self.join(&Self(Some(Arc::new(Node {
            prefix: key,
            open: 0,
            content: Content::Leaf(time),
        }))));
    }

    pub fn join(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| other.clone(), |own| join(own, other)));
        }
    }

    pub fn time_of(&self, key: u64) -> Time {
        let mut node = self.0.as_ref();
        while let Some(here) = node.filter(|node| node.covers(key)) {
            match &here.content {
                Content::Leaf(time) => return *time,
                Content::Branch(halves) => node = Some(&halves[here.half_of(key)]),
            }
        }
        0
    }
}

/// The latest joins. A warp's lanes mostly make the same ones, and then also share the results.
#[derive(Default)]
pub struct Joins(VecDeque<[Knowledge; 3]>);

impl Joins {
    const REMEMBERED: usize = 6;

    pub fn join(&mut self, own: &mut Knowledge, other: &Knowledge) {
        if own.is_empty() || other.is_empty() || own.is(other) {
            return own.join(other);
        }
        let is_it = |[first, second, _]: &&[Knowledge; 3]| first.is(own) && second.is(other);
        if let Some([.., result]) = self.0.iter().find(is_it) {
            return own.clone_from(result);
        }
        let before = own.clone();
        own.join(other);
        self.0.truncate(Self::REMEMBERED - 1);
        self.0.push_front([before, other.clone(), own.clone()]);
    }
}

impl Node {
    fn covers(&self, key: u64) -> bool {
        (key ^ self.prefix) >> self.open == 0
    }

    fn half_of(&self, key: u64) -> usize {
        (key >> (self.open - 1) & 1) as usize
    }
}

/// Returns one of the two wherever that says it all, so that they go on sharing.
fn join(own: &Arc<Node>, other: &Arc<Node>) -> Arc<Node> {
    let (wide, narrow) = if own.open > other.open { (own, other) } else { (other, own) };
    if Arc::ptr_eq(wide, narrow) {
        return wide.clone();
    }
    if !wide.covers(narrow.prefix) {
        let open = (wide.prefix ^ narrow.prefix).ilog2() + 1;
        let halves = if wide.prefix < narrow.prefix { [wide, narrow] } else { [narrow, wide] };
        let content = Content::Branch(halves.map(Arc::clone));
        return Arc::new(Node { prefix: wide.prefix >> open << open, open, content });
    }
    let halves = match (&wide.content, &narrow.content) {
        (Content::Leaf(first), Content::Leaf(second)) if first < second => return narrow.clone(),
        (Content::Leaf(_), _) => return wide.clone(),
        (Content::Branch(first), Content::Branch(second)) if wide.open == narrow.open => {
            [0, 1].map(|half| join(&second[half], &first[half]))
        }
        (Content::Branch(halves), _) => {
            let (mut halves, half) = (halves.clone(), wide.half_of(narrow.prefix));
            halves[half] = join(narrow, &halves[half]);
            halves
        }
    };
    let has_them = |node: &&Arc<Node>| match &node.content {
        Content::Branch(own) => {
            Arc::ptr_eq(&own[0], &halves[0]) && Arc::ptr_eq(&own[1], &halves[1])
        }
        Content::Leaf(_) => false,
    };
    match [wide, narrow].into_iter().find(has_them) {
        Some(node) => node.clone(),
        None => Arc::new(Node {
            prefix: wide.prefix,
            open: wide.open,
            content: Content::Branch(halves),
        }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn entries() -> impl Strategy<Value = Vec<(u64, Time)>> {
        let key = (0..16_u64, 0..48_u32).prop_map(|(bits, shift)| bits << (shift / 8 * 8));
        prop::collection::vec((key, 1..9_u32), 0..20)
    }

    proptest! {
        #[test]
        fn a_join_has_the_later_time_of_each_key(common in entries(), a in entries(), b in entries()) {
            let with = |mut clock: Knowledge, entries: &[(u64, Time)]| {
                entries.iter().for_each(|&(key, time)| clock.learn(key, time));
                clock
            };
            let base = with(Knowledge::default(), &common);
            let mut joined = with(base.clone(), &a);
            joined.join(&with(base, &b));
            let all = [common, a, b].concat();
            for key in all.iter().flat_map(|&(key, _)| [key, key + 1]) {
                let times = all.iter().filter(|(other, _)| *other == key).map(|(_, time)| *time);
                prop_assert_eq!(joined.time_of(key), times.max().unwrap_or(0));
            }
        }
    }
}
