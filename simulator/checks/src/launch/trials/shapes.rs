//! Tries a launch with fewer groups, and with smaller groups.
//!
//! A finding counts only if the kernel supports the shape, which shows in its writing what it writes in its
//! own. The very race that is found may spoil that, so it is enough if they agree under one schedule.

use coincide_core::backend::{FindingKind, Schedule, Slice};
use coincide_engine::lanes::LANES;
use coincide_engine::machine::{Grid, Shape};
use coincide_engine::memory::Writes;
use coincide_ptx::program::{Op, Program, Special};

use super::Bench;
use super::probe::{self, Order, Probed};
use crate::Found;

/// A shape that needs so many times the launch's own effort, and so much more, is taken never to end.
const MAX_EFFORT: (u64, u64) = (16, 1 << 20);

impl Bench<'_> {
    /// `own` is the launch in its own shape.
    pub(super) fn try_shapes(&mut self, own: &Probed) -> Vec<Found> {
        // A launch that changes nothing would seem to support any shape, and one order is enough to try.
        if self.grid.schedule == Schedule::Reverse
            || self.memory.are_alike([&own.writes, &Writes::NONE])
        {
            return Vec::new();
        }
        let budget = own.effort.saturating_mul(MAX_EFFORT.0).saturating_add(MAX_EFFORT.1);
        let mut findings = Vec::<Found>::new();
        for shape in other_shapes(self.grid) {
            let (groups, has_own_size) =
                (shape.all_groups, shape.group_size == self.grid.shape.group_size);
            let presented = Slice { first_group: [0; 3], all_groups: groups };
            let grid = Grid { shape, groups, presented, ..self.grid.clone() };
            let Some(usual) = probe::run(grid.clone(), self.memory, Order::Usual, budget) else {
                continue;
            };
            // A kernel that is written for its own size may repeat or leave out work that happens to change nothing.
            if !has_own_size && usual.stores != own.stores {
                continue;
            }
            let mut found = self
                .check(grid.clone(), &[FindingKind::Race, FindingKind::BarrierDivergence])
                .findings;
            // A kernel whose groups no longer reach their barriers whole needs its own size.
            let needs_size = !has_own_size
                && found.iter().any(|it| it.finding.kind == FindingKind::BarrierDivergence);
            found.retain(|new| {
                findings.iter().all(|known| !known.finding.is_same_fault(&new.finding))
            });
            if needs_size || found.is_empty() {
                continue;
            }
            if self.memory.are_alike([&own.writes, &usual.writes])
                || self.agree_otherwise(&grid, budget)
            {
                found.iter_mut().for_each(|found| name_shape(found, [self.grid.shape, shape]));
                findings.extend(found);
            }
        }
        findings
    }

    /// Whether `other` writes what the launch does, with warps in step or in reverse order.
    fn agree_otherwise(&mut self, other: &Grid, budget: u64) -> bool {
        [(Schedule::Forward, Order::InStep), (Schedule::Reverse, Order::Usual)].into_iter().any(
            |(schedule, order)| {
                let run = |grid: &Grid| {
                    probe::run(Grid { schedule, ..grid.clone() }, self.memory, order, budget)
                };
                match [self.grid, other].map(run) {
                    [Some(own), Some(other)] => self.memory.are_alike([&own.writes, &other.writes]),
                    _ => false,
                }
            },
        )
    }
}

fn other_shapes(grid: &Grid) -> Vec<Shape> {
    let (own, kernel) = (grid.shape, &grid.program().kernel);
    let with = |groups: u32, size: u32| {
        let ([_, rows, layers], [_, height, depth]) = (own.all_groups, own.group_size);
        Shape { all_groups: [groups, rows, layers], group_size: [size, height, depth] }
    };
    let (groups, size) = (own.all_groups[0], own.group_size[0]);
    let mut shapes = vec![
        Shape { all_groups: [1; 3], ..own },
        Shape { all_groups: own.all_groups.map(|count| count.div_ceil(2)), ..own },
        with(1, size),
    ];
    // A larger group shows nothing new, and a kernel that relies on its own size would only repeat its work there.
    let is_free = kernel.required_group_size.is_none()
        && !grid.is_cooperative
        && reads_group_size(grid.program());
    let (width, rows) = (grid.sub_group_width.max(LANES) as u32, own.threads() as u32 / size);
    for smaller in [size / 2, width.div_ceil(rows)] {
        if is_free
            && (1..size).contains(&smaller)
            && size % smaller == 0
            && (smaller * rows).is_multiple_of(width)
        {
            shapes.push(with(groups, smaller));
            // Each copy of a lone group may do all the work.
            shapes
                .extend((groups > 1).then(|| with(groups.saturating_mul(size / smaller), smaller)));
        }
    }
    let is_new =
        |&(index, shape): &(usize, &Shape)| *shape != own && !shapes[..index].contains(shape);
    shapes.iter().enumerate().filter(is_new).map(|(_, shape)| *shape).collect()
}

fn reads_group_size(program: &Program) -> bool {
    let blocks = program.functions.iter().flat_map(|function| &function.blocks);
    blocks
        .flat_map(|block| &block.steps)
        .any(|step| matches!(step.op, Op::Special(_, Special::GroupSize(0))))
}

/// Says that a fault is in the `other` shape, and how to get it with no `--vary`.
fn name_shape(found: &mut Found, [own, other]: [Shape; 2]) {
    let sizes = |sizes: [u32; 3]| match sizes {
        [width, 1, 1] => width.to_string(),
        [width, height, 1] => format!("{width}x{height}"),
        [width, height, depth] => format!("{width}x{height}x{depth}"),
    };
    let words = |shape: Shape| {
        let groups = if shape.all_groups == [1; 3] {
            "1 group".into()
        } else {
            format!("{} groups", sizes(shape.all_groups))
        };
        format!("{groups} of {}", sizes(shape.group_size))
    };
    found.finding.message += &format!(" (with {} in place of {})", words(other), words(own));
    found.finding.help = Some(format!(
        "{}; the kernel gives the same results with {}, so launch it that way to replay this without `--vary`",
        found.finding.help.take().unwrap_or_default(),
        words(other)
    ));
}
