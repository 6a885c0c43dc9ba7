//! The tables of a trial, and the batches and queries that come to them.

use crate::schedule::Node;
use fastrand::Rng;

/// Load repeats after this many periods.
pub const CYCLE_TICKS: u32 = 40;
const BURST_TICKS: std::ops::Range<u32> = 4..12;
/// How much more comes during a burst than between two.
const BURST_FACTOR: f64 = 8.0;
/// Dealt out to the tables: most matter little, and a few much.
const PRIORITIES: [f64; 12] = [100.0, 100.0, 10.0, 10.0, 10.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
/// Dealt out to the base tables, as are their shares of the rows.
const PERIOD_TICKS: [i64; 4] = [1, 1, 1, 2];
const VOLUMES: [f64; 4] = [1.0, 1.0, 2.0, 4.0];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hierarchy {
    Flat,
    Chained,
    Nested,
}

pub const HIERARCHIES: [(&str, Hierarchy); 3] =
    [("flat", Hierarchy::Flat), ("chained", Hierarchy::Chained), ("nested", Hierarchy::Nested)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Load {
    Steady,
    Bursts,
}

pub const LOADS: [(&str, Load); 2] = [("steady", Load::Steady), ("bursts", Load::Bursts)];

impl Hierarchy {
    fn sources(self, table: usize) -> Vec<usize> {
        match (self, table) {
            (Self::Flat, _) | (_, ..4) => vec![],
            (Self::Chained, _) | (Self::Nested, ..8) => vec![table - 4],
            (Self::Nested, 8) => vec![4, 5],
            (Self::Nested, 9) => vec![6, 7],
            (Self::Nested, 10) => vec![8, 9],
            (Self::Nested, _) => vec![8],
        }
    }
}

pub struct Workload {
    pub nodes: Vec<Node>,
    /// How often batches come.
    pub tick_us: i64,
    /// For each tick, each table's rows. The first comes one tick after the start.
    pub batches: Vec<Vec<u64>>,
    /// When each ad-hoc query is asked, and of which table.
    pub queries: Vec<(i64, usize)>,
    pub seed: u64,
}

impl Workload {
    /// Both loads bring `rows` a tick on average.
    pub fn new(hierarchy: Hierarchy, load: Load, (ticks, tick_us): (u32, i64), rows: u64, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mut priorities, mut periods, mut volumes) = (PRIORITIES, PERIOD_TICKS, VOLUMES);
        rng.shuffle(&mut priorities);
        rng.shuffle(&mut periods);
        rng.shuffle(&mut volumes);
        let node = |(table, priority)| Node {
            sources: hierarchy.sources(table),
            priority,
            period_us: periods[table % 4] * tick_us,
        };
        let nodes: Vec<Node> = priorities.into_iter().enumerate().map(node).collect();
        let volume = |table: usize| if nodes[table].sources.is_empty() { volumes[table % 4] } else { 0.0 };
        let mean_factor = 1.0 + (BURST_FACTOR - 1.0) * BURST_TICKS.len() as f64 / f64::from(CYCLE_TICKS);
        let unit = rows as f64 / (0..nodes.len()).map(volume).sum::<f64>();
        let batch = |tick: u32| {
            let factor = match load {
                Load::Steady => 1.0,
                Load::Bursts if BURST_TICKS.contains(&(tick % CYCLE_TICKS)) => BURST_FACTOR / mean_factor,
                Load::Bursts => 1.0 / mean_factor,
            };
            (0..nodes.len())
                .map(|table| (unit * volume(table) * factor * (0.8 + 0.4 * rng.f64())).ceil() as u64)
                .collect()
        };
        let batches = (0..ticks).map(batch).collect();
        let mut queries: Vec<(i64, usize)> =
            (0..ticks).map(|_| (rng.i64(0..i64::from(ticks) * tick_us), rng.usize(..nodes.len()))).collect();
        queries.sort_unstable();
        Self { nodes, tick_us, batches, queries, seed }
    }

    pub fn duration_us(&self) -> i64 {
        self.batches.len() as i64 * self.tick_us
    }

    /// Shares no factor with a tick, so that samples fall at every point of one.
    pub fn sample_us(&self) -> i64 {
        (self.tick_us * 47 / 1000).max(1)
    }
}
