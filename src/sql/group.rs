//! `GROUP BY` and `WINDOW`: from expressions over rows to expressions over a group's results.

use super::aliases::Aliases;
use super::from::Joining;
use super::names::{Names, ROWTIME, WINDOW_EDGES, is_word};
use super::outputs::{Order, Outputs, resolve_outputs};
use super::relation::{Changing, Clock, ClockRole, Column, Flow, SIDES, result};
use super::syntax::{Clause, SelectQuery};
use super::{Planner, refuse};
use crate::expr::{Call, Expr, Fact, Op, Parsed, Path, PathStep};
use crate::operator::join::LEFT;
use crate::operator::window::{Aggregate, Grouping, Window};
use crate::spec::{Edge, Operation};

/// Among a group's results, the keys follow the window's edges.
pub const FIRST_KEY: usize = WINDOW_EDGES.len();
/// The column that says which grouping set a copy of a row is for.
const SET: &str = "$set";

struct Grouper<'n> {
    names: &'n Names,
    grouping: Grouping<Expr>,
    /// Each key as the input has it, and as the groups do.
    keys: Vec<(Expr, Expr)>,
    /// Whether the window is one that the query names, and so has `WINDOWSTART`.
    has_edges: bool,
    sets: &'n [Vec<usize>],
}

fn is_edge(expr: &Expr) -> Option<usize> {
    let Expr::Path(path) = expr else { return None };
    WINDOW_EDGES.iter().position(|word| is_word(path, word))
}

/// Whether `set` is one of those that have this key.
fn is_in_set(set: Expr, sets: &[Vec<usize>], has: impl Fn(&usize) -> bool) -> Expr {
    let having = (0..).zip(sets).filter(|set| set.1.iter().any(&has)).map(|set| Expr::int(set.0));
    Expr::Apply(Op::Equal, [set, Expr::int(-1)].into_iter().chain(having).collect())
}

impl Grouper<'_> {
    fn is_timed(&self) -> bool {
        self.names.is_timed && (self.grouping.window != Window::None || self.grouping.emits_changes)
    }

    fn add_key(&mut self, written: Expr, key: Expr) {
        self.keys.push((written, result(FIRST_KEY + self.grouping.keys.len())));
        self.grouping.keys.push(key);
    }

    /// The expression over a group's results. Calls with `OVER` stay in it.
    fn lift(&mut self, expr: &Expr, at: usize) -> Parsed<Expr> {
        if let Some(edge) = is_edge(expr).filter(|_| self.has_edges) {
            return Ok(result(edge));
        }
        let resolved = self.names.plain(expr, at, "");
        if let Some(key) = self.keys.iter().find(|key| resolved.as_ref() == Ok(&key.0)) {
            return Ok(key.1.clone());
        }
        match expr {
            Expr::Across(call) if call.over.is_none() => self.aggregate(call),
            _ if let Some(("grouping", keys)) = expr.called() => self.absent_keys(keys, at),
            Expr::Path(path) if is_word(path, ROWTIME) && self.is_timed() => Ok(Expr::fact(Fact::Time)),
            Expr::Path(path) => match resolved? {
                constant if constant.paths().is_empty() => Ok(constant),
                _ if let Some(word) = WINDOW_EDGES.iter().find(|word| is_word(path, &word.replace("OW", "OW_"))) => {
                    refuse(path.at.0, format!("{path} is no key of the groups; did you mean {word}?"))
                }
                // A field of a key.
                Expr::Path(own) if let Some(value) = self.inside_key(&own) => Ok(value),
                _ => refuse(
                    path.at.0,
                    format!(
                        "{path} may differ within a group; add it to GROUP BY, or use an aggregate such as MAX({path})"
                    ),
                ),
            },
            _ => {
                let mut expr = self.names.copies.of(expr, at)?;
                for part in expr.parts_across_mut() {
                    *part = self.lift(part, at)?;
                }
                Ok(expr)
            }
        }
    }

    fn inside_key(&self, path: &Path) -> Option<Expr> {
        self.keys.iter().find_map(|(key, value)| {
            let key = key.as_path().filter(|key| key.root == path.root && !key.steps.is_empty())?;
            Some(value.clone().follow(path.steps.strip_prefix(&key.steps[..])?))
        })
    }

    /// `GROUPING(a, b)`: a bit for each that the group's set lacks.
    fn absent_keys(&self, keys: &[Expr], at: usize) -> Parsed<Expr> {
        let set = result(FIRST_KEY + self.grouping.keys.len().saturating_sub(1));
        keys.iter().try_fold(Expr::int(0), |higher, key| {
            let key = self.names.plain(key, at, "GROUPING")?;
            if !self.keys.iter().any(|known| known.0 == key) {
                return refuse(at, "GROUPING() takes keys of the GROUP BY");
            }
            let is_there = is_in_set(set.clone(), self.sets, |&number| self.keys[number].0 == key);
            let bit =
                if self.sets.is_empty() { Expr::int(0) } else { Expr::when(is_there, Expr::int(0), Expr::int(1)) };
            let doubled = Expr::Apply(Op::Arithmetic(b'*'), vec![higher, Expr::int(2)]);
            Ok(Expr::Apply(Op::Arithmetic(b'+'), vec![doubled, bit]))
        })
    }

    fn aggregate(&mut self, call: &Call) -> Parsed<Expr> {
        let arguments =
            call.arguments.iter().map(|argument| self.names.plain(argument, call.at.0, "another aggregate"));
        let aggregate = Aggregate::of(call, arguments.collect::<Parsed<_>>()?);
        let Grouping { keys, aggregates, .. } = &mut self.grouping;
        let index = aggregates.iter().position(|known| *known == aggregate).unwrap_or(aggregates.len());
        aggregates.extend((index == aggregates.len()).then_some(aggregate));
        Ok(result(FIRST_KEY + keys.len() + index))
    }
}

impl Planner<'_> {
    /// One group of all rows.
    pub fn grouping(&self, aggregates: Vec<Aggregate<Expr>>) -> Grouping<Expr> {
        let [emits_changes, takes_changes, is_distinct, withdraws] = [false; 4];
        let (keys, window, case) = (Vec::new(), Window::None, self.spec.case);
        Grouping { keys, aggregates, window, emits_changes, takes_changes, is_distinct, withdraws, case }
    }

    pub fn group(
        &mut self,
        select: &SelectQuery,
        order: &Order,
        mut rows: Joining,
        outputs: &mut Outputs,
    ) -> Parsed<Flow> {
        let (aliases, at, sets) = (Aliases::new(select, &self.copies), select.at, &select.grouping_sets[..]);
        let written = select.group_by.iter().map(|(expr, at)| Ok((aliases.key((expr, *at), true)?, *at)));
        let mut written = written.collect::<Parsed<Vec<Clause>>>()?;
        // Every group is of one window anyway.
        written.retain(|key| select.window.is_none() || !sets.is_empty() || is_edge(&key.0).is_none());
        let resolve = |names: &Names| {
            written.iter().map(|(key, at)| names.plain(key, *at, "GROUP BY")).collect::<Parsed<Vec<_>>>()
        };
        let mut window = select.window.as_ref().map_or(Ok(Window::None), |clause| self.window(clause, select))?;
        if !sets.is_empty() {
            rows =
                self.each_item(rows, Expr::call("::series", vec![Expr::int(0), Expr::int(sets.len() as i64 - 1)]), at)?;
            rows.names.shared.push(Column::named(SET, result(0)));
        } else if let Some((implied, time)) = self.implied_window(&rows.flow, &resolve(&rows.names)?)
            && window == Window::None
            && (select.emits_changes.is_none() || self.keeps_no_time(select))
        {
            rows = time.into_iter().try_fold(rows, |rows, time| self.by_time(rows, time, at))?;
            window = implied;
        }
        let (names, emits_changes) = (rows.names.clone(), select.emits_changes.is_some());
        let grouping = Grouping { window, emits_changes, ..self.grouping(Vec::new()) };
        let mut grouper =
            Grouper { names: &names, grouping, keys: Vec::new(), has_edges: select.window.is_some(), sets };
        let set = || names.resolve(&Expr::Path(Path::new(vec![PathStep::Name(SET.into())])), at);
        for (number, key) in resolve(&names)?.into_iter().enumerate() {
            match self.as_edge(&rows.flow, &key, window) {
                _ if !sets.is_empty() => {
                    let is_there = is_in_set(set()?, sets, |&own| written[own].0 == written[number].0);
                    grouper.add_key(key.clone(), Expr::when(is_there, key, Expr::NULL));
                }
                Some(edge) if self.finds_windows => grouper.keys.push((key, result(edge))),
                _ => grouper.add_key(key.clone(), key),
            }
        }
        grouper.grouping.keys.extend((!sets.is_empty()).then(set).transpose()?);
        *outputs = resolve_outputs(select, order, &aliases, None, &mut |expr, at| grouper.lift(expr, at))?;
        let having =
            select.having.as_ref().map(|(having, at)| grouper.lift(&aliases.expanded((having, *at), false)?, *at));
        let mut having = having.transpose()?;
        if let Some(call) = having.as_ref().and_then(|having| having.calls().first().copied()) {
            return refuse(call.at.0, "a function with OVER cannot stand in HAVING; use QUALIFY");
        }

        let Grouper { mut grouping, keys, .. } = grouper;
        let arguments = grouping.aggregates.iter_mut().flat_map(|call| &mut call.arguments);
        let flow = self.join_subqueries(rows, grouping.keys.iter_mut().chain(arguments), None, at)?.flow;
        let (written, carried): (Vec<Expr>, _) = keys.into_iter().unzip();
        let flow = self.add_groups(flow, grouping.clone(), at)?;
        let mut groups =
            Joining { flow, names: Names { carried, copies: self.copies.clone(), ..Names::default() }, table: None };
        if let Some(clause) = select.window.as_ref().filter(|clause| clause.fill.is_some()) {
            groups = self.fill(groups, &grouping, outputs.values().chain(&mut having).collect(), (select, clause))?;
        }
        let totals = Vec::from_iter((0..).zip(sets).filter(|set| set.1.is_empty()).map(|set| Expr::int(set.0)));
        if !totals.is_empty() && window == Window::None && !emits_changes {
            groups =
                self.with_totals(groups, (&grouping, totals), outputs.values().chain(&mut having).collect(), at)?;
        }
        let mut flow =
            self.join_subqueries(groups, outputs.values().chain(&mut having), Some((&names, &written)), at)?.flow;
        flow.edge.selection.extend(having.into_iter().flat_map(Expr::into_conjuncts));
        Ok(flow)
    }

    /// Whether nothing reads the times of a query's changes, which a window would move to its end.
    fn keeps_no_time(&self, select: &SelectQuery) -> bool {
        let is_time = |part: &Expr| matches!(part, Expr::Path(path) if is_word(path, ROWTIME));
        self.last_select == Some(select.at) && !select.clone().later_exprs_mut().any(|expr| expr.has(&is_time))
    }

    pub fn add_groups(&mut self, mut flow: Flow, mut grouping: Grouping<Expr>, at: usize) -> Parsed<Flow> {
        let has_windows = grouping.window != Window::None;
        let is_timed = flow.edge.is_timed && (has_windows || grouping.emits_changes);
        let clocks = clocks(&flow, &grouping);
        flow = if has_windows { flow } else { self.as_changes(flow, at)? };
        if flow.changing.is_some_and(|changing| has_windows && !changing.settles_by_time) {
            return refuse(
                at,
                "these rows keep changing, so no WINDOW of them would close; give the EMIT CHANGES query a WINDOW too, or use this one on its source",
            );
        } else if flow.changing.is_some() && grouping.emits_changes {
            (grouping.takes_changes, flow.position) = (true, None);
        } else {
            flow = self.net(flow, at)?;
        }
        let changing = grouping.emits_changes.then_some(Changing { settles_by_time: has_windows, is_emitted: true });
        let needs_order =
            grouping.emits_changes || grouping.aggregates.iter().any(|call| call.function.depends_on_order());
        if needs_order && flow.position.is_some() {
            flow = self.sort(&flow, at)?;
            let arguments = grouping.aggregates.iter_mut().flat_map(|call| &mut call.arguments);
            grouping.keys.iter_mut().chain(arguments).for_each(|value| *value = value.clone().qualified(SIDES[LEFT]));
        }
        // Groups leave in the order in which they were first seen, which only an ordered input fixes.
        let position = flow.position.map(|_| (0..grouping.keys.len()).map(|key| result(FIRST_KEY + key)).collect());
        let feed = self.add_step(Operation::Group(grouping), vec![flow.edge], at)?;
        Ok(Flow { edge: Edge::new(feed, is_timed), position, clocks, changing })
    }
}

/// Those of a grouping's rows, which have their window's last instant.
fn clocks(flow: &Flow, grouping: &Grouping<Expr>) -> Vec<Clock> {
    let end = Clock::new(result(1), [1; 2], ClockRole::Edge);
    match (grouping.window, grouping.window.longest_us()) {
        (Window::None, _) => Vec::new(),
        (_, None) => vec![Clock::new(result(1), [0; 2], ClockRole::Time)],
        (Window::Hopping { size_us, .. }, _) => {
            let kept = |(number, key)| {
                Some(Clock { value: result(FIRST_KEY + number), ..flow.clock(key).filter(|_| size_us == 1)? })
            };
            let keys = grouping.keys.iter().enumerate().filter_map(kept);
            keys.chain([Clock::new(result(0), [1 - size_us; 2], ClockRole::Edge), end]).collect()
        }
        (window, Some(longest_us)) => {
            let role = if matches!(window, Window::Cumulating { .. }) { ClockRole::Near } else { ClockRole::Edge };
            vec![Clock::new(result(0), [1 - longest_us, 0], role), end]
        }
    }
}
