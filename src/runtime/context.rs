//! What all the parts of one run share.

use crate::error::{Error, Result};
use crate::plan::{Division, Plan};
use crate::spec::Spec;
use crate::state::Disk;
use rayon::ThreadPool;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy)]
pub struct Context<'r> {
    pub job: &'r Spec,
    pub plan: &'r Arc<Plan>,
    pub division: &'r Division,
    pub pool: &'r Arc<ThreadPool>,
    pub stop: &'r AtomicBool,
    /// Present if the state has a limit in memory.
    pub disk: Option<&'r Disk>,
}

impl Context<'_> {
    pub fn check_disk(&self) -> Result<()> {
        self.disk.map_or(Ok(()), Disk::check)
    }

    pub fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }
}
