//! The columns that `*` and `x.*` stand for.

use super::names::{Member, Names};
use super::refuse;
use super::relation::{self, Column};
use crate::expr::{Expr, FieldNames, Item, Op, Parsed, Path, PathStep, Star};

pub fn columns(star: &Star, names: &Names, at: usize) -> Parsed<Vec<Column>> {
    let resolved = |item: &Item| Ok(Item { expr: names.resolve(&item.expr, at)?, ..item.clone() });
    let mut star = Star { replaced: star.replaced.iter().map(resolved).collect::<Parsed<_>>()?, ..star.clone() };
    let mut columns = match &star.of {
        Some(expr) => of_member(expr, names, at)?,
        None if names.is_join() && (names.is_flat || !star.is_plain()) => side_by_side(names, &mut star.excluded),
        None => names.all(at)?,
    };
    star.shape(&mut columns).or_else(|why| refuse(at, why))?;
    names.copies.count(relation::parts(&columns), at).map(|()| columns)
}

fn of_member(expr: &Expr, names: &Names, at: usize) -> Parsed<Vec<Column>> {
    let name = if let Expr::Path(path) = expr { path.first_name().filter(|_| path.steps.len() == 1) } else { None };
    let Some(Member { columns, may_be_absent, .. }) = name.and_then(|name| names.member(name)) else {
        return Ok(vec![Column::members_of(names.plain(expr, at, ".*")?)]);
    };
    let present = |column: &Column| match *may_be_absent && column.name.is_none() {
        true => Column { fields: column.fields.clone(), ..Column::members_of(column.value.clone()) },
        false => column.clone(),
    };
    Ok(columns.iter().map(present).collect())
}

/// The columns of a join's sources, as other dialects give them. Those of `excluded` that name their source are taken
/// out here.
fn side_by_side(names: &Names, excluded: &mut Vec<Path>) -> Vec<Column> {
    let (is_open, mut all) = (names.members.iter().any(|member| relation::is_open(&member.columns)), Vec::new());
    for member in &names.members {
        let is_own = |path: &mut Path| path.steps.len() == 2 && path.first_name() == member.name.as_deref();
        let own = excluded.extract_if(.., is_own).filter_map(|path| path.last_name().map(String::from));
        let mut columns = member.columns.clone();
        Column::exclude(&mut columns, &own.chain(member.merged.iter().cloned()).collect::<Vec<_>>());
        if member.may_be_absent {
            columns.iter_mut().filter(|column| column.name.is_none()).for_each(null_where_absent);
        }
        // A named column would take the place of another source's field, where it should get a suffix.
        if is_open && !columns.is_empty() && columns.iter().any(|column| column.name.is_some()) {
            let value = Column::row(&columns);
            let fields = FieldNames::new(move || Member::field_names(&columns));
            columns = vec![Column { fields, ..Column::fields_of(value) }];
        }
        all.extend(columns);
    }
    // The key of a right or full join is whichever side's is there.
    for key in names.shared.iter().filter(|key| key.is_row) {
        let key = Column { is_row: false, ..key.clone() };
        match all.iter_mut().find(|column| column.name == key.name) {
            Some(column) => *column = key,
            None => all.push(key),
        }
    }
    all
}

fn null_where_absent(column: &mut Column) {
    let members = column.fields.get().unwrap_or_default().iter().flat_map(|name| [Expr::text(name), Expr::NULL]);
    let (nulls, value) = (Expr::call("::object", members.collect()), column.value.clone());
    column.value = Expr::when(Expr::Apply(Op::IsNull, vec![value.clone()]), nulls, value);
}

/// What `ORDER BY ALL` goes by.
pub fn values(columns: &[Column]) -> Vec<Expr> {
    let of_column = |column: &Column| match column.fields.get().filter(|_| column.name.is_none()) {
        Some(names) => names.iter().map(|name| column.value.clone().follow(&[PathStep::Name(name.clone())])).collect(),
        None => vec![column.value.clone()],
    };
    columns.iter().flat_map(of_column).collect()
}
