//! Rewrites a job's steps into fewer that do less, with the same rows.

use crate::document::number::to_f64;
use crate::expr::{Expr, Fact, Op, Root};
use crate::operator::join::{JoinType, LEFT, RIGHT};
use crate::spec::{Edge, Feed, Operation, Reads, SideNames, Spec, Step};
use std::cmp::Ordering;

pub fn simplify(spec: &mut Spec, shares_steps: bool) {
    prune(spec);
    push_selections_down(spec);
    if shares_steps {
        share_steps(spec);
    }
    move_outputs_up(spec);
    prune(spec);
    share_inputs(spec);
}

fn edges(steps: &mut [Step]) -> impl Iterator<Item = &mut Edge> {
    steps.iter_mut().flat_map(|step| &mut step.edges)
}

fn readers(steps: &[Step], feed: Feed) -> usize {
    steps.iter().flat_map(|step| &step.edges).filter(|edge| edge.feed == feed).count()
}

/// Drops the steps and inputs that lead to no output.
fn prune(spec: &mut Spec) {
    for number in (0..spec.steps.len()).rev() {
        if spec.steps[number].output.is_none() && readers(&spec.steps, Feed::Step(number)) == 0 {
            spec.steps.remove(number);
            for edge in edges(&mut spec.steps) {
                if let Feed::Step(later) = &mut edge.feed {
                    *later -= usize::from(*later > number);
                }
            }
        }
    }
    for number in (0..spec.inputs.len()).rev() {
        if readers(&spec.steps, Feed::Input(number)) == 0 {
            spec.inputs.remove(number);
            for edge in edges(&mut spec.steps) {
                if let Feed::Input(later) = &mut edge.feed {
                    *later -= usize::from(*later > number);
                }
            }
        }
    }
}

/// The number of a result and its bound, if the condition is such as `rank <= 10`.
fn greatest_rank(condition: &Expr) -> Option<(usize, i64)> {
    let (rank, bound) = match (condition, condition.parts()) {
        (Expr::Apply(Op::Compare(Ordering::Less, _), _), [rank, bound])
        | (Expr::Apply(Op::Compare(Ordering::Greater, _), _), [bound, rank])
        | (Expr::Apply(Op::Between, _), [rank, _, bound])
        | (Expr::Apply(Op::Equal, _), [rank @ Expr::Path(_), bound] | [bound, rank]) => (rank, bound),
        _ => return None,
    };
    match (rank.as_path()?.root, bound) {
        (Root::Fact(Fact::Result(call)), Expr::Literal(bound)) => Some((call, to_f64(bound.value())? as i64)),
        _ => None,
    }
}

/// Moves a condition on a step's rows into the step, so that it drops them sooner. Returns it if that would change rows.
fn absorb(step: &mut Step, condition: Expr, has_table: bool) -> Option<Expr> {
    if matches!(&step.operation, Operation::Join(join) if join.track.is_some() || !join.once.is_empty()) {
        return Some(condition);
    }
    if let Operation::Order(ordering) = &mut step.operation
        && ordering.has_one_ranking()
    {
        ordering.greatest_rank = ordering.greatest_rank.or(greatest_rank(&condition));
    }
    let names = SideNames::of(&step.operation);
    let side = match names.reads(&condition, false) {
        Ok(Reads::One(side)) => Some(side),
        _ => None,
    };
    let may_drop_side = match (&step.operation, side) {
        (Operation::Join(join), Some(RIGHT)) => {
            !join.join_type.writes_unmatched(LEFT) && join.choice.is_none() && !has_table
        }
        (Operation::Join(join), Some(_)) => !join.join_type.writes_unmatched(RIGHT),
        (Operation::Order(ordering), Some(_)) => ordering.analytics.is_empty(),
        (Operation::Unnest(_), Some(_)) => true,
        _ => false,
    };
    // An edge's selection sees the times that its rows had before it gave them others.
    let reads_time = |expr: Expr| expr.paths().iter().any(|path| path.root == Root::Fact(Fact::Time));
    let is_retimed = side.and_then(|side| step.edges.get(side)).is_some_and(|edge| edge.retiming.is_some());
    let may_drop_side = may_drop_side && !(is_retimed && reads_time(names.unqualified(condition.clone())));
    let reads_row = condition.paths().iter().any(|path| matches!(path.root, Root::Fact(_)));
    match (&mut step.operation, side) {
        (_, Some(side)) if may_drop_side => step.edges[side].selection.push(names.unqualified(condition)),
        (Operation::Join(join), _) if join.join_type == JoinType::Inner && join.choice.is_none() && !reads_row => {
            join.condition = Expr::all(join.condition.take().into_iter().chain([condition]).collect());
        }
        _ => return Some(condition),
    }
    None
}

fn push_selections_down(spec: &mut Spec) {
    for (number, side) in (0..spec.steps.len()).rev().flat_map(|number| [(number, LEFT), (number, RIGHT)]) {
        let Some(&Edge { feed: feed @ Feed::Step(earlier), .. }) = spec.steps[number].edges.get(side) else { continue };
        if readers(&spec.steps, feed) == 1 && spec.steps[earlier].output.is_none() {
            let is_table = |edge: &Edge| matches!(edge.feed, Feed::Input(input) if spec.inputs[input].is_table);
            let has_table = spec.steps[earlier].edges.iter().any(is_table);
            let selection = std::mem::take(&mut spec.steps[number].edges[side].selection);
            let kept =
                selection.into_iter().filter_map(|condition| absorb(&mut spec.steps[earlier], condition, has_table));
            spec.steps[number].edges[side].selection = kept.collect();
        }
    }
}

/// Has the readers of a grouping that is written twice read the first. The second is then pruned.
fn share_steps(spec: &mut Spec) {
    for number in 0..spec.steps.len() {
        let step = &spec.steps[number];
        let is_shared = matches!(&step.operation, Operation::Group(grouping) if !grouping.emits_changes);
        if let Some(first) = spec.steps[..number].iter().position(|earlier| is_shared && earlier == step) {
            let readers = edges(&mut spec.steps).filter(|edge| edge.feed == Feed::Step(number));
            readers.for_each(|edge| edge.feed = Feed::Step(first));
        }
    }
}

/// Moves the output of a step that only passes rows on to the step that makes them.
fn move_outputs_up(spec: &mut Spec) {
    for number in 0..spec.steps.len() {
        if let Step { operation: Operation::Pass, edges, .. } = &spec.steps[number]
            && let [Edge { feed: Feed::Step(earlier), selection, retiming: None, .. }] = &edges[..]
            && let earlier = *earlier
            && selection.is_empty()
            && spec.steps[earlier].output.is_none()
        {
            spec.steps[earlier].output = spec.steps[number].output.take();
        }
    }
}

/// Gives a step of its own to an input that several steps read, so that it is read once; and to one whose rows
/// get their final time only after the scan.
fn share_inputs(spec: &mut Spec) {
    for (number, input) in spec.inputs.iter().enumerate().rev().filter(|entry| !entry.1.is_table) {
        let is_stamped_late = input.options.arrival_time
            || input.options.from.is_some()
            || input.options.until.is_some()
            || input.options.latest_by.is_some();
        if readers(&spec.steps, Feed::Input(number)) == 1 && !is_stamped_late {
            continue;
        }
        for edge in edges(&mut spec.steps) {
            edge.feed = match edge.feed {
                Feed::Step(step) => Feed::Step(step + 1),
                Feed::Input(input) if input == number => Feed::Step(0),
                other => other,
            };
        }
        let edges = vec![Edge::new(Feed::Input(number), input.options.is_timed())];
        spec.steps.insert(0, Step { operation: Operation::Pass, edges, output: None, name: Default::default() });
    }
}
