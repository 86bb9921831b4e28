//! The checks. Each is an observer of the machine's events, and says what it can miss.

mod barriers;
mod bounds;
mod hangs;
mod history;
mod lines;
mod queue_order;
mod queue_state;
mod queues;
mod races;
mod report;
mod slices;
mod uninit;
mod writers;

pub use history::History;
pub use queue_state::Queue;

use crate::machine::{Event, Grid, LaunchFailure, Observer, Threads};
use crate::program::Site;
use report::Report;
use slices::SlicedLaunch;

/// All of them, for one launch.
pub struct Checks<'a> {
    pub report: Report<'a>,
    queue: &'a mut Queue,
    barriers: barriers::Barriers,
    hangs: hangs::Hangs,
    queues: queues::Queues<'a>,
    races: races::Races,
    sliced_launch: Option<SlicedLaunch>,
    uninit: uninit::Uninit<'a>,
    writers: &'a mut writers::Writers,
}

impl<'a> Checks<'a> {
    pub fn new(grid: &'a Grid<'a>, history: &'a mut History, queue: &'a mut Queue) -> Self {
        let History { places, definedness, uses, writers } = history;
        let (sliced_launch, races) =
            SlicedLaunch::enter(queue.sliced_launch.take(), grid, &queue.point.latest);
        Self {
            report: Report::new(grid, places),
            barriers: barriers::Barriers::default(),
            hangs: hangs::Hangs::default(),
            queues: queues::Queues::new(uses, queue.point.clone()),
            races,
            sliced_launch,
            uninit: uninit::Uninit::new(definedness),
            writers,
            queue,
        }
    }

    /// Hands the findings to the queue. Fails if the launch was beyond what can be checked.
    pub fn finish(
        mut self,
        halt: Option<&LaunchFailure>,
    ) -> Result<(), races::TooManySynchronisations> {
        halt.inspect(|halt| self.hangs.report(&mut self.report, halt));
        self.queues.finish(self.report.grid.name);
        self.queue.add(self.report.findings);
        self.races.finish()?;
        let unfinished = self.sliced_launch.filter(|_| halt.is_none());
        self.queue.sliced_launch = unfinished.and_then(|launch| launch.leave(self.races));
        Ok(())
    }
}

impl Observer for Checks<'_> {
    // Inlined, each check keeps only its arm for the event at hand.
    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        let (report, event) = (&mut self.report, &event);
        bounds::see(report, site, threads, event);
        self.uninit.see(report, site, threads, event);
        self.races.see(report, site, threads, event);
        self.barriers.see(report, site, threads, event);
        self.hangs.see(site, threads, event);
        self.queues.see(report, self.writers, site, threads, event);
        self.writers.see(report, &mut self.queue.arrival, site, threads, event);
    }
}

/// The entry at `index`, for which the list grows if it must.
#[inline]
fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
