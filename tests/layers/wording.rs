//! Checks that only the front ends spell flags. Everything below them names a `Setting`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::path::Path;

/// The folders that read flags, or write commands for the user to run.
const FRONT_ENDS: [&str; 5] = ["python", "cli", "flags", "bench", "survey"];
/// Of cargo and mongodump.
const OTHER_PROGRAMS_FLAGS: [&str; 2] = ["--features", "--archive"];

fn has_flag(literal: &str) -> bool {
    let is_flag = |word: &str| {
        let is_long =
            word.strip_prefix("--").is_some_and(|name| name.starts_with(|c: char| c.is_lowercase() || c == '{'));
        (is_long || word == "-o") && !OTHER_PROGRAMS_FLAGS.contains(&word)
    };
    literal.split(|c: char| c.is_whitespace() || "\"'`(),;".contains(c)).any(is_flag)
}

/// The literals that have a flag in them, outside comments and unit tests.
fn flag_literals(tokens: TokenStream) -> Vec<String> {
    let (mut found, mut tokens, mut is_test) = (Vec::new(), tokens.into_iter(), false);
    while let Some(token) = tokens.next() {
        match token {
            // A doc comment is an attribute too.
            TokenTree::Punct(mark) if mark.as_char() == '#' => {
                let attribute = tokens.find(|token| matches!(token, TokenTree::Group(_)));
                is_test |= attribute.is_some_and(|attribute| attribute.to_string().replace(' ', "") == "[cfg(test)]");
            }
            TokenTree::Punct(mark) if mark.as_char() == ';' => is_test = false,
            TokenTree::Group(group) if is_test => is_test = group.delimiter() != Delimiter::Brace,
            TokenTree::Group(group) => found.extend(flag_literals(group.stream())),
            TokenTree::Literal(literal) => found.extend(Some(literal.to_string()).filter(|text| has_flag(text))),
            _ => {}
        }
    }
    found
}

#[test]
fn no_text_below_the_front_ends_has_a_flag() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = glob::glob(&format!("{}/**/*.rs", glob::Pattern::escape(&src.to_string_lossy()))).unwrap();
    let is_below = |file: &Path| !FRONT_ENDS.iter().any(|folder| file.starts_with(src.join(folder)));
    let files: Vec<_> =
        files.map(Result::unwrap).filter(|file| is_below(file) && !file.ends_with("tests.rs")).collect();
    assert!(files.len() > 100, "only {} files were found", files.len());
    let mut faults = Vec::new();
    for file in files {
        let literals = flag_literals(std::fs::read_to_string(&file).unwrap().parse().unwrap());
        faults.extend(literals.iter().map(|literal| format!("{}: {literal}", file.display())));
    }
    assert!(faults.is_empty(), "use message! with a Setting in place of these flags:\n{}", faults.join("\n"));
}

#[test]
fn a_flag_is_found_in_any_literal_but_not_in_comments_or_tests() {
    let code = r#"
        /// See `--time`.
        #[cfg(test)] mod other;
        fn f() { bail!("raise (--retry-for)"); g("--{role}-time", "give -o FILE", "<!--x-->", "--", "with --features x"); }
        #[cfg(test)] mod tests { const A: &str = "--on"; }
        const B: &str = "see --keep";"#;
    let expected = ["raise (--retry-for)", "--{role}-time", "give -o FILE", "see --keep"];
    assert_eq!(flag_literals(code.parse().unwrap()), expected.map(|text| format!("\"{text}\"")));
}
