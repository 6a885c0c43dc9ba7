//! `UNION`, `EXCEPT`, `INTERSECT` and `DISTINCT`. In all of them null equals null.

use super::from::{MAX_POSITION, merged_edge};
use super::group::FIRST_KEY;
use super::names::Member;
use super::relation::{self, Changing, Column, Flow, Relation, SIDES, result};
use super::syntax::{Combination, SetOperation};
use super::{Planner, refuse};
use crate::expr::{Expr, FieldNames, Function, Op, Parsed};
use crate::operator::join::{LEFT, RIGHT};
use crate::operator::window::{Aggregate, Grouping};
use crate::spec::Operation;
use std::cmp::Ordering;

impl Planner<'_> {
    pub fn combine(&mut self, mut sides: [Relation; 2], how: Combination, at: usize) -> Parsed<Relation> {
        if how.is_by_name && !sides.iter().any(|side| relation::is_open(&side.columns)) {
            let names =
                Member::field_names(&[&sides[LEFT].columns[..], &sides[RIGHT].columns].concat()).unwrap_or_default();
            for Relation { columns, .. } in &mut sides {
                let own = |name: &String| columns.iter().find(|column| column.name.as_ref() == Some(name)).cloned();
                *columns = names.iter().map(|name| own(name).unwrap_or(Column::named(name, Expr::NULL))).collect();
            }
        }
        let both = self.union(sides, at)?;
        match how {
            Combination { operation: SetOperation::Union, keeps_repeats: true, .. } => Ok(both),
            Combination { operation: SetOperation::Union, .. } => self.distinct(both, false, at),
            _ => self.compare_counts(both, how, at),
        }
    }

    fn union(&mut self, mut sides: [Relation; 2], at: usize) -> Parsed<Relation> {
        for side in &mut sides {
            if side.flow.position.as_ref().is_some_and(|position| position.len() > MAX_POSITION) {
                *side = self.sorted(side, at)?;
            }
        }
        let [left, right] = sides;
        let either = |a: Expr, b: Expr| {
            Expr::when(relation::has_side(LEFT), a.qualified(SIDES[LEFT]), b.qualified(SIDES[RIGHT]))
        };
        let columns = match [&left, &right]
            .map(|side| (!relation::is_open(&side.columns)).then_some(side.columns.len()))
        {
            [Some(before), Some(here)] if before != here => {
                return refuse(at, format!("this SELECT has {here} column(s), and the one before it has {before}"));
            }
            [Some(_), Some(_)] => {
                let pairs = left.columns.into_iter().zip(right.columns);
                pairs.map(|(a, b)| Column { value: either(a.value, b.value), ..a }).collect()
            }
            _ => {
                let value = either(Column::row(&left.columns), Column::row(&right.columns));
                let all = [left.columns, right.columns].concat();
                vec![Column { fields: FieldNames::new(move || Member::field_names(&all)), ..Column::fields_of(value) }]
            }
        };
        let position = Some([left.flow.position_from(LEFT), right.flow.position_from(RIGHT)].concat());
        let feed = self.add_step(Operation::Union, vec![left.flow.edge.clone(), right.flow.edge.clone()], at)?;
        let edge = merged_edge(feed, &[&left.flow.edge, &right.flow.edge], at)?;
        let changing = Changing::of_both([&left.flow, &right.flow]);
        Ok(Relation { flow: Flow { edge, position, clocks: Vec::new(), changing }, columns })
    }

    /// The groups of equal rows. The columns are their keys.
    pub fn group_rows(&mut self, rows: Relation, grouping: Grouping<Expr>, at: usize) -> Parsed<Relation> {
        let keys = rows.columns.iter().map(|column| column.value.clone()).collect();
        let key = |(number, column)| Column { value: result(FIRST_KEY + number), ..column };
        let columns = rows.columns.into_iter().enumerate().map(key).collect();
        Ok(Relation { flow: self.add_groups(rows.flow, Grouping { keys, ..grouping }, at)?, columns })
    }

    /// Each row is written when it first comes, or where it has a bucket of the time, when that ends.
    pub fn distinct(&mut self, rows: Relation, emits_changes: bool, at: usize) -> Parsed<Relation> {
        let keys = Vec::from_iter(rows.columns.iter().map(|column| column.value.clone()));
        let grouping = match self.implied_window(&rows.flow, &keys) {
            _ if emits_changes && rows.flow.changing.is_some() => {
                Grouping { emits_changes, ..self.grouping(Vec::new()) }
            }
            Some((window, None)) => Grouping { window, ..self.grouping(Vec::new()) },
            _ => Grouping { is_distinct: true, ..self.grouping(Vec::new()) },
        };
        self.group_rows(rows, grouping, at)
    }

    /// `EXCEPT` and `INTERSECT`, from how often each side of a union has each row.
    fn compare_counts(&mut self, both: Relation, how: Combination, at: usize) -> Parsed<Relation> {
        let count = |side| Aggregate::new(Function::Count, vec![relation::has_side(side)]);
        let mut groups = self.group_rows(both, self.grouping(vec![count(LEFT), count(RIGHT)]), at)?;
        let [left, right] = [LEFT, RIGHT].map(|side| result(FIRST_KEY + groups.columns.len() + side));
        let repeats = match (how.operation, how.keeps_repeats) {
            (SetOperation::Except, true) => Expr::Apply(Op::Arithmetic(b'-'), vec![left, right]),
            (SetOperation::Except, false) => {
                Expr::when(Expr::Apply(Op::Equal, vec![right, Expr::int(0)]), left, Expr::int(0))
            }
            _ => Expr::call("least", vec![left, right]),
        };
        groups
            .flow
            .edge
            .selection
            .push(Expr::Apply(Op::Compare(Ordering::Greater, false), vec![repeats.clone(), Expr::int(0)]));
        if !how.keeps_repeats {
            return Ok(groups);
        }
        let columns = groups.columns.clone();
        let repeated =
            self.each_item(self.anonymous(groups), Expr::call("::series", vec![Expr::int(1), repeats]), at)?;
        let columns = columns.into_iter().zip(repeated.names.carried).map(|(column, value)| Column { value, ..column });
        Ok(Relation { flow: repeated.flow, columns: columns.collect() })
    }
}
