//! The rows of one morsel, rendered on the thread that found them.

use super::votes::{Verdict, Voter};
use crate::document::Builder;
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::error::Result;
use crate::message::{Message, message};
use crate::operator::{Pair, Rows};
use crate::plan::{Consumer, Node, Recorder};
use crate::render::View;
use crate::stop::Stop;

/// Rows, as copies of their records: for each, a byte with a bit for each side that it has, then those.
#[derive(Default)]
pub struct Pairs(pub Vec<u8>);

impl Pairs {
    pub fn push(&mut self, pair: Pair) {
        self.0.push(u8::from(pair[0].is_some()) | u8::from(pair[1].is_some()) << 1);
        pair.into_iter().flatten().for_each(|record| self.0.extend_from_slice(record.bytes()));
    }

    pub fn read(mut bytes: &[u8]) -> impl Iterator<Item = Pair<'_>> {
        std::iter::from_fn(move || {
            let sides = *bytes.split_off_first()?;
            Some([1, 2].map(|bit| {
                let record = (sides & bit != 0).then(|| Record::at(bytes, 0))?;
                bytes = &bytes[record.bytes().len()..];
                Some(record)
            }))
        })
    }
}

/// Makes a record of each row, for a later node.
pub struct Feed<'r> {
    pub consumer: &'r Consumer,
    recorder: Recorder<'r>,
    /// End to end, and not numbered yet.
    pub records: Builder,
}

impl<'r> Feed<'r> {
    pub fn new(consumer: &'r Consumer) -> Self {
        Self { consumer, recorder: Recorder::new(&consumer.dissector), records: Builder::default() }
    }

    #[inline(never)]
    pub fn add(&mut self, view: &View, pair: Pair) -> Result<(), Message> {
        let span = if self.consumer.is_timed { View::span(pair) } else { Span::default() };
        let span = if self.consumer.has_spans { span } else { Span { end_us: span.start_us, ..span } };
        let record_at = self.records.bytes.len();
        let written = self.recorder.write(&mut self.records, &view.scope(pair), (span, Place::NOWHERE), None);
        written.map_err(|why| message!("a row cannot go on to the next step: ", why))?;
        if self.consumer.has_spans {
            record::add_sending(&mut self.records.bytes, record_at, pair[0].and_then(Record::sending));
        }
        Ok(())
    }
}

pub struct Chunk<'r> {
    pub node: &'r Node,
    pub stop: &'r Stop,
    pub voter: Option<Voter<'r>>,
    /// How many of the next rows must be seen in order, by the collector itself.
    pub to_defer: usize,
    /// Those, and any votes.
    pub deferred: Pairs,
    /// Where in `deferred` the first row is that could not be rendered. All later rows are deferred too, and follow
    /// the rendered ones.
    pub refused_at: Option<usize>,
    /// How many other rows it has, and those as the sink and each consumer take them.
    pub rows: u64,
    pub rendered: Vec<u8>,
    pub feeds: Vec<Feed<'r>>,
}

impl Rows for Chunk<'_> {
    #[inline(always)]
    fn check(&self) -> Result<()> {
        self.stop.check_overdue()
    }

    #[inline(always)]
    fn row(&mut self, pair: Pair) -> Result<()> {
        if self.to_defer > 0 || self.voter.as_ref().is_some_and(|voter| voter.judge(pair) != Verdict::Write) {
            self.to_defer = self.to_defer.saturating_sub(1);
            self.deferred.push(pair);
            return Ok(());
        }
        let (view, whole_bytes) = (&self.node.view, self.rendered.len());
        // Only as many of a feed's records are read as there are rows, so one that is left unfinished does no harm.
        if self.feeds.iter_mut().all(|feed| feed.add(view, pair).is_ok())
            && match &self.node.row {
                Some(row) => row.write(&mut self.rendered, view, pair).is_ok(),
                None => true,
            }
        {
            self.rows += 1;
        } else {
            self.rendered.truncate(whole_bytes);
            (self.refused_at, self.to_defer) = (Some(self.deferred.0.len()), usize::MAX);
            self.deferred.push(pair);
        }
        Ok(())
    }
}
