//! Links one to three modules and decodes every kernel. Each is refused with a place, or else
//! becomes a program that the engine can index without checking.

#![no_main]

mod invariants;
mod mutator;

use coincide_ptx::program::{Contraction, EarlyExit, Modes};
use coincide_ptx::{LoadError, ModuleText, Outline, decode};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

const MAX_MODULES: usize = 3;

fuzz_target!(|input: &[u8]| {
    let Some((&choice, text)) = input.split_last() else { return };
    let modules = modules(&String::from_utf8_lossy(text), choice < 224);
    let outline = match Outline::link(&modules, modes(choice)) {
        Ok(outline) => outline,
        Err(error) => return check_error(&error, &modules),
    };
    invariants::check_outline(&outline);
    for (index, _) in outline.kernels() {
        match decode(&outline, index) {
            Ok(program) => invariants::check_program(&outline, &program),
            Err(error) => check_error(&error, &modules),
        }
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutator::mutate(data, size, max_size, seed)
});

/// Each `.version` after the first starts a module, so PTX files that are joined make an input.
fn modules(text: &str, have_paths: bool) -> Vec<ModuleText> {
    let later = text.match_indices(".version").map(|(start, _)| start).skip(1);
    let bounds =
        Vec::from_iter([0].into_iter().chain(later.take(MAX_MODULES - 1)).chain([text.len()]));
    let module = |(index, bounds): (usize, &[usize])| ModuleText {
        path: have_paths.then(|| format!("{index}.ptx")),
        text: text[bounds[0]..bounds[1]].into(),
    };
    bounds.windows(2).enumerate().map(module).collect()
}

fn modes(choice: u8) -> Modes {
    let rest = usize::from(choice >> 4);
    Modes {
        flushes_denormals: choice & 1 != 0,
        lacks_doubles: choice & 2 != 0,
        has_nvidia_limits: choice & 2 == 0,
        prints_single_precision: choice & 4 != 0,
        approximates_division: choice & 8 != 0,
        contraction: [None, Some(Contraction::Left), Some(Contraction::Right)][rest % 3],
        early_exit: [EarlyExit::Forbidden, EarlyExit::Allowed, EarlyExit::AllowedAsWritten]
            [rest / 3 % 3],
        marks_restrict: rest % 2 == 1,
        nudges: (rest % 7 == 6).then_some(choice.into()),
        has_open_maths: rest > 7,
        expects_non_finite: false,
        records_lines: rest % 4 == 3,
        splits_at_stores: rest % 5 == 4,
    }
}

/// An error starts with the path of a module, if they have paths, and with one of its lines.
fn check_error(error: &LoadError, modules: &[ModuleText]) {
    let message = error.to_string();
    let names_a_line = |module: &ModuleText| {
        let rest = message.strip_prefix(module.path.as_ref()?)?.strip_prefix(':')?;
        let line: usize = rest.split([':', ' ']).next()?.parse().ok()?;
        (1..=module.text.split('\n').count()).contains(&line).then_some(())
    };
    assert!(
        modules[0].path.is_none() || modules.iter().find_map(names_a_line).is_some(),
        "{message}"
    );
}
