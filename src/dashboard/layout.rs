//! What does not change while a job runs: its inputs, steps and outputs, by the names that may be shown.

use super::cells::RowReader;
use crate::connect::url;
use crate::document::geometry::Space;
use crate::operator::Operator;
use crate::plan::{Node, Plan, Port};
use crate::spec::{Feed, Spec};

pub struct Layout {
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    /// Where places are sampled: at each input, in order, then between steps.
    pub layers: Vec<(String, Port)>,
    pub is_planar: bool,
}

pub struct Input {
    /// Unique in the job.
    pub role: String,
    pub name: String,
    pub is_table: bool,
}

pub struct Step {
    pub title: String,
    /// What each side reads.
    pub feeds: Vec<String>,
    pub output: Option<Output>,
}

pub struct Output {
    pub name: String,
    pub reader: RowReader,
}

fn title(node: &Node) -> String {
    match &node.operator {
        Operator::Pass if node.feeds.len() > 1 => "union".into(),
        Operator::Pass => "select".into(),
        Operator::Unnest => "unnest".into(),
        Operator::Limit(rows) => format!("limit {rows}"),
        Operator::Current(_) => "current".into(),
        Operator::Group(_) => "group".into(),
        Operator::Order(_) => "order".into(),
        Operator::Join(conditions) => format!("{} join", conditions.join_type.name()),
    }
}

impl Layout {
    pub fn new(job: &Spec, plan: &Plan) -> Self {
        let inputs = job.inputs.iter().map(|input| Input {
            role: input.role.clone(),
            name: input.input.name(),
            is_table: input.is_table,
        });
        let feed_name = |feed: &Feed| match feed {
            Feed::Input(input) => job.inputs[*input].role.clone(),
            Feed::Step(step) => format!("step {}", step + 1),
        };
        let steps = plan.nodes.iter().zip(&job.steps).map(|(node, step)| Step {
            title: title(node),
            feeds: node.feeds.iter().map(feed_name).collect(),
            output: node.row.as_ref().zip(step.output.as_ref()).map(|(row, output)| Output {
                name: output.target.as_ref().map_or("stdout".into(), |target| url::redacted(&target.to_string_lossy())),
                reader: RowReader::new(row),
            }),
        });
        let read = plan.sources.iter().map(|source| (Feed::Input(source.number), source.port));
        let made = plan
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(step, node)| node.consumers.iter().map(move |consumer| (Feed::Step(step), consumer.port)));
        let layers = read.chain(made).map(|(feed, port)| (feed_name(&feed), port)).collect();
        let is_planar = plan.nodes.iter().any(|node| node.view.scope.space == Space::Plane);
        Self { inputs: inputs.collect(), steps: steps.collect(), layers, is_planar }
    }
}
