//! An input with its own options.

use super::values::{Distance, Prefer, TimeFormat, checked_us};
use crate::connect::{self, Sender};
use crate::document::separators::DecimalMark;
use crate::error::{Error, Result, bail};
use crate::format::Format;
use crate::message::{Message, Setting};
use crate::options::{INPUT_OPTIONS, InputOption};
use crate::spec::{InputOptions, InputSpec};
use crate::sql::print::Typed;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where a job reads documents from, how it reads them, and which of them it drops.
///
/// Paths, such as `Title.Time` or `tags[0]`, and SQL expressions are given as text. A mistake in one is reported when
/// the job is built, as an [`ErrorKind::InvalidSetting`](crate::ErrorKind::InvalidSetting).
///
/// ```
/// use docjoin::{Distance, Input};
/// use std::time::Duration;
///
/// let events = Input::path("samples/events.xml")
///     .time("Title.Time")
///     .place("Title.Location")
///     .dedup_key("Target")
///     .dedup_radius(Distance::metres(25.0))
///     .dedup_window(Duration::from_secs(5));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Input {
    source: connect::Input,
    options: InputOptions,
    pub(super) typed: Typed,
    /// The first option that could not be used, and why.
    mistake: Option<(Setting, Message)>,
}

/// # Where the bytes come from
impl Input {
    /// A file, a pipe, a folder, a glob or an `https://`, `mongodb://`, `kafka://` or `mqtt://` address; `-` is
    /// standard input. A database's table is `shop.db?table=users` or `postgres://host/shop?table=users`.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::paths([path])
    }

    /// Several files, folders or globs, which are read one after another.
    pub fn paths(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self::of(connect::Input::paths(paths.into_iter().map(Into::into)))
    }

    /// Any reader, taken as a live stream. `name` stands in messages, and its extension may give the format.
    ///
    /// It is read on a thread of its own. If the job ends while a read is waiting, that thread stays until the read
    /// returns. Outside Linux, the same holds for a pipe. A reader can avoid this by giving [`std::io::ErrorKind::Interrupted`]
    /// now and then, which has the job look whether it still wants the bytes.
    pub fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self::of(connect::Input::reader(name, reader))
    }

    /// Arrow's record batches, taken as a live stream. Each row is a document. They are read as a [`reader`](Self::reader)
    /// is, and `name` stands in messages.
    ///
    /// ```
    /// use docjoin::arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
    /// use docjoin::{Input, JobBuilder};
    /// use std::sync::Arc;
    ///
    /// let batch = RecordBatch::try_from_iter([("age", Arc::new(Int64Array::from(vec![17, 34])) as ArrayRef)]).unwrap();
    /// let people = Input::batches("people", RecordBatchIterator::new([Ok(batch.clone())], batch.schema()));
    ///
    /// let mut rows = Vec::new();
    /// JobBuilder::filter(people.keep("age >= 18")).build()?.run(&mut rows)?;
    /// assert_eq!(rows, b"{\"age\":34}\n");
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    #[cfg(feature = "arrow")]
    pub fn batches(name: impl Into<String>, batches: impl arrow_array::RecordBatchReader + Send + 'static) -> Self {
        Self::of(connect::Input::batches(name.into(), Box::new(batches)))
    }

    /// A live stream of whatever is given to the sender. `name` is as for [`Self::reader`].
    pub fn channel(name: impl Into<String>) -> (Sender, Self) {
        let (sender, source) = connect::Input::channel(name);
        (sender, Self::of(source))
    }

    pub(crate) fn of(source: connect::Input) -> Self {
        Self { source, options: InputOptions::default(), typed: Typed::default(), mistake: None }
    }

    /// Waits for more at the end: as `tail -F` does, for new files in a folder, for a collection's changes, or past a
    /// Kafka topic's end.
    pub fn follow(self) -> Self {
        self.parse(Setting::Follow, "true")
    }

    /// Fetches an `http://` or `https://` address again and again, this often. By default it is fetched once.
    pub fn poll(self, period: Duration) -> Self {
        self.duration(Setting::Poll, period)
    }

    /// Sends an HTTP header with the value of an environment variable, which is read when the job runs. Each call
    /// adds one.
    pub fn header_env(self, name: &str, variable: &str) -> Self {
        self.parse(Setting::HeaderEnv, &format!("{name}={variable}"))
    }

    /// How stale a database table's rows may be, unless MongoDB tells of their changes. The default is a minute.
    pub fn refresh(self, age: Duration) -> Self {
        self.duration(Setting::Refresh, age)
    }
}

/// # How they are read
impl Input {
    /// By default the extension tells, and failing that the content.
    pub fn format(self, format: Format) -> Self {
        self.parse(Setting::Format, format.name())
    }

    /// The text's encoding, such as `windows-1252`. By default a byte-order mark or a declaration tells, else UTF-8.
    pub fn encoding(self, label: &str) -> Self {
        self.parse(Setting::Encoding, label)
    }

    /// What sets CSV cells apart. By default the first rows tell.
    pub fn delimiter(self, delimiter: char) -> Self {
        self.parse(Setting::Delimiter, &delimiter.to_string())
    }

    /// What stands before a number's fraction in text. In CSV, the values tell by default.
    pub fn decimal(self, mark: DecimalMark) -> Self {
        self.parse(Setting::Decimal, if mark == DecimalMark::Comma { "," } else { "." })
    }

    /// The names of the columns of a CSV file that has no header.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let text = Some(names.join(",")).filter(|_| !names.is_empty()).ok_or("give at least one name");
        let mut input = self.try_parse(Setting::Columns, text);
        // As text, a name could have no comma.
        input.options.columns = Some(names);
        input
    }

    /// The last steps of the records' path, such as `entry` or `data.stations`. By default the job's paths tell.
    pub fn record(self, path: &str) -> Self {
        self.parse(Setting::Record, path)
    }
}

/// # Time and place
impl Input {
    /// The path of the event time.
    pub fn time(self, path: &str) -> Self {
        self.parse(Setting::Time, path)
    }

    /// How the times are spelt.
    pub fn time_format(self, format: TimeFormat) -> Self {
        self.parse(Setting::TimeFormat, format.text())
    }

    /// The zone of times that name none, and of parts such as `hour(t)`: `Europe/Paris` or `+05:30`. The default is UTC.
    pub fn timezone(self, zone: &str) -> Self {
        self.parse(Setting::Timezone, zone)
    }

    /// Uses the clock as each document's time.
    pub fn arrival_time(self) -> Self {
        self.parse(Setting::ArrivalTime, "true")
    }

    /// The path of when a document starts to count. The default is its time.
    pub fn from(self, path: &str) -> Self {
        self.parse(Setting::From, path)
    }

    /// The path of when it stops counting. A missing value means never.
    pub fn until(self, path: &str) -> Self {
        self.parse(Setting::Until, path)
    }

    /// A document lasts until the next one that has the same value at this path.
    pub fn latest_by(self, path: &str) -> Self {
        self.parse(Setting::LatestBy, path)
    }

    /// With [`latest_by`](Self::latest_by), a document for which this SQL condition holds ends its key. It needs only
    /// that key and its time.
    pub fn delete(self, condition: &str) -> Self {
        self.parse(Setting::Delete, condition)
    }

    /// The documents are change events in this envelope, which is `debezium`. Each is read as the row that it leaves,
    /// or as a deletion.
    pub fn cdc(self, envelope: &str) -> Self {
        self.parse(Setting::Cdc, envelope)
    }

    /// How far out of order the input may be. It lets the job forget.
    pub fn lateness(self, lateness: Duration) -> Self {
        self.duration(Setting::Lateness, lateness)
    }

    /// Rejects documents that are timed further than this past the clock.
    pub fn max_ahead(self, limit: Duration) -> Self {
        self.duration(Setting::MaxAhead, limit)
    }

    /// After this much silence, lets a live input's time advance with the clock.
    pub fn idle(self, silence: Duration) -> Self {
        self.duration(Setting::Idle, silence)
    }

    /// The path of a point, an area or several; or two paths, as in `lat, lon`.
    pub fn place(self, paths: &str) -> Self {
        self.parse(Setting::Place, paths)
    }

    /// Places are x and y in metres on a floor plan.
    pub fn planar(self) -> Self {
        self.parse(Setting::Planar, "true")
    }
}

/// # Which documents are dropped
impl Input {
    /// Keeps only documents that fit the JSON Schema in this file.
    pub fn schema(self, file: impl AsRef<Path>) -> Self {
        let file = file.as_ref().to_str().ok_or("the file's name is not UTF-8");
        self.try_parse(Setting::Schema, file.map(Into::into))
    }

    /// Keeps only documents that have this path, not null. Each call adds one.
    pub fn require(self, path: &str) -> Self {
        self.parse(Setting::Require, path)
    }

    /// Keeps only documents for which this SQL condition holds.
    pub fn keep(self, condition: &str) -> Self {
        self.parse(Setting::Keep, condition)
    }

    /// A duplicate has an equal value at this path. Each call adds one.
    pub fn dedup_key(self, path: &str) -> Self {
        self.parse(Setting::DedupKey, path)
    }

    /// A duplicate is at most this far away.
    pub fn dedup_radius(self, radius: Distance) -> Self {
        self.try_parse(Setting::DedupRadius, radius.checked_m().map(|radius_m| format!("{}m", radius_m.abs())))
    }

    /// A duplicate is at most this far apart in time.
    pub fn dedup_window(self, window: Duration) -> Self {
        self.duration(Setting::DedupWindow, window)
    }

    /// Whose content goes on. The default is the first's.
    pub fn dedup_prefer(self, prefer: Prefer) -> Self {
        self.parse(Setting::DedupPrefer, if prefer == Prefer::Last { "last" } else { "first" })
    }
}

impl Input {
    /// Every option is set by its text, which is kept so that the job can be printed.
    pub(crate) fn set(&mut self, option: &InputOption, text: &str) -> Result<(), String> {
        self.typed.add(option.setting, text);
        (option.set)(&mut self.options, text)
    }

    fn try_parse(mut self, setting: Setting, text: Result<String, impl Into<String>>) -> Self {
        let mut own = INPUT_OPTIONS.iter().filter(|option| option.setting == setting);
        if let Err(why) = text.map_err(Into::into).and_then(|text| own.try_for_each(|option| self.set(option, &text))) {
            self.mistake.get_or_insert((setting, why.into()));
        }
        self
    }

    fn parse(self, setting: Setting, text: &str) -> Self {
        self.try_parse(setting, Ok::<_, String>(text.into()))
    }

    fn duration(self, setting: Setting, duration: Duration) -> Self {
        let seconds = |duration_us: i64| format!("{}.{:06}", duration_us / 1_000_000, duration_us % 1_000_000);
        let text = |duration_us| format!("{}s", seconds(duration_us).trim_end_matches('0').trim_end_matches('.'));
        self.try_parse(setting, checked_us(duration).map(text))
    }

    pub(super) fn into_spec(self, role: &str) -> Result<InputSpec> {
        match self.mistake {
            Some((setting, why)) => Err(Error::bad_value(setting.of(role), why)),
            None if self.source.locations().next().is_none() => bail!(Input: "the input {role} has no paths"),
            None => Ok(InputSpec::new(role, self.source, self.options)),
        }
    }
}
