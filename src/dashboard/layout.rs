//! What does not change while a job runs: its inputs, steps and outputs, by the names that may be shown.

use super::cells::RowReader;
use crate::connect::{Location, can_be_cut};
use crate::document::geometry::Space;
use crate::operator::Operator;
use crate::plan::{Node, Plan, Port};
use crate::runtime::Run;
use crate::spec::{Feed, InputSpec, OutputOptions, Spec};
use std::collections::BTreeSet;

pub struct Layout {
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    /// Where places are sampled: at each input, in order, then between steps.
    pub layers: Vec<Layer>,
    pub is_planar: bool,
    pub budget_bytes: usize,
    pub has_checkpoints: bool,
    /// A cluster's addresses, by rank, and this process's rank.
    pub hosts: Vec<String>,
    pub rank: usize,
}

pub struct Input {
    /// Unique in the job.
    pub role: String,
    pub name: String,
    pub is_table: bool,
    /// What it is read from, in a word or two.
    pub kind: &'static str,
    /// The names of its servers.
    pub servers: Vec<String>,
    pub has_watermark: bool,
}

pub struct Step {
    pub title: String,
    /// What each side reads.
    pub feeds: Vec<String>,
    /// The streams whose documents come to it, if it waits for their watermarks.
    pub awaited_inputs: Vec<usize>,
    /// Those of a join, in words.
    pub checks: Vec<String>,
    pub output: Option<Output>,
}

pub struct Output {
    pub name: String,
    pub reader: RowReader,
    /// It is a file that takes its place only once the job has finished.
    pub appears_at_end: bool,
    /// Which of the warehouse's tables it is.
    pub stored: Option<usize>,
}

pub struct Layer {
    pub name: String,
    pub port: Port,
    /// The paths of its records' slots.
    pub slots: Vec<String>,
}

fn operation(node: &Node) -> String {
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

/// Each step by the script's name for it, with its number where that is not enough.
fn step_names(job: &Spec, plan: &Plan) -> Vec<String> {
    let name = |((step, node), number): ((&crate::spec::Step, &Node), usize)| match (&step.name.0, &node.feeds[..]) {
        (Some(name), _) if job.steps.iter().filter(|other| other.name.0 == step.name.0).count() == 1 => name.clone(),
        (Some(name), _) => format!("{name} (step {number})"),
        // It hands one input to several queries.
        (None, [Feed::Input(input)]) if node.consumers.len() > 1 => job.inputs[*input].role.clone(),
        (None, _) => format!("step {number}"),
    };
    job.steps.iter().zip(&plan.nodes).zip(1..).map(name).collect()
}

impl Input {
    fn new(input: &InputSpec, locations: &[Location]) -> Self {
        let kind = match locations.first() {
            Some(Location::Broker(_)) => "broker",
            Some(Location::MongoDb { .. }) => "MongoDB",
            Some(Location::Table(_)) => "database",
            Some(Location::Http { .. }) => "HTTP",
            Some(Location::Followed(_)) => "followed files",
            Some(first) if first.is_pipe() => "pipe",
            _ if locations.len() == 1 => "file",
            _ => "files",
        };
        let is_server =
            |it: &&Location| matches!(it, Location::Broker(_) | Location::MongoDb { .. } | Location::Http { .. });
        Self {
            role: input.role.clone(),
            name: input.input.name(),
            is_table: input.is_table,
            kind,
            servers: locations.iter().filter(is_server).map(Location::name).collect(),
            has_watermark: input.options.lateness_us.is_some() || input.options.arrival_time,
        }
    }
}

impl Output {
    fn new(output: &OutputOptions, reader: RowReader, is_live: bool) -> Self {
        let file = output.target.as_deref().filter(|it| !it.to_string_lossy().contains("://") && can_be_cut(it));
        Self {
            name: if output.target.is_some() { output.name() } else { "stdout".into() },
            reader,
            appears_at_end: file.is_some() && !is_live && output.stored.is_none() && output.folder(is_live).is_none(),
            stored: output.stored,
        }
    }
}

/// For each step, the streams whose documents come to it.
fn upstream_inputs(plan: &Plan) -> Vec<BTreeSet<usize>> {
    let mut all: Vec<BTreeSet<usize>> = Vec::new();
    for node in &plan.nodes {
        let of_feed = |feed: &Feed| match *feed {
            Feed::Input(input) => BTreeSet::from_iter(Some(input).filter(|&input| node.table != Some(input))),
            Feed::Step(step) => all[step].clone(),
        };
        all.push(node.feeds.iter().flat_map(of_feed).collect());
    }
    all
}

impl Layout {
    pub fn new(job: &Spec, run: &mut Run) -> Self {
        let inputs = job.inputs.iter().enumerate().map(|(number, input)| Input::new(input, run.locations_of(number)));
        let (inputs, is_live) = (inputs.collect(), run.is_live());
        let plan = run.watched_plan();
        let names = step_names(job, plan);
        let feed_name = |feed: &Feed| match feed {
            Feed::Input(input) => job.inputs[*input].role.clone(),
            Feed::Step(step) => names[*step].clone(),
        };
        let steps = plan.nodes.iter().zip(&job.steps).zip(upstream_inputs(plan)).enumerate();
        let steps = steps.map(|(number, ((node, step), upstream))| Step {
            title: match (&step.name.0, job.steps.len()) {
                (None, 1) => operation(node),
                _ => format!("{}: {}", names[number], operation(node)),
            },
            feeds: node.feeds.iter().map(feed_name).collect(),
            awaited_inputs: upstream.into_iter().filter(|_| node.waits_for_watermark()).collect(),
            checks: plan.describe_checks(number),
            output: node
                .row
                .as_ref()
                .zip(step.output.as_ref())
                .map(|(row, it)| Output::new(it, RowReader::new(row), is_live)),
        });
        let read = plan.sources.iter().map(|source| (Feed::Input(source.number), source.port));
        let made = plan
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(step, node)| node.consumers.iter().map(move |consumer| (Feed::Step(step), consumer.port)));
        let layer = |(feed, port)| Layer { name: feed_name(&feed), port, slots: plan.slot_paths(port) };
        Self {
            inputs,
            steps: steps.collect(),
            layers: read.chain(made).map(layer).collect(),
            is_planar: plan.nodes.iter().any(|node| node.view.scope.space == Space::Plane),
            budget_bytes: job.tuning.budget_bytes(),
            has_checkpoints: job.state.is_some(),
            hosts: job.cluster.as_ref().map(|cluster| cluster.hosts.clone()).unwrap_or_default(),
            rank: job.share().rank,
        }
    }
}
