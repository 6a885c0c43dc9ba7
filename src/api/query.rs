//! The builder's options on the rows, which joins, filters and scripts share.

use super::builder::{JobBuilder, Kind, OutputChoices};
use crate::connect::HeaderEnv;
use crate::document::equality::Case;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::message::Setting;
use crate::options;
use crate::spec::{OutputFormat, OutputOptions};
use crate::sql::print::Typed;
use std::path::PathBuf;

/// A kind of job that is described from its start, so that its rows can still be shaped.
pub trait Query: Kind {}

/// # The rows
///
/// In a script these are for its bare `SELECT`, and each sink has its own.
impl<K: Query> JobBuilder<K> {
    /// Writes the rows to a file, or to an `https://`, `mongodb://`, `kafka://` or `mqtt://` address, instead of giving
    /// them to the caller. A finite job's file appears whole or not at all; a live job's grows, or for Parquet and
    /// Arrow's file format, is a folder of finished parts.
    pub fn output(mut self, target: impl Into<PathBuf>) -> Self {
        self.common.output.target = Some(target.into());
        self
    }

    /// By default the output's extension tells, and failing that the rows are lines of JSON.
    pub fn output_format(self, format: Format) -> Self {
        self.written_as(OutputFormat::Rows(format))
    }

    /// Writes a GeoJSON feature for each row, with the left document's place as its geometry.
    ///
    /// ```
    /// use docjoin::{Input, JobBuilder};
    ///
    /// let stops = Input::reader("stops.csv", &b"name,lat,lon\nZoo,52.5,13.3\n"[..]).place("lat,lon");
    /// let mut rows = JobBuilder::filter(stops).select("name").geojson().build()?.rows()?;
    ///
    /// let feature: serde_json::Value = rows.next().unwrap()?.deserialize()?;
    /// assert_eq!(feature["geometry"]["coordinates"], serde_json::json!([13.3, 52.5]));
    /// assert_eq!(feature["properties"]["name"], "Zoo");
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    pub fn geojson(self) -> Self {
        self.written_as(OutputFormat::GeoJson)
    }

    /// Writes the rows as aligned columns under a header, for people to read.
    pub fn aligned(self) -> Self {
        self.written_as(OutputFormat::Table)
    }

    pub(crate) fn written_as(mut self, format: OutputFormat) -> Self {
        self.common.output.format = Some(format);
        self
    }

    /// An expression that gives each Kafka message's key, or fills `{key}` in an MQTT topic; in MongoDB, the `_id` to
    /// upsert each row under.
    pub fn output_key(mut self, expression: &str) -> Self {
        self.common.output.key = Some(expression.into());
        self
    }

    /// Sends a webhook an HTTP header with the value of an environment variable, which is read when the job runs. Each
    /// call adds one.
    pub fn output_header_env(self, name: &str, variable: &str) -> Self {
        self.output_headers(format!("{name}={variable}"))
    }

    pub(crate) fn output_headers(mut self, list: String) -> Self {
        self.common.output.headers.push(list);
        self
    }

    /// Does not put `'` before CSV text that a spreadsheet would run as a formula.
    pub fn csv_raw(mut self) -> Self {
        self.common.output.csv_raw = true;
        self
    }

    /// Makes the XML children of this name an array even when one is alone. Each call adds a name.
    pub fn array(self, name: impl Into<String>) -> Self {
        self.set(|spec| spec.dataflow.arrays.push(name.into()))
    }

    /// Folds case in keys of every kind and in patterns.
    pub fn ignore_case(self) -> Self {
        self.set(|spec| spec.dataflow.case = Case::Fold)
    }
}

impl OutputChoices {
    /// Adds the text of each to `typed`.
    pub(super) fn add_to(&self, mut typed: Typed) -> Typed {
        self.select.iter().for_each(|fields| typed.add(Setting::Select, fields));
        self.key.iter().for_each(|key| typed.add(Setting::OutputKey, key));
        self.headers.iter().for_each(|list| typed.add(Setting::OutputHeaderEnv, list));
        typed
    }

    pub(super) fn into_options(self) -> Result<OutputOptions> {
        let select = self.select.as_deref().map(options::fields).transpose()?.unwrap_or_default();
        let key = self.key.as_deref().map(options::output_key).transpose()?;
        let headers = self.headers.iter().map(|list| HeaderEnv::parse_list(list)).collect::<Result<Vec<_>, _>>();
        let headers = headers.map_err(|why| Error::bad_value(Setting::OutputHeaderEnv, why))?.concat();
        let output = OutputOptions::new(self.target, self.format, key)?.with_headers(headers)?;
        Ok(OutputOptions { select, csv_raw: self.csv_raw, ..output })
    }
}
