//! Pairs as many rows as the tolerances allow, without testing every row against every other.
//!
//! Once B's rows are ranked in each column, the rows that one row of A fits are a box of ranks. A k-d
//! tree hands out the points in a box one at a time, so the search for a maximum matching (Pothen and
//! Fan's) looks at each row of B once in a round, however many rows it fits.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

/// A node with so few points is searched point by point.
const LEAF_POINTS: usize = 8;

/// One column, as an axis of the space of ranks.
pub struct Axis {
    /// For each row of B, its position when they are sorted by this column.
    pub ranks: Vec<u32>,
    /// For each row of A, the ranks within its tolerance.
    pub in_tolerance: Vec<Range<u32>>,
}

impl Axis {
    /// For each rank, how many tolerances lie below it. That is the scale on which a column tells rows
    /// apart: one whose values are all within the tolerance has no extent on it.
    fn steps(&self) -> Vec<u32> {
        let mut furthest = vec![0; self.ranks.len() + 1];
        for in_tolerance in &self.in_tolerance {
            furthest[in_tolerance.start as usize] =
                furthest[in_tolerance.start as usize].max(in_tolerance.end);
        }
        let (mut reached, mut step_end, mut step) = (0, 0, 0);
        let step_of = |rank: u32| {
            reached = reached.max(furthest[rank as usize]);
            if rank >= step_end {
                (step, step_end) = (step + 1, reached);
            }
            step
        };
        (0..self.ranks.len() as u32).map(step_of).collect()
    }
}

/// For each row of B, its partner in A. There must be an axis, and a row on each side.
pub fn most_pairs(axes: &[Axis]) -> Vec<Option<usize>> {
    let (tree, rows) = (KdTree::new(axes), axes[0].in_tolerance.len());
    // Rows with the same position pair if they can, so that equal rows stay in their order.
    let in_order = |same: usize| (same < rows && fits(axes, same, same)).then_some(same);
    let partners = Vec::from_iter((0..tree.points.len()).map(in_order));
    let mut unpaired = Vec::from_iter(0..rows);
    unpaired.retain(|&a| partners.get(a).is_none_or(Option::is_none));
    // In sorted order, each row would push its neighbours the same way, and undoing that over long
    // distances takes many rounds.
    unpaired.sort_by_cached_key(|&a| BuildHasherDefault::<DefaultHasher>::new().hash_one(a));
    let mut search = Search {
        free: tree.subset(|b| partners[b].is_none()),
        partners,
        fits_no_free: vec![false; rows],
        tree: &tree,
    };
    unpaired.retain(|&a| search.take_free(a).map(|b| search.partners[b] = Some(a)).is_none());

    let mut is_reversed = false;
    while !unpaired.is_empty() {
        let (before, mut unvisited) = (unpaired.len(), tree.subset(|_| true));
        unpaired.retain(|&a| !search.augment(a, &mut unvisited, is_reversed));
        if unpaired.len() == before {
            break;
        }
        // Searching from each end in turn takes far fewer rounds.
        is_reversed = !is_reversed;
    }
    search.partners
}

struct Search<'a> {
    tree: &'a KdTree<'a>,
    partners: Vec<Option<usize>>,
    /// The rows of B that have no partner.
    free: Subset,
    /// For each row of A, whether it is known to fit none of those.
    fits_no_free: Vec<bool>,
}

impl Search<'_> {
    fn take_free(&mut self, a: usize) -> Option<usize> {
        let b = (!self.fits_no_free[a]).then(|| self.tree.take(&mut self.free, a, false)).flatten();
        self.fits_no_free[a] = b.is_none();
        b
    }

    /// Finds `start` a partner, by having a chain of rows each give theirs up for another.
    fn augment(&mut self, start: usize, unvisited: &mut Subset, is_reversed: bool) -> bool {
        // Each row of A on the way, with the row of B that it would take.
        let (mut path, mut a) = (Vec::new(), start);
        loop {
            if let Some(b) = self.take_free(a) {
                path.into_iter().chain([(a, b)]).for_each(|(a, b)| self.partners[b] = Some(a));
                return true;
            }
            let taken = self.tree.take(unvisited, a, is_reversed);
            if let Some((b, rival)) = taken.and_then(|b| Some((b, self.partners[b]?))) {
                path.push((a, b));
                a = rival;
            } else if let Some((earlier, _)) = path.pop() {
                a = earlier;
            } else {
                return false;
            }
        }
    }
}

/// A k-d tree of B's rows. Node 1 has all `points`, and nodes `2n` and `2n + 1` the halves of node `n`.
struct KdTree<'a> {
    axes: &'a [Axis],
    points: Vec<usize>,
    /// By node and then by axis, the least and the greatest rank.
    bounds: Vec<[u32; 2]>,
}

/// Some of a tree's points.
struct Subset {
    /// By node.
    counts: Vec<u32>,
    /// By position among the points.
    has: Vec<bool>,
}

impl<'a> KdTree<'a> {
    fn new(axes: &'a [Axis]) -> Self {
        let rows = axes[0].ranks.len();
        let nodes = 2 * rows.div_ceil(LEAF_POINTS).next_power_of_two();
        let mut tree = Self {
            axes,
            points: Vec::from_iter(0..rows),
            bounds: vec![[0; 2]; nodes * axes.len()],
        };
        tree.build(1, 0..rows, &Vec::from_iter(axes.iter().map(Axis::steps)));
        tree
    }

    /// Splits each node along the axis that tells most of its points apart.
    fn build(&mut self, node: usize, range: Range<usize>, steps: &[Vec<u32>]) {
        let (axes, points) = (self.axes, &mut self.points[range.clone()]);
        let bounds = &mut self.bounds[node * axes.len()..][..axes.len()];
        for (axis, bounds) in axes.iter().zip(&mut *bounds) {
            let ranks = points.iter().map(|&point| axis.ranks[point]);
            *bounds =
                ranks.fold([u32::MAX, 0], |[low, high], rank| [low.min(rank), high.max(rank)]);
        }
        let extent = |&axis: &usize| {
            let ([low, high], steps) = (bounds[axis], &steps[axis]);
            (steps[high as usize] - steps[low as usize], steps.last())
        };
        let widest = (0..axes.len()).rev().max_by_key(extent).unwrap_or(0);
        let rank = |&point: &usize| axes[widest].ranks[point];
        if points.len() <= LEAF_POINTS {
            points.sort_unstable_by_key(rank);
        } else {
            points.select_nth_unstable_by_key(points.len() / 2, rank);
            halves(node, range)
                .into_iter()
                .for_each(|(node, range)| self.build(node, range, steps));
        }
    }

    fn subset(&self, has: impl Fn(usize) -> bool) -> Subset {
        fn count(subset: &mut Subset, (node, range): (usize, Range<usize>)) -> u32 {
            subset.counts[node] = match range.len() <= LEAF_POINTS {
                true => subset.has[range].iter().map(|&has| u32::from(has)).sum(),
                false => halves(node, range).into_iter().map(|half| count(subset, half)).sum(),
            };
            subset.counts[node]
        }
        let mut subset = Subset {
            counts: vec![0; self.bounds.len() / self.axes.len()],
            has: self.points.iter().map(|&point| has(point)).collect(),
        };
        count(&mut subset, (1, 0..self.points.len()));
        subset
    }

    /// Takes from `subset` the first row that the row `a` fits, or the last if `is_reversed`.
    fn take(&self, subset: &mut Subset, a: usize, is_reversed: bool) -> Option<usize> {
        self.take_below((1, 0..self.points.len()), subset, a, is_reversed)
    }

    fn take_below(
        &self,
        (node, range): (usize, Range<usize>),
        subset: &mut Subset,
        a: usize,
        is_reversed: bool,
    ) -> Option<usize> {
        let bounds = &self.bounds[node * self.axes.len()..];
        let overlaps = |(axis, &[low, high]): (&Axis, &[u32; 2])| {
            axis.in_tolerance[a].start <= high && low < axis.in_tolerance[a].end
        };
        if subset.counts[node] == 0 || !self.axes.iter().zip(bounds).all(overlaps) {
            return None;
        }
        let point = if range.len() <= LEAF_POINTS {
            let mut found =
                range.filter(|&at| subset.has[at] && fits(self.axes, a, self.points[at]));
            let position = if is_reversed { found.next_back() } else { found.next() }?;
            subset.has[position] = false;
            self.points[position]
        } else {
            let mut halves = halves(node, range);
            halves.rotate_left(is_reversed.into());
            halves.into_iter().find_map(|half| self.take_below(half, subset, a, is_reversed))?
        };
        subset.counts[node] -= 1;
        Some(point)
    }
}

fn fits(axes: &[Axis], a: usize, b: usize) -> bool {
    axes.iter().all(|axis| axis.in_tolerance[a].contains(&axis.ranks[b]))
}

fn halves(node: usize, range: Range<usize>) -> [(usize, Range<usize>); 2] {
    let middle = range.start + range.len() / 2;
    [(2 * node, range.start..middle), (2 * node + 1, middle..range.end)]
}
