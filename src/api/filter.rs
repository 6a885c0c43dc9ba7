//! The builder of a job with one input and no join.

use super::builder::{Common, JobBuilder, Kind};
use super::input::Input;
use super::query::Query;
use super::spec::{Aside, Spec};
use crate::error::Result;
use crate::sql::print::Typed;

/// One input, validated, deduplicated, reshaped or converted.
#[derive(Debug, Clone)]
pub struct Filter(Input);

/// # Filters
impl JobBuilder<Filter> {
    /// A job whose rows are the documents that the input's own options let pass.
    ///
    /// ```
    /// use docjoin::{Format, Input, JobBuilder};
    ///
    /// let readings = "sensor,value\nroof,31\nroof,31\ncellar,12\n";
    /// let input = Input::reader("readings.csv", readings.as_bytes()).keep("value > 30").dedup_key("sensor");
    ///
    /// let mut rows = Vec::new();
    /// let stats = JobBuilder::filter(input).select("sensor").output_format(Format::Csv).build()?.run(&mut rows)?;
    ///
    /// assert_eq!(rows, b"sensor\r\nroof\r\n");
    /// assert_eq!((stats.inputs[0].filtered, stats.inputs[0].duplicates), (1, 1));
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    pub fn filter(input: Input) -> Self {
        Self::new(Filter(input))
    }

    /// Writes these fields instead of whole documents, as in `sensor, value * 2 AS twice`.
    pub fn select(mut self, fields: &str) -> Self {
        self.common.output.select = Some(fields.into());
        self
    }
}

impl Query for Filter {}

impl Kind for Filter {
    fn into_spec(self, Common { spec, output, .. }: Common) -> Result<Spec> {
        let typed = Aside(vec![output.add_to(Typed::default()), self.0.typed.clone()]);
        Ok(Spec { typed, dataflow: spec.dataflow.filter(self.0.into_spec("input")?, output.into_options()?)?, ..spec })
    }
}
