//! Tells a title that somebody gave a branch from one that ROOT made of the branch's layout.

/// The letters that name a type in a leaf list, as in `x/F`.
const TYPE_CODES: &str = "BbCDdFfGgIiLlOSs";

/// Whether `title` only repeats the name of the branch, or lists its leaves. Each leaf is given by
/// its own name and title.
pub fn is_generated(title: &str, branch: &str, leaves: &[[&str; 2]]) -> bool {
    let declares = |(part, [name, leaf_title]): (&str, &[&str; 2])| {
        let declared = without_type(part);
        let stem = without_sizes(declared);
        is_end_of(stem, without_sizes(name))
            && (stem == declared || leaf_title.starts_with(declared))
    };
    let parts = title.split(':');
    title.is_empty()
        || is_end_of(title, branch)
        || parts.clone().count() == leaves.len() && parts.zip(leaves).all(declares)
}

/// Whether `name` is `path`, or the member that it ends with.
fn is_end_of(name: &str, path: &str) -> bool {
    path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn without_sizes(text: &str) -> &str {
    text.split_once('[').map_or(text, |(start, _)| start)
}

fn without_type(part: &str) -> &str {
    // Only the packed floats have a range behind their letter, as in `x/f[0,1,8]`.
    let is_type = |code: &str| {
        let has_range = (code.starts_with("f[") || code.starts_with("d[")) && code.ends_with(']');
        has_range || code.len() == 1 && TYPE_CODES.contains(code)
    };
    part.rsplit_once('/').filter(|(_, code)| is_type(code)).map_or(part, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_list_is_generated_and_a_description_is_not() {
        for (title, branch, leaves, expected) in [
            ("x/F", "x", &[["x", "x"]][..], true),
            ("x[n]/F", "x", &[["x", "x[n]"]], true),
            ("x/f[0,1,8]", "x", &[["x", "f[0,1,8]"]], true),
            ("ez/F:run/I", "record", &[["ez", "ez"], ["run", "run"]], true),
            ("fPx[all_]", "all.fPx", &[["all.fPx", "fPx[all_]"]], true),
            ("all_", "all", &[["all_", "all_"]], true),
            ("event.", "event.", &[], true),
            ("pt", "Muon_pt", &[["Muon_pt", "Muon_pt"]], false),
            ("pt[GeV]", "pt", &[["pt", "pt"]], false),
            ("E/p", "E", &[["E", "E"]], false),
            ("dE/d", "ratio", &[["ratio", "ratio"]], false),
            ("x: in cm", "x", &[["x", "x"]], false),
        ] {
            assert_eq!(is_generated(title, branch, leaves), expected, "{title}");
        }
    }
}
