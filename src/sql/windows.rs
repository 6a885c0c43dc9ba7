//! Windows, however a query comes by them: a clause, a table function, or a bucket of the time among its keys.

use super::aliases::Aliases;
use super::copies::Copies;
use super::from::Joining;
use super::names::WINDOW_EDGES;
use super::offsets::Offsets;
use super::outputs::{Order, is_grouped};
use super::relation::{self, Clock, ClockRole, Column, Flow, result};
use super::syntax::{Origin, SelectQuery, Source, WindowClause, WindowShape};
use super::{Planner, TIME_HINT, refuse};
use crate::document::time::{self, Buckets, Period, UTC};
use crate::expr::{Bucketed, Expr, Fact, Op, Parsed, Path, PathStep, Selected};
use crate::operator::join::LEFT;
use crate::operator::window::Window;
use jiff::tz::TimeZone;
use std::borrow::Cow;
use std::convert::Infallible;

/// What a table function adds to each row. The last is a millisecond before the end.
const COLUMNS: [&str; 3] = ["window_start", "window_end", "window_time"];
const BEFORE_END_US: i64 = 1000;

pub fn later(time: Expr, by_us: i64) -> Expr {
    let seconds = Expr::Apply(Op::Arithmetic(b'/'), vec![Expr::int(by_us), Expr::int(1_000_000)]);
    if by_us == 0 { time } else { Expr::Apply(Op::Arithmetic(b'+'), vec![time, seconds]) }
}

pub fn next(number: Expr) -> Expr {
    Expr::Apply(Op::Arithmetic(b'+'), vec![number, Expr::int(1)])
}

pub fn steps(step_us: i64, origin_us: i64) -> Buckets {
    Buckets { period: Period::Micros(step_us), origin_us }
}

/// Makes a table function whose rows are only grouped by their windows a `WINDOW` clause. No row is then copied for
/// each of its windows.
pub fn as_clause(select: &mut Cow<SelectQuery>, order: &mut Cow<Order>, copies: &Copies) -> Parsed<()> {
    let Source::Windows(rows, window) = &select.from.source else { return Ok(()) };
    let alias =
        select.from.alias.clone().or(if let Source::Named(name) = &rows.source { Some(name.clone()) } else { None });
    let column = |part: &Expr| {
        let names = Vec::from_iter(part.as_path().into_iter().flat_map(Path::names));
        let is_own =
            names.len() == 1 || (names.len() == 2 && alias.as_ref().is_some_and(|alias| alias.text == names[0]));
        COLUMNS.iter().position(|column| is_own && names.last().is_some_and(|name| name.eq_ignore_ascii_case(column)))
    };
    let reads_window = |expr: &Expr| expr.has(&|part| column(part).is_some());
    let aliases = Aliases::new(select, copies);
    let keys = select
        .group_by
        .iter()
        .map(|(key, at)| Ok((aliases.key((key, *at), true)?, *at)))
        .collect::<Parsed<Vec<_>>>()?;
    let (edges, keys): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| column(&key.0).is_some());
    let mut rewritten = SelectQuery { group_by: keys, ..(**select).clone() };
    let in_aggregate =
        |expr: &mut Expr| expr.calls().iter().any(|call| call.over.is_none() && call.parts().any(reads_window));
    let is_apart =
        |key: &(Expr, usize)| column(&key.0) != Some(0) || !matches!(window.shape, WindowShape::Cumulating { .. });
    let are_its_keys = |some: &[(Expr, usize)], all: &[(Expr, usize)]| {
        some.iter().all(|key| {
            all.iter().any(|own| {
                own.0 == key.0
                    || own
                        .0
                        .as_path()
                        .and_then(Path::last_name)
                        .is_some_and(|name| key.0.as_path().and_then(Path::last_name) == Some(name))
            })
        })
    };
    let gap_us = if let WindowShape::Session { gap_us } = window.shape { Some(gap_us) } else { None };
    let fits = edges.iter().any(is_apart)
        && is_grouped(select, order)
        && select.joins.is_empty()
        && select.window.is_none()
        && select.grouping_sets.is_empty()
        && window.offset_us == 0
        && !matches!(window.shape, WindowShape::Tumbling(_))
        && !rewritten.group_by.iter().chain(&select.condition).any(|clause| reads_window(&clause.0))
        && !rewritten.later_exprs_mut().any(in_aggregate)
        // Every row keeps its session open, whether or not it meets the condition.
        && gap_us.is_none_or(|_| select.condition.is_none() && are_its_keys(&window.partition, &rewritten.group_by) && are_its_keys(&rewritten.group_by, &window.partition));
    if !fits {
        return Ok(());
    }
    (rewritten.from, rewritten.window) =
        (Origin { alias: select.from.alias.clone(), ..(**rows).clone() }, Some((**window).clone()));
    let edge = |number: usize| Expr::Path(Path::new(vec![PathStep::Name(WINDOW_EDGES[number].into())]));
    rewritten.group_by.push((edge(0), select.at));
    // Flink's session lasts a gap past its last row.
    let edges = [edge(0), later(edge(1), gap_us.unwrap_or(0)), later(edge(1), gap_us.unwrap_or(0) - BEFORE_END_US)];
    for (selected, _) in &mut rewritten.items {
        if let Selected::Item(item) = selected
            && reads_window(&item.expr)
        {
            item.alias = Some(item.name().into());
        }
    }
    for expr in rewritten.later_exprs_mut().chain(order.to_mut().iter_mut().map(|by| &mut by.0.key)) {
        let Ok(()) = expr.replace_parts::<Infallible>(&mut |part| Ok(column(part).map(|number| edges[number].clone())));
    }
    *select = Cow::Owned(rewritten);
    Ok(())
}

impl Planner<'_> {
    /// The same rows, with `time` as their time. Those that have none are dropped.
    pub fn by_time(&mut self, mut rows: Joining, time: Expr, at: usize) -> Parsed<Joining> {
        let offsets = self.offsets(&rows.flow, &time);
        if offsets == Some(Offsets::NONE) {
            return Ok(rows);
        }
        self.scan(&mut rows, at)?;
        let read = Expr::call("timestamp", vec![time.clone()]);
        rows.flow.edge.selection.push(Expr::Apply(Op::Not, vec![Expr::Apply(Op::IsNull, vec![read.clone()])]));
        let mut rows = self.retime(rows, read, offsets.map(Offsets::lag_us), at)?;
        rows.flow.clocks = vec![Clock::new(relation::from_side(time, LEFT, false), [0; 2], ClockRole::Time)];
        Ok(rows)
    }

    /// Readies rows for a window: they get the time that it goes by, and their sources its grace.
    pub fn by_window_time(&mut self, mut rows: Joining, window: &WindowClause) -> Parsed<Joining> {
        if let Some((time, at)) = &window.time {
            let time = rows.names.plain(time, *at, "a window's time")?;
            rows = self.by_time(rows, time, *at)?;
        }
        if !rows.flow.edge.is_timed {
            return refuse(window.at, format!("a WINDOW needs each row's time; {TIME_HINT}"));
        }
        if let Some(grace_us) = window.grace_us {
            let (more_us, step_us) = match self.extent(window)? {
                Window::Hopping { size_us, advance_us } => ((size_us - advance_us).max(0), Some(advance_us)),
                Window::Session { gap_us } => (gap_us, None),
                other => (other.longest_us().unwrap_or(0), None),
            };
            self.give_grace(rows.flow.edge.feed, grace_us + more_us, step_us);
        }
        Ok(rows)
    }

    /// A tumbling window's buckets. Days and months are the zone's if one is named, and months are in any case.
    fn buckets(&self, window: &WindowClause, period: Period) -> Parsed<(Buckets, TimeZone)> {
        let zone = match (&window.zone, period) {
            (Some(name), _) => time::parse_zone(&name.text).or_else(|why| refuse(name.at, why))?,
            (None, Period::Months(_)) => self.spec.session_zone().clone(),
            (None, _) => return Ok((steps(period.mean_us(), window.offset_us), TimeZone::UTC)),
        };
        match Buckets::new(period, &zone) {
            Some(buckets) => Ok((Buckets { origin_us: buckets.origin_us + window.offset_us, ..buckets }, zone)),
            None => refuse(window.at, "a window's SIZE must be more than zero"),
        }
    }

    fn extent(&self, window: &WindowClause) -> Parsed<Window> {
        Ok(match window.shape {
            WindowShape::Tumbling(period) => {
                self.buckets(window, period).map(|(it, zone)| Window::tumbling(it, &zone))?
            }
            _ if let Some(zone) = &window.zone => return refuse(zone.at, "TIME ZONE is for a TUMBLING window"),
            WindowShape::Hopping { size_us, advance_us } => Window::Hopping { size_us, advance_us },
            WindowShape::Cumulating { size_us, step_us } => Window::Cumulating { size_us, step_us },
            WindowShape::Session { gap_us } => Window::Session { gap_us },
        })
    }

    /// That of a query with aggregates.
    pub fn window(&self, window: &WindowClause, select: &SelectQuery) -> Parsed<Window> {
        match (self.extent(window)?, select.emits_changes) {
            (Window::Session { .. }, _) if window.fill.is_some() => {
                refuse(window.at, "a session is never empty, so it takes no FILL")
            }
            (_, Some(at)) if window.fill.is_some() => refuse(at, "FILL needs each window's last value; use EMIT FINAL"),
            (Window::Session { .. }, Some(at)) => refuse(
                at,
                "EMIT CHANGES cannot go with a SESSION window, since a row out of order may merge two sessions; use EMIT FINAL",
            ),
            (extent, _) => Ok(extent),
        }
    }

    /// The start and end of each row's tumbling window.
    pub fn own_window(&self, window: &WindowClause) -> Parsed<[Expr; 2]> {
        let time = Expr::fact(Fact::Time);
        match self.extent(window)? {
            _ if window.fill.is_some() => refuse(window.at, "FILL needs an aggregate, such as COUNT(*)"),
            Window::Hopping { size_us, advance_us } if size_us == advance_us => Ok([0, size_us]
                .map(|later_us| Expr::call("::window", vec![time.clone(), Expr::int(size_us), Expr::int(later_us)]))),
            Window::Calendar { buckets, zone } => {
                let number = time.in_buckets("::bucket_number", 0, buckets, zone);
                let start = |number: Expr, later_us| number.in_buckets("::bucket_start", later_us, buckets, zone);
                let end = buckets
                    .fixed_us(zone)
                    .map_or_else(|| start(next(number.clone()), 0), |size_us| start(number.clone(), size_us));
                Ok([start(number, 0), end])
            }
            _ => refuse(window.at, "a hopping or session WINDOW needs an aggregate, such as COUNT(*), or a GROUP BY"),
        }
    }

    /// The rows of a table function: each in each of its windows.
    pub fn with_windows(&mut self, mut rows: Joining, window: &WindowClause) -> Parsed<Joining> {
        self.scan(&mut rows, window.at)?;
        rows = self.by_window_time(rows, window)?;
        let [start, end] = match window.shape {
            WindowShape::Tumbling(_) => self.own_window(window)?,
            WindowShape::Session { gap_us } => {
                rows = self.with_sessions(rows, window, gap_us)?;
                [0, 1].map(|_| rows.names.carried.remove(0))
            }
            WindowShape::Hopping { size_us, advance_us: step_us } | WindowShape::Cumulating { size_us, step_us } => {
                rows = self.in_each_window(rows, window, [size_us, step_us])?;
                [0, 1].map(|_| rows.names.carried.remove(0))
            }
        };
        let values = [start, end.clone(), later(end, -BEFORE_END_US)];
        for member in &mut rows.names.members {
            // Those of an earlier table function make way.
            member.columns.retain(|column| !column.name.as_deref().is_some_and(|name| COLUMNS.contains(&name)));
            member.columns.extend(COLUMNS.iter().zip(&values).map(|(name, value)| Column::named(name, value.clone())));
            member.row = Column::row(&member.columns);
        }
        Ok(rows)
    }

    /// Each copy has its window's last instant as its time, and carries that window's edges.
    fn in_each_window(
        &mut self,
        rows: Joining,
        window: &WindowClause,
        [size_us, step_us]: [i64; 2],
    ) -> Parsed<Joining> {
        let (time, is_hopping) = (Expr::fact(Fact::Time), matches!(window.shape, WindowShape::Hopping { .. }));
        let [by_size, by_step] = [size_us, step_us].map(|step_us| steps(step_us, window.offset_us));
        let number = |time: Expr, later_us, buckets| time.in_buckets("::bucket_number", later_us, buckets, &UTC);
        let start = |number: Expr, later_us, buckets| number.in_buckets("::bucket_start", later_us, buckets, &UTC);
        let whole_start = start(number(time.clone(), 0, by_size), 0, by_size);
        let ends = match is_hopping {
            true => vec![number(time.clone(), step_us - size_us, by_step), number(time, 0, by_step)],
            false => vec![number(time, 0, by_step), number(whole_start.clone(), size_us - 1, by_step)],
        };
        let mut rows = self.each_item(rows, Expr::call("::series", ends), window.at)?;
        let length_us = if is_hopping { size_us } else { step_us };
        let first =
            if is_hopping { start(result(0), 0, by_step) } else { relation::from_side(whole_start, LEFT, false) };
        rows.names.carried = vec![first, start(result(0), length_us, by_step)];
        let mut rows = self.retime(rows, start(result(0), length_us - 1, by_step), Some(0), window.at)?;
        let [first, end] = [0, 1].map(|edge| rows.names.carried[edge].clone());
        let (latest_us, role) =
            if is_hopping { (1 - size_us, ClockRole::Edge) } else { (1 - step_us, ClockRole::Near) };
        rows.flow.clocks =
            vec![Clock::new(first, [1 - size_us, latest_us], role), Clock::new(end, [1; 2], ClockRole::Edge)];
        Ok(rows)
    }

    /// The window that groups by these keys can be written in, and the time that it goes by if not the rows' own.
    pub fn implied_window(&self, flow: &Flow, keys: &[Expr]) -> Option<(Window, Option<Expr>)> {
        let is_settled = flow.changing.is_none_or(|changing| changing.settles_by_time) && !flow.edge.has_spans;
        if !self.finds_windows || !is_settled {
            return None;
        } else if keys.iter().any(|key| flow.clock(key).is_some_and(|clock| clock.role == ClockRole::Edge)) {
            return Some((Window::Hopping { size_us: 1, advance_us: 1 }, None));
        }
        let of_key = |key: &Expr| {
            let Bucketed { time, buckets, zone, .. } = key.as_bucket(self.zone())?;
            let is_own = self.offsets(flow, time)? == Offsets::NONE;
            (is_own || flow.changing.is_none())
                .then(|| (Window::tumbling(buckets, &zone), (!is_own).then(|| time.clone())))
        };
        keys.iter().filter_map(of_key).min_by_key(|(window, time)| (time.is_some(), window.longest_us()))
    }

    /// Which edge of its group's window a key is, if it is one.
    pub fn as_edge(&self, flow: &Flow, key: &Expr, window: Window) -> Option<usize> {
        let Bucketed { time, buckets, zone, later_us } = key.as_bucket(self.zone())?;
        let is_its = Window::tumbling(buckets, &zone) == window && self.offsets(flow, time)? == Offsets::NONE;
        [Some(0), buckets.fixed_us(&zone)]
            .iter()
            .position(|edge_us| is_its && edge_us.is_some() && *edge_us == later_us)
    }

    /// The size of the tumbling window that ranks by these keys are complete in, and the keys that say so.
    pub fn ranked_window(&self, flow: &Flow, keys: &[Expr], is_asked: bool) -> Option<(i64, [Expr; 2])> {
        let size_us = |key: &Expr| match self.implied_window_of(flow, key, is_asked)? {
            Window::Hopping { size_us, .. } => Some(size_us),
            _ => None,
        };
        let (first, first_us) = keys.iter().find_map(|key| Some((key, size_us(key)?)))?;
        let other = keys.iter().find(|key| *key != first && size_us(key) == Some(first_us));
        Some((first_us, [first.clone(), other.unwrap_or(first).clone()]))
    }

    fn implied_window_of(&self, flow: &Flow, key: &Expr, is_asked: bool) -> Option<Window> {
        let Bucketed { time, buckets, zone, .. } = key.as_bucket(self.zone())?;
        let is_allowed = self.finds_windows || (is_asked && matches!(key.called(), Some(("::window", _))));
        (is_allowed && self.offsets(flow, time)? == Offsets::NONE).then(|| Window::tumbling(buckets, &zone))
    }
}
