//! `FROM`: its sources, in the order that they are joined, and unnesting.

use super::names::{Member, Names};
use super::relation::{self, Column, Flow, Relation, result};
use super::syntax::{Clause, Joined, Name, Origin, Pairing, SelectQuery, Source, Unnesting};
use super::{Declared, Planner, aliases, refuse};
use crate::expr::{Expr, Op, Parsed, PathStep};
use crate::operator::join::{JoinType, LEFT};
use crate::spec::{Edge, Feed, JoinOptions, Operation, Retiming};
use std::convert::Infallible;

/// Past this many values in a position, the rows are put in order instead.
pub const MAX_POSITION: usize = 32;

/// What has been joined so far.
#[derive(Clone)]
pub struct Joining {
    pub flow: Flow,
    pub names: Names,
    /// The input's number, if it is a table that nothing has been joined with yet.
    pub table: Option<usize>,
}

impl Planner<'_> {
    pub fn from(&mut self, select: &SelectQuery) -> Parsed<Joining> {
        let mut joining = self.origin(&select.from, false)?;
        let pairings = || {
            select
                .joins
                .iter()
                .filter_map(|(joined, at)| if let Joined::Pair(it) = joined { Some((&**it, *at)) } else { None })
        };
        // What `WHERE` asks of a pair can bound its join, unless something then depends on the other pairs.
        let is_free = pairings().all(|(pairing, _)| pairing.track.is_none() && pairing.once.is_empty());
        let conditions =
            select.condition.iter().filter(|_| is_free && self.finds_windows && pairings().next().is_some());
        let mut hints = Vec::from_iter(
            conditions.flat_map(|(all, at)| all.clone().into_conjuncts().into_iter().map(|part| (part, *at))),
        );
        let is_alias = |name: &str| {
            aliases::items(select).any(|item| item.alias.as_deref() == Some(name) && !reads(&item.expr, name))
        };
        hints.retain(|hint| !hint.0.paths().iter().any(|path| path.first_name().is_some_and(is_alias)));

        let is_listed = |pairing: &Pairing| pairing.is_listed && !pairing.is_lateral && pairing.asof.is_none();
        if select.joins.len() > 1 && pairings().filter(|pairing| is_listed(pairing.0)).count() == select.joins.len() {
            return self.listed(joining, pairings().collect(), hints);
        }
        for (number, (joined, at)) in select.joins.iter().enumerate() {
            joining = match joined {
                Joined::Pair(pairing) if pairing.is_lateral && matches!(pairing.with.source, Source::Query(_)) => {
                    self.lateral(joining, pairing, *at)?
                }
                Joined::Pair(pairing) => {
                    let right = self.origin(&pairing.with, joining.flow.edge.is_timed)?;
                    // A name with no source before it may be a later one's.
                    let is_last = number + 1 == select.joins.len();
                    let known = Vec::from_iter(
                        hints.iter().filter(|hint| is_last || reads_only(&hint.0, [&joining, &right])).cloned(),
                    );
                    self.join([joining, right], pairing, &known, *at)?
                }
                Joined::Unnest(unnesting) => self.unnest(joining, unnesting)?,
            };
        }
        self.scan(&mut joining, select.at)?;
        Ok(joining)
    }

    /// Sources with commas between them. Each that `WHERE` ties to those so far comes before any that it does not.
    fn listed(
        &mut self,
        mut joining: Joining,
        pairings: Vec<(&Pairing, usize)>,
        mut hints: Vec<Clause>,
    ) -> Parsed<Joining> {
        let is_timed = joining.flow.edge.is_timed;
        let mut waiting = pairings
            .into_iter()
            .map(|(it, at)| Ok((self.origin(&it.with, is_timed)?, it, at)))
            .collect::<Parsed<Vec<_>>>()?;
        let members = Vec::from_iter(
            [&joining].into_iter().chain(waiting.iter().map(|it| &it.0)).flat_map(|it| it.names.members.clone()),
        );
        let mut with_owner = |part: &Expr| {
            let name = part.as_path().and_then(|path| path.first_name());
            let name = name.filter(|&name| !members.iter().any(|member| member.name.as_deref() == Some(name)));
            let owner = name
                .and_then(|name| members.iter().find(|member| member.has(name, false) == Some(true))?.name.as_deref());
            Ok::<_, Infallible>(owner.map(|owner| part.clone().qualified(owner)))
        };
        for hint in &mut hints {
            let Ok(()) = hint.0.replace_parts(&mut with_owner);
        }
        while !waiting.is_empty() {
            let ties = |right: &Joining| {
                let is_tie = |hint: &Expr| {
                    reads_only(hint, [&joining, right])
                        && [&joining, right].iter().all(|&one| !reads_only(hint, [one; 2]))
                };
                Vec::from_iter(hints.iter().filter(|hint| is_tie(&hint.0)).cloned())
            };
            let is_key = |hint: &Clause| matches!(hint.0, Expr::Apply(Op::Equal, _));
            let keyed = waiting.iter().position(|it| ties(&it.0).iter().any(is_key));
            let next = keyed.or_else(|| waiting.iter().position(|it| !ties(&it.0).is_empty())).unwrap_or(0);
            let (right, pairing, at) = waiting.remove(next);
            let known = ties(&right);
            joining = self.join([joining, right], pairing, &known, at)?;
        }
        joining.names.members.sort_by_key(|member| members.iter().position(|written| written.name == member.name));
        Ok(joining)
    }

    /// With `prefers_table`, a file is looked up in, so that the rows that are joined with it keep their times.
    pub fn origin(&mut self, origin: &Origin, prefers_table: bool) -> Parsed<Joining> {
        let (declared, name) = match &origin.source {
            Source::Windows(rows, window) => {
                let rows = Origin { alias: origin.alias.clone().or(rows.alias.clone()), ..(**rows).clone() };
                return self.origin(&rows, false).and_then(|rows| self.with_windows(rows, window));
            }
            Source::Query(query) => (Declared::Stream(self.query(query)?.into()), "subquery".into()),
            Source::Named(name) => self.find(name, prefers_table)?,
            Source::Files(options) => self.files(options, prefers_table)?,
            Source::Nothing => (Declared::Stream(self.one_row().into()), String::new()),
        };
        let (mut relation, table) = match declared {
            Declared::Stream(relation) => (*relation, None),
            // Each join looks its table up by its own key, so each has an input of its own.
            Declared::Table(input, columns) => (self.add_input(*input, columns), Some(self.spec.inputs.len() - 1)),
        };
        rename(&mut relation, &origin.columns)?;
        let alias = origin.alias.as_ref().map(|alias| alias.text.as_str());
        let mut names = Names::of(&relation, alias.or(Some(&name)), alias.is_some(), &self.copies);
        names.members.retain(|_| !matches!(origin.source, Source::Nothing));
        names.outer = self.outer.clone();
        Ok(Joining { flow: relation.flow, names, table })
    }

    /// Readies a table for its join.
    pub fn make_table(&mut self, joining: &mut Joining, join: &JoinOptions, at: usize) -> Parsed<bool> {
        let Some(number) = joining.table.take() else { return Ok(false) };
        let input = &mut self.spec.inputs[number];
        input.make_table(join.uses_time()).map_err(|error| super::in_script(at, &error))?;
        joining.flow.edge = Edge::of_input(number, &input.options);
        Ok(true)
    }

    /// A table that nothing is looked up in is read as a stream is.
    pub fn scan(&mut self, joining: &mut Joining, at: usize) -> Parsed<()> {
        // One that never ends has no last versions, so its changes go on as they come.
        joining.table.take_if(|number| self.spec.inputs[*number].options.follow);
        if let Some(number) = joining.table {
            self.make_table(joining, &JoinOptions::default(), at)?;
            (self.spec.inputs[number].is_table, self.spec.inputs[number].options.refresh_us) = (false, None);
        }
        Ok(())
    }

    fn unnest(&mut self, from: Joining, unnesting: &Unnesting) -> Parsed<Joining> {
        let (array, at) = &unnesting.array;
        let (mut array, mut ordinal) = (from.names.plain(array, *at, "UNNEST")?, result(1));
        if unnesting.is_outer {
            let has_items = Expr::Apply(
                Op::Compare(std::cmp::Ordering::Greater, false),
                vec![Expr::call("array_length", vec![array.clone()]), Expr::int(0)],
            );
            ordinal = Expr::when(relation::from_side(has_items.clone(), LEFT, false), ordinal, Expr::NULL);
            array = Expr::when(has_items, array, Expr::call("::array", vec![Expr::NULL]));
        }
        let mut joining = self.each_item(from, array, *at)?;
        let mut columns = vec![Column::named(&unnesting.item.text, result(0))];
        columns.extend(unnesting.ordinal.as_ref().map(|name| Column::named(&name.text, ordinal)));
        if unnesting.item.text == Unnesting::COLUMN {
            joining.names.shared.extend(columns);
        } else {
            let member = Member::new(unnesting.alias.as_ref().map(|alias| alias.text.as_str()), false, columns, false);
            joining.names.add(vec![Member { is_unnested: true, ..member }], *at)?;
        }
        Ok(joining)
    }

    /// A row for each item. Its results are the item and that item's number.
    pub fn each_item(&mut self, mut from: Joining, array: Expr, at: usize) -> Parsed<Joining> {
        self.scan(&mut from, at)?;
        let mut arrays = [array];
        let Joining { flow, names, .. } = self.join_subqueries(from, arrays.iter_mut(), None, at)?;
        let [array] = arrays;
        let feed = self.add_step(Operation::Unnest(array), vec![flow.edge.clone()], at)?;
        let position = flow.position.as_ref().map(|_| [flow.position_from(LEFT), vec![result(1)]].concat());
        let (edge, clocks) = (merged_edge(feed, &[&flow.edge], at)?, flow.clocks_from_left());
        let flow = Flow { edge, position, clocks, changing: flow.changing };
        Ok(Joining { flow, names: names.on_side(LEFT, false), table: None })
    }

    /// Has the rows come along their edge with other times.
    pub fn retime_edge(&mut self, edge: &mut Edge, retiming: Retiming, at: usize) -> Parsed<()> {
        // A source's records have the times that its filter judged.
        if let Feed::Input(_) = edge.feed {
            *edge = Edge::new(self.add_step(Operation::Pass, vec![edge.clone()], at)?, edge.is_timed);
        }
        (edge.is_timed, edge.has_spans, edge.retiming) = (true, retiming.until.is_some(), Some(retiming));
        Ok(())
    }

    /// The same rows, with `time` as their time. It has no clocks.
    pub fn retime(&mut self, mut from: Joining, time: Expr, lag_us: Option<i64>, at: usize) -> Parsed<Joining> {
        self.scan(&mut from, at)?;
        let mut flow = self.as_changes(from.flow, at).and_then(|flow| self.net(flow, at))?;
        self.retime_edge(&mut flow.edge, Retiming { from: time, until: None, lag_us }, at)?;
        let position = flow.position.as_ref().map(|_| flow.position_from(LEFT));
        let edge = Edge::new(self.add_step(Operation::Retime, vec![flow.edge], at)?, true);
        let names = Names { is_timed: true, ..from.names.on_side(LEFT, false) };
        Ok(Joining { flow: Flow { position, ..Flow::new(edge) }, names, table: None })
    }

    /// The same rows, with no name for any of their columns: those are its carried values.
    pub fn anonymous(&self, relation: Relation) -> Joining {
        let carried = relation.columns.into_iter().map(|column| column.value).collect();
        let names = Names { carried, copies: self.copies.clone(), ..Names::default() };
        Joining { flow: relation.flow, names, table: None }
    }

    /// Joins rows on what `right` has for links.
    pub fn join_by_links(&mut self, sides: [Joining; 2], join_type: JoinType, at: usize) -> Parsed<Joining> {
        self.join(sides, &Pairing { is_lateral: true, ..Pairing::new(Origin::of(Source::Nothing), join_type) }, &[], at)
    }
}

fn reads(expr: &Expr, name: &str) -> bool {
    expr.has(&|part| matches!(part, Expr::Path(path) if path.names().any(|own| own == name)))
}

/// Whether each of its paths starts with the name of one of these sources.
fn reads_only(expr: &Expr, sides: [&Joining; 2]) -> bool {
    let is_known = |name: &str| sides.iter().any(|side| side.names.member(name).is_some());
    expr.paths().iter().all(|path| path.steps.len() > 1 && path.first_name().is_some_and(is_known))
}

/// Gives the first columns these names.
fn rename(relation: &mut Relation, names: &[Name]) -> Parsed<()> {
    let Some(first) = names.first() else { return Ok(()) };
    if relation::is_open(&relation.columns) {
        let Some(known) = Member::field_names(&relation.columns) else {
            return refuse(first.at, "these rows' columns are known only when they come, so select each by its name");
        };
        let row = Column::row(&relation.columns);
        let field = |name: &String| Column::named(name, row.clone().follow(&[PathStep::Name(name.clone())]));
        relation.columns = known.iter().map(field).collect();
    }
    if names.len() > relation.columns.len() {
        return refuse(first.at, format!("here are {} names for {} column(s)", names.len(), relation.columns.len()));
    }
    relation.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = Some(name.text.clone()));
    Column::tell_apart(&mut relation.columns);
    Ok(())
}

/// The edge from a step whose rows keep the times and spans of `edges`.
pub fn merged_edge(feed: Feed, edges: &[&Edge], at: usize) -> Parsed<Edge> {
    if edges.iter().any(|edge| edge.latest_by.is_some()) {
        return refuse(at, "a stream with latest_by must go straight to its join; UNNEST or UNION ALL afterwards");
    }
    let is_timed = edges.iter().all(|edge| edge.is_timed);
    Ok(Edge { has_spans: is_timed && edges.iter().any(|edge| edge.has_spans), ..Edge::new(feed, is_timed) })
}
