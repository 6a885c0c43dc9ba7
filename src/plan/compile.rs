//! From a job's steps to nodes.
//!
//! What a step reads of an earlier step's rows becomes slots of that step's sides, and so on back to the scans. So
//! a scan takes only the paths that something uses, and works out on its own thread all that one document decides.

use super::binder::Binder;
use super::changes::{self, StepChanges};
use super::dissector::Slot;
use super::{Consumer, Dissector, Node, Plan, Port, SourcePlan, join, needs, source};
use crate::document::geometry::Space;
use crate::document::record::WITHDRAWAL;
use crate::document::time::shared_zone;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Root, Scope};
use crate::operator::Operator;
use crate::operator::changes::Current;
use crate::operator::join::{LEFT, Near, Once, RIGHT};
use crate::operator::window::Grouping;
use crate::render::{Piece, View};
use crate::spec::{Feed, Operation, Spec, Step};

fn slot(side: &mut Dissector, value: &Expr) -> usize {
    side.add(Slot::Value(value.clone()))
}

fn slots(side: &mut Dissector, values: &[Expr]) -> Vec<usize> {
    values.iter().map(|value| slot(side, value)).collect()
}

/// Compiles one step, and adds the slots that it reads to its `sides`.
fn node(spec: &Spec, step: &Step, gives_changes: u8, sides: &mut [Dissector]) -> Result<Node> {
    let mut binder = Binder::new(&step.operation, sides);
    let (mut once, side) = (None, binder.side(LEFT));
    let zone = side.scope.zone;
    let operator = match &step.operation {
        Operation::Pass | Operation::Union | Operation::Retime => Operator::Pass,
        Operation::Limit(rows) => Operator::Limit(*rows),
        Operation::Unnest(array) => {
            side.add(Slot::Value(array.clone()));
            Operator::Unnest
        }
        Operation::Current(Current::Latest { key, case }) => {
            Operator::Current(Current::Latest { key: side.add(Slot::Value(key.clone())), case: *case })
        }
        &Operation::Current(Current::Net { by_time }) => Operator::Current(Current::Net { by_time }),
        Operation::Group(Grouping {
            keys,
            aggregates,
            window,
            emits_changes,
            takes_changes,
            is_distinct,
            case,
            ..
        }) => Operator::Group(Grouping {
            takes_changes: *takes_changes,
            is_distinct: *is_distinct,
            withdraws: gives_changes != 0,
            keys: slots(side, keys),
            aggregates: aggregates.iter().map(|call| call.map_slots(zone, |value| slot(side, value))).collect(),
            window: *window,
            emits_changes: *emits_changes,
            case: *case,
        }),
        Operation::Order(ordering) => Operator::Order(ordering.map_slots(zone, |value| slot(side, value))),
        Operation::Join(options) => {
            let mut conditions = join::compile(spec, &step.edges, options, &mut binder)?;
            once = join::compile_once(spec, options, &mut binder)?;
            conditions.once =
                once.as_ref().and_then(|once| Once::of(&once.values, options.once_for_us.is_some(), &conditions));
            Operator::Join(Box::new(conditions))
        }
    };
    let geometry = |output: &crate::spec::OutputOptions| spec.geometry(step).filter(|_| output.is_geojson);
    let row = step.output.as_ref().map(|output| binder.row(output, geometry(output))).transpose()?;
    let feeds: Vec<Feed> = step.edges.iter().map(|edge| edge.feed).collect();
    let table = match feeds.get(RIGHT) {
        Some(&Feed::Input(input)) if spec.inputs[input].is_table => Some(input),
        _ => None,
    };
    let view = View {
        absent: Default::default(),
        scope: Scope { zone: shared_zone(spec.session_zone()), ..sides[LEFT].scope },
    };
    let cell_radius_m = match &operator {
        Operator::Join(conditions) if let Some(Near::Fixed(radius)) = conditions.near => Some(radius.metres),
        _ => None,
    };
    Ok(Node { operator, feeds, table, cell_radius_m, view, once, gives_changes, row, consumers: Vec::new() })
}

/// Whether anything but a join's own conditions reads the times or the sequence of its records.
fn reads_times(node: &Node) -> bool {
    let pieces = node.row.iter().flat_map(|row| &row.pieces);
    let fields = pieces.flat_map(|piece| if let Piece::Computed(fragment) = piece { fragment.fields() } else { &[] });
    let exprs = fields.map(|field| &field.expr).chain(node.row.iter().flat_map(|row| &row.key));
    !node.consumers.is_empty()
        || matches!(node.operator, Operator::Group(_) | Operator::Order(_))
        || exprs.flat_map(Expr::paths).any(|path| matches!(path.root, Root::Fact(_)))
}

impl Plan {
    pub fn compile(spec: &Spec) -> Result<Self> {
        spec.tuning.check()?;
        let space = if spec.inputs.iter().any(|input| input.options.planar) { Space::Plane } else { Space::Globe };
        let zone = shared_zone(spec.session_zone());
        let blank = || Dissector::new(Scope { space, case: spec.case, zone, ..Scope::EMPTY });
        let (mut sources, mut nodes, mut all_sides) = (Vec::new(), Vec::new(), Vec::new());
        let changes = changes::trace(spec);
        for (number, step) in spec.steps.iter().enumerate() {
            let StepChanges { coming, taken, given } = changes[number];
            let mut sides = Vec::new();
            for (side, edge) in step.edges.iter().enumerate() {
                let mut dissector = blank();
                if let Feed::Input(input) = edge.feed {
                    let mut source = SourcePlan::compile(spec, input, Port { node: number, side }, taken[side] != 0)?;
                    std::mem::swap(&mut dissector, &mut source.dissector);
                    sources.push(source);
                }
                let (takes_changes, drops_changes) = (taken[side], coming[side] & !taken[side]);
                sides.push(Dissector {
                    selection: Expr::all(edge.selection.clone()),
                    retiming: edge
                        .retiming
                        .iter()
                        .flat_map(|it| [&it.from].into_iter().chain(&it.until))
                        .cloned()
                        .collect(),
                    takes_changes,
                    drops_changes,
                    ..dissector
                });
            }
            nodes.push(node(spec, step, given, &mut sides)?);
            all_sides.push(sides);
        }
        sources.sort_by_key(|source| source.number);
        // Last step first: a node's slots are known only once all its consumers have been bound.
        while let Some(sides) = all_sides.pop() {
            let (number, reads_times) = (all_sides.len(), reads_times(&nodes[all_sides.len()]));
            for (side, (mut dissector, edge)) in sides.into_iter().zip(&spec.steps[number].edges).enumerate() {
                nodes[number].view.absent[side] = dissector.absent_slots();
                if let Operator::Join(conditions) = &mut nodes[number].operator {
                    conditions.tracking.iter_mut().for_each(|tracking| tracking.absent = dissector.absent_slots());
                }
                dissector.is_timed |= reads_times && (side == LEFT || nodes[number].table.is_none());
                // A change is known by its sequence.
                dissector.is_timed |= nodes[number].operator.revises()
                    || changes[number].coming[side] & dissector.takes_changes & WITHDRAWAL != 0;
                if spec.steps[number].operation.takes_withdrawals()
                    && dissector.conditions().into_iter().any(Expr::reads_clock)
                {
                    let why = "now() would differ when a changing row is taken back; use it only in the last SELECT's columns";
                    return Err(Error::of(ErrorKind::Expression, why));
                }
                let read = dissector.conditions().into_iter().chain(dissector.fields().map(|field| &field.expr));
                read.into_iter()
                    .try_for_each(Expr::check_planned)
                    .map_err(|why| Error::of(ErrorKind::Expression, why))?;
                match edge.feed {
                    Feed::Input(input) => sources[input].dissector = dissector,
                    Feed::Step(earlier) => {
                        let (mut binder, mut outcome) =
                            (Binder::new(&spec.steps[earlier].operation, &mut all_sides[earlier]), Ok(()));
                        let (deciding, selected) = (
                            dissector.conditions().into_iter().cloned().collect::<Vec<_>>(),
                            std::mem::take(&mut dissector.selected),
                        );
                        dissector.rewrite(|expr| {
                            match binder.bind(expr.clone(), !deciding.contains(expr) || selected.contains(expr)) {
                                Ok(bound) => *expr = bound,
                                Err(why) => outcome = Err(why),
                            }
                        });
                        outcome.map_err(|why| Error::of(ErrorKind::Expression, why))?;
                        binder.read_as_places(dissector.place_arguments());
                        let consumer = Consumer {
                            port: Port { node: number, side },
                            dissector,
                            is_timed: edge.is_timed,
                            lag_us: edge.retiming.as_ref().map_or(Some(0), |retiming| retiming.lag_us),
                            has_spans: edge.has_spans,
                            lasts: edge.latest_by.is_some() && matches!(nodes[earlier].operator, Operator::Group(_)),
                        };
                        nodes[earlier].consumers.insert(0, consumer);
                    }
                }
            }
        }
        source::finish(spec, &mut sources);
        let mut plan = Self { sources, nodes };
        needs::trace(spec, &mut plan).map_err(|why| Error::of(ErrorKind::Expression, why))?;
        let mut computed = plan.nodes.iter_mut().flat_map(Node::expressions_mut);
        computed.try_for_each(|expr| expr.check_planned()).map_err(|why| Error::of(ErrorKind::Expression, why))?;
        plan.index_lists();
        Ok(plan)
    }

    /// Has the long lists of constants looked up. A change to an expression undoes that, so this comes last.
    pub(super) fn index_lists(&mut self) {
        self.sources.iter_mut().for_each(|source| source.dissector.rewrite(Expr::index_lists));
        for node in &mut self.nodes {
            node.expressions_mut().into_iter().for_each(Expr::index_lists);
            node.consumers.iter_mut().for_each(|later| later.dissector.rewrite(Expr::index_lists));
        }
    }
}
