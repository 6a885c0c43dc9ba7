//! The builder of a join of two streams, or of a stream and a table.

use super::builder::{Common, JobBuilder, Kind};
use super::input::Input;
use super::query::Query;
use super::spec::{Aside, Spec};
use super::values::{Distance, Nearest, Offset, checked_us};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::message::{Setting, message};
use crate::operator::join::{Choice, JoinType};
use crate::options;
use crate::spec::{self, JoinOptions, Track};
use crate::sql::print::Typed;
use std::time::Duration;

/// Two streams, or a stream and a table.
#[derive(Debug, Clone)]
pub struct Join {
    inputs: [Input; 2],
    has_table: bool,
    options: JoinOptions,
    /// Paths are read from it at the end, since they may start with the sides' own names.
    typed: Typed,
    has_own_radius: bool,
    dwell_us: Option<i64>,
    lost_us: Option<i64>,
}

/// # Joins
///
/// A pair must meet all the conditions that are given, and all bounds are inclusive.
impl JobBuilder<Join> {
    /// A join of two streams. It is an inner join by default.
    pub fn join(left: Input, right: Input) -> Self {
        let (inputs, (options, typed, has_own_radius, dwell_us, lost_us)) = ([left, right], Default::default());
        Self::new(Join { inputs, has_table: false, options, typed, has_own_radius, dwell_us, lost_us })
    }

    /// A stream, which is `left`, joined with a table in a file or a database, which is `right`. It is a left
    /// join by default.
    ///
    /// ```
    /// use docjoin::{Input, JobBuilder};
    ///
    /// let orders = Input::reader("orders.ndjson", &br#"{"sku":"a1"} {"sku":"zz"}"#[..]);
    /// let products = Input::reader("products.csv", &b"sku,name\na1,Kettle\n"[..]);
    ///
    /// let mut rows = Vec::new();
    /// JobBuilder::enrich(orders, products).on("sku").select("right.name").build()?.run(&mut rows)?;
    ///
    /// assert_eq!(rows, b"{\"name\":\"Kettle\"}\n{\"name\":null}\n");
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    pub fn enrich(stream: Input, table: Input) -> Self {
        let mut builder = Self::join(stream, table).join_type(JoinType::Left);
        builder.kind.has_table = true;
        builder
    }

    /// Equal keys: one path that both sides have, or `LEFT=RIGHT`, as in `customer=id`. Each call adds one.
    pub fn on(mut self, key: &str) -> Self {
        self.kind.typed.add(Setting::On, key);
        self
    }

    /// `PATTERN=SUBJECT`: the left subtree, as a pattern, accepts the right one. `right.X=left.Y` turns it round.
    pub fn pattern(mut self, subtrees: &str) -> Self {
        self.kind.typed.add(Setting::Pattern, subtrees);
        self
    }

    /// Times at most this far apart; for spans, the gap between them.
    pub fn within(self, gap: Duration) -> Self {
        self.try_set(Setting::Within, checked_us(gap), |builder, gap_us| builder.kind.options.within_us = Some(gap_us))
    }

    /// The right time lies in this range around the left one.
    pub fn between(self, earliest: Offset, latest: Offset) -> Self {
        let range_us = earliest.checked_us().and_then(|earliest_us| match latest.checked_us()? {
            latest_us if latest_us < earliest_us => Err("the range is backwards; give the earlier end first".into()),
            latest_us => Ok([earliest_us, latest_us]),
        });
        self.try_set(Setting::Between, range_us, |builder, range_us| builder.kind.options.between_us = Some(range_us))
    }

    /// Places at most this far apart.
    pub fn near(self, distance: Distance) -> Self {
        self.try_set(Setting::Near, distance.checked_m(), |builder, distance_m| {
            (builder.kind.options.near, builder.kind.has_own_radius) = (Some(spec::Distance::Metres(distance_m)), false)
        })
    }

    /// The same, with a radius in metres that each document of one side has for itself, as in `left.range`.
    pub fn near_own(mut self, radius: &str) -> Self {
        self.kind.typed.add(Setting::Near, radius);
        self.kind.has_own_radius = true;
        self
    }

    /// One side's point lies in the other's area, or its line touches the other's place.
    pub fn inside(mut self) -> Self {
        self.kind.options.inside = true;
        self
    }

    /// Any SQL condition over `left.PATH` and `right.PATH`.
    pub fn condition(mut self, condition: &str) -> Self {
        self.kind.typed.add(Setting::Condition, condition);
        match options::condition(condition) {
            Ok(condition) => self.kind.options.condition = Some(condition),
            Err(error) => self.refuse(error),
        }
        self
    }

    /// Of a left document's matches, takes only the latest at or before its time.
    pub fn as_of(self) -> Self {
        self.choose(Choice::AsOf)
    }

    /// Of a left document's matches, takes only the earliest at or after its time.
    pub fn next(self) -> Self {
        self.choose(Choice::Next)
    }

    /// Of a left document's matches, takes only the closest.
    pub fn nearest(self, by: Nearest) -> Self {
        self.choose(if by == Nearest::Time { Choice::NearestTime } else { Choice::NearestPlace })
    }

    fn choose(mut self, choice: Choice) -> Self {
        let setting = |choice| match choice {
            Choice::AsOf => Setting::AsOf,
            Choice::Next => Setting::Next,
            Choice::NearestTime | Choice::NearestPlace => Setting::Nearest,
        };
        let (earlier, later) = (self.kind.options.choice.replace(choice).map(setting), setting(choice));
        if let Some(earlier) = earlier.filter(|&earlier| earlier != later) {
            let [first, second] = if earlier == Setting::Nearest { [later, earlier] } else { [earlier, later] };
            self.refuse(Error::conflict(first, second, message!("give ", first, " or ", second, ", not both")));
        }
        self
    }

    /// With [`nearest`](Self::nearest), takes this many, the closest first.
    pub fn top(mut self, count: usize) -> Self {
        self.kind.options.top = Some(count);
        self
    }

    /// Takes the left documents that have one value at this path in the order of time, and writes a row only when their
    /// matches change. `$event` is then `enter` or `exit`, and `$since` the start of the stay.
    ///
    /// ```
    /// use docjoin::{Input, JobBuilder};
    ///
    /// let readings = Input::reader("r.csv", &b"sensor,t,v\na,1,5\na,2,11\na,3,12\na,4,9\n"[..]).time("t");
    /// let limits = Input::reader("l.csv", &b"sensor,most\na,10\n"[..]);
    /// let job = JobBuilder::enrich(readings, limits).on("sensor").condition("left.v > right.most").track("sensor");
    ///
    /// let mut rows = Vec::new();
    /// job.select("$event AS event, left.t").output_format(docjoin::Format::Csv).build()?.run(&mut rows)?;
    /// assert_eq!(rows, b"event,t\r\nenter,2\r\nexit,4\r\n");
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    pub fn track(mut self, path: &str) -> Self {
        self.kind.typed.add(Setting::Track, path);
        self
    }

    /// Adds one `dwell` for a stay, at its first document this long or more after entering.
    pub fn dwell(self, stay: Duration) -> Self {
        self.try_set(Setting::Dwell, checked_us(stay), |builder, stay_us| builder.kind.dwell_us = Some(stay_us))
    }

    /// Adds `lost` once the input's time is this far past a key's last document, and forgets the key.
    pub fn lost(self, silence: Duration) -> Self {
        self.try_set(Setting::Lost, checked_us(silence), |builder, silence_us| builder.kind.lost_us = Some(silence_us))
    }

    /// Which rows to write.
    pub fn join_type(mut self, join_type: JoinType) -> Self {
        self.kind.options.join_type = join_type;
        self
    }

    /// Of rows that agree in these values, writes only the first, as in `left.Id, right.Id`.
    pub fn once(mut self, values: &str) -> Self {
        self.kind.typed.add(Setting::Once, values);
        match options::once(values) {
            Ok(values) => self.kind.options.once = values,
            Err(error) => self.refuse(error),
        }
        self
    }

    /// Writes such a row again after this much event time.
    pub fn once_for(self, period: Duration) -> Self {
        self.try_set(Setting::OnceFor, checked_us(period), |builder, period_us| {
            builder.kind.options.once_for_us = Some(period_us)
        })
    }

    /// What to call the two documents of a row, instead of `left` and `right`. Paths may start with either name.
    pub fn names(self, left: &str, right: &str) -> Self {
        let names = Some([left, right]).filter(|names| !names.contains(&"")).ok_or("a name cannot be empty");
        self.try_set(Setting::Names, names, |builder, names| builder.kind.options.names = Some(names.map(Into::into)))
    }

    /// Writes these fields instead of whole documents, as in `left.Id AS event, right.Profile`.
    pub fn select(mut self, fields: &str) -> Self {
        self.common.output.select = Some(fields.into());
        self
    }

    pub(crate) fn uses_time(&self) -> bool {
        self.kind.options.uses_time()
    }

    pub(crate) fn has_table(&self) -> bool {
        self.kind.has_table
    }

    pub(crate) fn inputs(&mut self) -> &mut [Input; 2] {
        &mut self.kind.inputs
    }
}

impl Query for Join {}

impl Kind for Join {
    fn into_spec(self, Common { spec, output, .. }: Common) -> Result<Spec> {
        let Self { inputs: [left, right], options: mut join, typed, .. } = self;
        if join.once_for_us.is_some() && join.once.is_empty() {
            return Err(Error::missing(Setting::Once, message!(Setting::OnceFor, " needs ", Setting::Once)));
        }
        let all_typed = Aside(vec![output.add_to(typed.clone()), left.typed.clone(), right.typed.clone()]);
        let inputs = [left.into_spec("left")?, right.into_spec("right")?];
        for key in typed.all(Setting::On) {
            join.keys.extend(options::keys(key, &join)?);
        }
        join.pattern = typed.last(Setting::Pattern).map(|pattern| options::pattern(pattern, &join)).transpose()?;
        if let Some(radius) = typed.last(Setting::Near).filter(|_| self.has_own_radius) {
            join.near = Some(options::distance(radius, &join)?);
        }
        let (dwell_us, lost_us) = (self.dwell_us, self.lost_us);
        if let Some(key) = typed.last(Setting::Track) {
            join.track = Some(Track { key: options::track_key(key, &join)?, fence: Expr::NULL, dwell_us, lost_us });
        } else if let Some(given) = dwell_us.map(|_| Setting::Dwell).or(lost_us.map(|_| Setting::Lost)) {
            return Err(Error::missing(Setting::Track, message!(given, " needs ", Setting::Track.with("PATH"))));
        }
        let make = if self.has_table { spec::Spec::enrich } else { spec::Spec::join };
        Ok(Spec { dataflow: make(spec.dataflow, inputs, join, output.into_options()?)?, typed: all_typed, ..spec })
    }
}
