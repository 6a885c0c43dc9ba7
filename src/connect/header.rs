//! An HTTP header whose value is in the environment, so that no job's text or state holds it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeaderEnv {
    pub name: String,
    pub variable: String,
}

impl HeaderEnv {
    /// `NAME=VARIABLE`, or several with commas. A mistake is not quoted, since it may be the secret itself.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let is_word = |word: &str, more: char| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == more)
        };
        let parse = |one: &str| match one.split_once('=').map(|(name, variable)| (name.trim(), variable.trim())) {
            Some((name, variable)) if is_word(name, '-') && is_word(variable, '_') => {
                Ok(Self { name: name.into(), variable: variable.into() })
            }
            _ => Err("give a header's name and an environment variable's, as in Authorization=FEED_TOKEN".to_string()),
        };
        text.split(',').map(parse).collect()
    }
}
