//! Lets a job be edited and keep its state.
//!
//! Each checkpoint holds a [`Description`] of its job. The job that resumes is described in the same way, and the two
//! are paired from each sink back to the sources. Where an operator's records have another layout, they are converted as
//! they are restored. An edit that the state cannot serve is refused with the difference named.

mod align;
mod convert;
mod derive;
mod describe;
mod description;
mod mapping;
mod matcher;
mod operators;
mod queries;
mod settings;
mod stored_input;
mod terms;
#[cfg(test)]
mod tests;

pub use align::align;
pub use description::{Address, Description, Source};
pub use mapping::{Convert, Mapping, OperatorMapping, SourceMapping};
pub use stored_input::StoredInput;

use crate::error::Result;
use crate::plan::Plan;
use crate::spec::Spec;
use describe::Describer;
use matcher::{Matcher, refusal};
use terms::Terms;

pub fn describe(job: &Spec, plan: &Plan) -> Description {
    Describer { job, terms: Terms::new(plan) }.description()
}

/// Which of the stored job's sections serve this one. `inputs` are in the order of the stored job's sources.
pub fn map(old: &Description, inputs: &[StoredInput], was_cluster: bool, job: &Spec, plan: &Plan) -> Result<Mapping> {
    let describer = &Describer { job, terms: Terms::new(plan) };
    let (mut old, new) = (old.clone(), &describer.description());
    if job.state.as_ref().is_some_and(|state| state.warehouse.is_some()) {
        overlook_paths(&mut old, new, job);
    }
    let matcher = Matcher { old: &old, inputs, new, describer };
    matcher.mapping(was_cluster || job.cluster.is_some()).map_err(|difference| refusal(difference, matcher.store()))
}

/// A warehouse knows files by their content, so an input that keeps its name may be given others.
fn overlook_paths(old: &mut Description, new: &Description, job: &Spec) {
    let has_files = |source: &Source| source.addresses.iter().all(|address| !address.name.contains("://"));
    for (source, _) in new.sources.iter().zip(&job.inputs).filter(|it| has_files(it.0) && !it.1.options.follow) {
        let stored = old.sources.iter_mut().find(|stored| stored.name == source.name && has_files(stored));
        stored.into_iter().for_each(|stored| stored.addresses.clone_from(&source.addresses));
    }
}
