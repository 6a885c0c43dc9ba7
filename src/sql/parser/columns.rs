//! The list after a declared name: columns with their types, and for a stored table its `PRIMARY KEY`.

use super::{dialects, duration_us, in_parentheses, name};
use crate::error::suggestion;
use crate::expr::{Expr, Parsed, Parser, Path, PathStep, Selected};
use crate::sql::refuse;
use crate::sql::syntax::{Name, Query, Statement, WithOption};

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
    /// The names of those that are worked out from the others.
    computed: Vec<String>,
    /// The time and the lateness that `WATERMARK FOR` gives.
    watermark: Option<(Name, i64)>,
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
            parser.eat("NOT ENFORCED");
            return self.set_key(key);
        } else if parser.eat("WATERMARK FOR") {
            let column = name(parser)?;
            parser.expect("AS").and_then(|()| name(parser))?;
            let lateness_us = if parser.eat("-") { duration_us(parser)? } else { 0 };
            self.watermark = Some((column, lateness_us));
            return Ok(());
        }
        let column = name(parser)?;
        if parser.eat("AS") {
            self.computed.push(column.text.clone());
            return parser.expression().map(|value| self.columns.push((column, Some(value))));
        }
        let value = Expr::Path(Path::new(vec![PathStep::Name(column.text.clone())]));
        let cast = (!parser.sees("PRIMARY KEY")).then(|| parser.cast(value)).transpose()?;
        loop {
            if parser.eat("PRIMARY KEY") {
                parser.eat("NOT ENFORCED");
                self.set_key(vec![column.clone()])?;
            } else if parser.eat("NOT NULL") {
                self.not_null.push(column.clone());
            } else if !parser.eat("KEY") {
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

    /// With a watermark, a table is a stream, as it is in Flink.
    pub fn of_source(self, name: Name, is_table: bool, settings: Vec<WithOption>) -> Parsed<Statement> {
        let listed = self.columns.iter().map(|column| &column.0.text).filter(|name| !self.computed.contains(name));
        let (mut settings, is_followed) = dialects::source_options(settings, &Vec::from_iter(listed.cloned()))?;
        let is_table = is_table && self.watermark.is_none() && !(is_followed && self.key.is_empty());
        match &self.key[..] {
            [] => {}
            [key] if is_table || self.watermark.is_some() => {
                settings.push(WithOption::new("latest_by", quoted(key), key.at));
            }
            [key, ..] => {
                let why = "a source's PRIMARY KEY is one column of a table; see the options latest_by and dedup_key";
                return refuse(key.at, why);
            }
        }
        if let Some((column, lateness_us)) = &self.watermark {
            let computed =
                self.columns.iter().find(|it| it.0.text == column.text && self.computed.contains(&column.text));
            let time = match computed.and_then(|computed| computed.1.as_ref()) {
                Some(time) => format!("({})", time.canonical()),
                None => quoted(column),
            };
            settings.push(WithOption::new("time", time, column.at));
            settings.push(WithOption::new("lateness", format!("{lateness_us}us"), column.at));
        }
        let columns = self.columns.into_iter().filter_map(|(name, cast)| Some((name, cast?))).collect();
        Ok(Statement::Source { name, is_table, columns, settings })
    }

    /// Casts the query's columns that it gives types, and adds its key to the table's options.
    pub fn apply(self, query: &mut Query, options: &mut Vec<WithOption>) -> Parsed<()> {
        if let (Some(at), true) = (self.at, self.watermark.is_some() || !self.computed.is_empty()) {
            return refuse(at, "WATERMARK and computed columns are for a source; a stored table has its query's");
        }
        for (column, cast) in &self.columns {
            cast.iter().try_for_each(|cast| cast_column(query, column, cast))?;
        }
        let Some(&Name { at, .. }) = self.key.first() else { return Ok(()) };
        if let Some(twin) = options.iter().find(|option| option.name.text.eq_ignore_ascii_case(KEY_OPTION)) {
            return refuse(twin.name.at, format!("{KEY_OPTION} and PRIMARY KEY say the same; leave out one"));
        }
        let quoted: Vec<String> = self.key.iter().map(quoted).collect();
        options.push(WithOption::new(KEY_OPTION, quoted.join(", "), at));
        Ok(())
    }
}

fn quoted(name: &Name) -> String {
    format!("\"{}\"", name.text.replace('"', "\"\""))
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
    for select in [&mut query.first].into_iter().chain(query.others.iter_mut().map(|other| &mut other.1)) {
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
