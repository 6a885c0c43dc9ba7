//! The builder of a job whose spec is at hand, and may have been loaded.

use super::builder::{Common, JobBuilder, Kind};
use super::input::Input;
use super::spec::Spec;
use crate::connect::{Location, url};
use crate::error::{Error, ErrorKind, Result, bail, suggestion};
use crate::spec::InputOptions;
use std::path::{Path, PathBuf};

/// A job that was described before, as a [`Spec`].
#[derive(Debug, Clone)]
pub struct Saved(());

/// # Saved jobs
impl JobBuilder<Saved> {
    /// The job that a spec describes. How it runs can still be changed, and what saving left out can be given again.
    pub fn from_spec(spec: Spec) -> Self {
        Self::new(Saved(())).set(|own| *own = spec)
    }

    /// Reads the input of this name from elsewhere. The name is `left`, `right` or `input`, or its name in a script.
    /// The spec's options for it stay, so `input` must have none.
    pub fn source(mut self, name: &str, input: Input) -> Self {
        replace_source(&mut self.common.spec, name, input).unwrap_or_else(|error| self.refuse(error));
        self
    }

    /// Gives a server's whole address again, with the credentials and settings that saving left out. It takes the
    /// place of each input, output or warehouse that has the same address without them. HTTP addresses may differ in
    /// nothing but a query or a token, so each call completes one of those: the inputs in their order, then the outputs.
    pub fn credentials(mut self, address: &str) -> Self {
        let (spec, shown, mut is_used) = (&mut self.common.spec, url::saved(address), false);
        let mut is_meant = |other: &str| {
            let is_free = !url::is_incomplete(&shown) || (url::is_incomplete(other) && !is_used);
            (is_free && url::saved(other) == shown).then(|| is_used = true).is_some()
        };
        let inputs = spec.dataflow.inputs.iter_mut().flat_map(|input| input.input.paths_mut());
        let outputs = spec.dataflow.steps.iter_mut().filter_map(|step| step.output.as_mut()?.target.as_mut());
        for path in inputs.chain(outputs).filter(|path| is_meant(&path.to_string_lossy())) {
            *path = PathBuf::from(address);
        }
        if let Some(warehouse) = spec.warehouse.as_mut().filter(|warehouse| is_meant(&warehouse.location)) {
            warehouse.location = address.into();
        }
        if !is_used {
            let why = format!("the job has no input, output or warehouse at {}", url::redacted(address));
            self.refuse(Error::of(ErrorKind::Input, why));
        }
        self
    }
}

fn replace_source(spec: &mut Spec, name: &str, input: Input) -> Result<()> {
    let (given, inputs) = (input.into_spec(name)?, &mut spec.dataflow.inputs);
    if given.options != InputOptions::default() {
        bail!(Input: "the spec has the options of {name} already; give the input without any");
    }
    let Some(number) = inputs.iter().position(|input| input.role == name) else {
        let hint = suggestion(name, inputs.iter().map(|input| input.role.as_str()));
        bail!(Input: "the job has no input called {name}{hint}");
    };
    inputs[number].input = given.input;
    Ok(())
}

impl Kind for Saved {
    fn into_spec(self, Common { spec, .. }: Common) -> Result<Spec> {
        let is_spent = |input: &&crate::spec::InputSpec| input.input.locations().any(Location::is_spent);
        if let Some(input) = spec.dataflow.inputs.iter().find(is_spent) {
            let role = &input.role;
            bail!(Input: "{role} was a reader or a channel, which a spec cannot keep; give it again with .source({role:?}, …)");
        }
        let inputs = spec.dataflow.inputs.iter().flat_map(|input| input.input.named_paths());
        let outputs = spec.dataflow.outputs().filter_map(|output| output.target.as_deref());
        if let Some(address) = inputs.chain(outputs).filter_map(Path::to_str).find(|text| url::is_incomplete(text)) {
            let name = url::redacted(address);
            bail!(Input: "a spec keeps no query or token of {name}; give the whole address again with .credentials(…)");
        }
        Ok(spec)
    }
}
