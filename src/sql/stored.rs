//! `CREATE TABLE … AS` and `CREATE MATERIALIZED VIEW`: the warehouse's tables.

use super::parser::KEY_OPTION;
use super::relation::Column;
use super::syntax::{Name, Query, Statement, ViewText, WithOption};
use super::view::DeclaredView;
use super::{Planner, refuse, settings, types};
use crate::document::units;
use crate::error::suggestion;
use crate::expr::{Expr, Fact, Parsed, Parser};
use crate::message::message;
use crate::schedule::Node;
use crate::spec::OutputOptions;
use crate::warehouse::catalog::{
    Base, Content, OWN_PREFIX, PARTITION_START, ROW_ID, ROWTIME, StoredTable, Type, stored_name,
};

const SECOND_US: i64 = 1_000_000;
/// PostgreSQL would cut a longer name short.
const MAX_NAME_BYTES: usize = 63;
const MAX_TABLES: usize = 500;

fn checked_name(name: &str, at: usize) -> Parsed<String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains('\0') {
        return refuse(at, format!("a stored name has 1 to {MAX_NAME_BYTES} bytes; rename {name} with AS"));
    }
    Ok(stored_name(name))
}

fn priority(text: &str) -> Result<f64, String> {
    let priority = text.parse().ok().filter(|priority| (1e-6..=1e9).contains(priority));
    priority.ok_or_else(|| format!("'{text}' is not a number from 0.000001 to 1000000000"))
}

fn period_us(text: &str) -> Result<i64, String> {
    units::duration_us(text)
        .and_then(|period_us| if period_us < 1000 { Err("the least is 1ms".into()) } else { Ok(period_us) })
}

fn partition_us(text: &str) -> Result<i64, String> {
    let is_whole = |size_us: i64| size_us > 0 && size_us % SECOND_US == 0;
    units::duration_us(text)
        .and_then(|size_us| if is_whole(size_us) { Ok(size_us) } else { Err("it must be whole seconds".into()) })
}

fn key_columns(base: &Base, names: &[String]) -> Result<Vec<usize>, String> {
    let (columns, mut key) = (|| base.stored_columns().map(|column| column.0), Vec::new());
    for name in names {
        match columns().position(|column| column.eq_ignore_ascii_case(name)) {
            Some(at) if key.contains(&at) => return Err(format!("{name} is in the key twice")),
            Some(at) => key.push(at),
            None => {
                return Err(format!(
                    "the key has {name}, which the query does not select{}",
                    suggestion(name, columns())
                ));
            }
        }
    }
    Ok(key)
}

impl Planner<'_> {
    fn table_name(&self, name: &Name) -> Parsed<String> {
        let stored = checked_name(&name.text, name.at)?;
        let mut taken =
            self.tables.iter().map(|table| &table.name).chain(self.views.iter().map(|view| &view.name.text));
        if taken.any(|other| other.eq_ignore_ascii_case(&stored)) {
            return refuse(name.at, format!("{} is declared twice; choose another name", name.text));
        }
        if stored.to_ascii_lowercase().starts_with(OWN_PREFIX) {
            return refuse(name.at, format!("names that start with {OWN_PREFIX} are docjoin's own"));
        }
        if self.tables.len() + self.views.len() == MAX_TABLES {
            return refuse(name.at, format!("the script is past the limit of {MAX_TABLES} stored tables and views"));
        }
        if self.spec.state.as_ref().is_none_or(|state| state.warehouse.is_none()) {
            let remedy = crate::message::Setting::Warehouse.with("FILE");
            return refuse(
                name.at,
                self.spec.wording.word(message!(
                    &name.text,
                    " is stored in a warehouse; add ",
                    remedy,
                    " or postgres://…"
                )),
            );
        }
        Ok(stored)
    }

    /// `script` has the statements before this one.
    pub fn base_table(
        &mut self,
        name: &Name,
        options: &[WithOption],
        query: &Query,
        script: &[Statement],
    ) -> Parsed<()> {
        let (stored, mut relation) = (self.table_name(name)?, self.query(query)?);
        let mut node = Node { sources: Vec::new(), priority: 1.0, period_us: SECOND_US };
        let mut base = Base { columns: Vec::new(), partition_us: 3600 * SECOND_US, retain_us: None, key: Vec::new() };
        let mut key = Vec::new();
        settings::each(
            options,
            ["period", "partition", "retain", "priority", KEY_OPTION],
            |option, value| match option {
                "period" => Some(period_us(value).map(|parsed| node.period_us = parsed)),
                "partition" => Some(partition_us(value).map(|parsed| base.partition_us = parsed)),
                "retain" => Some(units::duration_us(value).map(|parsed| base.retain_us = Some(parsed))),
                "priority" => Some(priority(value).map(|parsed| node.priority = parsed)),
                KEY_OPTION => {
                    Some(Parser::parse_all(value, |parser| parser.list(Parser::name)).map(|names| key = names))
                }
                _ => None,
            },
        )?;
        let is_rowtime = |column: &Column| {
            column.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(ROWTIME))
                && relation.flow.is_clock(&column.value)
        };
        relation.columns = relation.columns.iter().filter(|column| !is_rowtime(column)).cloned().collect();
        let mut known = types::Known::new(script);
        for column in &relation.columns {
            let Some(written) = &column.name else {
                return refuse(
                    query.first.at,
                    "a stored table needs its columns' names, which * leaves to the data; list them",
                );
            };
            let stored = checked_name(written, query.first.at)?;
            if stored == ROW_ID {
                return refuse(
                    query.first.at,
                    format!("{ROW_ID} is SQLite's name for a row; rename the column with AS"),
                );
            }
            let taken = base.columns.iter().map(|known| known.0.as_str()).chain([ROWTIME, PARTITION_START]);
            if taken.into_iter().any(|other| other.eq_ignore_ascii_case(&stored)) {
                return refuse(
                    query.first.at,
                    format!("{} would have two columns named {stored}; rename one with AS", name.text),
                );
            }
            base.columns.push((stored, known.of_column(query, written)));
        }
        let time = if relation.flow.edge.is_timed { Expr::fact(Fact::Time) } else { Expr::call("now", Vec::new()) };
        relation.columns.push(Column::named(ROWTIME, time));
        base.columns.push((ROWTIME.into(), Type::Time));
        let key_option = options.iter().find(|option| option.name.text.eq_ignore_ascii_case(KEY_OPTION));
        base.key = key_columns(&base, &key).or_else(|why| refuse(key_option.map_or(name.at, |it| it.value.at), why))?;
        let has_key_columns = !key.is_empty();
        let target = Some(format!("table {stored}").into());
        self.write(
            &relation,
            OutputOptions { target, stored: Some(self.tables.len()), has_key_columns, ..Default::default() },
            name.at,
        )?;
        self.spec.release_identity.iter_mut().for_each(|identity| *identity += &format!("{}\0", base.partition_us));
        self.tables.push(StoredTable { name: stored, node, content: Content::Base(base) });
        Ok(())
    }

    pub fn view(&mut self, name: &Name, options: &[WithOption], query: &ViewText) -> Parsed<()> {
        let name = Name { text: self.table_name(name)?, at: name.at };
        let mut view = DeclaredView { name, priority: 1.0, query: query.clone() };
        settings::each(options, ["priority"], |option, value| {
            (option == "priority").then(|| priority(value).map(|parsed| view.priority = parsed))
        })?;
        self.views.push(view);
        Ok(())
    }
}
