//! Lets a warehouse job over files go on with the files that come after it has finished.

use super::context::Context;
use super::job_state::JobState;
use crate::checkpoint::{Origin, PartWriter};
use crate::error::Result;

#[derive(Default)]
pub struct Loads {}

impl Loads {
    pub fn begin(&mut self, _: Context, _: Option<&mut Origin>, _: &mut JobState) -> Result<()> {
        Ok(())
    }

    /// Returns whether the run begins a load after one that has finished.
    pub fn resumed(&self, _: &mut JobState) -> bool {
        false
    }

    pub fn snapshot(&mut self, _: &mut PartWriter) -> Result<()> {
        Ok(())
    }
}
