//! A device's queues, which hold work back until something needs it.
//!
//! Work runs as late as the API allows. So a program that forgets to wait sees stale data every time,
//! where a GPU would nearly always hide the fault. This module only decides what runs next.

mod order;

use std::collections::{BTreeMap, VecDeque};

use coincide_core::backend::DeviceError;

pub use order::{Point, QueueId, Work};

/// The queues of one device, with tasks of the type `T`.
pub struct Queues<T> {
    /// Each queue's latest point, and the events that its next work must wait for.
    ends: BTreeMap<QueueId, (Point, Vec<Work>)>,
    /// The work of each queue that has any.
    pending: BTreeMap<QueueId, VecDeque<Entry<T>>>,
    /// What the host has waited for, which comes before all that it enqueues from now on.
    known_to_host: Point,
    /// Gives queues, work and turns their numbers.
    counter: u64,
}

struct Entry<T> {
    point: Point,
    waits_for: Vec<Work>,
    /// `None` while it runs.
    task: Option<T>,
    /// If it has been suspended, when that was and whether it was stuck.
    suspension: Option<(u64, bool)>,
}

/// A task whose turn it is. It must be given back to [`Queues::end`] or [`Queues::suspend`].
pub struct Turn<T> {
    /// The task.
    pub task: T,
    /// Its place in its queue.
    pub point: Point,
    /// The error of earlier work that it depends on. If there is one, the task should not run.
    pub failure: Option<DeviceError>,
    /// Whether all work that is pending on other queues is ordered after it.
    pub precedes_all: bool,
    /// Whether every other task that could run now is stuck.
    pub are_others_stuck: bool,
}

impl<T> Default for Queues<T> {
    fn default() -> Self {
        let (ends, pending, known_to_host) = Default::default();
        Self { ends, pending, known_to_host, counter: 0 }
    }
}

impl<T> Queues<T> {
    fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    /// Makes a new queue.
    pub fn create(&mut self) -> QueueId {
        let id = self.count();
        self.ends.insert(id, (Point::start_of(id), Vec::new()));
        id
    }

    /// Takes no more work for a queue. Returns its last point.
    pub fn close(&mut self, queue: QueueId) -> Option<Point> {
        self.ends.remove(&queue).map(|(point, _)| point)
    }

    fn end_of(&mut self, queue: QueueId) -> &mut (Point, Vec<Work>) {
        self.ends.get_mut(&queue).expect("a queue is closed only when its handle is dropped")
    }

    /// Adds `task` to a queue, as work with this `tag`. Returns the point after it.
    pub fn enqueue(&mut self, queue: QueueId, task: T, tag: u64) -> Point {
        let (number, known) = (self.count(), std::mem::take(&mut self.known_to_host));
        let (point, waits_for) = self.end_of(queue);
        (point.latest.number, point.latest.tag) = (number, tag);
        point.join(&known);
        let (point, waits_for) = (point.clone(), std::mem::take(waits_for));
        self.known_to_host = known;
        let entry = Entry { point: point.clone(), waits_for, task: Some(task), suspension: None };
        self.pending.entry(queue).or_default().push_back(entry);
        point
    }

    /// Holds a queue's later work back until the work at `event` is done.
    pub fn wait(&mut self, queue: QueueId, event: &Point) {
        let (point, waits_for) = self.end_of(queue);
        point.join(event);
        waits_for.retain(|known| {
            known.queue() != event.latest.queue() || known.number > event.latest.number
        });
        waits_for.push(event.latest.clone());
    }

    /// Notes that the host has seen the work at `event` end.
    pub fn mark_awaited(&mut self, event: &Point) {
        self.known_to_host.join(event);
        for work in std::mem::take(&mut self.known_to_host.others) {
            if self.heads().all(|head| head.point.follows(&work)) {
                work.settle();
            } else {
                self.known_to_host.others.push(work);
            }
        }
    }

    /// Whether the host has seen `work` end.
    pub fn is_awaited(&self, work: &Work) -> bool {
        self.known_to_host.follows(work)
    }

    /// How many tasks have not ended.
    pub fn pending(&self) -> usize {
        self.pending.values().map(VecDeque::len).sum()
    }

    /// A number that is above those of all work so far, and not above that of any later work.
    pub fn now(&self) -> u64 {
        self.counter + 1
    }

    /// Whether all work that was enqueued before [`Queues::now`] gave `time` has ended.
    pub fn are_done_until(&self, time: u64) -> bool {
        self.heads().all(|head| head.point.latest.number >= time)
    }

    fn heads(&self) -> impl Iterator<Item = &Entry<T>> {
        self.pending.values().filter_map(VecDeque::front)
    }

    fn runnable(&self) -> impl Iterator<Item = &Entry<T>> {
        self.heads().filter(|head| head.task.is_some() && head.waits_for.iter().all(Work::is_done))
    }

    /// The oldest task that can run and that `goal` needs; without a goal, all are needed. If all of
    /// those are suspended, every task that can run takes a turn, since any may be what they wait for.
    pub fn next(&mut self, goal: Option<&Point>) -> Option<Turn<T>> {
        let rank = |entry: &&Entry<T>| {
            let is_needed = goal.is_none_or(|goal| goal.follows(&entry.point.latest));
            (entry.suspension.map(|(time, _)| time), !is_needed, entry.point.latest.number)
        };
        let Entry { point, waits_for, .. } = self.runnable().min_by_key(rank)?;
        let (point, is_other) =
            (point.clone(), |entry: &&Entry<T>| entry.point.latest.number != point.latest.number);
        let failure = waits_for.iter().chain([&point.latest]).find_map(Work::failure).cloned();
        let precedes_all = self.heads().all(|head| head.point.follows(&point.latest));
        let are_others_stuck =
            self.runnable().filter(is_other).all(|it| matches!(it.suspension, Some((_, true))));
        let task = self.head_mut(&point).task.take()?;
        Some(Turn { task, point, failure, precedes_all, are_others_stuck })
    }

    fn head_mut(&mut self, point: &Point) -> &mut Entry<T> {
        let entries = self.pending.get_mut(&point.latest.queue());
        entries.and_then(VecDeque::front_mut).expect("a task stays in its queue while it runs")
    }

    /// Gives back the `task` at `point`, which has to wait.
    pub fn suspend(&mut self, point: &Point, task: T, is_stuck: bool) {
        let suspension = Some((self.count(), is_stuck));
        let head = self.head_mut(point);
        (head.task, head.suspension) = (Some(task), suspension);
    }

    /// Notes that the task at `point` has ended. Each suspended task is given to `wake`.
    pub fn end(
        &mut self,
        point: &Point,
        failure: Option<DeviceError>,
        mut wake: impl FnMut(&mut T),
    ) {
        point.latest.end(failure);
        self.pending.retain(|queue, entries| {
            entries.pop_front_if(|_| *queue == point.latest.queue());
            if let Some(Entry { task: Some(task), suspension: Some((_, is_stuck)), .. }) =
                entries.front_mut()
            {
                *is_stuck = false;
                wake(task);
            }
            !entries.is_empty()
        });
    }
}
