//! Traces a plan's expressions back through its slots, to *terms*: expressions over documents and operators' results.
//!
//! A term does not depend on how slots are numbered, or on which node works it out. So it stays the same when an edit
//! elsewhere makes the planner share a scan or move a condition.

use super::description::Feed;
use crate::document::column::{Column, Need};
use crate::document::units::duration_text;
use crate::expr::{Bound, Expr, Fact, Frame, Modifiers, Op, Parameter, Path, PathStep, Root, SortKey};
use crate::operator::Operator;
use crate::operator::join::{JoinType, LEFT};
use crate::operator::window::{Aggregate, Analytic};
use crate::plan::{Dissector, Plan, Port, Slot};
use crate::spec;
use xxhash_rust::xxh3::xxh3_128;

pub const SIDES: [&str; 2] = ["left", "right"];
/// A result's name holds those of the results that it is made from. Past this it is cut, so that none grows huge.
const MAX_NAME_CHARS: usize = 400;
/// A stream that is joined with itself has twice its conditions, so those furthest upstream are let go past this.
const MAX_CONDITIONS: usize = 1000;

pub struct Terms<'p> {
    pub plan: &'p Plan,
    /// For each node, what its results are called.
    results: Vec<Vec<String>>,
    /// For each node, the conditions on its rows' way from the sources, wherever the planner has put each.
    pub conditions: Vec<Vec<Condition>>,
}

#[derive(Clone)]
pub struct Condition {
    pub term: Expr,
    /// Whether it is true of every row. One on an outer join's missing side, or on a group's members, is not.
    is_met: bool,
}

impl<'p> Terms<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let mut terms = Self { plan, results: Vec::new(), conditions: Vec::new() };
        for node in 0..plan.nodes.len() {
            let shorten = |name: String| match name.char_indices().nth(MAX_NAME_CHARS) {
                Some((end, _)) => format!("{}…{:032x}", &name[..end], xxh3_128(name.as_bytes())),
                None => name,
            };
            let names = terms.name_results(node).into_iter().map(shorten).collect();
            terms.results.push(names);
            terms.conditions.push(terms.find_conditions(node));
        }
        terms
    }

    fn name_results(&self, node: usize) -> Vec<String> {
        match &self.plan.nodes[node].operator {
            Operator::Unnest => vec!["item()".into(), "ordinal()".into()],
            Operator::Group(grouping) => {
                let keys = grouping.keys.iter().map(|&slot| match self.slot(Port { node, side: LEFT }, slot) {
                    key if key.as_path().is_some() => key.canonical(),
                    key => format!("({})", key.canonical()),
                });
                let aggregates = grouping.aggregates.iter().map(|call| self.aggregate(node, call));
                ["window_start()".into(), "window_end()".into()].into_iter().chain(keys).chain(aggregates).collect()
            }
            Operator::Order(ordering) => ordering.analytics.iter().map(|call| self.analytic(node, call)).collect(),
            Operator::Pass | Operator::Limit(_) | Operator::Current(_) | Operator::Join(_) => Vec::new(),
        }
    }

    fn find_conditions(&self, node: usize) -> Vec<Condition> {
        let planned = &self.plan.nodes[node];
        // A track's exits meet no condition, just as an outer join's unmatched rows do not.
        let join_type =
            planned.conditions().map(|it| if it.tracking.is_some() { JoinType::Left } else { it.join_type });
        let conjuncts = |term: Option<Expr>, is_met| {
            term.into_iter().flat_map(Expr::into_conjuncts).map(move |term| Condition { term, is_met })
        };
        let residual = planned.conditions().and_then(|conditions| conditions.residual.as_ref());
        let residual = residual.map(|residual| self.over_rows(node, residual));
        let mut all = Vec::from_iter(conjuncts(residual, join_type == Some(JoinType::Inner)));
        for (side, feed) in planned.feeds.iter().enumerate() {
            let port = Port { node, side };
            let Some(dissector) = self.plan.dissector(port) else { continue };
            let is_in_every_row = match join_type {
                Some(join_type) => !join_type.writes_unmatched(1 - side) && (side == LEFT || join_type.writes_pairs()),
                None => planned.feeds.len() == 1 && !matches!(planned.operator, Operator::Group(_)),
            };
            let term = |expr: &Option<Expr>| expr.as_ref().map(|expr| self.at_port(port, expr));
            let is_guard_met = join_type.is_some_and(|join_type| !join_type.writes_unmatched(side));
            let own =
                conjuncts(term(&dissector.selection), true).chain(conjuncts(term(&dissector.guard), is_guard_met));
            let earlier = if let spec::Feed::Step(earlier) = feed { &self.conditions[*earlier][..] } else { &[] };
            all.extend(own.chain(earlier.iter().cloned()).map(|Condition { term, is_met }| Condition {
                term: self.seen_from(node, side, term),
                is_met: is_met && is_in_every_row,
            }));
        }
        all.truncate(MAX_CONDITIONS);
        all
    }

    /// The text of each of these slots of a node's left side.
    pub fn texts(&self, node: usize, slots: &[usize]) -> Vec<String> {
        slots.iter().map(|&slot| self.slot(Port { node, side: LEFT }, slot).canonical()).collect()
    }

    pub fn aggregate(&self, node: usize, call: &Aggregate) -> String {
        let Modifiers { parameter, is_distinct, keeps_nulls, ignores_nulls, filter, order } = &call.modifiers;
        let mut arguments = self.texts(node, &call.arguments);
        let order = Vec::from_iter(order.iter().map(|by| directed(&arguments[by.key], by)));
        filter.inspect(|&at| arguments[at].insert_str(0, "FILTER "));
        arguments.extend(match parameter {
            Parameter::None => None,
            Parameter::Count(count) => Some(count.to_string()),
            Parameter::Separator(text) => Some(Expr::text(text).canonical()),
            Parameter::Fraction(fraction) => Some(fraction.to_string()),
            Parameter::Fractions(fractions) => Some(format!("{fractions:?}")),
        });
        let words = [
            (*is_distinct, "DISTINCT ".into()),
            (true, if arguments.is_empty() { "*".into() } else { arguments.join(", ") }),
            (!order.is_empty(), format!(" ORDER BY {}", order.join(", "))),
            (*keeps_nulls, " RESPECT NULLS".into()),
            (*ignores_nulls, " IGNORE NULLS".into()),
        ];
        let words: String = words.into_iter().filter_map(|(is_said, words)| is_said.then_some(words)).collect();
        format!("{}({words})", call.function.name())
    }

    pub fn analytic(&self, node: usize, call: &Analytic) -> String {
        let mut partition = self.texts(node, &call.partition);
        partition.sort();
        let sort_key = |by: &SortKey<usize>| directed(&self.texts(node, &[by.key]).concat(), by);
        let clauses = [("PARTITION BY", partition), ("ORDER BY", call.order.iter().map(sort_key).collect())];
        let clauses = clauses.iter().filter(|clause| !clause.1.is_empty());
        let clauses: String = clauses.map(|(words, keys)| format!("{words} {} ", keys.join(", "))).collect();
        format!("{} OVER ({clauses}{})", self.aggregate(node, &call.aggregate), frame_text(call.frame))
    }

    /// Whether a node does nothing but pass one feed's rows on.
    pub fn only_passes(&self, node: usize) -> bool {
        let node = &self.plan.nodes[node];
        matches!(node.operator, Operator::Pass) && node.feeds.len() == 1
    }

    /// Whether a node's rows are pairs, whose paths start with a side.
    pub fn has_sides(&self, node: usize) -> bool {
        !self.only_passes(node) && !matches!(self.plan.nodes[node].operator, Operator::Limit(_) | Operator::Current(_))
    }

    /// The port, or that of the earliest node before it that only passes rows on.
    fn first_port(&self, port: Port) -> Port {
        match self.plan.nodes[port.node].feeds[port.side] {
            spec::Feed::Step(node) if self.only_passes(node) => self.first_port(Port { node, side: LEFT }),
            _ => port,
        }
    }

    /// Where a port's rows come from.
    pub fn feed(&self, port: Port) -> Feed {
        let first = self.first_port(port);
        match self.plan.nodes[first.node].feeds[first.side] {
            spec::Feed::Input(input) => Feed::Source(input),
            spec::Feed::Step(node) => Feed::Operator(node),
        }
    }

    /// The input whose documents a path of a term at `port` reads.
    pub fn source_of(&self, mut port: Port, path: &Path) -> Option<usize> {
        let mut names =
            path.steps.iter().map_while(|step| if let PathStep::Name(name) = step { Some(name) } else { None });
        loop {
            port = match self.feed(port) {
                _ if matches!(path.root, Root::Fact(_)) => return None,
                Feed::Source(input) => return Some(input),
                Feed::Operator(node) if !self.has_sides(node) => Port { node, side: LEFT },
                Feed::Operator(node) => {
                    let name = names.next()?;
                    Port { node, side: SIDES.iter().position(|side| side == name)? }
                }
            };
            self.plan.nodes[port.node].feeds.get(port.side)?;
        }
    }

    /// Every source's columns, end to end, which is how terms number them.
    pub fn columns(&self) -> impl Iterator<Item = &'p Column> + use<'p> {
        self.plan.sources.iter().flat_map(|source| &source.dissector.columns)
    }

    /// What the paths in a term are read as.
    pub fn read_as(&self, term: &Expr) -> String {
        let column = if let Expr::Apply(Op::Read(number), _) = term { self.columns().nth(*number) } else { None };
        let own = column.map(|column| match column.need {
            Need::Spelling => "spelling".into(),
            Need::TimeKey => "time key".into(),
            Need::Order => "order".into(),
            Need::Quantity => "quantity".into(),
            Need::Place => "place".into(),
            Need::Time => "time".into(),
            Need::Number => "number".into(),
            Need::Decimal { precision, scale } => format!("decimal({precision}, {scale})"),
        });
        let inner = term.parts().iter().map(|part| self.read_as(part)).filter(|text| !text.is_empty());
        own.into_iter().chain(inner).collect::<Vec<_>>().join(", ")
    }

    /// The term in a slot of the records that come to a port.
    pub fn slot(&self, port: Port, index: usize) -> Expr {
        let value = self.plan.dissector(port).and_then(|dissector| dissector.value_at(index));
        value.map_or(Expr::NULL, |value| self.at_port(port, value))
    }

    /// The term for an expression of the dissector at `port`.
    pub fn at_port(&self, port: Port, expr: &Expr) -> Expr {
        fn renumber(expr: &mut Expr, first_column: usize) {
            if let Expr::Apply(Op::Read(column), _) = expr {
                *column += first_column;
            }
            expr.parts_mut().iter_mut().for_each(|part| renumber(part, first_column));
        }
        match self.plan.nodes[port.node].feeds[port.side] {
            spec::Feed::Step(node) => self.over_rows(node, expr),
            spec::Feed::Input(input) => {
                let mut term = expr.clone();
                let earlier = self.plan.sources[..input].iter().map(|source| source.dissector.columns.len());
                renumber(&mut term, earlier.sum());
                term
            }
        }
    }

    /// The term for an expression over a node's rows.
    pub fn over_rows(&self, node: usize, expr: &Expr) -> Expr {
        match expr {
            &Expr::Slot { side, index } => self.seen_from(node, side, self.slot(Port { node, side }, index)),
            Expr::Path(path @ Path { root: Root::Fact(Fact::Result(index)), .. }) => {
                let name = self.results[node].get(*index).cloned().map(PathStep::Name);
                Expr::Path(Path { steps: name.into_iter().chain(path.steps.iter().cloned()).collect(), ..path.clone() })
            }
            _ => {
                let mut term = expr.clone();
                term.parts_mut().iter_mut().for_each(|part| *part = self.over_rows(node, part));
                term
            }
        }
    }

    /// A term over one side's input, as a term over the node's rows.
    pub fn seen_from(&self, node: usize, side: usize, term: Expr) -> Expr {
        if self.has_sides(node) { term.qualified(SIDES[side]) } else { term }
    }

    /// The dissector at a port, with terms for its expressions. It has all that decides a record's content.
    pub fn dissector(&self, port: Port) -> Dissector {
        let (Some(own), Some(first)) = (self.plan.dissector(port), self.plan.dissector(self.first_port(port))) else {
            return Dissector::new(self.plan.nodes[port.node].view.scope);
        };
        // The planner may move a condition to an earlier node, and the rows that are stored here must still meet it.
        let earlier = match self.plan.nodes[port.node].feeds[port.side] {
            spec::Feed::Step(node) => &self.conditions[node][..],
            spec::Feed::Input(_) => &[],
        };
        let earlier = earlier.iter().filter(|condition| condition.is_met).map(|condition| condition.term.clone());
        let selections = own.selection.iter().map(|selection| self.at_port(port, selection)).chain(earlier);
        let mut dissector = Dissector {
            keys: own.keys.clone(),
            slots: own.slots.clone(),
            guard: own.guard.clone(),
            place: own.place.clone(),
            compared_place: own.compared_place.clone(),
            is_timed: own.is_timed,
            is_placed: own.is_placed,
            has_successors: own.has_successors,
            encoding: own.encoding,
            // The first works out all that one row decides, in its own zone.
            ..Dissector::new(first.scope)
        };
        dissector.rewrite(|expr| *expr = self.at_port(port, expr));
        Dissector { selection: Expr::all(selections.collect()), ..dissector }
    }

    /// A dissector whose keys are those of a node's groups.
    pub fn group_keys(&self, node: usize, keys: &[usize]) -> Dissector {
        let (port, scope) = (Port { node, side: LEFT }, self.plan.nodes[node].view.scope);
        Dissector {
            keys: keys.iter().map(|&key| (self.slot(port, key), scope.case)).collect(),
            ..Dissector::new(scope)
        }
    }
}

fn directed(key: &str, by: &SortKey<usize>) -> String {
    let ways = [(by.descends, " DESC"), (by.nulls_first, " NULLS FIRST")];
    ways.iter().filter(|way| way.0).fold(key.into(), |text, way| text + way.1)
}

fn frame_text(frame: Frame) -> String {
    let bound_text = |bound| match bound {
        Bound::Unbounded => "UNBOUNDED".into(),
        Bound::Rows(rows) => format!("{rows:+} ROWS"),
        Bound::Peers(groups) => format!("{groups:+} GROUPS"),
        Bound::Us(reach_us) => format!("{}{}", if reach_us < 0 { '-' } else { '+' }, duration_text(reach_us.abs())),
        Bound::Number(size) => format!("{size:+}"),
    };
    let (unit, reach) = match frame {
        Frame::RangeUs(reach_us) => ("RANGE", reach_us.map(duration_text)),
        Frame::Rows(rows) => ("ROWS", rows.map(|rows| rows.to_string())),
        Frame::Between([start, end]) => return format!("BETWEEN {} AND {}", bound_text(start), bound_text(end)),
    };
    format!("{unit} {} PRECEDING", reach.unwrap_or("UNBOUNDED".into()))
}

/// The pattern or the subject of a join's side.
pub fn subtree(dissector: &Dissector) -> Option<&Expr> {
    dissector
        .slots
        .iter()
        .find_map(|slot| if let Slot::Pattern(it) | Slot::Subject(it) = slot { Some(it) } else { None })
}
