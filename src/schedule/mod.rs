//! Decides which stored table is updated next. A state machine: it is told the time, and has no threads or I/O.
//!
//! Batches arrive under rising *versions*. A batch is pending for its table and for every view above that.

mod cost;
mod hierarchy;
mod policy;
#[cfg(test)]
mod tests;
mod tracks;

pub use hierarchy::{INHERITANCES, Inheritance, Node, ancestors};
pub use policy::{POLICIES, Policy};
pub use tracks::{PARTITIONINGS, Partitioning};

use cost::Cost;
use policy::Candidate;
use std::collections::VecDeque;
use tracks::{Demand, Tracks};

/// Under any policy, an update that has waited this many of its periods goes first.
const STARVED_PERIODS: i64 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    pub tracks: usize,
    pub policy: Policy,
    pub partitioning: Partitioning,
    pub inheritance: Inheritance,
}

impl Default for Settings {
    fn default() -> Self {
        Self { tracks: 2, policy: Policy::MaxBenefit, partitioning: Partitioning::None, inheritance: Inheritance::Sum }
    }
}

#[derive(Debug, Clone, Copy)]
struct Arrival {
    version: i64,
    /// The freshness of a table that lacks this batch and none before it.
    since_us: i64,
    arrived_us: i64,
    rows: u64,
}

/// An update to run now: bring `table` up to `version`, which takes in `rows` rows of base tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Assignment {
    pub table: usize,
    pub version: i64,
    pub rows: u64,
    track: usize,
    started_us: i64,
}

/// How one table stands.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TableStatus {
    pub freshness_us: i64,
    pub age_us: i64,
    /// Since the oldest batch that it lacks arrived.
    pub pending_us: Option<i64>,
    pub is_updating: bool,
    pub updates: u64,
}

#[derive(Default)]
struct TableState {
    node: Node,
    ancestors: Vec<usize>,
    depth: usize,
    inherited: f64,
    /// Its own priority and all its descendants'.
    popularity: f64,
    pending: VecDeque<Arrival>,
    /// The latest batch that it reflects.
    version: i64,
    latest: Option<Arrival>,
    /// When a source first moved past this view.
    advanced_us: Option<i64>,
    /// When this base table's period next lets it load.
    due_us: i64,
    running: Option<Assignment>,
    cost: Cost,
    updates: u64,
    is_abandoned: bool,
}

impl TableState {
    /// The last version at which its content is right.
    fn good_until(&self) -> i64 {
        self.pending.front().map_or(i64::MAX, |batch| batch.version - 1)
    }

    fn lacks(&self, version: i64) -> bool {
        self.good_until() < version
    }

    fn rows_until(&self, version: i64) -> u64 {
        self.pending.iter().take_while(|batch| batch.version <= version).map(|batch| batch.rows).sum()
    }
}

pub struct Scheduler {
    settings: Settings,
    tables: Vec<TableState>,
    least_period_us: i64,
    version: i64,
    arrived_us: i64,
    /// A view that was picked while its sources were at different versions, and the version that they are being brought
    /// to.
    levelling: Option<(usize, i64)>,
    is_draining: bool,
}

impl Scheduler {
    /// A node comes after its sources. All reflect what had arrived at `arrived_us`.
    pub fn new(nodes: &[Node], settings: Settings, arrived_us: i64) -> Self {
        let (inherited, popularity) = (settings.inheritance.priorities(nodes), Inheritance::Sum.priorities(nodes));
        let mut tables: Vec<TableState> = Vec::new();
        for (index, (node, ancestors)) in nodes.iter().zip(ancestors(nodes)).enumerate() {
            let sources = || node.sources.iter().map(|&source| &tables[source]);
            let period_us = sources().map(|source| source.node.period_us).max().unwrap_or(node.period_us);
            tables.push(TableState {
                node: Node { period_us, ..node.clone() },
                ancestors,
                depth: sources().map(|source| source.depth + 1).max().unwrap_or(0),
                inherited: inherited[index],
                popularity: popularity[index],
                ..TableState::default()
            });
        }
        let least_period_us = tables.iter().map(|table| table.node.period_us).min().unwrap_or(1);
        Self { settings, tables, least_period_us, version: 0, arrived_us, levelling: None, is_draining: false }
    }

    /// Notes a new batch. `rows` has a count for each table, zero for views.
    pub fn arrive(&mut self, version: i64, arrived_us: i64, rows: &[u64]) {
        for (index, table) in self.tables.iter_mut().enumerate() {
            let rows = table.ancestors.iter().chain([&index]).map(|&base| rows[base]).sum();
            if rows > 0 {
                let batch = Arrival { version, since_us: self.arrived_us, arrived_us, rows };
                table.pending.push_back(batch);
                table.latest = Some(batch);
            }
        }
        (self.version, self.arrived_us) = (version, arrived_us);
    }

    /// Nothing more will arrive, so nothing waits for its period.
    pub fn drain(&mut self) {
        self.is_draining = true;
    }

    pub fn is_drained(&self) -> bool {
        let is_done = |table: &TableState| table.running.is_none() && (table.pending.is_empty() || table.is_abandoned);
        self.is_draining && self.tables.iter().all(is_done)
    }

    /// The update brought its table to `version`, with `cost_us` of work. One that did nothing has no cost to learn.
    pub fn finish(&mut self, start: Assignment, version: i64, cost_us: i64, now_us: i64) {
        let table = &mut self.tables[start.table];
        table.running = None;
        if table.lacks(version) {
            table.cost.learn(table.rows_until(version), cost_us);
            while let Some(batch) = table.pending.pop_front_if(|batch| batch.version <= version) {
                table.version = batch.version;
            }
            (table.updates, table.advanced_us) = (table.updates + 1, None);
        }
        for view in 0..self.tables.len() {
            if !self.tables[view].node.sources.is_empty() && self.tables[view].lacks(self.reach(view)) {
                self.tables[view].advanced_us.get_or_insert(now_us);
            }
        }
    }

    /// The update has failed. Its table and the views above it are updated no more.
    pub fn abandon(&mut self, start: Assignment) {
        self.tables[start.table].running = None;
        for (index, table) in self.tables.iter_mut().enumerate() {
            table.is_abandoned |= index == start.table || table.ancestors.contains(&start.table);
        }
    }

    pub fn statuses(&self, now_us: i64) -> Vec<TableStatus> {
        let read = |table: &TableState| {
            let freshness_us = table.pending.front().map_or(self.arrived_us, |batch| batch.since_us);
            TableStatus {
                freshness_us,
                age_us: (now_us - freshness_us).max(0),
                pending_us: table.pending.front().map(|batch| (now_us - batch.arrived_us).max(0)),
                is_updating: table.running.is_some(),
                updates: table.updates,
            }
        };
        self.tables.iter().map(read).collect()
    }

    /// When to ask again, should nothing arrive or finish before.
    pub fn wake_us(&self, now_us: i64) -> Option<i64> {
        self.upcoming(now_us).map(|update| update.release_us).min()
    }

    /// The update to start now, if any. Ask until there is none.
    pub fn next(&mut self, now_us: i64) -> Option<Assignment> {
        let tracks = self.tracks();
        let updates: Vec<Candidate> = (0..self.tables.len()).filter_map(|table| self.update(table)).collect();
        let mut updates: Vec<Candidate> =
            updates.into_iter().filter(|update| update.release_us <= now_us || self.is_draining).collect();
        let waiting: Vec<usize> = updates.iter().map(|update| update.table).collect();
        let track_for = |update: &Candidate| tracks.find(update.table, update.cost_us, &waiting);
        self.levelling
            .take_if(|(view, version)| self.tables[*view].is_abandoned || !self.tables[*view].lacks(*version));
        if let Some((view, version)) = self.levelling {
            let members: Vec<usize> = self.tables[view].ancestors.iter().copied().chain([view]).collect();
            let is_ready = |update: &Candidate| {
                self.is_level(update.table) && self.sources(update.table).all(|from| !from.lacks(version))
            };
            let steps = members.iter().filter_map(|&table| self.update_until(table, version)).filter(is_ready);
            // Updates that are held back do not claim their tracks.
            if let Some((update, track)) =
                { steps }.find_map(|update| Some((update, tracks.find(update.table, update.cost_us, &[])?)))
            {
                self.levelling.take_if(|_| update.table == view);
                return Some(self.start(update, track, now_us));
            }
            updates.retain(|update| !members.contains(&update.table) && self.is_level(update.table));
        }
        updates.retain(|update| track_for(update).is_some());
        for update in &mut updates {
            let is_stale = |source: &usize| waiting.contains(source) || self.tables[*source].running.is_some();
            update.has_stale_source = self.tables[update.table].ancestors.iter().any(is_stale);
        }
        let is_starved = |update: &&Candidate| {
            (now_us - update.release_us) / STARVED_PERIODS >= self.tables[update.table].node.period_us
        };
        let update = match updates.iter().filter(is_starved).min_by_key(|update| update.release_us) {
            Some(starved) => *starved,
            // With another track idle, there is no need to keep this one free.
            None if tracks.idle() > 1 => self.settings.policy.pick(&updates, std::iter::empty(), now_us)?,
            None => self.settings.policy.pick(&updates, self.upcoming(now_us), now_us)?,
        };
        if self.is_level(update.table) {
            return Some(self.start(update, track_for(&update)?, now_us));
        }
        let reached = |&table: &usize| self.tables[table].running.map_or(self.tables[table].version, |run| run.version);
        self.levelling = Some((update.table, self.tables[update.table].ancestors.iter().map(reached).max()?));
        self.next(now_us)
    }

    fn start(&mut self, update: Candidate, track: usize, now_us: i64) -> Assignment {
        let table = &mut self.tables[update.table];
        let (version, rows) = (update.version, table.rows_until(update.version));
        // Batches of the least period come no faster than they are due.
        if table.node.period_us > self.least_period_us && update.release_us <= now_us {
            table.due_us = update.release_us + table.node.period_us;
        }
        *table.running.insert(Assignment { table: update.table, version, rows, track, started_us: now_us })
    }

    fn sources(&self, table: usize) -> impl Iterator<Item = &TableState> {
        self.tables[table].node.sources.iter().map(|&source| &self.tables[source])
    }

    /// The version that an update could bring it to.
    fn reach(&self, table: usize) -> i64 {
        self.sources(table).map(TableState::good_until).fold(self.version, i64::min)
    }

    /// Whether its sources are all at one version, and will stay so until an update has begun to read them.
    fn is_level(&self, table: usize) -> bool {
        let reach = self.reach(table);
        self.tables[table].node.sources.len() < 2
            || self.sources(table).all(|source| source.version <= reach && source.running.is_none())
    }

    fn update(&self, table: usize) -> Option<Candidate> {
        self.update_until(table, self.reach(table))
    }

    /// All that is pending up to `version`, merged into one update.
    fn update_until(&self, index: usize, version: i64) -> Option<Candidate> {
        let table = &self.tables[index];
        let first = table.pending.front().filter(|_| table.lacks(version) && table.running.is_none())?;
        let release_us = match table.node.sources.is_empty() {
            true => first.arrived_us.max(table.due_us),
            false => table.advanced_us.unwrap_or(first.arrived_us),
        };
        let beyond = table.pending.iter().find(|batch| batch.version > version);
        let gain_us = beyond.map_or(self.arrived_us, |batch| batch.since_us) - first.since_us;
        let update = self.describe(index, release_us, gain_us, table.rows_until(version));
        (!table.is_abandoned).then_some(Candidate { version, ..update })
    }

    fn describe(&self, index: usize, release_us: i64, gain_us: i64, rows: u64) -> Candidate {
        let table = &self.tables[index];
        Candidate {
            table: index,
            version: self.version,
            depth: table.depth,
            release_us,
            deadline_us: release_us + table.node.period_us,
            priority: table.inherited,
            popularity: table.popularity,
            gain_us: gain_us.max(1) as f64,
            cost_us: table.cost.predict_us(rows),
            has_stale_source: false,
        }
    }

    /// Updates that are expected: a table's next batch or period, and a view whose source is being updated.
    fn upcoming(&self, now_us: i64) -> impl Iterator<Item = Candidate> {
        let expect = move |(index, table): (usize, &TableState)| {
            if table.node.sources.is_empty() {
                let next = |latest: Arrival| {
                    let release_us = (latest.arrived_us + self.least_period_us).max(table.due_us);
                    self.describe(index, release_us, self.least_period_us, latest.rows)
                };
                return self.update(index).or(table.latest.map(next));
            }
            let (source, run) = self.sources(index).find_map(|source| Some((source, source.running?)))?;
            let release_us = run.started_us + source.cost.predict_us(run.rows) as i64;
            self.update_until(index, run.version).map(|update| Candidate { release_us, ..update })
        };
        let tables = self.tables.iter().enumerate().filter(|entry| !self.is_draining && entry.1.running.is_none());
        tables.filter_map(expect).filter(move |update| update.release_us > now_us)
    }

    fn tracks(&self) -> Tracks {
        let demand = |table: &TableState| {
            let batches = (table.node.period_us / self.least_period_us) as u64;
            let rows = table.latest.map_or(0, |batch| batch.rows).saturating_mul(batches);
            Demand { period_us: table.node.period_us as f64, cost_us: table.cost.predict_us(rows) }
        };
        let mut is_busy = vec![false; self.settings.tracks];
        self.tables.iter().flat_map(|table| table.running).for_each(|start| is_busy[start.track] = true);
        Tracks::new(self.settings.partitioning, self.tables.iter().map(demand).collect(), is_busy)
    }
}
