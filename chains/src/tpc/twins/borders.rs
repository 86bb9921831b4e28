//! Moving parts to the planes on which they are compared.

use super::parts::Parts;
use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::{Detector, neighbour};
use crate::tpc::helix::{Estimate, Filter, Form, Q, S, State, T, Y, Z, limited};
use crate::tpc::tables::*;

/// The passes of matching, as in `kernels-cl/tpc/borders.cl`.
pub const WITHIN: u32 = 0;
pub const SHALLOW: u32 = 1;
pub const STEEP: u32 = 2;
pub const INNER: u32 = 3;
pub const OVER_ONE: u32 = 4;
pub const OVER_TWO: u32 = 5;
pub const ELECTRODE: u32 = 6;

pub const MIDDLE_X: f32 = 135.2;
const SINE_60: f32 = 0.866_025_4;
/// The limit in place of that at the central electrode.
const ELECTRODE_SINE: f32 = 0.99;

pub fn no_border() -> Border {
    Border { list: NONE, ..Border::default() }
}

/// `start` in a frame turned by this many times 10°, at `x`, with its variances capped.
pub fn project(tpc: &Detector, start: Estimate, tens: i32, x: f32, pass: u32) -> Option<Border> {
    let max_sine = if pass == ELECTRODE { ELECTRODE_SINE } else { SINE_60 };
    let mut filter = Filter::new(start);
    let arrives = (tens == 0 || filter.rotate(tpc, tens, true))
        && filter.step(tpc, x, max_sine, Form::Projections);
    if !(arrives && filter.is_sound()) {
        return None;
    }
    let (State { y, z, s, t, q, .. }, c) = (filter.state, filter.c);
    let position =
        |i| if tens == 0 && q.abs() > 6.66 { c.at(i, i).max(start.c.at(i, i)) } else { c.at(i, i) };
    let most_qq = if pass == WITHIN { (0.25 * q * q).max(0.5) } else { 0.5 };
    let cap = |value: f32, most: f32| if tpc.is_extended() { value } else { limited(value, most) };
    Some(Border {
        x,
        y,
        z,
        s,
        t,
        q,
        c_yy: cap(position(Y), 5.0),
        c_zz: cap(position(Z), 5.0),
        c_ss: cap(c.at(S, S), 0.5),
        c_tt: cap(c.at(T, T), 0.5),
        c_qq: cap(c.at(Q, Q), most_qq),
        c_ys: cap(c.at(Y, S), 0.5),
        c_zt: cap(c.at(Z, T), 0.5),
        c_yq: c.at(Y, Q),
        c_sq: c.at(S, Q),
        ..Border::default()
    })
}

struct Event<'a> {
    tpc: &'a Detector,
    parts: Parts<'a>,
    joins: Reader<'a, Joins>,
}

impl Event<'_> {
    /// The refit of the innermost of the parts that follow `part` in its chain and its sector.
    fn innermost(&self, mut part: i32) -> Refit {
        let (sector, refit) = (self.parts.get(part).sector, |part| self.parts.refit(part));
        let mut innermost = refit(part);
        while part != NONE && self.parts.get(part).sector == sector {
            if refit(part).first_row < innermost.first_row {
                innermost = refit(part);
            }
            part = self.joins.get(part).next;
        }
        innermost
    }

    /// `is_second` looks toward the sector before, and not the one after.
    fn border(&self, index: i32, pass: u32, is_second: bool) -> Option<Border> {
        let (tpc, part, joins) = (self.tpc, self.parts.get(index), self.joins.get(index));
        let mut start = self.parts.refit(index).estimate;
        let softness = tpc.softness(start.state.q);
        let is_continued =
            joins.previous != NONE && self.parts.get(joins.previous).sector == part.sector;
        let has_leg = if is_second { joins.previous_leg } else { joins.next_leg } != NONE;
        let is_left_out = part.parent != NONE
            || pass != WITHIN && is_continued && !tpc.is_extended()
            || pass == STEEP && softness < 2.0 && has_leg
            || pass >= INNER && softness < 4.0;
        if is_left_out {
            return None;
        }
        if pass == INNER {
            start = Some(self.innermost(index)).filter(|refit| refit.has_inner == 1)?.inner;
        }
        let sectors_apart = match pass {
            WITHIN => 0,
            OVER_ONE => 2,
            OVER_TWO => 3,
            _ => 1,
        };
        let half_way = if is_second { -sectors_apart } else { sectors_apart };
        let (tens, x) = if pass <= SHALLOW { (half_way, MIDDLE_X) } else { (half_way - 9, 0.0) };
        let list = if is_second { neighbour(part.sector, -sectors_apart) } else { part.sector };
        Some(Border { list, size: part.size, ..project(tpc, start, tens, x, pass)? })
    }
}

pub fn make_borders(
    shape: u64,
    tpc: &[u32],
    pass: u32,
    parts: &[u32],
    refits: &[u32],
    joins: &[u32],
    firsts: &mut [u32],
    seconds: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for number in 0..shape.events {
        let event = Event {
            tpc,
            parts: Parts::new(shape, parts, refits, number),
            joins: shape.of(joins, number),
        };
        for (table, is_second) in [(&mut *firsts, false), (&mut *seconds, true)] {
            let mut borders: Writer<Border> = shape.of(table, number);
            for part in borders.indices() {
                borders.set(part, event.border(part, pass, is_second).unwrap_or_else(no_border));
            }
        }
    }
}
