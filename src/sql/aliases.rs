//! Select items, where `GROUP BY`, `HAVING`, `QUALIFY` and `ORDER BY` name them by their aliases or numbers.

use super::copies::Copies;
use super::names::Names;
use super::refuse;
use super::syntax::SelectQuery;
use crate::expr::{Expr, Item, Parsed, Root, Selected};
use foldhash::{HashMap, HashSet};
use std::borrow::Cow;

pub struct Aliases<'s> {
    select: &'s SelectQuery,
    by_name: HashMap<&'s str, &'s Item>,
    /// The last names of the paths that the items read.
    read: HashSet<&'s str>,
    copies: Copies,
}

/// The number in `GROUP BY 2` or `ORDER BY 2`, from zero.
pub fn ordinal((expr, at): (&Expr, usize), count: usize) -> Parsed<Option<usize>> {
    let Expr::Literal(literal) = expr else { return Ok(None) };
    match literal.value().to_text().and_then(|text| text.parse::<usize>().ok()) {
        Some(number) if (1..=count).contains(&number) => Ok(Some(number - 1)),
        _ => refuse(
            at,
            format!("a constant here is a column's number, from 1 to {count}; a name has no 'single quotes'"),
        ),
    }
}

pub fn items(select: &SelectQuery) -> impl DoubleEndedIterator<Item = &Item> {
    select.items.iter().filter_map(|item| if let Selected::Item(item) = &item.0 { Some(item) } else { None })
}

fn add_read_names<'e>(expr: &'e Expr, names: &mut HashSet<&'e str>) {
    match expr {
        Expr::Path(path) => names.extend(path.last_name()),
        Expr::Across(call) => call.parts().for_each(|part| add_read_names(part, names)),
        _ => expr.parts().iter().for_each(|part| add_read_names(part, names)),
    }
}

/// Puts items in place of their aliases in `WHERE` and in later items, where the rows have no field of that name.
pub fn reuse(select: &mut Cow<SelectQuery>, names: &Names) -> Parsed<()> {
    let mut known = HashMap::<String, Expr>::default();
    let expanded = |expr: &Expr, known: &HashMap<String, Expr>, at: usize| {
        let item = |part: &Expr| {
            let Expr::Path(path) = part else { return None };
            let name = path.first_name().filter(|_| path.root == Root::Document)?;
            known.get(name).filter(|_| names.has(name) == Some(false)).map(|item| (item, path.steps[1..].to_vec()))
        };
        if known.is_empty() || !expr.has(&|part| item(part).is_some()) {
            return Ok(None);
        }
        let mut expr = expr.clone();
        let mut copy = |part: &Expr| {
            item(part).map(|(item, steps)| names.copies.follow(names.copies.of(item, at)?, &steps, at)).transpose()
        };
        expr.replace_parts(&mut copy)?;
        expr.size().check_depth().or_else(|why| refuse(at, why)).map(|()| Some(expr))
    };
    for number in 0..select.items.len() {
        let (Selected::Item(item), at) = &select.items[number] else { continue };
        if let Some(expr) = expanded(&item.expr, &known, *at)? {
            let item = Item { expr, alias: Some(item.name().into()), text: String::new() };
            select.to_mut().items[number].0 = Selected::Item(item);
        }
        if let Selected::Item(Item { expr, alias: Some(alias), .. }) = &select.items[number].0
            && !expr.has(&|part| matches!(part, Expr::Path(path) if path.first_name() == Some(alias)))
        {
            known.entry(alias.clone()).or_insert_with(|| expr.clone());
        }
    }
    if let Some((condition, at)) = &select.condition
        && let Some(condition) = expanded(condition, &known, *at)?
    {
        let at = *at;
        select.to_mut().condition = Some((condition, at));
    }
    Ok(())
}

impl<'s> Aliases<'s> {
    pub fn new(select: &'s SelectQuery, copies: &Copies) -> Self {
        let mut read = HashSet::default();
        items(select).for_each(|item| add_read_names(&item.expr, &mut read));
        Self {
            select,
            by_name: items(select).rev().map(|item| (item.name(), item)).collect(),
            read,
            copies: copies.clone(),
        }
    }

    /// The item that `expr` is just the name of.
    fn named(&self, expr: &Expr) -> Option<&'s Item> {
        let Expr::Path(path) = expr else { return None };
        self.by_name.get(path.first_name().filter(|_| path.root == Root::Document && path.steps.len() == 1)?).copied()
    }

    /// `expr` with items in place of their aliases. With `prefers_input`, a name that any item reads stays the input's.
    pub fn expanded(&self, (expr, at): (&Expr, usize), prefers_input: bool) -> Parsed<Expr> {
        let mut expr = expr.clone();
        self.expand(&mut expr, prefers_input, at).map(|()| expr)
    }

    fn expand(&self, expr: &mut Expr, prefers_input: bool, at: usize) -> Parsed<()> {
        let is_input = |item: &Item| item.alias.is_none() || (prefers_input && self.read.contains(item.name()));
        match self.named(expr).filter(|item| !is_input(item)) {
            Some(item) => self.copies.of(&item.expr, at).map(|copy| *expr = copy),
            // An aggregate's arguments are the input's, unless it runs over rows that are already grouped.
            None if matches!(expr, Expr::Across(call) if call.over.is_none()) => Ok(()),
            None => expr.parts_across_mut().into_iter().try_for_each(|part| self.expand(part, prefers_input, at)),
        }
    }

    /// A key of `GROUP BY`, in the input's names.
    pub fn key(&self, (expr, at): (&Expr, usize), prefers_input: bool) -> Parsed<Expr> {
        let all = &self.select.items;
        match ordinal((expr, at), all.len())?.map(|index| &all[index].0) {
            Some(Selected::Item(item)) if items(self.select).count() == all.len() => self.copies.of(&item.expr, at),
            Some(_) => refuse(at, "columns have no numbers beside *; use a name"),
            None => self.expanded((expr, at), prefers_input),
        }
    }

    /// A key of `ORDER BY`, where a column's own name always stands for it.
    pub fn sort_key(&self, (expr, at): (&Expr, usize), prefers_input: bool) -> Parsed<Expr> {
        self.named(expr).map_or_else(|| self.key((expr, at), prefers_input), |item| self.copies.of(&item.expr, at))
    }
}
