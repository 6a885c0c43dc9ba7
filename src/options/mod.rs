//! Reads the settings that front ends take as text, such as paths and lists of keys, into a spec's typed values.

mod input;
mod join;

pub use input::{INPUT_OPTIONS, InputOption, switch};
pub use join::{condition, distance, keys, once, pattern, track_key};

use crate::error::{Error, Result};
use crate::expr::{Column, Expr, Item, Parser, Selected};
use crate::message::Setting;
use crate::spec::Select;

/// A select list, such as `left.Id AS event, right.Profile`.
pub fn fields(text: &str) -> Result<Select> {
    let read = || {
        let (mut columns, mut items) = (Vec::new(), Vec::new());
        for selected in Parser::parse_all(text, |parser| parser.list(Parser::selected))? {
            match selected {
                Selected::Item(item) => {
                    columns.push(Column::named(item.name(), item.expr.clone()));
                    items.push(item);
                }
                Selected::Star(star) => {
                    let mut own = vec![star.of.clone().map_or_else(Column::document, Column::fields_of)];
                    star.shape(&mut own).map(|()| columns.extend(own))?;
                }
            }
        }
        Column::tell_apart(&mut columns);
        if columns.iter().any(|column| column.name.is_none()) {
            // A side that a row lacks has no fields.
            let is_side = matches!(&columns[..], [only] if !only.value.is_document());
            let row = Column::row(&columns);
            return Ok(Select::Whole(if is_side { Column::members_of(row).value } else { row }));
        }
        let renamed = |(item, column): (Item, Column)| match column.name {
            Some(name) if name != item.name() => Item { alias: Some(name), ..item },
            _ => item,
        };
        Ok(Select::Fields(items.into_iter().zip(columns).map(renamed).collect()))
    };
    read().map_err(|why: String| Error::bad_value(Setting::Select, why))
}

pub fn output_key(text: &str) -> Result<Expr> {
    Expr::parse(text).map_err(|why| Error::bad_value(Setting::OutputKey, why))
}
