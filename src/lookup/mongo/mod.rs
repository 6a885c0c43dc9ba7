//! A MongoDB collection as a table: keys go to the server in batches, several batches at once.

mod changes;
mod familiar;
mod fields;
mod query;
mod reply;
mod spellings;

use super::{Ask, Fetched, Found, Listener, Table, add_entry};
use crate::connect::mongo::{Attempt, Server};
use crate::document::equality::{self, Case};
use crate::document::record::Record;
use crate::document::{Builder, Kind, Value};
use crate::error::{Error, Result};
use crate::format::{Ending, Fault, Format, Frame, Reading, Records, Scanner};
use crate::operator::join::Offer;
use crate::plan::{Batch, Dissection, Drafts, SourcePlan};
use crate::state::Store;
use bson::doc;
pub use fields::Fields;
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use rayon::prelude::*;
use reply::Reply;
use smallvec::SmallVec;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How many queries are in flight at once.
const IN_FLIGHT: usize = 4;
/// The keys of one query. A key may be asked for in several spellings, and a command is capped at 16 MiB.
const QUERY_KEYS: usize = 4096;
const QUERY_BYTES: usize = 2 << 20;
/// Fewer keys are not worth a query of their own.
const LEAST_QUERY_KEYS: usize = 250;

pub struct MongoTable<'p> {
    server: Server,
    source: &'p SourcePlan,
    reading: Reading,
    fields: Fields,
    origin: Builder,
    refresh: Duration,
    /// When the collection was last looked through for spellings of the key, and how long that took.
    surveyed: (Instant, Duration),
    /// What one batch's documents may take.
    budget_bytes: usize,
    /// Idle scanners, kept between queries for the shapes that they have learnt.
    spare: Mutex<Vec<(Scanner, Batch, Drafts)>>,
    resolved: u64,
}

/// What one query found for each of its keys, and what became of the documents.
struct Answer {
    found: Vec<Option<Found>>,
    passed: u64,
    filtered: u64,
    rejected: Vec<(Fault, Vec<u8>)>,
    unreadable: Vec<crate::plan::Unreadable>,
    resolved: u64,
}

impl<'p> MongoTable<'p> {
    pub fn new(
        server: Server,
        source: &'p SourcePlan,
        fields: Fields,
        refresh: Duration,
        memory_bytes: usize,
    ) -> Result<Self> {
        let (reading, origin) =
            (source.reading(Format::Bson, Records::default()), crate::connect::origin(&server.name));
        Ok(Self {
            server,
            source,
            reading,
            fields,
            origin,
            refresh,
            surveyed: (Instant::now(), Duration::ZERO),
            budget_bytes: (memory_bytes / 4).max(1 << 20),
            spare: Mutex::default(),
            resolved: 0,
        })
    }

    fn dissect<T>(&self, documents: &[u8], take: impl FnOnce(&Batch) -> T) -> T {
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut scanner, mut batch, mut drafts) = spare().pop().unwrap_or_default();
        batch.reset(self.resolved);
        let now_us = jiff::Timestamp::now().as_microsecond();
        let mut dissection = Dissection::new(
            &self.source.dissector,
            &self.reading,
            &Default::default(),
            self.origin.value(),
            now_us,
            (&mut batch, &mut drafts),
        );
        scanner.scan(&self.reading, &mut Frame::new(Format::Bson), documents, Ending::End, &mut dissection);
        let taken = take(&batch);
        spare().push((scanner, batch, drafts));
        taken
    }

    /// The records of the documents that were sampled.
    pub fn sample(&mut self) -> Store {
        let (documents, mut store) = (std::mem::take(&mut self.fields.sample), Store::default());
        self.resolved = self.dissect(&documents, |batch| {
            for (candidate, _) in &batch.candidates {
                store.push(Record::at(&batch.records.bytes, candidate.record_at));
            }
            batch.resolved
        });
        store
    }

    /// Every document that may equal one of the keys, each once; `None` if they take more than `most_bytes`.
    async fn query(&self, asks: &[Ask<'_>], most_bytes: usize) -> Attempt<Option<Reply>> {
        let (collection, names) = (&self.server.collection, &self.fields.spellings.names);
        let (mut wanted, mut reply) = (query::Wanted::new(self.fields.may_order_digits), Reply::default());
        asks.iter().for_each(|ask| wanted.add(ask.value));
        // Text may spell a number or date in many ways, which are worth asking for only if the field has any text.
        let any_text =
            doc! { "$or": names.iter().map(|name| doc! { name: { "$type": "string" } }).collect::<Vec<_>>() };
        let has_text =
            wanted.has_spellings() && collection.find_one(any_text).projection(doc! { "_id": 1 }).await?.is_some();
        let Some(filter) = wanted.filter(names, has_text) else { return Ok(Some(reply)) };
        let mut find = collection.find(filter).batch_size(2 * QUERY_KEYS as u32);
        if self.fields.has_record_ids {
            find = find.show_record_id(true);
        }
        let mut cursor = find.projection(self.fields.projection.clone()).await?;
        while cursor.advance().await? {
            reply.push(cursor.current(), self.fields.has_record_ids);
            if reply.documents.len() > most_bytes {
                return Ok(None);
            }
        }
        if reply.documents.is_empty() {
            // That is also what a collection answers that has been dropped.
            self.server.listing().await?;
        }
        Ok(Some(reply))
    }

    /// Keeps up with documents that spell the key in a new way.
    fn update_spellings(&mut self, listener: &mut dyn Listener) -> Result<()> {
        let Fields { spellings, key_path, neighbours, watch, .. } = &mut self.fields;
        spellings.names.extend(watch.changes.spellings().names);
        let ((surveyed, cost), started) = (self.surveyed, Instant::now());
        if watch.has_missed(surveyed, self.refresh.max(10 * cost)) {
            let steps: Vec<&str> = key_path.names().collect();
            let survey = async || spellings.survey(&self.server, &steps, neighbours).await;
            self.server.persist_aloud(&mut |message| listener.waiting(message), survey)?;
            self.surveyed = (started, started.elapsed());
        }
        Ok(())
    }

    /// Gives each key the records that equal it here: the server's idea of equal is looser under a collation.
    fn distribute(&self, asks: &[Ask], reply: &Reply, batch: &Batch) -> Answer {
        let mut by_hash: HashMap<u64, SmallVec<[usize; 1]>> = HashMap::default();
        asks.iter().enumerate().for_each(|(place, ask)| by_hash.entry(ask.hash).or_default().push(place));
        let mut found = vec![(Vec::new(), usize::MAX); asks.len()];
        let mut candidates: Vec<_> = batch
            .candidates
            .iter()
            .map(|(candidate, range)| (reply.number_at(range.start), candidate, range))
            .collect();
        candidates.sort_by_key(|candidate| reply::record_id_in(candidate.0));
        for (number, candidate, range) in candidates {
            let record = Record::at(&batch.records.bytes, candidate.record_at);
            record.slot(self.fields.key).each_item(|key| {
                for &place in by_hash.get(&equality::hash(key, Case::Exact)).into_iter().flatten() {
                    if std::mem::replace(&mut found[place].1, range.start) != range.start {
                        add_entry(&mut found[place].0, number, record);
                    }
                }
            });
        }
        let with_raw = |fault: &Fault| (fault.clone(), reply.documents[fault.range.clone()].into());
        Answer {
            found: found.into_iter().map(|found| Some(found.0.into())).collect(),
            passed: batch.candidates.len() as u64,
            filtered: batch.filtered,
            rejected: batch.faults.iter().map(with_raw).collect(),
            unreadable: batch.unreadable.clone(),
            resolved: batch.resolved,
        }
    }
}

impl Table for MongoTable<'_> {
    fn asks<'a>(&self, record: Record<'a>, asks: &mut SmallVec<[Ask<'a>; 1]>) -> bool {
        // Nothing longer can be in a document, and a query must have room for each spelling.
        let can_be_stored =
            |value: Value| !value.is_null() && (value.data.len() < 16 << 20 || value.kind != Kind::Text);
        record.slot(self.fields.key).each_item(|value| {
            // A value that is only spelt like the key has another hash, so it is looked up separately.
            let spelling = value.spelt().map(|spelt| spelt.spelling);
            let ask = |value: Value<'a>| Ask { hash: equality::hash(value, Case::Exact), value };
            let (own, spelt) = (ask(value), spelling.map(ask));
            let spelt = spelt.filter(|spelt| spelt.hash != own.hash);
            asks.extend([own].into_iter().chain(spelt).filter(|ask| can_be_stored(ask.value)))
        });
        true
    }

    fn fetch(&mut self, asks: &[Ask], is_divisible: bool, listener: &mut dyn Listener) -> Result<Fetched> {
        self.update_spellings(listener)?;
        let (most, mut shares, mut rest) =
            (asks.len().div_ceil(IN_FLIGHT).clamp(LEAST_QUERY_KEYS, QUERY_KEYS), Vec::new(), asks);
        while !rest.is_empty() {
            let sizes = rest.iter().take(most).scan(0, |bytes, ask| {
                *bytes += ask.value.data.len();
                Some(*bytes)
            });
            shares.extend(rest.split_off(..sizes.take_while(|&bytes| bytes <= QUERY_BYTES).count().max(1)));
        }
        let most_bytes = if is_divisible { self.budget_bytes / shares.len() } else { usize::MAX };
        let query_all = async || {
            let queries = stream::iter(&shares).map(|share| self.query(share, most_bytes));
            queries.buffered(IN_FLIGHT).try_collect::<Vec<_>>().await
        };
        let replies = self.server.persist_aloud(&mut |message| listener.waiting(message), query_all)?;
        let Some(replies) = replies.into_iter().collect::<Option<Vec<_>>>() else { return Ok(Fetched::TooMuch) };
        let answer = |(share, reply): (&&[Ask], Reply)| {
            self.dissect(&reply.documents, |batch| self.distribute(share, &reply, batch))
        };
        let answers: Vec<Answer> = shares.par_iter().zip(replies).map(answer).collect();
        let mut found = Vec::with_capacity(asks.len());
        for answer in answers {
            listener.fetched(answer.passed, answer.filtered, &answer.rejected)?;
            answer.unreadable.iter().for_each(|unreadable| listener.unreadable(unreadable));
            self.resolved |= answer.resolved;
            found.extend(answer.found);
        }
        Ok(Fetched::Each(found))
    }

    fn search(&self, _: Record, _: Offer) -> Result<()> {
        Err(Error::new(format!("{}: a lookup has no key", self.server.name)))
    }

    fn is_fresh(&self, ask: &Ask, found: &[u8], fetched: Instant) -> bool {
        self.fields.watch.changes.leave_fresh(
            super::entries(found).map(|entry| reply::tag_in(entry.0)).chain([ask.hash]),
            fetched,
            self.refresh,
        )
    }

    fn resolved(&self) -> u64 {
        self.resolved
    }

    fn memory_bytes(&self) -> usize {
        self.fields.watch.changes.memory_bytes()
    }
}
