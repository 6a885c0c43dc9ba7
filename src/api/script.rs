//! The builder of a job that is given as SQL.

use super::builder::{Common, JobBuilder, Kind};
use super::input::Input;
use super::query::Query;
use super::spec::{Aside, Spec};
use super::warehouse::WarehouseOptions;
use crate::connect::url;
use crate::document::time::parse_zone;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::read_text;
use crate::message::{Setting, message};
use crate::schedule::{Inheritance, Partitioning, Policy, Settings};
use crate::spec::StateOptions;
use crate::sql;
use std::path::{Path, PathBuf};

const MAX_SCRIPT_BYTES: u64 = 4 << 20;

/// Streaming SQL: chains of joins, windows and aggregates, with any number of sources and sinks.
#[derive(Clone)]
pub struct Script {
    /// What messages call it.
    name: String,
    text: String,
    /// What its files are relative to.
    folder: PathBuf,
    sources: Vec<(String, Input)>,
    warehouse: Option<String>,
    /// `None` until one of them is given.
    schedule: Option<Settings>,
}

/// # Scripts
impl JobBuilder<Script> {
    /// A script, whose files are relative to the working folder. Its bare `SELECT`, if it has one, gives the job's rows.
    pub fn sql(text: impl Into<String>) -> Self {
        let (name, text, folder) = ("script".into(), text.into(), PathBuf::new());
        Self::new(Script { name, text, folder, sources: Vec::new(), warehouse: None, schedule: None })
    }

    /// The script in a file. The files that it names are relative to it.
    pub fn sql_file(path: impl AsRef<Path>) -> Self {
        let (path, mut builder) = (path.as_ref(), Self::sql(""));
        match read(path) {
            Ok(text) => builder.kind.text = text,
            Err(error) => builder.refuse(error.or_kind(ErrorKind::Input)),
        }
        // A script from a pipe has no folder of its own.
        let folder = path.parent().filter(|_| path.is_file() && !path.starts_with("/dev"));
        builder.kind.folder = folder.unwrap_or(Path::new("")).into();
        builder.named(path.display().to_string()).built_from("script", path)
    }

    /// What messages call the script.
    pub(crate) fn named(mut self, name: String) -> Self {
        self.kind.name = name;
        self
    }

    /// Gives the script its stream or table of this name, in place of any `source` in its `WITH`. The rest of a `WITH`
    /// adds to the input's own options. A stream that is given here need not be declared at all.
    ///
    /// ```
    /// use docjoin::{Input, JobBuilder};
    /// use serde_json::json;
    ///
    /// let (sender, clicks) = Input::channel("clicks");
    /// for user in ["ann", "bob", "ann"] {
    ///     sender.send(&json!({ "user": user }))?;
    /// }
    /// drop(sender);
    ///
    /// let script = "SELECT COUNT(*) AS clicks FROM clicks WHERE user = 'ann'";
    /// let mut rows = Vec::new();
    /// JobBuilder::sql(script).source("clicks", clicks).build()?.run(&mut rows)?;
    ///
    /// assert_eq!(rows, b"{\"clicks\":2}\n");
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    pub fn source(mut self, name: impl Into<String>, input: Input) -> Self {
        let name = name.into();
        self.kind.sources.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(&name));
        self.kind.sources.push((name, input));
        self
    }

    /// The zone of literals, casts, parts such as `hour(t)`, and sources that name none. The default is UTC.
    pub fn timezone(self, zone: &str) -> Self {
        self.try_set(Setting::Timezone, parse_zone(zone), |builder, zone| {
            builder.common.spec.dataflow.zone = Some(zone)
        })
    }

    /// Keeps the script's stored tables and views in this SQLite file, or at `postgres://host/database`. Its
    /// checkpoints go there too, so the same job goes on from there.
    pub fn warehouse(mut self, location: impl AsRef<Path>) -> Self {
        match location.as_ref().to_str() {
            Some(location) => self.kind.warehouse = Some(location.into()),
            None => self.refuse(Error::bad_value(Setting::Warehouse, "the file's name is not UTF-8")),
        }
        self
    }

    /// How many of a warehouse's updates run at once, from 1 to 64. The default is 2.
    pub fn tracks(mut self, count: usize) -> Self {
        self.kind.schedule.get_or_insert_default().tracks = count;
        self
    }

    /// Which update goes first. The default is [`Policy::MaxBenefit`].
    pub fn schedule(mut self, policy: Policy) -> Self {
        self.kind.schedule.get_or_insert_default().policy = policy;
        self
    }

    /// How tracks are set aside, so that long updates do not block short ones. By default none is.
    pub fn partition_tracks(mut self, partitioning: Partitioning) -> Self {
        self.kind.schedule.get_or_insert_default().partitioning = partitioning;
        self
    }

    /// How a table takes on the priority of its views. The default is [`Inheritance::Sum`].
    pub fn inherit(mut self, inheritance: Inheritance) -> Self {
        self.kind.schedule.get_or_insert_default().inheritance = inheritance;
        self
    }
}

fn read(path: &Path) -> Result<String> {
    let name = url::redacted(&path.to_string_lossy());
    let Some(text) = read_text(path, MAX_SCRIPT_BYTES).map_err(|error| Error::io(&name, &error))? else {
        bail!("{name} is past the limit of 4 MiB for a script; data goes in CREATE STREAM name WITH (source = '…')");
    };
    Ok(text)
}

impl Query for Script {}

impl Kind for Script {
    fn into_spec(self, Common { mut spec, output, .. }: Common) -> Result<Spec> {
        use Setting::{CsvRaw, Output, OutputFormat, Warehouse};
        let Self { name, text, folder, sources, warehouse, schedule } = self;
        if warehouse.is_none() && schedule.is_some() {
            return Err(Error::missing(Warehouse, message!("tracks and schedules are for a ", Warehouse)));
        }
        if let Some(location) = &warehouse {
            let own = || StateOptions { folder: std::env::temp_dir(), every: None, warehouse: None };
            spec.dataflow.state.get_or_insert_with(own).warehouse = Some(url::redacted(location));
        }
        let (shapes_rows, output) = (output.format.is_some() || output.csv_raw, output.into_options()?);
        let shapes_rows = shapes_rows || output.target.is_some();
        let sources = sources.into_iter().map(|(name, input)| input.into_spec(&name)).collect::<Result<_>>()?;
        let script = sql::Script { name, text, folder, sources };
        let (compiled, name) = (script.compile(spec.dataflow, output)?, &script.name);
        if compiled.tables.is_empty() && warehouse.is_some() {
            let why = message!(Warehouse, " is for CREATE TABLE name AS SELECT …, and {name} has none");
            return Err(Error::invalid(Warehouse, why));
        }
        if shapes_rows && !compiled.has_bare_select {
            let why = format!(" are for a bare SELECT, and {name} has none; a sink takes them in its WITH");
            return Err(Error::invalid(Output, message!(Output, ", ", OutputFormat, " and ", CsvRaw, why)));
        }
        let schedule = schedule.unwrap_or_default();
        let warehouse = warehouse.map(|location| WarehouseOptions { location, schedule, tables: compiled.tables });
        warehouse.iter().try_for_each(WarehouseOptions::check)?;
        Ok(Spec { dataflow: compiled.spec, warehouse, notes: Aside(compiled.notes), ..spec })
    }
}
