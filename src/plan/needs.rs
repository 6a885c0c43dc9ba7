//! Works out what a job needs of each path: a number, a time, a place, or only an order.
//!
//! A need is traced back from the operator that has it, through slots and results, to the scan that first reads the
//! value. There the path becomes a [`Column`], since only the scan knows the input's format and zone, and the line.

use super::dissector::Slot;
use super::{Dissector, Node, Plan, Port};
use crate::document::column::{Column, Need};
use crate::document::order::Class;
use crate::document::separators::DecimalMark;
use crate::document::time::{TimeFormat, TimeReader};
use crate::document::{Kind, Sense, local_name};
use crate::error::bail;
use crate::expr::{Expr, Fact, Function, Op, Path, Root, Step};
use crate::operator::Operator;
use crate::operator::join::{LEFT, RIGHT};
use crate::operator::window::Aggregate;
use crate::render::Piece;
use crate::spec::{Feed, Spec};
use foldhash::{HashMap, HashSet};

/// A value that one step hands to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Handed {
    Slot { side: usize, index: usize },
    Result(usize),
}

impl Handed {
    fn of(expr: &Expr) -> Option<Self> {
        match *expr {
            Expr::Slot { side, index } => Some(Self::Slot { side, index }),
            Expr::Path(Path { root: Root::Fact(Fact::Result(index)), ref steps, .. }) if steps.is_empty() => {
                Some(Self::Result(index))
            }
            _ => None,
        }
    }
}

/// For each of an operator's results that is one of its slots' values, that slot.
fn passed_on(operator: &Operator) -> Vec<Option<usize>> {
    let subject = |call: &Aggregate| {
        let passes = matches!(
            call.function,
            Function::Min | Function::Max | Function::ArgMin | Function::ArgMax | Function::Lag
        );
        call.arguments.first().copied().filter(|_| passes)
    };
    match operator {
        Operator::Group(grouping) => {
            let (window, keys) = ([None; 2], grouping.keys.iter().copied().map(Some));
            window.into_iter().chain(keys).chain(grouping.aggregates.iter().map(subject)).collect()
        }
        Operator::Order(ordering) => ordering.analytics.iter().map(|call| subject(&call.aggregate)).collect(),
        Operator::Unnest => vec![Some(0)],
        _ => Vec::new(),
    }
}

/// What an operator itself needs of its slots.
fn own_needs(operator: &Operator) -> Vec<(usize, Need)> {
    let of_call = |call: &Aggregate| match call.function {
        Function::Sum | Function::Avg | Function::Stddev => Some((*call.arguments.first()?, Need::Number)),
        Function::Min | Function::Max | Function::ArgMin | Function::ArgMax => {
            Some((*call.arguments.last()?, Need::Order))
        }
        _ => None,
    };
    match operator {
        Operator::Group(grouping) => grouping.aggregates.iter().filter_map(of_call).collect(),
        Operator::Order(ordering) => {
            let keys = ordering.analytics.iter().flat_map(|call| &call.order).map(|by| (by.key, Need::Order));
            keys.chain(ordering.analytics.iter().filter_map(|call| of_call(&call.aggregate))).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether two paths may find one field, as `t`, `@t` and a CSV file's `T` can.
fn may_agree(a: &Path, b: &Path) -> bool {
    let agree = |(a, b): (&Step, &Step)| match (a, b) {
        (Step::Name(a), Step::Name(b)) => {
            local_name(a.as_bytes()).trim_ascii().eq_ignore_ascii_case(local_name(b.as_bytes()).trim_ascii())
        }
        _ => a == b,
    };
    let ends = |path: &Path| [0, path.record_steps].map(|skipped| path.steps.len() - skipped);
    a.root == b.root
        && ends(a).iter().any(|length| ends(b).contains(length))
        && a.steps.iter().rev().zip(b.steps.iter().rev()).all(agree)
}

/// What some expressions are over: a source's documents, or a node's rows.
#[derive(Default)]
struct Subject {
    /// The paths of a source's `--time`, `--from` and `--until`.
    own_times: Vec<Path>,
    /// Those of a node's values that are times.
    times: HashSet<Handed>,
    needs: HashMap<Handed, Need>,
    /// For a source alone.
    reader: Option<TimeReader>,
    decimal: Option<DecimalMark>,
    columns: Vec<Column>,
}

impl Subject {
    fn is_time(&self, expr: &Expr) -> bool {
        match expr {
            _ if let Some(handed) = Handed::of(expr) => self.times.contains(&handed),
            Expr::Path(path) => {
                path.root == Root::Fact(Fact::Time)
                    || self.own_times.iter().any(|time| time.root == path.root && time.steps == path.steps)
            }
            Expr::Apply(Op::Call(function), _) if function.gives_time => true,
            Expr::Apply(op, parts) => {
                parts.iter().enumerate().any(|(at, part)| op.passes_on(at, parts.len()) && self.is_time(part))
            }
            _ => false,
        }
    }

    /// What a value must be for `other` to be compared with it.
    fn counterpart(&self, other: &Expr, readers: &[TimeReader]) -> Option<Need> {
        match other {
            Expr::Literal(literal) => match Class::of(literal.value(), &readers[0].zone) {
                Class::Time(_) => Some(Need::Time),
                class => class.is_quantity().then_some(Need::Quantity),
            },
            _ if self.is_time(other) => Some(Need::Time),
            Expr::Apply(Op::Arithmetic(_), _) => Some(Need::Quantity),
            Expr::Apply(Op::Call(function), _) if function.need(&[], 0) == Some(Need::Number) => Some(Need::Quantity),
            _ => Some(Need::Order),
        }
    }

    /// Has the paths and slots in `expr` give what it needs of them. `readers` are the job's inputs', its own first.
    fn demand(&mut self, expr: &mut Expr, need: Option<Need>, readers: &[TimeReader]) -> Result<(), String> {
        if let Some(handed) = Handed::of(expr) {
            self.raise(handed, need);
        } else if let Expr::Path(path) = expr {
            if let Some(read) = self.column(path, need) {
                *expr = read;
            }
        } else if let Expr::Apply(op, parts) = expr {
            if matches!(op, Op::Equal | Op::Compare(..) | Op::Between) && parts.iter().any(|part| self.is_time(part)) {
                parts.iter_mut().try_for_each(|part| read_as_time(part, *op, readers))?;
            }
            let need_of = |at: usize| match *op {
                _ if op.passes_on(at, parts.len()) => need.max(op.orders().then_some(Need::Order)),
                Op::Compare(..) | Op::Between => self.counterpart(&parts[usize::from(at == 0)], readers),
                Op::Arithmetic(b'-') if self.spells_times_as_numbers() && parts.iter().any(|it| self.is_time(it)) => {
                    Some(Need::Time)
                }
                Op::Arithmetic(b'+' | b'-') => Some(Need::Quantity),
                Op::Arithmetic(_) => Some(Need::Number),
                Op::Call(function) => function.need(parts, at),
                _ => None,
            };
            let needs: Vec<_> = (0..parts.len()).map(need_of).collect();
            parts.iter_mut().zip(needs).try_for_each(|(part, need)| self.demand(part, need, readers))?;
            if let Some(read) = need.and_then(|need| self.cut_out_column(expr, need)) {
                *expr = read;
            }
        } else {
            expr.parts_mut().iter_mut().try_for_each(|part| self.demand(part, None, readers))?;
        }
        Ok(())
    }

    /// Whether a number in the source may be a time, though it is no epoch.
    fn spells_times_as_numbers(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| match &reader.format {
            TimeFormat::Excel => true,
            TimeFormat::Pattern(pattern) => pattern.split('%').all(|directive| directive.len() <= 1),
            TimeFormat::Any | TimeFormat::Epoch(_) => false,
        })
    }

    /// The expression that reads what a function cuts out of a source's text, as in `replace(price, '€', '')`.
    fn cut_out_column(&mut self, call: &Expr, need: Need) -> Option<Expr> {
        let Expr::Apply(Op::Call(function), _) = call else { return None };
        if !function.cuts_text || need < Need::Order || need == Need::Place {
            return None;
        }
        let name = format!("{}({}, …)", function.name(), call.paths().first()?);
        let (times, decimal) = (self.reader.clone()?, self.decimal);
        self.columns.push(Column { name, need, is_time: false, times, is_cut_out: true, decimal });
        Some(Expr::Apply(Op::Read(self.columns.len() - 1), vec![call.clone()]))
    }

    fn raise(&mut self, handed: Handed, need: Option<Need>) {
        self.needs.extend(need.max(self.needs.get(&handed).copied()).map(|need| (handed, need)));
    }

    /// The expression that reads a source's path as it is needed, unless that is the path itself.
    fn column(&mut self, path: &Path, need: Option<Need>) -> Option<Expr> {
        if self.reader.is_none() || path.is_document() || matches!(path.root, Root::Fact(_)) {
            return None;
        }
        let bare = Expr::Path(path.clone());
        let (is_time, like_time) =
            (self.is_time(&bare), self.own_times.iter().find(|time| may_agree(time, path)).cloned());
        let mut read =
            |need: Need, is_time: bool| Expr::Apply(Op::Read(self.number(path, need, is_time)), vec![bare.clone()]);
        let Some(time) = like_time else { return need.map(|need| read(need, false)) };
        if is_time {
            return Some(read(Need::Time, true));
        }
        // Only a document can tell whether the two names are one field.
        let is_same = Expr::Apply(Op::Equal, vec![bare.clone(), Expr::Path(time)]);
        Some(Expr::when(is_same, read(Need::Time, true), need.map_or(bare.clone(), |need| read(need, false))))
    }

    fn number(&mut self, path: &Path, need: Need, is_time: bool) -> usize {
        let name = path.to_string();
        let known =
            self.columns.iter().position(|known| (&known.name, known.need, known.is_time) == (&name, need, is_time));
        known.unwrap_or_else(|| {
            let (times, decimal) = (self.reader.clone().unwrap_or_default(), self.decimal);
            self.columns.push(Column { name, need, is_time, times, is_cut_out: false, decimal });
            self.columns.len() - 1
        })
    }
}

/// A constant beside a time may be written in an input's own pattern.
fn read_as_time(expr: &mut Expr, op: Op, readers: &[TimeReader]) -> Result<(), String> {
    let Expr::Literal(literal) = expr else { return Ok(()) };
    let (text, mut patterns) =
        (literal.value().spelling(), readers.iter().filter(|it| matches!(it.format, TimeFormat::Pattern(_))));
    let class = Class::of(text, &readers[0].zone);
    if text.kind != Kind::Text || text.data.is_empty() || matches!(class, Class::Time(_)) {
        return Ok(());
    }
    match patterns.find_map(|reader| reader.read_us(text).ok()?) {
        Some(time_us) => *literal = Sense::Time(time_us).given_to(text),
        None if class == Class::Number || op == Op::Equal => {}
        None => bail!(
            "{} is compared with a time, but is none; write it like '2026-05-16' or '2026-05-16 14:00'",
            text.excerpt()
        ),
    }
    Ok(())
}

impl Dissector {
    /// The expression of each key and value slot, with the slot's index.
    fn values_mut(&mut self) -> impl Iterator<Item = (usize, &mut Expr)> {
        let (keys, mut next) = (self.keys.len(), 0);
        let slots = self.slots.iter_mut().filter_map(move |slot| {
            let index = keys + next;
            next += slot.width();
            if let Slot::Value(expr) | Slot::Place(expr) = slot { Some((index, expr)) } else { None }
        });
        self.keys.iter_mut().map(|key| &mut key.0).enumerate().chain(slots)
    }

    /// `needs` gives what is needed of each of its slots.
    fn demand(
        &mut self,
        subject: &mut Subject,
        needs: impl Fn(usize) -> Option<Need>,
        readers: &[TimeReader],
    ) -> Result<(), String> {
        self.values_mut().try_for_each(|(index, expr)| subject.demand(expr, needs(index), readers))?;
        // These have readers of their own, which count a mark for a missing value under its column.
        let ends =
            self.timing.iter().flat_map(|timing| [&timing.from, &timing.until]).flatten().map(|end| (end, Need::Time));
        for (expr, need) in ends.chain(self.place.iter().map(|place| (place, Need::Place))) {
            expr.paths().first().map(|path| subject.number(path, need, need == Need::Time));
        }
        let Self { keep, require, timing, place, dedup_keys, compared_place, selection, guard, slots, .. } = self;
        let mut others: Vec<(&mut Expr, Option<Need>)> = Vec::new();
        // A bare path here is copied, or has a reader of its own.
        let mut computed: Vec<&mut Expr> = place.iter_mut().chain(require).collect();
        computed.extend(timing.iter_mut().flat_map(|it| [&mut it.time, &mut it.from, &mut it.until]).flatten());
        for slot in slots {
            match slot {
                Slot::Value(_) | Slot::Place(_) => {}
                Slot::Radius(expr) => others.push((expr, Some(Need::Number))),
                Slot::Pattern(expr) | Slot::Subject(expr) => others.push((expr, None)),
                Slot::Fragment(fragment) => {
                    computed.extend(fragment.fields_mut().iter_mut().map(|field| &mut field.expr))
                }
            }
        }
        computed.retain(|expr| !matches!(expr, Expr::Path(_)));
        let conditions = [keep, selection, guard].into_iter().flatten().chain(dedup_keys).chain(computed);
        others.extend(
            conditions.map(|expr| (expr, None)).chain(compared_place.iter_mut().map(|expr| (expr, Some(Need::Place)))),
        );
        others.into_iter().try_for_each(|(expr, need)| subject.demand(expr, need, readers))
    }
}

impl Node {
    /// The expressions over its own rows.
    fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        let mut all: Vec<&mut Expr> = self.once.iter_mut().flat_map(|once| &mut once.values).collect();
        if let Operator::Join(conditions) = &mut self.operator {
            all.extend(&mut conditions.residual);
        }
        if let Some(row) = &mut self.row {
            let computed =
                row.pieces.iter_mut().filter_map(|piece| if let Piece::Computed(it) = piece { Some(it) } else { None });
            all.extend(
                computed.flat_map(|fragment| fragment.fields_mut()).map(|field| &mut field.expr).chain(&mut row.key),
            );
        }
        all
    }
}

/// Gives each source its columns, and has its expressions read through them.
pub(super) fn trace(job: &Spec, plan: &mut Plan) -> Result<(), String> {
    let readers: Vec<TimeReader> = job.inputs.iter().map(|input| input.options.time_reader()).collect();
    let of_source = |(source, reader): (&super::Source, &TimeReader)| {
        let times = source.dissector.timing.iter().flat_map(|it| [&it.time, &it.from, &it.until]).flatten();
        let own_times = times.filter_map(|time| if let Expr::Path(path) = time { Some(path.clone()) } else { None });
        let (reader, decimal) = (Some(reader.clone()), source.dissector.decimal);
        Subject { own_times: own_times.collect(), reader, decimal, ..Subject::default() }
    };
    // The sources' come first, then the nodes'.
    let mut subjects: Vec<Subject> = plan.sources.iter().zip(&readers).map(of_source).collect();
    let (sources, nodes) = (plan.sources.len(), plan.nodes.len());
    let subject_of = |feed: Feed| match feed {
        Feed::Input(input) => input,
        Feed::Step(node) => sources + node,
    };
    for node in 0..nodes {
        let mut times = HashSet::default();
        for (side, feed) in plan.nodes[node].feeds.clone().into_iter().enumerate() {
            let values = plan.dissector_mut(Port { node, side }).into_iter().flat_map(Dissector::values_mut);
            times.extend(
                values
                    .filter(|value| subjects[subject_of(feed)].is_time(value.1))
                    .map(|(index, _)| Handed::Slot { side, index }),
            );
        }
        let is_window = |result: usize| result < 2 && matches!(plan.nodes[node].operator, Operator::Group(_));
        for (result, slot) in passed_on(&plan.nodes[node].operator).into_iter().enumerate() {
            let is_time = slot.map_or(is_window(result), |index| times.contains(&Handed::Slot { side: LEFT, index }));
            times.extend(is_time.then_some(Handed::Result(result)));
        }
        subjects.push(Subject { times, ..Subject::default() });
    }
    for node in (0..nodes).rev() {
        let (own, feeds) = (&mut std::mem::take(&mut subjects[sources + node]), plan.nodes[node].feeds.clone());
        plan.nodes[node].expressions_mut().into_iter().try_for_each(|expr| own.demand(expr, None, &readers))?;
        let operator = &plan.nodes[node].operator;
        let results = passed_on(operator).into_iter().enumerate();
        let passed: Vec<_> =
            results.filter_map(|(result, slot)| slot.zip(own.needs.get(&Handed::Result(result)).copied())).collect();
        for (index, need) in passed.into_iter().chain(own_needs(operator)) {
            own.raise(Handed::Slot { side: LEFT, index }, Some(need));
        }
        for index in 0..plan.nodes[node].conditions().map_or(0, |conditions| conditions.keys.len()) {
            // A collection is asked for its keys as they are stored.
            let is_asked = |side: usize| matches!(feeds[side], Feed::Input(input) if job.inputs[input].is_looked_up());
            for side in [LEFT, RIGHT].into_iter().filter(|&side| !is_asked(side)) {
                let is_beside_time = own.times.contains(&Handed::Slot { side: 1 - side, index });
                own.raise(Handed::Slot { side, index }, is_beside_time.then_some(Need::TimeKey));
            }
        }
        for (side, feed) in feeds.into_iter().enumerate() {
            let (subject, needs) =
                (&mut subjects[subject_of(feed)], |index| own.needs.get(&Handed::Slot { side, index }).copied());
            let readers: Vec<TimeReader> = subject.reader.iter().chain(&readers).cloned().collect();
            plan.dissector_mut(Port { node, side })
                .map_or(Ok(()), |dissector| dissector.demand(subject, needs, &readers))?;
        }
    }
    plan.sources.iter_mut().zip(subjects).for_each(|(source, subject)| source.dissector.columns = subject.columns);
    Ok(())
}
