//! Turning links into chains of parts and ladders of legs.

use super::parts::Parts;
use crate::bins::NO_BIN;
use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::Detector;
use crate::tpc::helix::{Estimate, Q};
use crate::tpc::tables::*;

/// A stiffer track does not turn back.
const LEAST_LOOPER: f32 = 2.0;

pub fn start_components(_parts: u32, parent: &mut [u32]) {
    (0..).zip(parent).for_each(|(part, parent)| *parent = part);
}

fn root(parent: &[u32], mut part: usize) -> usize {
    while parent[part] as usize != part {
        part = parent[part] as usize;
    }
    part
}

pub fn unite(shape: u64, links: &[u32], joins: &[u32], parent: &mut [u32]) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (links, joins): (Reader<Link>, Reader<Joins>) =
            (shape.of(links, event), shape.of(joins, event));
        for (part, Joins { next, next_leg, .. }) in joins.iter() {
            for other in
                [links.get(part).partner, next, next_leg].into_iter().filter(|&other| other != NONE)
            {
                let [a, b] = [part, other].map(|end| root(parent, joins.in_batch(end)));
                parent[a.max(b)] = a.min(b) as u32;
            }
        }
    }
}

pub fn find_components(
    shape: u64,
    links: &[u32],
    earlier: &[u32],
    parent: &[u32],
    joins: &mut [u32],
    bin: &mut [u32],
) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (links, earlier): (Reader<Link>, Reader<Joins>) =
            (shape.of(links, event), shape.of(earlier, event));
        let mut joins: Writer<Joins> = shape.of(&mut *joins, event);
        for (part, old) in earlier.iter() {
            let root = root(parent, earlier.in_batch(part));
            joins.set(part, Joins { component: (root - earlier.rows.start) as i32, ..old });
            bin[earlier.in_batch(part)] =
                if links.get(part).partner == NONE { NO_BIN } else { root as u32 };
        }
    }
}

/// The last part that `step` leads to.
pub fn end_of(mut part: i32, step: impl Fn(i32) -> i32) -> i32 {
    while step(part) != NONE {
        part = step(part);
    }
    part
}

struct Event<'a> {
    tpc: &'a Detector,
    parts: Parts<'a>,
    joins: Writer<'a, Joins>,
}

impl Event<'_> {
    fn leg(&self, head: i32, is_next: bool) -> i32 {
        if is_next { self.joins.get(head).next_leg } else { self.joins.get(head).previous_leg }
    }

    fn set_leg(&mut self, head: i32, is_next: bool, other: i32) {
        self.joins.update(head, |joins| {
            *if is_next { &mut joins.next_leg } else { &mut joins.previous_leg } = other
        });
    }

    fn append(&mut self, head: i32, other: i32) {
        let tail = end_of(head, |part| self.joins.get(part).next);
        self.joins.update(tail, |joins| joins.next = other);
        self.joins.update(other, |joins| joins.previous = tail);
    }

    /// Makes two chains of different ladders one leg, and likewise their neighbours.
    fn join(&mut self, head: i32, other: i32) {
        self.append(head, other);
        for is_next in [false, true] {
            let (mut ours, mut theirs) = (head, other);
            while self.leg(theirs, is_next) != NONE {
                let (our_next, their_next) = (self.leg(ours, is_next), self.leg(theirs, is_next));
                self.set_leg(theirs, is_next, NONE);
                if our_next == NONE {
                    self.set_leg(ours, is_next, their_next);
                    self.set_leg(their_next, !is_next, ours);
                    break;
                }
                self.set_leg(their_next, !is_next, NONE);
                self.append(our_next, their_next);
                (ours, theirs) = (our_next, their_next);
            }
        }
    }

    fn apply(&mut self, source: i32, partner: i32) {
        let [a, b] =
            [source, partner].map(|part| end_of(part, |part| self.joins.get(part).previous));
        if end_of(a, |head| self.leg(head, false)) == end_of(b, |head| self.leg(head, false)) {
            return;
        }
        let [q1, q2] = [source, partner].map(|part| self.parts.refit(part).estimate.state.q);
        let longer =
            if self.parts.get(source).size > self.parts.get(partner).size { q1 } else { q2 };
        let is_doubtful = |part| {
            let Estimate { state, c } = self.parts.refit(part).estimate;
            self.tpc.is_extended() && state.q * state.q < 9.0 * c.at(Q, Q)
        };
        if (q1 > 0.0) == (q2 > 0.0)
            || is_doubtful(source)
            || is_doubtful(partner)
            || self.tpc.softness(longer) < LEAST_LOOPER
        {
            return self.join(a, b);
        }
        let [middle_a, middle_b] = [a, b].map(|head| {
            let [low, high] = self.parts.z_extent(head, |part| self.joins.get(part).next);
            low + high
        });
        let (lower, upper) = if middle_b > middle_a { (a, b) } else { (b, a) };
        match (self.leg(lower, true), self.leg(upper, false)) {
            (NONE, NONE) => {
                self.set_leg(lower, true, upper);
                self.set_leg(upper, false, lower);
            }
            (NONE, occupant) => self.join(occupant, lower),
            (occupant, _) => self.join(occupant, upper),
        }
    }
}

/// Components do not touch each other, so one pass over all links does for each what it must.
pub fn resolve(
    shape: u64,
    tpc: &[u32],
    parts: &[u32],
    refits: &[u32],
    links: &[u32],
    _first: &[u32],
    _sources: &[u32],
    joins: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for number in 0..shape.events {
        let (parts, joins) =
            (Parts::new(shape, parts, refits, number), shape.of(&mut *joins, number));
        let (mut event, links): (_, Reader<Link>) =
            (Event { tpc, parts, joins }, shape.of(links, number));
        for (source, link) in links.iter().filter(|(_, link)| link.partner != NONE) {
            event.apply(source, link.partner);
        }
    }
}
