//! Which queue each launch is in, and what it waits for.

use coincide_formats::InputError;
use coincide_formats::names::unknown_name;
use coincide_formats::yaml::KeyPath;
use indexmap::{IndexMap, IndexSet};

use super::definition::Launch;

const MAX_QUEUES: usize = 32;

/// The place of a launch among the others.
pub struct Order {
    /// The index of its queue.
    pub queue: usize,
    /// The indices of the earlier launches that it waits for.
    pub after: Vec<usize>,
}

/// That of each of `launches`, which are the list at `place`.
pub fn of_all(launches: &[Launch], place: &KeyPath<'_>) -> Result<Vec<Order>, InputError> {
    let queues = IndexSet::<_>::from_iter(launches.iter().map(Launch::queue_name));
    if queues.len() > MAX_QUEUES {
        return Err(place.error(format!("they may use at most {MAX_QUEUES} queues")));
    }
    // A queue's name stands for its latest launch so far.
    let (mut named, mut orders) = (IndexMap::<&str, usize>::new(), Vec::new());
    for (index, launch) in launches.iter().enumerate() {
        let place = place.index(index);
        let earlier = |(position, name): (usize, &String)| {
            named.get(&**name).copied().ok_or_else(|| {
                let known = Vec::from_iter(named.keys().copied());
                let problem = match known.is_empty() {
                    true => "the first launch has nothing to wait for".to_owned(),
                    false => unknown_name("earlier launch or queue", name, &known).to_string(),
                };
                place.key("after").index(position).error(problem)
            })
        };
        let after = launch.after.0.iter().enumerate().map(earlier).collect::<Result<_, _>>()?;
        if let Some(name) = launch.name.as_deref()
            && (queues.contains(name) || named.insert(name, index).is_some())
        {
            return Err(place.key("name").error("a queue or another launch has this name too"));
        }
        named.insert(launch.queue_name(), index);
        orders.push(Order { queue: queues.get_index_of(launch.queue_name()).unwrap_or(0), after });
    }
    Ok(orders)
}
