//! Spells settings as keywords.

use crate::flags::long_name;
use crate::message::{Mention, Wording};

pub const KEYWORDS: Wording = Wording { options: as_keyword, script: None };

/// `flag` has no leading dashes. Python reserves `from`.
pub fn keyword(flag: &str) -> String {
    if flag == "from" { "from_".into() } else { flag.replace('-', "_") }
}

pub fn keyword_of(mention: &Mention) -> String {
    let side = mention.side().map(|side| format!("{side}-"));
    keyword(&(side.unwrap_or_default() + &long_name(mention.setting)))
}

fn as_keyword(mention: &Mention) -> String {
    match &mention.value {
        Some(value) => format!("{}={}", keyword_of(mention), serde_json::Value::from(value.as_str())),
        None => format!("`{}`", keyword_of(mention)),
    }
}
