//! The little that can be told of a query from its tokens alone.

use crate::expr::{Class, Parsed, Token};
use crate::sql::refuse;
use crate::sql::syntax::Name;

/// In either store, a table's name comes after one of these.
const BEFORE_TABLE: [&str; 10] = ["FROM", "JOIN", "IN", "TABLE", "ONLY", "LATERAL", ",", "(", "[", "."];

/// Every name that may be a table's, and some that are not.
pub fn possible_tables(tokens: &[Token]) -> Vec<Name> {
    let may_name_table = |pair: &&[Token]| {
        BEFORE_TABLE.iter().any(|word| pair[0].text.eq_ignore_ascii_case(word))
            && matches!(pair[1].class, Class::Word | Class::Quoted | Class::Text)
    };
    tokens.windows(2).filter(may_name_table).map(|pair| Name { text: pair[1].content(), at: pair[1].at }).collect()
}

/// The query is run inside brackets, which it must not be able to close.
pub fn check_brackets(tokens: &[Token]) -> Parsed<()> {
    let mut depth = 0usize;
    for token in tokens {
        match token.text {
            "(" | "[" => depth += 1,
            ")" | "]" if depth == 0 => return refuse(token.at, "nothing opens this bracket"),
            ")" | "]" => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}
