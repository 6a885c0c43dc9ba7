//! The flags of `docjoin filter`.

use super::inputs::InputFlags;
use super::shared::{JobFlags, Optionally};
use crate::api::kind::Filter;
use crate::api::{Input, JobBuilder};
use crate::error::Result;
use clap::Args;

#[derive(Debug, Args)]
pub struct FilterFlags {
    #[command(flatten)]
    inputs: InputFlags<false>,
    /// Write these fields instead of whole documents, as in 'Id AS visitor, Profile'
    #[arg(long, value_name = "FIELDS", help_heading = "Output")]
    select: Option<String>,
    #[command(flatten)]
    job: JobFlags,
}

impl FilterFlags {
    pub fn builder(self, mut input: Input) -> Result<JobBuilder<Filter>> {
        self.inputs.set(&mut input, "input", |_| true)?;
        self.job.apply(JobBuilder::filter(input).with(self.select.as_deref(), JobBuilder::<Filter>::select))
    }
}
