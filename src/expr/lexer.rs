//! Cuts SQL text into tokens.

use crate::document::number::json_number_bytes;

#[derive(Debug, Clone, PartialEq)]
pub struct SyntaxError {
    /// A byte offset into the text.
    pub at: usize,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Word,
    /// A name in double quotes or backticks.
    Quoted,
    Text,
    Number,
    Symbol,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'t> {
    pub class: Class,
    pub text: &'t str,
    pub at: usize,
}

impl Token<'_> {
    /// The text without its quotes.
    pub fn content(&self) -> String {
        if !matches!(self.class, Class::Quoted | Class::Text) {
            return self.text.into();
        }
        let quote = &self.text[..1];
        self.text[1..self.text.len() - 1].replace(&quote.repeat(2), quote)
    }
}

fn word_bytes(text: &str) -> usize {
    if !text.starts_with(|c: char| c.is_alphabetic() || "_@#$".contains(c)) {
        return 0;
    }
    let is_prefix_mark =
        |at: usize| text[at + 1..].starts_with(|c: char| c.is_alphabetic() || c == '_') && !text[..at].ends_with(':');
    let ends = |&(at, c): &(usize, char)| !(c.is_alphanumeric() || c == '_' || (c == ':' && is_prefix_mark(at)));
    text.char_indices().skip(1).find(ends).map_or(text.len(), |end| end.0)
}

pub fn is_bare_name(name: &str) -> bool {
    !name.is_empty() && word_bytes(name) == name.len()
}

/// The length of the quoted text that `text` starts with; a doubled quote stands for itself.
pub(super) fn quoted_bytes(text: &str) -> Option<usize> {
    let quote = text.chars().next()?;
    let mut end = 1;
    loop {
        end += text[end..].find(quote)? + 1;
        if !text[end..].starts_with(quote) {
            return Some(end);
        }
        end += 1;
    }
}

/// Whether the next word is a member's or a variable's name, which a colon ends, though elsewhere `a:b` is one name.
fn awaits_label(tokens: &[Token], open: &[char]) -> bool {
    let is_lambda =
        |comma: &Token, word: &Token| matches!(comma.text, "," | "(") && word.text.eq_ignore_ascii_case("lambda");
    match tokens {
        [.., last] if open.last() == Some(&'{') => matches!(last.text, "{" | ","),
        [.., comma, word] if is_lambda(comma, word) => !open.is_empty(),
        [.., comma, word, name, last] => is_lambda(comma, word) && name.class == Class::Word && last.text == ",",
        _ => false,
    }
}

pub fn tokens(source: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    const PAIRS: [&str; 7] = ["<=", ">=", "<>", "!=", "==", "||", "::"];
    /// The longest first.
    const OWN_SYMBOLS: [&str; 9] = ["->>", "!~*", "->", "=>", ":=", "!~", "~*", "**", "//"];
    let (mut tokens, mut rest, mut open) = (Vec::new(), source, Vec::new());
    // A view's query is in the store's SQL, which has other symbols and numbers.
    let mut is_foreign = false;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let at = source.len() - rest.len();
        let fail = |message: String| SyntaxError { at, message };
        let Some(first) = rest.chars().next() else {
            tokens.push(Token { class: Class::End, text: "", at: source.trim_end().len() });
            return Ok(tokens);
        };
        if rest.starts_with("--") {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            continue;
        }
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| fail("this comment is never closed".into()))?.1;
            continue;
        }
        let (class, length) = match first {
            '\'' | '"' | '`' => {
                let length = quoted_bytes(rest).ok_or_else(|| fail(format!("this {first} is never closed")))?;
                (if first == '\'' { Class::Text } else { Class::Quoted }, length)
            }
            '0'..='9' if is_foreign => (Class::Number, rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())),
            '0'..='9' => {
                let length = json_number_bytes(rest.as_bytes());
                (
                    Class::Number,
                    length.ok_or_else(|| fail("this is not a number; text goes in 'single quotes'".into()))?,
                )
            }
            _ if let length @ 1.. = word_bytes(rest) => {
                (Class::Word, rest[..length].find(':').filter(|_| awaits_label(&tokens, &open)).unwrap_or(length))
            }
            _ if is_foreign && !PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Class::Symbol, first.len_utf8()),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Class::Symbol, 2),
            _ if let Some(symbol) = OWN_SYMBOLS.iter().find(|it| rest.starts_with(**it)) => {
                (Class::Symbol, symbol.len())
            }
            '&' if rest.starts_with("&&") => return Err(fail("write AND, not &&".into())),
            _ if "()[]{},.:;+-*/%^~&|<>=".contains(first) => (Class::Symbol, 1),
            '!' => return Err(fail("write NOT, not !".into())),
            _ => {
                return Err(fail(format!(
                    "unexpected '{first}'; a name with such a character goes in \"double quotes\""
                )));
            }
        };
        tokens.push(Token { class, text: &rest[..length], at });
        match first {
            '(' | '[' | '{' => open.push(first),
            ')' | ']' | '}' => _ = open.pop(),
            _ => {}
        }
        let starts_view =
            |a: &Token, b: &Token| a.text.eq_ignore_ascii_case("CREATE") && b.text.eq_ignore_ascii_case("MATERIALIZED");
        is_foreign = first != ';' && (is_foreign || matches!(&tokens[..], [.., a, b] if starts_view(a, b)));
        rest = &rest[length..];
    }
}
