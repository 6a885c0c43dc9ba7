//! Which stored section serves which piece of the job that resumes.

use crate::document::record::Record;
use crate::error::Result;
use crate::message::Message;
use std::sync::Arc;

/// Appends the new form of a stored record, or nothing to drop it.
pub type Convert = Arc<dyn Fn(Record, &mut Vec<u8>) -> Result<()> + Send + Sync>;

/// For each piece of the present job, the piece of the stored one that it continues. With none, it starts afresh.
#[derive(Clone, Default)]
pub struct Mapping {
    /// By input.
    pub sources: Vec<Option<SourceMapping>>,
    /// By node.
    pub operators: Vec<Option<OperatorMapping>>,
    /// By node, the stored node whose sink it continues.
    pub sinks: Vec<Option<usize>>,
    pub rejects: bool,
    pub duplicates: bool,
    /// Whether the plan is another, so that records may now be numbered at other nodes than before.
    pub is_replanned: bool,
    /// What has changed. The user is told once all is known to fit.
    pub notes: Vec<Message>,
}

#[derive(Clone)]
pub struct SourceMapping {
    pub from: usize,
    /// For the records that wait for a later duplicate to replace them.
    pub held: Option<Convert>,
    /// For each of its columns, and each path that it warns of if no document has it, the stored one.
    pub columns: Vec<Option<usize>>,
    pub watched: Vec<Option<usize>>,
}

#[derive(Clone, Default)]
pub struct OperatorMapping {
    pub from: usize,
    /// By side. With none, the records are as they should be.
    pub records: [Option<Convert>; 2],
    /// For each aggregate or call with `OVER`, the stored one. A rank needs none.
    pub calls: Vec<Option<usize>>,
    pub stored_calls: usize,
    /// Fails for a record of a group's keys if the job would now give those another meaning.
    pub check_keys: Option<Convert>,
}

/// Where in `stored` each of `wanted` is.
pub fn positions(wanted: &[String], stored: &[String]) -> Vec<Option<usize>> {
    // Of several with one name, the nth continues the nth, or else the first.
    let find = |(at, name): (usize, &String)| {
        let mut alike = (0..stored.len()).filter(|&from| stored[from] == *name);
        alike.clone().nth(wanted[..at].iter().filter(|earlier| *earlier == name).count()).or(alike.next())
    };
    wanted.iter().enumerate().map(find).collect()
}
