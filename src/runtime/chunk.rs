//! The rows of one morsel, rendered on the thread that found them.

use super::votes::{Verdict, Voter};
use crate::document::Builder;
use crate::document::geometry::Place;
use crate::document::record::{self, Record, WITHDRAWAL};
use crate::document::time::{FOREVER_US, Span, instant_us};
use crate::error::Result;
use crate::expr::Expr;
use crate::message::{Message, message};
use crate::operator::{Pair, Pairs, Rows, change_of};
use crate::plan::{Consumer, Node, Recorder};
use crate::render::View;
use crate::stop::Stop;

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
        let ((change, sequence), scope) = (change_of(pair), &view.scope(pair));
        let span = match self.consumer {
            _ if let [from, until @ ..] = &self.consumer.dissector.retiming[..] => {
                let time_us = |time: &Expr| instant_us(time.eval(scope).value(), scope.zone).unwrap_or(0);
                let start_us = time_us(from);
                Span { start_us, end_us: until.first().map_or(start_us, time_us).max(start_us) }
            }
            Consumer { lasts: true, .. } => Span { end_us: FOREVER_US, ..span },
            Consumer { has_spans: true, .. } => span,
            _ => Span { end_us: span.start_us, ..span },
        };
        let record_at = self.records.bytes.len();
        let written = match change {
            _ if change & !self.consumer.dissector.takes_changes != 0 => {
                record::add_retired(&mut self.records.bytes);
                Ok(())
            }
            0 | WITHDRAWAL => self.recorder.write(&mut self.records, scope, (span, Place::NOWHERE), None),
            _ => self.recorder.write_deletion(&mut self.records, scope, span),
        };
        written.map_err(|why| message!("a row cannot go on to the next step: ", why))?;
        record::set_change(&mut self.records.bytes, record_at, change, sequence);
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
    /// Where each row ends in that, if the run is watched.
    pub ends: Option<Vec<usize>>,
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
            self.ends.iter_mut().for_each(|ends| ends.push(self.rendered.len()));
        } else {
            self.rendered.truncate(whole_bytes);
            (self.refused_at, self.to_defer) = (Some(self.deferred.0.len()), usize::MAX);
            self.deferred.push(pair);
        }
        Ok(())
    }
}
