//! Launches that the machine has given up on, and what their threads wait for.

use coincide_core::backend::FindingKind;
use rustc_hash::FxHashMap;

use crate::barriers::MASK_HELP;
use crate::report::{Fault, Report};
use coincide_engine::machine::{Cause, Direction, Event, LaunchFailure, Threads};
use coincide_ptx::program::Site;

#[derive(Default)]
pub struct Hangs {
    /// Once the launch is stuck: by group slot and warp, the last read of memory that others can write.
    polls: Option<FxHashMap<(usize, usize), Poll>>,
}

struct Poll {
    site: Site,
    what: String,
    /// The address of the object that it reads.
    object: u64,
}

impl Hangs {
    #[inline(always)]
    pub fn see(&mut self, report: &Report<'_>, site: &Site, threads: &Threads, event: &Event<'_>) {
        match (event, &mut self.polls) {
            (Event::Stuck, polls) => *polls = Some(FxHashMap::default()),
            (Event::Access(accessed), Some(polls))
                if accessed.direction != Direction::Write
                    && accessed.object.home.is_between_threads() =>
            {
                let what = report.describe_lane(accessed, threads.first_lane());
                polls.insert(
                    (threads.group_slot, threads.warp),
                    Poll { site: *site, what, object: accessed.object.start },
                );
            }
            _ => {}
        }
    }

    pub fn report(
        &self,
        report: &mut Report<'_>,
        &LaunchFailure { site, threads, ref cause }: &LaunchFailure,
    ) {
        let poll = self.polls.as_ref().and_then(|all| all.get(&(threads.group_slot, threads.warp)));
        let (problem, action, other, help) = match cause {
            Cause::Deadlock { problem, others, .. } => {
                let others = others.map(|(site, threads)| (site, report.who(threads)));
                let elsewhere = others
                    .as_ref()
                    .map(|(site, who)| format!(", since {who} waits at {}", report.show(*site)));
                (
                    format!("{problem}{}", elsewhere.unwrap_or_default()),
                    "waited at",
                    others
                        .and_then(|(site, who)| report.mark(site, &format!("waited at by {who}"))),
                    "every work-item that a barrier counts, or a mask names, must come to it"
                        .into(),
                )
            }
            Cause::Spin { .. }
                if poll.is_some_and(|poll| poll.object == report.grid.grid_barrier) =>
            {
                (
                    "it waits at the barrier of the grid for a group that never comes".into(),
                    "waited at",
                    None,
                    "every group of a cooperative launch must synchronise the grid equally often"
                        .into(),
                )
            }
            &Cause::Spin { unstarted_groups } => {
                let reading =
                    poll.map(|Poll { what, .. }| format!(", reading {what}")).unwrap_or_default();
                let help = match unstarted_groups {
                    0 => "see that something ends the loop on every path".to_owned(),
                    count => format!(
                        "no group may wait for one that has not started, and {count} have no room to"
                    ),
                };
                (
                    format!(
                        "it loops with no progress{reading}, and so does all else that can run"
                    ),
                    "repeated",
                    poll.and_then(|poll| report.mark(poll.site, "read in every round")),
                    help,
                )
            }
            Cause::Trapped
            | Cause::Asserted(_)
            | Cause::Aborted(_)
            | Cause::NoDoubles
            | Cause::Abandoned => return,
        };
        let is_for_mask = matches!(cause, Cause::Deadlock { is_for_mask: true, .. });
        let (kind, help) = match is_for_mask && report.is_on(FindingKind::BarrierDivergence) {
            true => (FindingKind::BarrierDivergence, MASK_HELP),
            false => (FindingKind::Hang, &*help),
        };
        let fault = Fault { kind, problem: &problem, action, other, help };
        report.add(site, threads, fault);
    }
}
