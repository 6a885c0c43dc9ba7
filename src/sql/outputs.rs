//! What a `SELECT` gives and is ordered by, with its names resolved.

use super::aliases::{Aliases, items};
use super::names::Names;
use super::relation::Column;
use super::syntax::SelectQuery;
use super::{refuse, stars};
use crate::expr::{Expr, Parsed, Selected, SortKey};

pub type Order = [(SortKey<Expr>, usize)];

/// The expressions that a query has yet to evaluate. Each new step rewrites them to be over its own rows.
#[derive(Default)]
pub struct Outputs {
    pub columns: Vec<Column>,
    pub qualify: Option<Expr>,
    pub order: Vec<SortKey<Expr>>,
}

impl Outputs {
    pub fn values(&mut self) -> impl Iterator<Item = &mut Expr> {
        let (columns, keys) =
            (self.columns.iter_mut().map(|column| &mut column.value), self.order.iter_mut().map(|by| &mut by.key));
        columns.chain(&mut self.qualify).chain(keys)
    }
}

pub fn is_grouped(select: &SelectQuery, order: &Order) -> bool {
    let mut exprs = items(select)
        .map(|item| &item.expr)
        .chain(select.qualify.iter().map(|clause| &clause.0))
        .chain(order.iter().map(|by| &by.0.key));
    !select.group_by.is_empty()
        || !select.grouping_sets.is_empty()
        || select.having.is_some()
        || exprs.any(|expr| expr.calls().iter().any(|call| call.over.is_none()))
}

/// Whether it stands for `ORDER BY ALL`.
pub fn is_all(key: &Expr) -> bool {
    matches!(key, Expr::Path(path) if path.first_name() == Some("*"))
}

/// The columns of rows that are not grouped.
pub fn columns(select: &SelectQuery, names: &Names) -> Parsed<Vec<Column>> {
    let aliases = Aliases::new(select, &names.copies);
    resolve_outputs(select, &[], &aliases, Some(names), &mut |expr, at| names.resolve(expr, at)).map(|it| it.columns)
}

/// `*` needs `names`, which grouped rows no longer have. The keys of `DISTINCT ON` follow the columns.
pub fn resolve_outputs(
    select: &SelectQuery,
    order: &Order,
    aliases: &Aliases,
    names: Option<&Names>,
    resolve: &mut dyn FnMut(&Expr, usize) -> Parsed<Expr>,
) -> Parsed<Outputs> {
    let (mut outputs, prefers_input) = (Outputs::default(), names.is_some());
    for (selected, at) in &select.items {
        match (selected, names) {
            (Selected::Item(item), _) => outputs.columns.push(Column::named(item.name(), resolve(&item.expr, *at)?)),
            (Selected::Star(star), Some(names)) => outputs.columns.extend(stars::columns(star, names, *at)?),
            _ => return refuse(*at, "* cannot be selected from groups; list the keys and aggregates"),
        }
    }
    if outputs.columns.is_empty() {
        return refuse(select.at, "* stands for no column here; add a FROM");
    }
    Column::tell_apart(&mut outputs.columns);
    let qualify =
        select.qualify.as_ref().map(|(expr, at)| resolve(&aliases.expanded((expr, *at), prefers_input)?, *at));
    outputs.qualify = qualify.transpose()?;
    for (by, at) in order {
        let keys = match is_all(&by.key) {
            true => stars::values(&outputs.columns),
            false => vec![resolve(&aliases.sort_key((&by.key, *at), prefers_input)?, *at)?],
        };
        outputs.order.extend(keys.into_iter().map(|key| SortKey { key, ..*by }));
    }
    for (key, at) in select.first_rows.iter().flat_map(|first| &first.0) {
        outputs.columns.push(Column::fields_of(resolve(&aliases.sort_key((key, *at), prefers_input)?, *at)?));
    }
    Ok(outputs)
}
