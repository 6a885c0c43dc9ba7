//! Assigns tables to tracks, each of which runs one update at a time, so that long updates do not block short ones.

use std::ops::Range;

/// A table joins a cluster while its cost is under this many of the cluster's least period.
const CLUSTER_PERIODS: f64 = 10.0;

/// How a warehouse's tracks are set aside for some of its tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Partitioning {
    /// Any update takes any track.
    None,
    /// By rising period, a table goes on the first track that can still meet its deadlines.
    Edf,
    /// Tables of like periods share tracks, in proportion to their work.
    Proportional,
}

pub const PARTITIONINGS: [(&str, Partitioning); 3] =
    [("none", Partitioning::None), ("edf", Partitioning::Edf), ("proportional", Partitioning::Proportional)];

/// A table's period, and the cost of one period's rows.
#[derive(Debug, Clone, Copy)]
pub(super) struct Demand {
    pub period_us: f64,
    pub cost_us: f64,
}

/// The demands of several tables together.
#[derive(Debug, Clone, Copy)]
struct Load {
    utilisation: f64,
    longest_us: f64,
    least_period_us: f64,
}

impl Load {
    const NONE: Self = Self { utilisation: 0.0, longest_us: 0.0, least_period_us: f64::INFINITY };

    fn with(self, demand: Demand) -> Self {
        Self {
            utilisation: self.utilisation + demand.cost_us / demand.period_us,
            longest_us: self.longest_us.max(demand.cost_us),
            least_period_us: self.least_period_us.min(demand.period_us),
        }
    }

    /// Whether one track meets every deadline, though no update is preempted.
    fn fits(self) -> bool {
        self.utilisation <= 1.0 - self.longest_us / self.least_period_us
    }
}

pub(super) struct Tracks {
    partitioning: Partitioning,
    /// For each table, the tracks that are its own.
    own_tracks: Vec<Range<usize>>,
    loads: Vec<Load>,
    is_busy: Vec<bool>,
}

impl Tracks {
    pub fn new(partitioning: Partitioning, demands: Vec<Demand>, is_busy: Vec<bool>) -> Self {
        let (own_tracks, loads) = (vec![0..is_busy.len(); demands.len()], vec![Load::NONE; is_busy.len()]);
        let mut tracks = Self { partitioning, own_tracks, loads, is_busy };
        let mut demands: Vec<(usize, Demand)> = demands.into_iter().enumerate().collect();
        demands.sort_by(|a, b| a.1.period_us.total_cmp(&b.1.period_us));
        match partitioning {
            Partitioning::None => {}
            Partitioning::Edf => tracks.fit_first(&demands),
            Partitioning::Proportional => tracks.share_out(&demands),
        }
        tracks
    }

    /// A table that fits nowhere goes on the least used track.
    fn fit_first(&mut self, demands: &[(usize, Demand)]) {
        for &(table, demand) in demands {
            let loads = &mut self.loads;
            let least_used = (0..loads.len()).min_by(|&a, &b| loads[a].utilisation.total_cmp(&loads[b].utilisation));
            let track = loads.iter().position(|load| load.with(demand).fits()).or(least_used).unwrap_or(0);
            (self.own_tracks[table], loads[track]) = (track..track + 1, loads[track].with(demand));
        }
    }

    /// Each cluster has at least one track. With too few, the longest clusters share the last.
    fn share_out(&mut self, demands: &[(usize, Demand)]) {
        let mut clusters: Vec<(Load, Vec<usize>, usize)> = Vec::new();
        for &(table, demand) in demands {
            let has_room = clusters.len() < self.is_busy.len();
            match clusters.last_mut() {
                Some((load, tables, _)) if !has_room || demand.cost_us < CLUSTER_PERIODS * load.least_period_us => {
                    *load = load.with(demand);
                    tables.push(table);
                }
                _ => clusters.push((Load::NONE.with(demand), vec![table], 1)),
            }
        }
        for _ in clusters.len()..self.is_busy.len() {
            let need = |cluster: &(Load, Vec<usize>, usize)| cluster.0.utilisation / (cluster.2 as f64 + 0.5);
            if let Some(neediest) = clusters.iter_mut().max_by(|a, b| need(a).total_cmp(&need(b))) {
                neediest.2 += 1;
            }
        }
        let mut first = 0;
        for (_, tables, count) in clusters {
            tables.into_iter().for_each(|table| self.own_tracks[table] = first..first + count);
            first += count;
        }
    }

    pub fn idle(&self) -> usize {
        self.is_busy.iter().filter(|is_busy| !**is_busy).count()
    }

    /// An idle track for the update: its own, or one that it may borrow. The tables in `waiting` have released updates.
    pub fn find(&self, table: usize, cost_us: f64, waiting: &[usize]) -> Option<usize> {
        let (home, mut idle) = (&self.own_tracks[table], (0..self.is_busy.len()).filter(|&track| !self.is_busy[track]));
        let may_borrow = |track: &usize| match self.partitioning {
            Partitioning::Edf => {
                let load = self.loads[*track];
                !waiting.iter().any(|&other| self.own_tracks[other].contains(track))
                    && Load { longest_us: load.longest_us.max(cost_us), ..load }.fits()
            }
            _ => *track >= home.end,
        };
        idle.clone().find(|track| home.contains(track)).or_else(|| idle.find(may_borrow))
    }
}
