//! Makes the long names of C++ templates and lambdas readable.

const BRIEF_NAME_BYTES: usize = 100;

/// A C++ `name` for a message. It has no parameter lists, and no namespaces that hold a library's version. If it
/// is long, its template arguments lose their scopes, and only as many levels of them are kept as fit.
pub fn brief(name: &str) -> String {
    let is_version = |scope: &&str| {
        ["CUB_", "THRUST_", "_V_", "__4"].iter().any(|start| scope.starts_with(start))
    };
    let name = Vec::from_iter(name.split("::").filter(|scope| !is_version(scope))).join("::");
    let name = without_parameters(&name);
    let name = if name.len() > BRIEF_NAME_BYTES { without_inner_scopes(&name) } else { name };
    let to_level = |levels: usize| {
        let (mut depth, mut kept) = (0_usize, String::new());
        for character in name.chars() {
            depth = depth.saturating_sub(usize::from(character == '>'));
            kept.extend((depth <= levels).then_some(character));
            depth += usize::from(character == '<');
            kept += if character == '<' && depth == levels + 1 { "..." } else { "" };
        }
        kept
    };
    // In alpaka and its like, the first argument is the user's own kernel.
    let first_only = to_level(1).split_once(", ").map(|(first, _)| format!("{first}, ...>"));
    let mut choices = [usize::MAX - 1, 2, 1]
        .map(to_level)
        .into_iter()
        .chain(first_only.filter(|_| name.ends_with('>')));
    choices.find(|it| it.len() <= BRIEF_NAME_BYTES).unwrap_or_else(|| to_level(0))
}

/// Turns `run(int)::{lambda(float)#2}` into `run::lambda#2`. The first lambda of a function needs no number.
fn without_parameters(name: &str) -> String {
    let (mut depth, mut kept) = (0_usize, String::new());
    for character in name.replace("operator()", "operator").chars() {
        depth += usize::from(character == '(');
        kept.extend((depth == 0 && !"{}".contains(character)).then_some(character));
        depth = depth.saturating_sub(usize::from(character == ')'));
    }
    let pieces = kept.split("#1").map(|piece| {
        if piece.starts_with(|next: char| next.is_ascii_digit()) {
            ["#1", piece]
        } else {
            ["", piece]
        }
    });
    String::from_iter(pieces.flatten())
        .replace(" const::", "::")
        .replace("::operator::", "::")
        .replace("::operator<", "<")
}

/// Drops the namespaces of the template arguments. A lambda keeps the function that it is in.
fn without_inner_scopes(name: &str) -> String {
    let Some((outer, arguments)) = name.split_once('<') else { return name.into() };
    let is_in_name = |next: char| next.is_alphanumeric() || "_:#".contains(next);
    let unscoped = arguments.split_inclusive(|next| !is_in_name(next)).map(|piece| {
        let owner = piece.find("::lambda").unwrap_or(piece.len());
        piece[..owner]
            .rfind("::")
            .filter(|_| !piece.starts_with("::"))
            .map_or(piece, |at| &piece[at + 2..])
    });
    format!("{outer}<{}", String::from_iter(unscoped))
}

#[cfg(test)]
mod tests {
    use super::brief;

    #[test]
    fn a_long_name_loses_its_inner_template_arguments_and_a_short_one_nothing() {
        let long =
            format!("cub::CUB_300001_SM_800::scan<policy<{}>, int>::run", "long, ".repeat(20));
        assert_eq!(brief(&long), "cub::scan<policy<...>, int>::run");
        assert_eq!(brief(&format!("run<mine::Fit{}>", ", int*".repeat(30))), "run<Fit, ...>");
        assert_eq!(brief("ns::scan<pair<int, a<b> > >"), "ns::scan<pair<int, a<b> > >");
    }

    #[test]
    fn a_lambda_is_named_after_its_function_and_outlasts_the_scopes_round_it() {
        assert_eq!(brief("each<run(int)::{lambda(float)#12}>"), "each<run::lambda#12>");
        let device =
            "lib::detail::Device<std::integral_constant<unsigned long, 3ul>, unsigned long>";
        let long = format!(
            "lib::launch<{device}, tests::Sum::operator()<{device} >()::{{lambda({device} const&)#1}}>"
        );
        assert_eq!(
            brief(&long),
            "lib::launch<Device<integral_constant<...>, unsigned long>, Sum<Device<...> >::lambda>"
        );
    }
}
