//! Reads the settings that front ends take as text, such as paths and lists of keys, into a spec's typed values.

mod input;
mod join;

pub use input::{INPUT_OPTIONS, InputOption, switch};
pub use join::{condition, distance, keys, once, pattern, track_key};

use crate::error::{Error, Result};
use crate::expr::{Expr, Item};
use crate::message::{Setting, message};
use crate::spec::Select;

/// A select list, such as `left.Id AS event, right.Profile`.
pub fn fields(text: &str) -> Result<Select> {
    Item::parse_list(text).map(Select::Fields).map_err(|why| {
        if !text.split(',').any(|item| item.trim_end().ends_with('*')) {
            return Error::bad_value(Setting::Select, why);
        }
        let why = " has no *; a whole document is left or right, or in a filter '. AS name'";
        Error::invalid(Setting::Select, message!(Setting::Select, why))
    })
}

pub fn output_key(text: &str) -> Result<Expr> {
    Expr::parse(text).map_err(|why| Error::bad_value(Setting::OutputKey, why))
}
