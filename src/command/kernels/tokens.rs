//! As much of C's preprocessor as it takes to read signatures on a machine with no compiler.

use std::collections::HashMap;

struct Macro {
    /// `None` for a macro that takes no parentheses.
    parameters: Option<Vec<String>>,
    body: Vec<String>,
}

type Macros = HashMap<String, Macro>;

/// The tokens of `text`, with its macros expanded.
///
/// # Errors
/// A directive whose effect depends on the compiler or on other files.
pub fn preprocess(text: &str) -> Result<Vec<String>, String> {
    let (mut macros, mut expanded, mut waiting) = (Macros::new(), Vec::new(), Vec::new());
    for line in without_comments(&text.replace("\\\r\n", "").replace("\\\n", "")).lines() {
        let Some(directive) = line.trim_start().strip_prefix('#') else {
            waiting.extend(split(line));
            continue;
        };
        expanded.extend(expand(&std::mem::take(&mut waiting), &macros, &[]));
        match &split(directive)[..] {
            [word, name, rest @ ..] if word == "define" => {
                let after_name = directive.trim_start()[word.len()..].trim_start();
                let has_parameters = after_name[name.len()..].starts_with('(');
                macros.insert(name.clone(), definition(rest, has_parameters));
            }
            [word, name] if word == "undef" => drop(macros.remove(name)),
            [word, ..] if word != "line" && word != "pragma" => {
                return Err(format!("only a compiler can follow its `#{word}`"));
            }
            _ => {}
        }
    }
    expanded.extend(expand(&waiting, &macros, &[]));
    Ok(expanded)
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_in_word)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// What is inside the bracket that starts `tokens`, and what follows its partner.
pub fn bracketed(tokens: &[String]) -> (&[String], &[String]) {
    let close = outermost(tokens).next().unwrap_or(tokens.len());
    (tokens.get(1..close).unwrap_or_default(), tokens.get(close + 1..).unwrap_or_default())
}

/// The pieces between the separators that are in no bracket.
pub fn pieces<'a>(tokens: &'a [String], separator: &str) -> Vec<&'a [String]> {
    let cuts = outermost(tokens).filter(|&at| tokens[at] == separator).chain([tokens.len()]);
    let mut start = 0;
    cuts.map(|cut| &tokens[std::mem::replace(&mut start, cut + 1)..cut]).collect()
}

/// The positions of the tokens after which no bracket is open.
fn outermost(tokens: &[String]) -> impl Iterator<Item = usize> {
    let mut depth = 0_isize;
    (0..tokens.len()).filter(move |&at| {
        match tokens[at].as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

/// The length of the word, literal, comment or other character that starts `text`.
fn first_length(text: &str) -> usize {
    let end = match text.chars().next() {
        _ if text.starts_with("//") => text.find('\n'),
        _ if text.starts_with("/*") => text[2..].find("*/").map(|at| at + 4),
        _ if text.starts_with("##") => Some(2),
        Some(quote @ ('"' | '\'')) => {
            let mut is_escaped = false;
            let closes = |letter| {
                let was_escaped = is_escaped;
                is_escaped = letter == '\\' && !was_escaped;
                letter == quote && !was_escaped
            };
            text[1..].find(closes).map(|at| at + 2)
        }
        Some(letter) if is_in_word(letter) => text.find(|letter| !is_in_word(letter)),
        other => other.map(char::len_utf8),
    };
    end.unwrap_or(text.len())
}

fn lexemes(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first;
        (first, text) = text.split_at(first_length(text));
        Some(first).filter(|first| !first.is_empty())
    })
}

fn without_comments(text: &str) -> String {
    let is_comment = |lexeme: &str| lexeme.starts_with("//") || lexeme.starts_with("/*");
    lexemes(text).map(|lexeme| if is_comment(lexeme) { " " } else { lexeme }).collect()
}

fn split(line: &str) -> Vec<String> {
    lexemes(line).filter(|lexeme| !lexeme.trim().is_empty()).map(str::to_owned).collect()
}

fn definition(after_name: &[String], has_parameters: bool) -> Macro {
    if !has_parameters {
        return Macro { parameters: None, body: after_name.to_vec() };
    }
    let (list, body) = bracketed(after_name);
    let parameters = list.iter().filter(|token| is_word(token)).cloned().collect();
    Macro { parameters: Some(parameters), body: body.to_vec() }
}

/// `active` are the macros that are being expanded, which do not expand again.
fn expand(mut tokens: &[String], macros: &Macros, active: &[&str]) -> Vec<String> {
    let mut expanded = Vec::new();
    while let [token, rest @ ..] = tokens {
        tokens = rest;
        let body = match macros.get(token).filter(|_| !active.contains(&token.as_str())) {
            Some(Macro { parameters: None, body }) => body.clone(),
            Some(Macro { parameters: Some(parameters), body })
                if rest.first().is_some_and(|next| next == "(") =>
            {
                let arguments;
                (arguments, tokens) = bracketed(rest);
                let arguments = pieces(arguments, ",").into_iter();
                let arguments = arguments.map(|argument| expand(argument, macros, active));
                substitute(body, &parameters.iter().zip(arguments).collect())
            }
            _ => {
                expanded.push(token.clone());
                continue;
            }
        };
        expanded.extend(expand(&body, macros, &[active, &[token.as_str()]].concat()));
    }
    expanded
}

fn substitute(body: &[String], arguments: &HashMap<&String, Vec<String>>) -> Vec<String> {
    let replaced = body
        .iter()
        .flat_map(|token| arguments.get(token).map_or(std::slice::from_ref(token), |all| all));
    let (mut pasted, mut is_pasting) = (Vec::<String>::new(), false);
    for token in replaced {
        match pasted.last_mut() {
            _ if token == "##" => {}
            Some(last) if is_pasting => *last += token,
            _ => pasted.push(token.clone()),
        }
        is_pasting = token == "##";
    }
    pasted
}
