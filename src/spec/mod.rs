//! What was asked, as typed values. The command line, SQL and the library each build a [`Spec`], and nothing below
//! them knows how it was spelt.

mod extension;
mod input;
mod join;
mod machine;
mod output;
mod running;
mod sides;
mod step;
pub mod stored;
mod track;

pub use extension::{Written, check_extension};
pub use input::{Cdc, InputOptions, InputSpec, VersionUse};
pub use join::{Distance, JoinOptions, Pattern};
pub use machine::resident_bytes;
pub use output::{OutputFormat, OutputOptions, Select};
pub use running::{ClusterOptions, StateOptions, TableOptions, Tuning};
pub use sides::{Reads, SideNames};
pub use step::{Edge, Feed, Operation, Retiming, Step};
pub use track::{TRACK_FACTS, Track};

use crate::connect::Share;
use crate::document::equality::Case;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Column, Expr, Path};
use crate::message::{Setting, Wording, message};
use crate::operator::changes::Current;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;

/// A whole job. Serialising it leaves out servers' credentials, and of an input that is a reader keeps only the name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub inputs: Vec<InputSpec>,
    pub steps: Vec<Step>,
    pub case: Case,
    /// The zone of a script's sources that name none.
    #[serde(with = "stored::zone")]
    pub zone: Option<TimeZone>,
    /// The XML children that are arrays even when alone.
    pub arrays: Vec<String>,
    #[serde(with = "stored::path")]
    pub rejects: Option<PathBuf>,
    #[serde(with = "stored::path")]
    pub duplicates: Option<PathBuf>,
    pub table: TableOptions,
    pub tuning: Tuning,
    pub state: Option<StateOptions>,
    pub cluster: Option<ClusterOptions>,
    /// The opaque text by which state of format 1 knows its job. Only the program wrote such state, so only it gives one.
    #[serde(skip)]
    pub release_identity: Option<String>,
    /// The same script with no window inferred from its conditions or keys, if that has other steps. State that began in
    /// format 1 is that of those steps, so it goes on with them.
    #[serde(skip)]
    pub literal: Option<Box<Spec>>,
    /// For each file whose name has had this process's rank put in, the name as it was given.
    #[serde(skip)]
    pub rank_templates: BTreeMap<PathBuf, PathBuf>,
    /// How the front end that built it words messages.
    #[serde(skip)]
    pub wording: Wording,
}

/// What a star is in a join, if `value` is one. It leaves the same out of each side.
fn of_both(value: &Expr, sides: &[String]) -> Option<Expr> {
    let mut document = value;
    while let Some(("::without" | "::renamed", [inner, ..])) = document.called() {
        document = inner;
    }
    let of_side = |side: &String| Column::fields_of(value.clone().qualified(side));
    document.is_document().then(|| Column::row(&Vec::from_iter(sides.iter().map(of_side))))
}

impl Spec {
    /// Makes it a job that writes the documents that pass one input's filter.
    pub fn filter(self, input: InputSpec, output: OutputOptions) -> Result<Self> {
        let key = input.options.latest_by.clone().filter(|_| output.key.is_some());
        let operation = key.map_or(Operation::Pass, |key| Operation::Current(Current::Latest { key, case: self.case }));
        self.with_one_step(vec![input], operation, output)
    }

    /// Makes it a join of two streams.
    pub fn join(self, inputs: [InputSpec; 2], mut join: JoinOptions, mut output: OutputOptions) -> Result<Self> {
        if let (Select::Whole(row), true) = (&mut output.select, join.join_type.writes_pairs()) {
            // `*` is the fields of both documents.
            let sides = SideNames::of_join(&join).all;
            let Ok(()) = row.replace_parts::<Infallible>(&mut |part| Ok(of_both(part, &sides)));
        }
        if let Some(track) = &mut join.track {
            track.fence = Track::fence(inputs[1].version_key(), Expr::Path(Path::default()));
            join.once.iter_mut().for_each(Track::resolve);
            Track::resolve_in(&mut output, &SideNames::of_join(&join).all);
        }
        self.with_one_step(inputs.into(), Operation::Join(join), output)
    }

    /// Makes it a join of a stream with a table.
    pub fn enrich(mut self, inputs: [InputSpec; 2], join: JoinOptions, output: OutputOptions) -> Result<Self> {
        let [stream, mut table] = inputs;
        if stream.input.is_stdin() && table.input.is_stdin() {
            let why =
                "the stream and the table cannot both be standard input; for one mixed stream, use `docjoin join - -`";
            return Err(Error::of(ErrorKind::Input, why));
        }
        table.make_table(join.uses_time())?;
        if stream.options.latest_by.is_some() {
            let why = " on the stream would hold its rows back and reorder them; use `docjoin join`, or ";
            let why = message!(Setting::LatestBy, why, table.own(Setting::LatestBy), " for the table");
            return Err(Error::invalid(stream.own(Setting::LatestBy), why));
        }
        if table.is_looked_up() && self.tuning.block_bytes == Tuning::BLOCK_BYTES {
            // A batch is at most a block, and a key costs the server less in a larger one.
            self.tuning.block_bytes *= 4;
        }
        self.join([stream, table], join, output)
    }

    fn with_one_step(self, inputs: Vec<InputSpec>, operation: Operation, output: OutputOptions) -> Result<Self> {
        let join = if let Operation::Join(join) = &operation { Some(join) } else { None };
        let versions = match operation {
            Operation::Join(_) => VersionUse::Spans,
            Operation::Current(_) => VersionUse::Changes,
            _ => VersionUse::None,
        };
        inputs.iter().try_for_each(|input| input.check(&inputs, versions))?;
        join.map_or(Ok(()), |join| join.check(&inputs))?;
        let edges = inputs.iter().enumerate().map(|(number, input)| Edge::of_input(number, &input.options)).collect();
        Ok(Self {
            inputs,
            steps: vec![Step { operation, edges, output: Some(output), name: Default::default() }],
            ..self
        })
    }

    /// The place of the leftmost document behind a step's rows, as GeoJSON.
    pub fn geometry(&self, step: &Step) -> Option<Expr> {
        let names = SideNames::of(&step.operation).all;
        let of_side = |side: usize| {
            let geometry = match step.edges[side].feed {
                Feed::Step(earlier) => self.geometry(&self.steps[earlier])?,
                Feed::Input(input) => match &self.inputs[input].options.place[..] {
                    [] => return None,
                    [whole] => Expr::call("::geojson", vec![whole.clone()]),
                    pair => Expr::call("::geojson", vec![Expr::call("point", pair.into())]),
                },
            };
            Some(if names.is_empty() { geometry } else { geometry.qualified(&names[side]) })
        };
        match step.operation {
            Operation::Group(_) => None,
            Operation::Union => Some(Expr::call("coalesce", vec![of_side(0)?, of_side(1)?])),
            _ => of_side(0),
        }
    }

    pub fn joins(&self) -> impl Iterator<Item = &JoinOptions> {
        self.steps.iter().filter_map(|step| if let Operation::Join(join) = &step.operation { Some(join) } else { None })
    }

    pub fn share(&self) -> Share {
        let share = |cluster: &ClusterOptions| Share { rank: cluster.rank, hosts: cluster.hosts.len() };
        self.cluster.as_ref().map_or(Share::WHOLE, share)
    }

    /// The zone of expressions that read no one input.
    pub fn session_zone(&self) -> &TimeZone {
        let mut zones = self.zone.iter().chain(self.inputs.iter().flat_map(|input| &input.options.timezone));
        zones.next().unwrap_or(&crate::document::time::UTC)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &OutputOptions> {
        self.steps.iter().flat_map(|step| &step.output)
    }
}
