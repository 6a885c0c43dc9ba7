//! What all the parts of one run share.

use crate::error::Result;
use crate::plan::{Division, Plan};
use crate::spec::Spec;
use crate::state::Disk;
use crate::stop::Stop;
use rayon::ThreadPool;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Context<'r> {
    pub job: &'r Spec,
    pub plan: &'r Arc<Plan>,
    pub division: &'r Division,
    pub pool: &'r Arc<ThreadPool>,
    pub stop: &'r Stop,
    /// Where state goes beyond its budget of memory.
    pub disk: &'r Disk,
}

impl Context<'_> {
    pub fn check_disk(&self) -> Result<()> {
        self.disk.check()
    }

    pub fn check_stop(&self) -> Result<()> {
        self.stop.check()
    }
}
