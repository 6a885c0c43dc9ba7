//! Schedules worked out on paper. Times are in milliseconds.

use super::*;

const MS: i64 = 1000;

/// Sources, priority, period and cost.
type Row = (&'static [usize], f64, i64, i64);

struct Simulation {
    scheduler: Scheduler,
    costs_ms: Vec<i64>,
}

fn one_track(policy: Policy) -> Settings {
    Settings { tracks: 1, policy, partitioning: Partitioning::None, inheritance: Inheritance::None }
}

fn nodes(rows: &[Row]) -> Vec<Node> {
    rows.iter().map(|row| Node { sources: row.0.into(), priority: row.1, period_us: row.2 * MS }).collect()
}

impl Simulation {
    fn new(rows: &[Row], settings: Settings) -> Self {
        let mut scheduler = Scheduler::new(&nodes(rows), settings, 0);
        for (table, row) in scheduler.tables.iter_mut().zip(rows) {
            [1, 100].into_iter().for_each(|rows| table.cost.learn(rows, row.3 * MS));
        }
        Self { scheduler, costs_ms: rows.iter().map(|row| row.3).collect() }
    }

    fn arrive(&mut self, time_ms: i64, tables: &[usize]) {
        let rows: Vec<u64> = (0..self.costs_ms.len()).map(|table| tables.contains(&table).into()).collect();
        self.scheduler.arrive(self.scheduler.version + 1, time_ms * MS, &rows);
    }

    /// Runs up to `most` updates, one after another, and spells their tables from A on.
    fn run(&mut self, mut now_ms: i64, most: usize) -> String {
        let step = || {
            let start = self.scheduler.next(now_ms * MS)?;
            now_ms += self.costs_ms[start.table];
            self.scheduler.finish(start, start.version, self.costs_ms[start.table] * MS, now_ms * MS);
            Some((b'A' + start.table as u8) as char)
        };
        std::iter::from_fn(step).take(most).collect()
    }
}

/// | table | release | deadline | priority | E | ΔF | priority × ΔF / E | popularity / E |
/// | --- | --- | --- | --- | --- | --- | --- | --- |
/// | A | 10 | 1010 | 1 | 50 | 40 | 0.8 | 0.26 |
/// | B | 20 | 520 | 1 | 40 | 30 | 0.75 | 0.025 |
/// | C | 30 | 2030 | 9 | 90 | 20 | 2 | 0.1 |
/// | D | 40 | 640 | 5 | 20 | 10 | 2.5 | 0.25 |
/// | E, on A | A's end | + 1000 | 12 | 10 | 40 | 48 | 1.2 |
fn five_tables(settings: Settings) -> String {
    let rows: [Row; 5] =
        [(&[], 1.0, 1000, 50), (&[], 1.0, 500, 40), (&[], 9.0, 2000, 90), (&[], 5.0, 600, 20), (&[0], 12.0, 0, 10)];
    let mut simulation = Simulation::new(&rows, settings);
    (0..4).for_each(|table| simulation.arrive(10 + 10 * table as i64, &[table]));
    simulation.run(100, 9)
}

#[test]
fn each_policy_has_its_own_order() {
    for (policy, order) in [
        (Policy::Fifo, "ABCDE"),
        (Policy::Edf, "BDAEC"),
        (Policy::PrioritizedEdf, "CDBAE"),
        (Policy::MaxBenefit, "DCAEB"),
        (Policy::Qoda, "AEDCB"),
        // At 100, B's deadline is 420 away, so the group reaches to 688, and D is its shortest.
        (Policy::Gedf, "DBAEC"),
    ] {
        assert_eq!(five_tables(one_track(policy)), order, "{policy:?}");
    }
}

#[test]
fn lookahead_idles_only_for_a_job_that_is_near() {
    // A's next batch is due at 200. B takes 80, so it would hold A up from 190, but not from 115.
    for (policy, now_ms, order) in
        [(Policy::MaxBenefit, 190, "B"), (Policy::Lookahead, 190, ""), (Policy::Lookahead, 115, "B")]
    {
        let mut simulation = Simulation::new(&[(&[], 100.0, 100, 10), (&[], 1.0, 100, 80)], one_track(policy));
        simulation.arrive(100, &[0]);
        assert_eq!(simulation.run(100, 9), "A");
        simulation.arrive(now_ms, &[1]);
        assert_eq!(simulation.run(now_ms, 9), order);
        // If the batch does not come, the wait ends.
        assert_eq!(simulation.run(200, 9), if order.is_empty() { "B" } else { "" });
    }
}

#[test]
fn qoda_leaves_a_view_until_its_source_is_fresh() {
    for (policy, order) in [(Policy::MaxBenefit, "BAB"), (Policy::Qoda, "AB")] {
        let mut simulation = Simulation::new(&[(&[], 1.0, 100, 50), (&[0], 9.0, 0, 10)], one_track(policy));
        simulation.arrive(100, &[0]);
        simulation.run(150, 1);
        simulation.arrive(200, &[0]);
        assert_eq!(simulation.run(200, 9), order);
    }
}

#[test]
fn fifo_goes_breadth_first_and_refreshes_a_diamonds_top_once() {
    let rows: [Row; 5] =
        [(&[], 1.0, 100, 5), (&[0], 1.0, 0, 5), (&[1], 1.0, 0, 5), (&[0], 1.0, 0, 5), (&[0, 2, 3], 1.0, 0, 5)];
    let mut simulation = Simulation::new(&rows, one_track(Policy::Fifo));
    simulation.arrive(100, &[0]);
    assert_eq!(simulation.run(100, 9), "ABDCE");
}

#[test]
fn sources_inherit_priority() {
    let diamond = nodes(&[(&[], 1.0, 1, 0), (&[0], 2.0, 0, 0), (&[0], 7.0, 0, 0), (&[1, 2], 5.0, 0, 0)]);
    let expected = [[1.0, 2.0, 7.0, 5.0], [15.0, 7.0, 12.0, 5.0], [7.0, 5.0, 7.0, 5.0], [20.0, 10.0, 10.0, 5.0]];
    assert_eq!(INHERITANCES.map(|entry| entry.1.priorities(&diamond)), expected);
    assert_eq!(five_tables(Settings { inheritance: Inheritance::Max, ..one_track(Policy::PrioritizedEdf) }), "AECDB");
}

#[test]
fn partitioning_keeps_a_track_from_long_jobs_and_lends_theirs() {
    let started = |partitioning, (period_ms, cost_ms), released: [usize; 2]| {
        let (short, long): (Row, Row) = ((&[], 1.0, 100, 20), (&[], 1.0, period_ms, cost_ms));
        let mut simulation = Simulation::new(
            &[short, short, long, long],
            Settings { tracks: 2, partitioning, ..one_track(Policy::Edf) },
        );
        simulation.arrive(100, &released);
        std::iter::from_fn(|| simulation.scheduler.next(100 * MS)).count()
    };
    // 300 is more than a short period, which edf minds, but less than ten, which proportional does not.
    assert_eq!(PARTITIONINGS.map(|entry| started(entry.1, (1000, 300), [2, 3])), [2, 1, 2]);
    assert_eq!(PARTITIONINGS.map(|entry| started(entry.1, (10_000, 1500), [2, 3])), [2, 1, 1]);
    assert_eq!(PARTITIONINGS.map(|entry| started(entry.1, (10_000, 1500), [0, 1])), [2, 2, 2]);
}

#[test]
fn batches_merge_and_wait_for_their_period() {
    let mut simulation = Simulation::new(&[(&[], 1.0, 300, 5), (&[], 1.0, 100, 5)], one_track(Policy::Fifo));
    simulation.arrive(100, &[0]);
    assert_eq!(simulation.run(100, 9), "A");
    [200, 300].into_iter().for_each(|time_ms| simulation.arrive(time_ms, &[0]));
    assert_eq!((simulation.run(399, 9).as_str(), simulation.scheduler.wake_us(399 * MS)), ("", Some(400 * MS)));
    let reading = simulation.scheduler.statuses(350 * MS)[0];
    assert_eq!((reading.freshness_us, reading.age_us, reading.pending_us), (100 * MS, 250 * MS, Some(150 * MS)));
    assert_eq!(simulation.scheduler.next(400 * MS).map(|start| (start.version, start.rows)), Some((3, 2)));
}

#[test]
fn a_starved_job_goes_first() {
    for (now_ms, first) in [(6099, "A"), (6100, "B")] {
        let mut simulation =
            Simulation::new(&[(&[], 1000.0, 100, 5), (&[], 1.0, 100, 5)], one_track(Policy::PrioritizedEdf));
        simulation.arrive(100, &[1]);
        simulation.arrive(6000, &[0]);
        assert_eq!(simulation.run(now_ms, 1), first);
    }
}

#[test]
fn costs_are_learned() {
    let mut cost = Cost::default();
    [10, 50, 20].into_iter().for_each(|rows| cost.learn(rows, 700 + 3 * rows as i64));
    assert!((cost.predict_us(1000) - 3700.0).abs() < 1e-3);
}

#[test]
fn under_overload_a_view_reads_its_sources_at_one_version_and_all_catch_up() {
    for seed in 0..63 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut node = |table: usize| {
            let sources = (0..table).filter(|&source| table > 2 && (source == table % 3 || rng.u8(..4) == 0)).collect();
            Node { sources, priority: rng.u8(1..).into(), period_us: rng.i64(1..4) * MS }
        };
        let nodes: Vec<Node> = (0..9).map(&mut node).collect();
        let (policy, partitioning) = (POLICIES[seed as usize % 7].1, PARTITIONINGS[seed as usize % 3].1);
        let settings =
            Settings { tracks: rng.usize(1..4), policy, partitioning, inheritance: INHERITANCES[rng.usize(..4)].1 };
        let (mut scheduler, mut running) = (Scheduler::new(&nodes, settings, 0), Vec::<Assignment>::new());
        // For each table, how many batches of each base table it shows. `sent` has the same for each version.
        let (mut shown, mut sent, mut read) = ([[None; 3]; 9], vec![[0; 3]], [[None; 3]; 9]);
        (0..3).for_each(|base| shown[base][base] = Some(0));
        for step in 1..600 {
            if step < 100 {
                let rows: Vec<u64> = (0..9).map(|table| u64::from(table < 3 && rng.bool())).collect();
                sent.push([0, 1, 2].map(|base| sent[step as usize - 1][base] + rows[base]));
                scheduler.arrive(step, step * MS, &rows);
            }
            for start in running.extract_if(.., |_| rng.bool()) {
                shown[start.table] = read[start.table];
                scheduler.finish(start, start.version, 1 + step * 37 % (3 * MS), step * MS);
            }
            while let Some(start) = scheduler.next(step * MS) {
                read[start.table] = sent[start.version as usize].map(Some);
                for &source in &nodes[start.table].sources {
                    for base in
                        (0..3).filter(|base| *base == source || scheduler.tables[source].ancestors.contains(base))
                    {
                        assert_eq!(shown[source][base].or(Some(0)), read[start.table][base], "seed {seed}");
                    }
                }
                running.push(start);
            }
            assert!(running.len() <= settings.tracks);
        }
        assert!(scheduler.statuses(0).iter().all(|reading| reading.pending_us.is_none()), "seed {seed}");
    }
}
