//! A [`Job`] is what was asked. It is compiled once to a [`Plan`]: what to take from each document, and the
//! operators that those slots go through.

mod dissect;
mod explain;
mod input;
mod job;
mod join;
mod output;
mod source;

pub use dissect::{Batch, Dissection, Dissector};
pub use explain::explain;
pub use input::{INPUT_OPTIONS, InputOption, InputOptions};
pub use job::{Job, JobInput, JoinOptions, OutputOptions, TableOptions, Tuning};
pub use source::Source;

use crate::error::Result;
use crate::expr::Expr;
use crate::filter::Tolerances;
use crate::join::Conditions;
use crate::render::RowShape;

/// One input of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Port {
    pub node: usize,
    pub side: usize,
}

#[derive(Debug)]
pub enum Operator {
    /// A row for each record.
    Pass,
    Join(Box<Conditions>),
}

/// `--once`: the values that rows must not repeat.
#[derive(Debug)]
pub struct Once {
    pub values: Vec<Expr>,
    pub tolerances: Tolerances,
}

#[derive(Debug)]
pub struct Node {
    pub operator: Operator,
    pub once: Option<Once>,
    pub row: RowShape,
}

#[derive(Debug)]
pub struct Plan {
    pub sources: Vec<Source>,
    pub nodes: Vec<Node>,
}

impl Plan {
    pub fn compile(job: &Job) -> Result<Self> {
        let sources =
            job.inputs.iter().enumerate().map(|(side, input)| Source::compile(job, input, Port { node: 0, side }));
        let mut sources = sources.collect::<Result<Vec<_>, _>>()?;
        let mut binder = output::Binder::new(job, &mut sources)?;
        let (operator, once) = match &job.join {
            Some(options) => {
                let conditions = join::compile(job, options, &mut binder)?;
                (Operator::Join(Box::new(conditions)), join::compile_once(job, options, &mut binder)?)
            }
            None => (Operator::Pass, None),
        };
        let row = binder.row(job)?;
        source::finish(job, &mut sources);
        Ok(Self { sources, nodes: vec![Node { operator, once, row }] })
    }
}
