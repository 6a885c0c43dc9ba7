//! The list after a declared name: columns with their types, and for a stored table its `PRIMARY KEY`.

use super::{in_parentheses, name};
use crate::error::suggestion;
use crate::expr::{Expr, Parsed, Parser, Path, PathStep};
use crate::sql::refuse;
use crate::sql::syntax::{Name, Query, Selected, WithOption};

/// The option that `PRIMARY KEY` is another way to write.
pub const KEY_OPTION: &str = "output_key";

const NO_CONSTRAINTS: &str = "constraints are not supported; see the options latest_by, dedup_key and require";

#[derive(Default)]
pub struct ColumnList {
    /// Where it starts, if there is one.
    pub at: Option<usize>,
    /// Each with its cast, which only a column of the key may lack.
    columns: Vec<(Name, Option<Expr>)>,
    key: Vec<Name>,
    not_null: Vec<Name>,
}

impl ColumnList {
    pub fn parse(parser: &mut Parser) -> Parsed<Self> {
        let mut list = Self { at: Some(parser.peek().at), ..Self::default() };
        parser.list(|parser| list.entry(parser))?;
        let is_in_key = |column: &Name| list.key.iter().any(|key| key.text.eq_ignore_ascii_case(&column.text));
        match list.not_null.iter().find(|column| !is_in_key(column)) {
            Some(column) => refuse(column.at, NO_CONSTRAINTS),
            None => Ok(list),
        }
    }

    fn entry(&mut self, parser: &mut Parser) -> Parsed<()> {
        if parser.eat("PRIMARY KEY") {
            let key = in_parentheses(parser, |parser| parser.list(name))?;
            return self.set_key(key);
        }
        let column = name(parser)?;
        let value = Expr::Path(Path::new(vec![PathStep::Name(column.text.clone())]));
        let cast = (!parser.sees("PRIMARY KEY")).then(|| parser.cast(value)).transpose()?;
        loop {
            if parser.eat("PRIMARY KEY") {
                self.set_key(vec![column.clone()])?;
            } else if parser.eat("NOT NULL") {
                self.not_null.push(column.clone());
            } else if parser.sees("KEY") {
                return Err(parser.error(NO_CONSTRAINTS));
            } else {
                self.columns.push((column, cast));
                return Ok(());
            }
        }
    }

    fn set_key(&mut self, key: Vec<Name>) -> Parsed<()> {
        match std::mem::replace(&mut self.key, key).is_empty() {
            true => Ok(()),
            false => refuse(self.key[0].at, "a table has one key; for several columns, write PRIMARY KEY (a, b)"),
        }
    }

    pub fn of_source(self) -> Parsed<Vec<(Name, Expr)>> {
        match self.key.first() {
            Some(key) => refuse(key.at, format!("on a source, {NO_CONSTRAINTS}. A stored table takes a PRIMARY KEY")),
            None => Ok(self.columns.into_iter().filter_map(|(name, cast)| Some((name, cast?))).collect()),
        }
    }

    /// Casts the query's columns that it gives types, and adds its key to the table's options.
    pub fn apply(self, query: &mut Query, options: &mut Vec<WithOption>) -> Parsed<()> {
        for (column, cast) in &self.columns {
            cast.iter().try_for_each(|cast| cast_column(query, column, cast))?;
        }
        let Some(&Name { at, .. }) = self.key.first() else { return Ok(()) };
        if let Some(twin) = options.iter().find(|option| option.name.text.eq_ignore_ascii_case(KEY_OPTION)) {
            return refuse(twin.name.at, format!("{KEY_OPTION} and PRIMARY KEY say the same; leave out one"));
        }
        let quoted: Vec<String> = self.key.iter().map(|key| format!("\"{}\"", key.text.replace('"', "\"\""))).collect();
        options.push(WithOption {
            name: Name { text: KEY_OPTION.into(), at },
            value: Name { text: quoted.join(", "), at },
        });
        Ok(())
    }
}

/// A union's columns go by position.
fn cast_column(query: &mut Query, column: &Name, cast: &Expr) -> Parsed<()> {
    let names = || query.first.items.iter().map(|it| if let Selected::Item(item) = &it.0 { item.name() } else { "" });
    let Some(at) = names().position(|name| name.eq_ignore_ascii_case(&column.text)) else {
        return refuse(
            column.at,
            format!("the query names no column {}{}", column.text, suggestion(&column.text, names())),
        );
    };
    for select in [&mut query.first].into_iter().chain(&mut query.others) {
        let is_listed = select.items.iter().take(at).all(|item| matches!(item.0, Selected::Item(_)));
        let Some((Selected::Item(item), _)) = select.items.get_mut(at).filter(|_| is_listed) else {
            return refuse(select.at, format!("to give {} a type, list this query's columns", column.text));
        };
        item.alias = Some(item.name().into());
        let value = std::mem::replace(&mut item.expr, cast.clone());
        item.expr.parts_mut()[0] = value;
    }
    Ok(())
}
