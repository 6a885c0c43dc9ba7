//! Each function's keywords, and the job that they make with its inputs.

use super::errors::KeywordError;
use super::keywords::Keywords;
use super::wording::KEYWORDS;
use crate::api::{Input, JobBuilder, Spec};
use crate::error::{Error, Result, bail};
use crate::flags::{EnrichFlags, FilterFlags, JoinFlags, ScriptFlags};
use crate::message::Setting;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::path::PathBuf;

#[derive(FromPyObject)]
pub enum Script {
    Text(String),
    File(PathBuf),
}

pub fn keywords_of(function: &str) -> PyResult<Keywords> {
    Ok(match function {
        "join" => Keywords::of::<JoinFlags>("join"),
        "enrich" => Keywords::of::<EnrichFlags>("enrich"),
        "filter" => Keywords::of::<FilterFlags>("filter"),
        "sql" => Keywords::of::<ScriptFlags>("sql"),
        _ => return Err(KeywordError::new_err(format!("there is no function {function}"))),
    })
}

pub enum Flags {
    Join(JoinFlags),
    Enrich(EnrichFlags),
    Filter(FilterFlags),
    Script(ScriptFlags, Script),
}

/// Keywords that have been checked. One job takes them.
#[pyclass(module = "docjoin._native")]
pub struct Options(pub Option<Flags>);

#[pymethods]
impl Options {
    #[new]
    fn new(function: &str, given: &Bound<PyDict>, script: Option<Script>) -> PyResult<Self> {
        let keywords = keywords_of(function)?;
        Ok(Self(Some(match (function, script) {
            (_, Some(script)) => Flags::Script(keywords.parse(given)?, script),
            ("join", _) => Flags::Join(keywords.parse(given)?),
            ("enrich", _) => Flags::Enrich(keywords.parse(given)?),
            _ => Flags::Filter(keywords.parse(given)?),
        })))
    }
}

impl Flags {
    /// Also fails if an input's files are missing.
    pub fn spec(self, inputs: Vec<(String, Input)>) -> Result<Spec> {
        let wording = if matches!(self, Self::Script(..)) { crate::sql::wording(KEYWORDS) } else { KEYWORDS };
        self.unchecked_spec(inputs).and_then(|spec| check(&spec).map(|()| spec)).map_err(|error| error.worded(wording))
    }

    fn unchecked_spec(self, inputs: Vec<(String, Input)>) -> Result<Spec> {
        match (self, &inputs[..]) {
            (Self::Join(flags), [left, right]) => {
                flags.builder(left.1.clone(), right.1.clone())?.worded(KEYWORDS).spec()
            }
            (Self::Enrich(flags), [stream, table]) => {
                flags.builder(stream.1.clone(), table.1.clone())?.worded(KEYWORDS).spec()
            }
            (Self::Filter(flags), [input]) => flags.builder(input.1.clone())?.worded(KEYWORDS).spec(),
            (Self::Script(flags, script), _) => {
                let script = match script {
                    Script::Text(text) => JobBuilder::sql(text),
                    Script::File(path) => JobBuilder::sql_file(path),
                };
                let script = inputs.iter().cloned().fold(script, |script, (name, input)| script.source(name, input));
                // A script takes a missing file for its own mistake, but these are not named in it.
                let missing = |(_, input): (String, Input)| {
                    JobBuilder::filter(input).spec().and_then(|alone| check(&alone)).err().filter(Error::is_not_found)
                };
                let spec = flags.apply(script)?.worded(KEYWORDS).spec();
                spec.map_err(|error| inputs.into_iter().find_map(missing).unwrap_or(error))
            }
            _ => bail!("this job takes another number of inputs"),
        }
    }
}

fn check(Spec { dataflow, .. }: &Spec) -> Result<()> {
    let own = dataflow.outputs().find(|output| output.target.is_none());
    if own.is_some_and(|output| !matches!(output.format_name(), "json" | "arrow")) {
        let why = "the rows come as dicts or as Arrow; to write them in a format, also give `output`";
        return Err(Error::invalid(Setting::OutputFormat, format!("`to`: {why}")));
    }
    dataflow.inputs.iter().try_for_each(|input| input.input.expand(input.options.follow).map(drop))
}
