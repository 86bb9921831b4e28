//! From the counts of a kernel's blocks to those of its lines.
//!
//! A line may be spread over several blocks, and counts as often as the busiest of them. Each inlined copy
//! and each instantiation is counted on its own, and their counts are added.

use coincide_core::coverage::{Coverage, Kernel, Line};
use coincide_core::device::cpp_names;
use coincide_ptx::is_installed;
use coincide_ptx::program::{Block, Call, Callee, End, Function, LineCopy, Op, Program, Site};
use rustc_hash::FxHashMap;

use super::{BlockKey, Loops, Tallies};

pub fn of(program: &Program, launches: u64, tallies: &Tallies) -> Coverage {
    let (mut coverage, entry) = (Coverage::default(), &program.functions[0]);
    let hidden =
        [has_barrier, has_atomic].map(|has| leading_to(program, has, |callee| !has_lines(callee)));
    for function in program.functions.iter().filter(|function| has_lines(function)) {
        for (((file, number), _), line) in lines_of(program, function, &hidden, tallies) {
            coverage
                .files
                .entry(file.to_owned())
                .or_default()
                .lines
                .entry(number)
                .or_default()
                .add(&line);
        }
    }
    let start =
        entry.blocks.iter().find_map(|block| place(program, block.lines.lines.first()?.site));
    let mut sites = entry.blocks.iter().flat_map(|block| &block.steps).map(|step| step.site);
    let is_of_library =
        sites.find_map(|site| program.paths.locate(site)).is_some_and(|at| is_installed(at.file));
    // Linking with `-rdc` adds the kernels of the device runtime.
    if !is_of_library && !entry.name.starts_with("__nv_") {
        let start = start.map(|(file, line)| (file.to_owned(), line));
        coverage.kernels.insert(cpp_names::short(&entry.name), Kernel { launches, start });
    }
    coverage
}

/// A file and a line.
type Place<'p> = (&'p str, u32);

fn place(program: &Program, site: Site) -> Option<Place<'_>> {
    program.paths.locate(site).filter(|at| !is_installed(at.file)).map(|at| (at.file, at.line))
}

/// The lines of one `function`, each with its inlined copy. `hidden` says which of the program's functions
/// have no lines of their own and lead to a barrier, and which to an atomic.
fn lines_of<'p>(
    program: &'p Program,
    function: &Function,
    [barriers, atomics]: &[Vec<bool>; 2],
    tallies: &Tallies,
) -> FxHashMap<(Place<'p>, u64), Line> {
    let mut lines = FxHashMap::<_, Line>::default();
    let mut change = |site, copy, change: &dyn Fn(&mut Line)| {
        place(program, site)
            .into_iter()
            .for_each(|at| change(lines.entry((at, copy)).or_default()));
    };
    for block in &function.blocks {
        let (key, copy) = (BlockKey::of(&block.end), block.lines.last_copy);
        let count = tallies.blocks.get(&key).copied().unwrap_or(0);
        for &LineCopy { site, copy } in &block.lines.lines {
            change(site, copy, &|line| line.count = line.count.max(count));
        }
        let own_atomics = block.steps.iter().filter(|step| matches!(step.op, Op::Atomic(..)));
        for site in
            own_atomics.map(|step| step.site).chain(calls(block, atomics).then_some(block.end_site))
        {
            change(site, copy, &|line| line.atomic = line.atomic.max(Some(count > 0)));
        }
        if has_barrier(block) || calls(block, barriers) {
            change(block.end_site, copy, &|line| line.barrier = line.barrier.max(Some(count > 0)));
        }
        if let Some(is_repeated) = tallies.loops.have_repeated(key) {
            change(block.end_site, copy, &|line| {
                line.repeated = line.repeated.max(Some(is_repeated))
            });
        }
        if let (&End::Branch { if_true, if_false, .. }, true) =
            (&block.end, block.lines.has_own_branch)
        {
            let ways =
                [if_true, if_false].map(|next| [key, BlockKey::of(&function.blocks[next].end)]);
            let counts = ways.map(|way| tallies.ways.get(&way).copied().unwrap_or(0));
            change(block.end_site, copy, &|line| line.branches.push(counts));
        }
    }
    lines
}

/// Adds the loops of `program` that have a barrier, or a call that leads to one.
pub fn add_loops(program: &Program, loops: &mut Loops) {
    let barriers = leading_to(program, has_barrier, |_| true);
    for function in &program.functions {
        loops.add(function, |block| has_barrier(block) || calls(block, &barriers));
    }
}

fn has_lines(function: &Function) -> bool {
    function.blocks.iter().any(|block| !block.lines.lines.is_empty())
}

fn has_barrier(block: &Block) -> bool {
    matches!(block.end, End::Barrier(..))
}

fn has_atomic(block: &Block) -> bool {
    block.steps.iter().any(|step| matches!(step.op, Op::Atomic(..)))
}

/// Whether `block` calls one of the `chosen` functions.
fn calls(block: &Block, chosen: &[bool]) -> bool {
    matches!(block.end, End::Call(Call { callee: Callee::Function(index), .. }, _) if chosen[index])
}

/// For each function, whether it `may_count` and leads to a block that `has` something.
fn leading_to(
    program: &Program,
    has: fn(&Block) -> bool,
    may_count: fn(&Function) -> bool,
) -> Vec<bool> {
    let mut chosen = vec![false; program.functions.len()];
    loop {
        let leads = |function: &Function| {
            may_count(function)
                && function.blocks.iter().any(|block| has(block) || calls(block, &chosen))
        };
        let next = Vec::from_iter(program.functions.iter().map(leads));
        if next == chosen {
            return chosen;
        }
        chosen = next;
    }
}
