//! What the work-items of a group share: local memory, barriers and the collectives.

use coincide_chains::probes::{ARRAY_WORDS, HEAD_WORDS, STRIDE};
use coincide_core::args;
use coincide_core::backend::{Arg, Parameter};
use coincide_core::chain::RunOptions;

use super::evidence::Expected;
use super::launches::advanced;
use super::rig::SizedKernel;
use super::{Rig, Tested};

/// Enough groups for several to share a compute unit, where that costs little.
fn group_count(rig: &Rig<'_>) -> usize {
    rig.amount(3, 301)
}

pub fn local_memory(rig: &mut Rig<'_>) -> Tested {
    reverse_blocks(rig, "reverse_in_arrays", None)?;
    // The size is the launch's, and not that of the kernel's first one.
    reverse_blocks(rig, "reverse_in_argument", Some(HEAD_WORDS + 101))?;
    reverse_blocks(rig, "reverse_in_argument", Some(3000))
}

fn reverse_blocks(rig: &mut Rig<'_>, name: &str, asked: Option<usize>) -> Tested {
    let (kernel, groups) = (rig.kernel(name)?, group_count(rig));
    let block = asked.unwrap_or(ARRAY_WORDS);
    let input: Vec<u32> = rig.random(groups * block);
    let (from, to) = (rig.buffer("from", &input)?, rig.output::<u32>("to", input.len())?);
    let mut launch = kernel.over(kernel.items(groups), args![from, to]);
    if asked.is_some() {
        launch.args.push(Arg::from(&(block as u32)));
        let bytes = 4 * (block - HEAD_WORDS);
        match kernel.kernel.info().parameters.last() {
            Some(Parameter::Local) => launch.args.push(Arg::Local(bytes)),
            _ => launch.shared_bytes = bytes,
        }
    }
    rig.queue.launch(&kernel.kernel, launch)?;

    let (actual, mut expected) = (rig.read::<u32>(&to)?, input.clone());
    expected.chunks_mut(block).for_each(<[u32]>::reverse);
    Expected::new(&expected).over(rig.poison()).check(&actual, |at| {
        let (group, word) = (at / block, block - 1 - at % block);
        let stray = input.iter().position(|stored| *stored == actual[at]).map(|source| {
            format!(", holds what group {} stored as word {}", source / block, source % block)
        });
        format!("in `{name}`, local word {word} of {block} in group {group}, read after a barrier")
            + &stray.unwrap_or_default()
    })
}

pub fn barriers(rig: &mut Rig<'_>) -> Tested {
    barriers_in_a_loop(rig)?;
    barriers_in_branches(rig)
}

fn barriers_in_a_loop(rig: &mut Rig<'_>) -> Tested {
    const ROUNDS: usize = 4;
    // Each further group takes one more turn.
    let (kernel, groups) = (rig.kernel("barriers_in_a_loop")?, rig.amount(3, 23));
    let (size, input) = (kernel.items(1), rig.random::<u32>(kernel.items(groups)));
    let words = rig.buffer("words", &input)?;
    kernel.run(&rig.queue, input.len(), args![words, kernel.size, ROUNDS as u32])?;

    let turn = |ring: Vec<u32>, turn: usize| {
        let step = |item: usize| ring[(item + 1 + 37 * turn) % size];
        (0..size).map(|item| ring[item].wrapping_mul(STRIDE).wrapping_add(step(item))).collect()
    };
    let rings = input.chunks(size).zip(ROUNDS..);
    let expected: Vec<u32> =
        rings.flat_map(|(ring, turns)| (0..turns).fold(ring.to_vec(), turn)).collect();
    Expected::new(&expected).suspect(&input, "its input").check(&rig.read(&words)?, |at| {
        let (item, group) = (at % size, at / size);
        format!(
            "work-item {item} of group {group}, after {} turns of a loop with barriers",
            ROUNDS + group
        )
    })
}

fn barriers_in_branches(rig: &mut Rig<'_>) -> Tested {
    const ROUTES: [&str; 3] =
        ["no barrier", "a barrier on local memory", "a barrier on global memory"];
    let (kernel, groups) = (rig.kernel("barriers_in_branches")?, rig.amount(6, 301));
    let (size, input) = (kernel.items(1), rig.random::<u32>(kernel.items(groups)));
    let routes: Vec<u32> = (0..groups as u32).map(|group| group % 3).collect();
    let (words, passed) = (rig.buffer("words", &input)?, rig.output::<u32>("passed", input.len())?);
    let args = args![words, kernel.size, rig.buffer("routes", &routes)?, passed];
    kernel.run(&rig.queue, input.len(), args)?;

    let own: Vec<u32> = input.iter().map(|&word| advanced(&[word], word % 8, 1)[0]).collect();
    let source = |at: usize| match at / size % 3 {
        1 => size - 1 - at % size,
        2 => (at + 1) % size,
        _ => at % size,
    };
    let expected: Vec<u32> = (0..own.len()).map(|at| own[at - at % size + source(at)]).collect();
    Expected::new(&expected)
        .suspect(&own, "its own word")
        .suspect(&vec![rig.poison(); own.len()], "what was there before that was written")
        .check(&rig.read(&words)?, |at| {
            let (item, group, source) = (at % size, at / size, source(at));
            let route = ROUTES[group % 3];
            format!("work-item {item} of group {group}, given the word of {source} in a branch with {route}")
        })
}

/// Tries each of `sizes` that the device declares, which must include the first.
pub fn collectives(rig: &mut Rig<'_>) -> Tested {
    let kernel = rig.kernel("run_collectives")?.kernel;
    let most = kernel.info().max_group_size.min(rig.device().info().max_group_size[0]);
    let mut sizes = RunOptions::GROUP_SIZES.into_iter().filter(|&size| size <= most);
    sizes.try_for_each(|size| collectives_in(rig, &SizedKernel { kernel: kernel.clone(), size }))
}

fn collectives_in(rig: &mut Rig<'_>, kernel: &SizedKernel) -> Tested {
    const NAMES: [&str; 3] =
        ["`group_prefix_sum().before`", "`group_prefix_sum().total`", "`group_sum()`"];
    let (size, input) = (kernel.items(1), rig.random::<u32>(kernel.items(rig.amount(2, 23))));
    let (values, sums) =
        (rig.buffer("values", &input)?, rig.output::<u32>("sums", 3 * input.len())?);
    kernel.run(&rig.queue, input.len(), args![values, kernel.size, sums])?;

    let (mut expected, mut inclusive) = (Vec::new(), Vec::new());
    for group in input.chunks(size) {
        let wide = || group.iter().copied().map(u128::from);
        let total = wide().sum::<u128>() as u32;
        let squares = wide().map(|value| value * value).sum::<u128>() as u32;
        let mut before = 0;
        for value in wide() {
            expected.extend([before as u32, total, squares]);
            before += value;
            inclusive.extend([before as u32, total, squares]);
        }
    }
    Expected::new(&expected)
        .suspect(&inclusive, "the sum with the work-item's own value")
        .over(rig.poison())
        .check(&rig.read(&sums)?, |at| {
            let (name, item, group) = (NAMES[at % 3], at / 3 % size, at / 3 / size);
            format!("{name} for work-item {item} of {size} in group {group}")
        })
}
