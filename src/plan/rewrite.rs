//! Rewrites a job's steps into fewer that do less, with the same rows.

use crate::expr::{Expr, Root};
use crate::operator::join::{JoinType, LEFT, RIGHT};
use crate::spec::{Edge, Feed, Operation, Reads, SideNames, Spec, Step};

pub fn simplify(job: &mut Spec) {
    prune(job);
    push_selections_down(job);
    move_outputs_up(job);
    prune(job);
    share_inputs(job);
}

fn edges(steps: &mut [Step]) -> impl Iterator<Item = &mut Edge> {
    steps.iter_mut().flat_map(|step| &mut step.edges)
}

fn readers(steps: &[Step], feed: Feed) -> usize {
    steps.iter().flat_map(|step| &step.edges).filter(|edge| edge.feed == feed).count()
}

/// Drops the steps and inputs that lead to no output.
fn prune(job: &mut Spec) {
    for number in (0..job.steps.len()).rev() {
        if job.steps[number].output.is_none() && readers(&job.steps, Feed::Step(number)) == 0 {
            job.steps.remove(number);
            for edge in edges(&mut job.steps) {
                if let Feed::Step(later) = &mut edge.feed {
                    *later -= usize::from(*later > number);
                }
            }
        }
    }
    for number in (0..job.inputs.len()).rev() {
        if readers(&job.steps, Feed::Input(number)) == 0 {
            job.inputs.remove(number);
            for edge in edges(&mut job.steps) {
                if let Feed::Input(later) = &mut edge.feed {
                    *later -= usize::from(*later > number);
                }
            }
        }
    }
}

/// Has a step drop early what its only reader would drop. Returns the condition if the step cannot.
fn absorb(step: &mut Step, condition: Expr, has_table: bool) -> Option<Expr> {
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

fn push_selections_down(job: &mut Spec) {
    for (number, side) in (0..job.steps.len()).rev().flat_map(|number| [(number, LEFT), (number, RIGHT)]) {
        let Some(&Edge { feed: feed @ Feed::Step(earlier), .. }) = job.steps[number].edges.get(side) else { continue };
        if readers(&job.steps, feed) == 1 && job.steps[earlier].output.is_none() {
            let is_table = |edge: &Edge| matches!(edge.feed, Feed::Input(input) if job.inputs[input].is_table);
            let has_table = job.steps[earlier].edges.iter().any(is_table);
            let selection = std::mem::take(&mut job.steps[number].edges[side].selection);
            let kept =
                selection.into_iter().filter_map(|condition| absorb(&mut job.steps[earlier], condition, has_table));
            job.steps[number].edges[side].selection = kept.collect();
        }
    }
}

/// A step that only writes another's rows leaves the writing to that one.
fn move_outputs_up(job: &mut Spec) {
    for number in 0..job.steps.len() {
        if let Step { operation: Operation::Pass, edges, .. } = &job.steps[number]
            && let [Edge { feed: Feed::Step(earlier), selection, .. }] = &edges[..]
            && let earlier = *earlier
            && selection.is_empty()
            && job.steps[earlier].output.is_none()
        {
            job.steps[earlier].output = job.steps[number].output.take();
        }
    }
}

/// Gives a step of its own to an input that several steps read, so that it is read once; and to one whose rows
/// get their final time only after the scan.
fn share_inputs(job: &mut Spec) {
    for (number, input) in job.inputs.iter().enumerate().rev().filter(|entry| !entry.1.is_table) {
        let is_stamped_late = input.options.arrival_time
            || input.options.from.is_some()
            || input.options.until.is_some()
            || input.options.latest_by.is_some();
        if readers(&job.steps, Feed::Input(number)) == 1 && !is_stamped_late {
            continue;
        }
        for edge in edges(&mut job.steps) {
            edge.feed = match edge.feed {
                Feed::Step(step) => Feed::Step(step + 1),
                Feed::Input(input) if input == number => Feed::Step(0),
                other => other,
            };
        }
        let edges = vec![Edge::new(Feed::Input(number), input.options.is_timed())];
        job.steps.insert(0, Step { operation: Operation::Pass, edges, output: None });
    }
}
