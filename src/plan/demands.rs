//! What expressions need of the values that they read, gathered for one source or one node at a time.

use crate::document::column::{Column, Need};
use crate::document::order::Class;
use crate::document::separators::DecimalMark;
use crate::document::time::{TimeFormat, TimeReader};
use crate::document::{Kind, Sense, local_name};
use crate::error::bail;
use crate::expr::{Expr, Fact, Op, Path, PathStep, Root};
use foldhash::{HashMap, HashSet};

/// A value of a node's row: one of a side's slots, or one of the operator's results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RowValue {
    Slot { side: usize, index: usize },
    Result(usize),
}

impl RowValue {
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

/// Whether two paths may find one field, as `t`, `@t` and a CSV file's `T` can.
fn may_agree(a: &Path, b: &Path) -> bool {
    let agree = |(a, b): (&PathStep, &PathStep)| match (a, b) {
        (PathStep::Name(a), PathStep::Name(b)) => {
            local_name(a.as_bytes()).trim_ascii().eq_ignore_ascii_case(local_name(b.as_bytes()).trim_ascii())
        }
        _ => a == b,
    };
    let ends = |path: &Path| [0, path.record_steps].map(|skipped| path.steps.len() - skipped);
    a.root == b.root
        && ends(a).iter().any(|length| ends(b).contains(length))
        && a.steps.iter().rev().zip(b.steps.iter().rev()).all(agree)
}

/// What is known and needed of a source's documents, or of a node's rows.
#[derive(Default)]
pub struct Demands {
    /// The paths of a source's `time`, `from` and `until`.
    pub own_times: Vec<Path>,
    /// Those of a node's values that are times.
    pub times: HashSet<RowValue>,
    pub needs: HashMap<RowValue, Need>,
    /// How it reads times. `None` for a node.
    pub reader: Option<TimeReader>,
    pub decimal: Option<DecimalMark>,
    pub columns: Vec<Column>,
}

impl Demands {
    pub fn is_time(&self, expr: &Expr) -> bool {
        match expr {
            _ if let Some(value) = RowValue::of(expr) => self.times.contains(&value),
            Expr::Path(path) => {
                matches!(path.root, Root::Fact(Fact::Time | Fact::Since))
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

    /// Notes what `expr` needs of its slots, and wraps each path that must be converted in a column.
    /// `readers` are the time readers of all inputs, this source's first.
    pub fn demand(&mut self, expr: &mut Expr, need: Option<Need>, readers: &[TimeReader]) -> Result<(), String> {
        if let Some(value) = RowValue::of(expr) {
            self.raise(value, need);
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

    pub fn raise(&mut self, value: RowValue, need: Option<Need>) {
        self.needs.extend(need.max(self.needs.get(&value).copied()).map(|need| (value, need)));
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

    /// The number of the column that reads `path` so. It is added if it is new.
    pub fn number(&mut self, path: &Path, need: Need, is_time: bool) -> usize {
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

/// Makes a literal that is compared with a time a time. It may be written in any input's time format.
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
