//! One interface to SQLite and PostgreSQL. Statements number their parameters `$1`, `$2`, … in order of first use.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use crate::connect::quoted;

use super::catalog::Type;
use crate::connect::url;
use crate::document::time;
use crate::error::{Result, bail};
use crate::stop::Stop;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const LOCKED: &str = "it is locked: another docjoin is running with it";
/// How often a wait looks whether the run has to stop.
const POLL: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'c> {
    Null,
    Integer(i64),
    /// Any other number, as it was spelt.
    Number(&'c str),
    Boolean(bool),
    Text(Cow<'c, str>),
    /// Microseconds since the epoch.
    Time(i64),
    Bytes(Cow<'c, [u8]>),
}

impl Cell<'_> {
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self { Some(*integer) } else { None }
    }

    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}

impl<'c> From<&'c str> for Cell<'c> {
    fn from(text: &'c str) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Cell<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

/// UTC as SQLite's own functions write it. With no `Z` after the fraction, the order of texts is that of times.
fn time_text(time_us: i64) -> String {
    let mut text = time::to_text(time_us).replacen('T', " ", 1);
    text.pop();
    text
}

pub fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// What the stores spell differently.
pub struct Dialect {
    pub has_one_writer: bool,
    /// Whether the store plans queries without statistics.
    pub guesses_sizes: bool,
    pub begin_reading: &'static str,
    pub begin_writing: &'static str,
    pub bytes_type: &'static str,
    pub column_type: fn(Type) -> &'static str,
    /// A time as whole seconds since the epoch.
    pub to_seconds: fn(&str) -> String,
    pub from_microseconds: fn(&str) -> String,
    /// Any value as JSON text.
    pub to_json: fn(&str) -> String,
    pub now_us: &'static str,
    /// Gives a row if anything has the name `$1`.
    pub find_name: &'static str,
    /// Gives a row if the table `$1` has the index `$2`.
    pub find_index: &'static str,
    /// Gives the names of the columns of the table `$1`, in order.
    pub list_columns: &'static str,
    /// Begins the statement that makes a table which does not outlive its transaction.
    pub create_draft: &'static str,
    /// The schema of the tables that only this connection sees, and what empties one of those.
    pub temporary_schema: &'static str,
    pub clear: &'static str,
    /// What tells a row from others with the same values, during one statement.
    pub row_id: &'static str,
    /// Gives a table that has just been replaced its draft's primary key: a list of columns, which may be empty.
    pub set_key: fn(&mut Session, table: &str, constraint: &str, columns: &str) -> Result<()>,
    /// Gives a table, which need not exist yet, the columns of a draft, and no rows. What users have put on
    /// the table stays, except what it returns the names of, which went with a column.
    pub replace: fn(&mut Session, table: &str, draft: &str) -> Result<Vec<String>>,
    /// The statements that have a table's own deferred constraints checked from now on.
    pub stop_deferring: fn(&mut Session, path: &str) -> Result<Vec<String>>,
    /// Lets the store replicate a table's deletes.
    pub identify_rows: fn(&mut Session, table: &str) -> Result<()>,
}

/// A row that the store will not take for its own values.
pub struct Refusal {
    /// Its index among the rows given.
    pub row: usize,
    pub why: String,
}

/// Whether the store has taken some rows, or else why their values will not do.
pub type Outcome = Result<(), String>;

/// Offers all the rows at once. One bad row fails a whole statement, so they are then halved until it is alone.
pub fn sift(rows: Range<usize>, mut offer: impl FnMut(Range<usize>) -> Result<Outcome>) -> Result<Vec<Refusal>> {
    let (mut ranges, mut refusals) = (vec![rows], Vec::new());
    while let Some(Range { start, end }) = ranges.pop() {
        let Err(why) = offer(start..end)? else { continue };
        match start.midpoint(end) {
            _ if start == end => return Err(why.into()),
            middle if middle > start => ranges.extend([middle..end, start..middle]),
            _ => refusals.push(Refusal { row: start, why }),
        }
    }
    Ok(refusals)
}

trait Driver: Send {
    /// Gives back only integers, text and bytes.
    fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell<'static>>>>;

    /// Runs a statement that inserts rows, within a transaction.
    fn attempt(&mut self, sql: &str, parameters: &[Cell]) -> Result<Outcome>;

    /// Whether the statement that has just failed has left nothing behind, and the transaction can go on as it is.
    fn has_undone(&self) -> bool {
        false
    }

    /// While it is on, a user's trigger can undo no more than one statement.
    fn confine_triggers(&mut self, _is_on: bool) -> Result<()> {
        Ok(())
    }

    /// `cells` holds whole rows of `width` columns. It is called within a transaction, and inserts all but the rows
    /// that it returns, which are in order.
    fn insert(&mut self, table: &str, width: usize, cells: &[Cell]) -> Result<Vec<Refusal>>;
}

/// Lets writers in by order of arrival. SQLite's own waiting is by polling, which a busy writer always wins.
#[derive(Default)]
struct WriterQueue {
    /// How many writers have queued, and how many have finished.
    counts: Mutex<(u64, u64)>,
    served: Condvar,
}

struct WriteGuard(Arc<WriterQueue>);

impl WriteGuard {
    fn wait(turns: Arc<WriterQueue>) -> Self {
        let mut counts = turns.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let ticket = counts.0;
        counts.0 += 1;
        drop(turns.served.wait_while(counts, |counts| counts.1 != ticket));
        Self(turns)
    }
}

impl Drop for WriteGuard {
    fn drop(&mut self) {
        self.0.counts.lock().unwrap_or_else(PoisonError::into_inner).1 += 1;
        self.0.served.notify_all();
    }
}

/// A session's writing transaction, from when it is asked for.
#[derive(Clone, Copy)]
pub struct Writing {
    pub since: Instant,
    /// Since when it has been asking for the store's one lock, which none of docjoin's own sessions has.
    pub locked_out: Option<Instant>,
}

/// Lets another thread see what a session is waiting for.
#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<Option<Writing>>>);

impl Activity {
    pub fn get(&self) -> Option<Writing> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, writing: Option<Writing>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = writing;
    }
}

/// One connection.
pub struct Session {
    driver: Box<dyn Driver>,
    pub dialect: &'static Dialect,
    /// Quoted.
    schema: String,
    turns: Arc<WriterQueue>,
    /// How long it has waited for other writers, in all.
    pub waited: Duration,
    pub activity: Activity,
}

impl Session {
    pub fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell<'static>>>> {
        self.driver.run(sql, parameters)
    }

    pub fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<()> {
        self.run(sql, parameters).map(drop)
    }

    /// The first column, without its nulls.
    pub fn integers(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<i64>> {
        Ok(self.run(sql, parameters)?.iter().filter_map(|row| row.first()?.integer()).collect())
    }

    pub fn exists(&mut self, name: &str) -> Result<bool> {
        Ok(!self.run(self.dialect.find_name, &[name.into()])?.is_empty())
    }

    /// `work` inserts rows that a user's trigger may refuse. It is called within a transaction.
    pub fn offering<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.driver.confine_triggers(true)?;
        let outcome = work(self);
        let restored = self.driver.confine_triggers(false);
        outcome.and_then(|value| restored.map(|()| value))
    }

    /// Runs statements that insert rows, and undoes them all if a row is refused.
    pub fn attempt<'s>(&mut self, statements: impl IntoIterator<Item = (&'s str, &'s [Cell<'s>])>) -> Result<Outcome> {
        self.execute("SAVEPOINT docjoin", &[])?;
        for (done, (sql, parameters)) in statements.into_iter().enumerate() {
            if let Err(why) = self.driver.attempt(sql, parameters)? {
                // It would have SQLite read its whole schema again, for each refused row.
                if done > 0 || !self.driver.has_undone() {
                    self.execute("ROLLBACK TO docjoin", &[])?;
                }
                return self.execute("RELEASE docjoin", &[]).map(|()| Err(why));
            }
        }
        self.execute("RELEASE docjoin", &[]).map(Ok)
    }

    /// Inserts the rows that the table will take, and returns the others.
    pub fn offer(&mut self, path: &str, width: usize, cells: &[Cell]) -> Result<Vec<Refusal>> {
        self.offering(|session| session.driver.insert(path, width, cells))
    }

    /// Fails unless the table takes every row.
    pub fn insert(&mut self, table: &str, width: usize, cells: &[Cell]) -> Result<()> {
        let mut refusals = self.driver.insert(&self.path(table), width, cells)?;
        refusals.pop().map_or(Ok(()), |refusal| Err(refusal.why.into()))
    }

    /// A table's name with its schema, which nothing in a query can hide.
    pub fn path(&self, table: &str) -> String {
        format!("{}.{}", self.schema, quoted(table))
    }

    /// All of `work` sees the store as it was at one moment.
    pub fn reading<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.transaction(self.dialect.begin_reading, work)
    }

    pub fn writing<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (since, has_one_writer) = (Instant::now(), self.dialect.has_one_writer);
        self.activity.set(Some(Writing { since, locked_out: None }));
        let _turn = has_one_writer.then(|| WriteGuard::wait(self.turns.clone()));
        self.waited += since.elapsed();
        self.activity.set(Some(Writing { since, locked_out: has_one_writer.then(Instant::now) }));
        let outcome = self.transaction(self.dialect.begin_writing, |session| {
            session.activity.set(Some(Writing { since, locked_out: None }));
            work(session)
        });
        self.activity.set(None);
        outcome
    }

    fn transaction<T>(&mut self, begin: &str, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.execute(begin, &[])?;
        let outcome = work(self).and_then(|value| self.execute("COMMIT", &[]).map(|()| value));
        // The store may have rolled back by itself, and the first error is the one to tell.
        outcome.inspect_err(|_| _ = self.execute("ROLLBACK", &[]))
    }
}

/// Where a warehouse is.
#[derive(Clone)]
pub struct Address {
    /// A file, or a URL that may hold a password.
    pub location: String,
    /// In PostgreSQL, the schema to use instead of the connection's own.
    pub schema: Option<String>,
    /// How long a store that another program holds is waited for.
    pub patience: Duration,
    /// Once it is overdue, every statement fails.
    pub stop: Stop,
}

/// Connections to one store, and what keeps other processes out of it.
pub struct Opened {
    /// Only the first one's commits survive a power failure. Another's may be lost, with all that follow it.
    pub sessions: Vec<Session>,
    pub lock: Option<std::fs::File>,
}

pub fn is_server(location: &str) -> bool {
    ["postgres://", "postgresql://"].iter().any(|scheme| location.starts_with(scheme))
}

impl Address {
    pub fn name(&self) -> String {
        url::redacted(&self.location)
    }

    #[cfg_attr(not(any(feature = "sqlite", feature = "postgres")), allow(unused_variables))]
    pub fn open(&self, count: usize) -> Result<Opened> {
        if is_server(&self.location) {
            #[cfg(feature = "postgres")]
            return postgres::open(self, count);
            #[cfg(not(feature = "postgres"))]
            bail!(MissingFeature: "this docjoin was built without PostgreSQL; build it again with --features postgres");
        }
        if self.location.contains("://") {
            bail!("a warehouse is a SQLite file or postgres://host/database");
        }
        #[cfg(feature = "sqlite")]
        return sqlite::open(self, count);
        #[cfg(not(feature = "sqlite"))]
        bail!(MissingFeature: "this docjoin was built without SQLite; build it again with --features sqlite");
    }
}

fn sessions(drivers: Vec<Box<dyn Driver>>, dialect: &'static Dialect, schema: &str) -> Vec<Session> {
    let turns = Arc::<WriterQueue>::default();
    let session = |driver| Session {
        driver,
        dialect,
        schema: quoted(schema),
        turns: turns.clone(),
        waited: Duration::ZERO,
        activity: Activity::default(),
    };
    drivers.into_iter().map(session).collect()
}
