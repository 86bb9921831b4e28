//! Puts findings into the words of the program's own API.

use coincide_core::backend::Finding;

/// A family of APIs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// CUDA's runtime API and driver API.
    Cuda,
    /// OpenCL.
    OpenCl,
}

/// The checks speak as OpenCL does.
pub(crate) fn in_cuda_terms(mut finding: Finding) -> Finding {
    let labels = finding.marks.iter_mut().map(|mark| &mut mark.label);
    labels
        .chain(&mut finding.help)
        .chain([&mut finding.message])
        .for_each(|text| *text = cuda_terms(text));
    finding
}

/// Replaces whole words, and none of the user's own names, which stand in backticks.
pub fn cuda_terms(text: &str) -> String {
    const TERMS: [(&str, &str); 5] = [
        ("work-item", "thread"),
        ("sub-group", "warp"),
        ("group", "block"),
        ("queue", "stream"),
        ("local", "shared"),
    ];
    let word = |word: &str| {
        let translated = TERMS.into_iter().find_map(|(theirs, ours)| {
            let ending = word.strip_prefix(theirs)?;
            ["", "s", "'s"]
                .contains(&ending.trim_end_matches([',', ';', ':', ')']))
                .then(|| format!("{ours}{ending}"))
        });
        translated.unwrap_or_else(|| word.to_owned())
    };
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => Vec::from_iter(piece.split(' ').map(word)).join(" "),
        _ => piece.to_owned(),
    };
    Vec::from_iter(text.split('`').enumerate().map(piece)).join("`")
}

#[cfg(test)]
mod tests {
    use super::cuda_terms;

    #[test]
    fn terms_change_and_names_and_paths_do_not() {
        assert_eq!(
            cuda_terms(
                "queue.cu:3: in `group`, work-item 1 of group 2: it reads local `queue[1]` on another queue, too"
            ),
            "queue.cu:3: in `group`, thread 1 of block 2: it reads shared `queue[1]` on another stream, too"
        );
    }
}
