//! The dashboard of a run, if it has one and this build can serve it.

use super::handle::{Handle, Reporter};
use super::spec::Spec;
use crate::error::Result;
use crate::observe::Observer;
use crate::runtime::Run;
use crate::warehouse::Warehouse;

#[cfg(feature = "dashboard")]
pub struct Served(Option<crate::dashboard::Dashboard>);

#[cfg(feature = "dashboard")]
impl Served {
    pub fn start(spec: &Spec, run: &mut Run, warehouse: Option<&Warehouse>, reporter: &mut Reporter) -> Result<Self> {
        let Some(address) = &spec.serve else { return Ok(Self(None)) };
        let updater = warehouse.map(|warehouse| warehouse.updater.clone());
        let (token, stop) = (spec.serve_token.as_deref(), reporter.handle.stop.clone());
        let dashboard = crate::dashboard::Dashboard::start(address, token, &spec.dataflow, run, updater, stop)?;
        reporter.handle.status().dashboard_url = Some(dashboard.url.clone());
        reporter.advice(&format!("the dashboard is at {}", dashboard.url));
        Ok(Self(Some(dashboard)))
    }

    /// Calls `work` with an observer that tells `reporter`, and the dashboard if there is one.
    pub fn watch<T>(&self, reporter: &mut Reporter, work: impl FnOnce(&mut dyn Observer) -> T) -> T {
        match &self.0 {
            Some(dashboard) => work(&mut dashboard.beside(reporter)),
            None => work(reporter),
        }
    }

    pub fn finish<T>(self, outcome: Result<T>, handle: &Handle) -> Result<T> {
        let Some(dashboard) = self.0 else { return outcome };
        dashboard.end(outcome.as_ref().err());
        if handle.status().keeps_dashboard {
            handle.status().kept_dashboard = Some(Box::new(dashboard));
        }
        outcome
    }
}

#[cfg(not(feature = "dashboard"))]
pub struct Served;

#[cfg(not(feature = "dashboard"))]
impl Served {
    pub fn start(spec: &Spec, _: &mut Run, _: Option<&Warehouse>, _: &mut Reporter) -> Result<Self> {
        if spec.serve.is_some() {
            let serve = crate::message::Setting::Serve;
            crate::error::bail!(MissingFeature: "this docjoin was built without ", serve, "; build it again with --features dashboard");
        }
        Ok(Self)
    }

    pub fn watch<T>(&self, reporter: &mut Reporter, work: impl FnOnce(&mut dyn Observer) -> T) -> T {
        work(reporter)
    }

    pub fn finish<T>(self, outcome: Result<T>, _: &Handle) -> Result<T> {
        outcome
    }
}
