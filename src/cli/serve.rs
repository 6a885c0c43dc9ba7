//! `--serve`, around a run.

use crate::error::Result;
use crate::observe::Observer;
use crate::runtime::Run;
use crate::spec::Spec;
use crate::warehouse::Warehouse;

#[cfg(feature = "dashboard")]
pub struct Served(Option<crate::dashboard::Dashboard>);

#[cfg(feature = "dashboard")]
impl Served {
    pub fn start(address: Option<&str>, job: &Spec, run: &mut Run, warehouse: Option<&Warehouse>) -> Result<Self> {
        let updater = warehouse.map(|warehouse| warehouse.updater.clone());
        let dashboard =
            address.map(|address| crate::dashboard::Dashboard::start(address, job, run, updater)).transpose()?;
        dashboard.iter().for_each(|served| super::console::say("note", &format!("the dashboard is at {}", served.url)));
        Ok(Self(dashboard))
    }

    /// Calls `work` with an observer that tells `console`, and the dashboard if there is one.
    pub fn watch<T>(&self, console: &mut dyn Observer, work: impl FnOnce(&mut dyn Observer) -> T) -> T {
        match &self.0 {
            Some(dashboard) => work(&mut dashboard.beside(console)),
            None => work(console),
        }
    }

    pub fn finish<T>(self, outcome: Result<T>) -> Result<T> {
        self.0.into_iter().for_each(|dashboard| dashboard.finish(outcome.as_ref().err()));
        outcome
    }
}

#[cfg(not(feature = "dashboard"))]
pub struct Served;

#[cfg(not(feature = "dashboard"))]
impl Served {
    pub fn start(address: Option<&str>, _: &Spec, _: &mut Run, _: Option<&Warehouse>) -> Result<Self> {
        let lacks = "this docjoin was built without --serve; build it again with --features dashboard";
        address.map_or(Ok(Self), |_| Err(crate::Error::new(lacks)))
    }

    pub fn watch<T>(&self, console: &mut dyn Observer, work: impl FnOnce(&mut dyn Observer) -> T) -> T {
        work(console)
    }

    pub fn finish<T>(self, outcome: Result<T>) -> Result<T> {
        outcome
    }
}
