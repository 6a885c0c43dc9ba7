//! Runs a program over the documents of a run, a node at a time. No node is worked out twice for a document.
//!
//! It works out at least what [`crate::expr::Expr::eval`] would, so a document with an unreadable value is always
//! noticed, and leaves the run.

use super::column::Chosen;
use super::program::{MAX_OPERANDS, Node};
use super::vector::{Truths, Vector};
use crate::document::number::Number;
use crate::document::time::ZuluReader;
use crate::document::{Kind, Reached, Sense, Value, ones};
use crate::expr::{Interpreter, Op, on_numbers, truth_of};
use crate::format::MAX_RUN;
use smallvec::SmallVec;
use std::cmp::Ordering;

pub(super) struct Evaluation<'e> {
    nodes: &'e [Node<'e>],
    vectors: &'e mut [Vector],
    times_us: [i64; MAX_RUN],
}

/// Where the values of one node are.
#[derive(Clone, Copy)]
pub(super) struct Values<'v>(&'v Node<'v>, &'v Vector);

impl<'v> Values<'v> {
    #[inline(always)]
    pub fn at(self, number: usize, reached: &Reached<'v>) -> Value<'v> {
        match (self.1.stored(number), self.0) {
            (Some(stored), _) => stored,
            (_, Node::Literal(value)) => *value,
            (_, Node::End(end) | Node::Read { end, .. }) => reached.value(*end),
            _ => self.1.progress.truths.value(number),
        }
    }
}

fn is_condition(op: Op) -> bool {
    !matches!(op, Op::Case | Op::Arithmetic(_) | Op::Call(_))
}

impl<'e> Evaluation<'e> {
    pub fn new(nodes: &'e [Node<'e>], vectors: &'e mut Vec<Vector>, times_us: [i64; MAX_RUN]) -> Self {
        vectors.resize_with(vectors.len().max(nodes.len()), Vector::new);
        vectors[..nodes.len()].iter_mut().for_each(Vector::clear);
        Self { nodes, vectors, times_us }
    }

    /// The node's values, for those of `documents` that are still chosen.
    pub fn values(&mut self, node: usize, documents: u64, chosen: &mut Chosen) -> Values<'_> {
        self.evaluate(node, documents, chosen);
        Values(&self.nodes[node], &self.vectors[node])
    }

    fn evaluate(&mut self, node: usize, documents: u64, chosen: &mut Chosen) {
        let (nodes, documents) = (self.nodes, documents & chosen.documents & !self.vectors[node].progress.evaluated);
        self.vectors[node].progress.evaluated |= documents;
        match &nodes[node] {
            _ if documents == 0 => {}
            Node::Literal(_) | Node::End(_) => {}
            Node::Lazy(op, _) | Node::Strict(op, ..) if is_condition(*op) => _ = self.judge(node, documents, chosen),
            Node::Read { column, end } => read(&mut self.vectors[node], (*column, *end), documents, chosen),
            Node::Lazy(_, arms) => {
                let mut open = documents;
                for arm in arms.chunks(2) {
                    let taken = if let [test, _] = arm { self.judge(*test, open, chosen).holds & open } else { open };
                    let result = arm[arm.len() - 1];
                    self.evaluate(result, taken, chosen);
                    let (earlier, own) = self.split(node);
                    let values = Values(&nodes[result], &earlier[result]);
                    chosen.retain(taken, |number, reached, _| own.store(number, values.at(number, reached)));
                    open &= !taken;
                }
            }
            Node::Strict(op, operands, column) => {
                let mut others = documents;
                if let (Op::Arithmetic(symbol), &[a, b]) = (op, &operands[..]) {
                    let numeric = self.numeric(operands, documents, chosen);
                    let (earlier, own) = self.split(node);
                    for number in ones(numeric) {
                        let result = on_numbers(*symbol, earlier[a].number(number), earlier[b].number(number));
                        others ^= u64::from(own.store(number, result.datum().value()).is_some()) << number;
                    }
                }
                self.apply(node, (*op, operands, *column), others, chosen, Vector::store);
            }
            Node::Other(expr) => chosen.keep_of(documents, |number, _, scope| {
                scope.time_us = Some(self.times_us[number]);
                self.vectors[node].store(number, expr.eval(scope).value())
            }),
        }
    }

    /// Whether the node holds, for at least those of `documents` that are still chosen.
    pub fn judge(&mut self, node: usize, documents: u64, chosen: &mut Chosen) -> Truths {
        let (nodes, documents) = (self.nodes, documents & chosen.documents & !self.vectors[node].progress.judged);
        let mut found = Truths::default();
        match &nodes[node] {
            _ if documents == 0 => {}
            Node::Lazy(Op::Not, negated) => found = self.judge(negated[0], documents, chosen).negated(),
            Node::Lazy(op @ (Op::And | Op::Or), parts) => {
                // AND is the negation of an OR of negations.
                let turned = |truths: Truths| if *op == Op::And { truths.negated() } else { truths };
                found.fails = documents;
                for part in parts {
                    let part = turned(self.judge(*part, documents & !found.holds, chosen));
                    found = Truths { holds: found.holds | part.holds, fails: found.fails & part.fails };
                }
                found = turned(found);
            }
            Node::Strict(op, operands, column) if is_condition(*op) => {
                found = self.judge_numbers(*op, operands, documents, chosen);
                let others = documents & !(found.holds | found.fails);
                self.apply(node, (*op, operands, *column), others, chosen, |_, number, value| {
                    found.set(number, truth_of(value));
                    Some(())
                });
            }
            _ => {
                let values = self.values(node, documents, chosen);
                chosen.retain(documents, |number, reached, _| {
                    found.set(number, truth_of(values.at(number, reached)));
                    Some(())
                });
            }
        }
        let progress = &mut self.vectors[node].progress;
        progress.judged |= documents;
        progress.truths.holds |= found.holds & documents;
        progress.truths.fails |= found.fails & documents;
        progress.truths
    }

    /// Settles a comparison where the numbers alone do.
    fn judge_numbers(&mut self, op: Op, operands: &[usize], documents: u64, chosen: &mut Chosen) -> Truths {
        let is_text = |&operand: &usize| matches!(self.nodes[operand], Node::Literal(Value { kind: Kind::Text, .. }));
        let mut found = Truths::default();
        if !matches!(op, Op::Compare(..) | Op::Between | Op::Equal) || operands.iter().any(is_text) {
            return found;
        }
        let numeric = self.numeric(operands, documents, chosen);
        let vectors = &*self.vectors;
        // Those in which `a` is less than `b`, the same and greater.
        let orders = |a: usize, b: usize| {
            let (a, b, mut orders) = (&vectors[a], &vectors[b], [0u64; 3]);
            for number in ones(numeric) {
                let (is_less, is_same, is_greater) = match (a.number(number), b.number(number)) {
                    (Number::Int(a), Number::Int(b)) => (a < b, a == b, a > b),
                    // Where doubles are the same, the digits may not be.
                    (a, b) => (a.to_f64() < b.to_f64(), false, a.to_f64() > b.to_f64()),
                };
                orders[0] |= u64::from(is_less) << number;
                orders[1] |= u64::from(is_same) << number;
                orders[2] |= u64::from(is_greater) << number;
            }
            orders
        };
        match (op, operands) {
            (Op::Compare(wanted, or_equal), &[a, b]) if wanted.is_ne() => {
                let [less, same, greater] = if wanted == Ordering::Less { orders(a, b) } else { orders(b, a) };
                found.holds = if or_equal { less | same } else { less };
                found.fails = if or_equal { greater } else { greater | same };
            }
            (Op::Between, &[subject, low, high]) => {
                let (low, high) = (orders(low, subject), orders(subject, high));
                found = Truths { holds: (low[0] | low[1]) & (high[0] | high[1]), fails: low[2] | high[2] };
            }
            (Op::Equal, [subject, choices @ ..]) => {
                // Text equals a number only in some of its spellings.
                let bare = operands.iter().fold(numeric, |bare, operand| bare & !vectors[*operand].progress.textual);
                found.fails = bare;
                for [less, same, greater] in choices.iter().map(|choice| orders(*subject, *choice)) {
                    found = Truths { holds: found.holds | same & bare, fails: found.fails & (less | greater) };
                }
            }
            _ => {}
        }
        found
    }

    /// Those of `documents` in which every operand is a number with no wrapper.
    fn numeric(&mut self, operands: &[usize], documents: u64, chosen: &mut Chosen) -> u64 {
        let mut all = documents;
        for &operand in operands {
            self.parse(operand, documents, chosen);
            all &= self.vectors[operand].progress.numeric;
        }
        all & chosen.documents
    }

    fn parse(&mut self, node: usize, documents: u64, chosen: &mut Chosen) {
        let bare_number = |value: Value| match value.kind {
            Kind::Number | Kind::Text | Kind::Int32 | Kind::Int64 | Kind::Double => Number::of(value),
            _ => None,
        };
        self.evaluate(node, documents, chosen);
        let own = &mut self.vectors[node];
        let (mut numeric, mut textual) = (0, 0);
        let mut documents = documents & chosen.documents & !own.progress.parsed;
        match &self.nodes[node] {
            _ if documents == 0 => {}
            Node::Literal(value) => {
                documents = u64::MAX;
                if let Some(parsed) = bare_number(*value) {
                    own.numbers[..chosen.run.len()].fill(parsed);
                    (numeric, textual) = (u64::MAX, if value.kind == Kind::Text { u64::MAX } else { 0 });
                }
            }
            other => chosen.retain(documents, |number, reached, _| {
                let value = Values(other, own).at(number, reached);
                textual |= u64::from(value.kind == Kind::Text) << number;
                if let Some(parsed) = bare_number(value) {
                    (own.numbers[number % MAX_RUN], numeric) = (parsed, numeric | 1 << number);
                }
                Some(())
            }),
        }
        own.progress.parsed |= documents;
        own.progress.numeric |= numeric;
        own.progress.textual |= textual;
    }

    /// Works out a strict operator the general way, and hands each result to `take`.
    #[inline(always)]
    fn apply(
        &mut self,
        node: usize,
        (op, operands, column): (Op, &[usize], Option<usize>),
        documents: u64,
        chosen: &mut Chosen,
        mut take: impl FnMut(&mut Vector, usize, Value) -> Option<()>,
    ) {
        operands.iter().for_each(|operand| self.evaluate(*operand, documents, chosen));
        let (nodes, (earlier, own)) = (self.nodes, self.split(node));
        let mut values = [Value::NULL; MAX_OPERANDS];
        let mut varying = SmallVec::<[_; MAX_OPERANDS]>::new();
        for (at, &operand) in operands.iter().enumerate() {
            match &nodes[operand] {
                Node::Literal(constant) => values[at] = *constant,
                other => varying.push((at, Values(other, &earlier[operand]))),
            }
        }
        chosen.retain(documents, |number, reached, scope| {
            for &(at, source) in &varying {
                values[at] = source.at(number, reached);
            }
            op.with_result(&values[..operands.len()], column, scope, |result| take(own, number, result))
        });
    }

    /// The vectors before a node's, among which are those of its operands, and its own.
    fn split(&mut self, node: usize) -> (&[Vector], &mut Vector) {
        let (earlier, rest) = self.vectors.split_at_mut(node);
        (earlier, &mut rest[0])
    }
}

/// Stores the values that the column does not leave as they are.
fn read(own: &mut Vector, (column, end): (usize, u8), documents: u64, chosen: &mut Chosen) {
    let Some(interpreter): Option<&Interpreter> = chosen.scope.interpreter else { return };
    let (reads_zulu, mut zulu) = (interpreter.reads_zulu(column), ZuluReader::default());
    chosen.retain(documents, |number, reached, _| {
        let value = reached.value(end);
        if reads_zulu
            && value.kind == Kind::Text
            && let Some(time_us) = zulu.read(value.data)
        {
            own.write(number, Kind::Tagged, |out| Sense::Time(time_us).write_with(value, out));
            return Some(());
        }
        interpreter.read(column, value).map_or(Some(()), |read| own.store(number, read.value()))
    });
}
