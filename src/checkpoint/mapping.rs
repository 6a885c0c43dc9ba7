//! Which stored section serves which piece of the job that resumes.

use crate::document::record::Record;
use crate::error::{Result, bail};
use crate::message::Message;
use crate::plan::Plan;
use crate::spec::Spec;

/// Appends the new form of a stored record, or nothing to drop it.
pub type Convert = Box<dyn Fn(Record, &mut Vec<u8>) -> Result<()> + Send + Sync>;

/// For each piece of the present job, the piece of the stored one that it continues. With none, it starts afresh.
pub struct Mapping {
    /// By input.
    pub sources: Vec<Option<SourceMapping>>,
    /// By node.
    pub operators: Vec<Option<OperatorMapping>>,
    /// By node, the stored node whose sink it continues.
    pub sinks: Vec<Option<usize>>,
    pub rejects: bool,
    pub duplicates: bool,
    /// What the user is told once all is known to fit.
    pub notes: Vec<Message>,
}

pub struct SourceMapping {
    pub from: usize,
    pub keeps_dedup: bool,
    /// For the records that wait for a later duplicate to replace them.
    pub held: Option<Convert>,
}

pub struct OperatorMapping {
    pub from: usize,
    pub keeps_once: bool,
    /// By side.
    pub records: [Option<Convert>; 2],
}

/// What a checkpoint holds of the job that wrote it. Each process of a cluster has outputs of its own.
pub fn describe(job: &Spec, _plan: &Plan) -> Vec<u8> {
    let mut steps = job.steps.clone();
    steps.iter_mut().flat_map(|step| &mut step.output).for_each(|output| output.target = None);
    serde_json::to_vec(&(&job.inputs, steps, job.case, &job.arrays)).unwrap_or_default()
}

impl Mapping {
    /// Refuses a job that the `stored` one's state cannot serve.
    pub fn new(stored: &[u8], job: &Spec, plan: &Plan) -> Result<Self> {
        if stored != describe(job, plan) {
            bail!(State: "it is another job's: the inputs, options or script differ. Run that job's command, or give this one another folder");
        }
        let source = |from| Some(SourceMapping { from, keeps_dedup: true, held: None });
        let operator = |from| Some(OperatorMapping { from, keeps_once: true, records: [None, None] });
        Ok(Self {
            sources: (0..job.inputs.len()).map(source).collect(),
            operators: (0..plan.nodes.len()).map(operator).collect(),
            sinks: (0..plan.nodes.len()).map(Some).collect(),
            rejects: true,
            duplicates: true,
            notes: Vec::new(),
        })
    }
}
