//! Runs a property over its seeds, reports a failure so that it can be repeated, and checks that the seeds had bite.

use std::{env, fs};

use fastrand::Rng;

use crate::compare;
use crate::draw::{self, Feature};
use crate::engine::{self, Outcome, Plan};
use crate::model::{Case, LEFT};
use crate::naive::track::Change;
use crate::naive::{self, Answer};

pub fn check(name: &str, seed_count: u64, wanted: &[Feature]) {
    if let Some(seed) = setting("DOCJOIN_SEED") {
        check_seed(name, seed, wanted);
        return;
    }
    // Properties with like features would otherwise draw the same jobs.
    let first_seed = name.bytes().fold(0, |hash, byte| (hash * 31 + u64::from(byte)) % 99_991) * 1_000_000;
    let seeds = first_seed..first_seed + seed_count * setting("DOCJOIN_SEEDS").unwrap_or(1);
    let answers: Vec<_> = seeds.map(|seed| check_seed(name, seed, wanted)).collect();
    assert_bite(&answers, wanted);
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn check_seed(name: &str, seed: u64, wanted: &[Feature]) -> Answer {
    let case = draw::case(seed, wanted);
    let mut answer = naive::answer(&case);
    let fail = |plan: &Plan, problem: &str| -> ! {
        panic!(
            "{problem}\n\n{}\nDOCJOIN_SEED={seed} cargo test --test twin -- --exact {name}",
            keep_inputs(&case, plan)
        )
    };
    let run = |plan: &Plan| engine::run(&case, plan).unwrap_or_else(|problem| fail(plan, &problem));
    let run_and_compare = |plan: &Plan| -> Outcome {
        let outcome = run(plan);
        compare::outcome(&case, &answer, &outcome).unwrap_or_else(|problem| fail(plan, &problem));
        outcome
    };

    let rng = &mut Rng::with_seed(!seed);
    if case.mixed.is_none() {
        let mut plan = Plan::draw(rng, &case, false);
        let (first_threads, first) = (plan.threads, run_and_compare(&plan));
        plan.threads = if first_threads == 1 { rng.u32(2..=8) } else { rng.u32(1..first_threads) };
        if run(&plan).output != first.output {
            fail(&plan, &format!("the bytes written differ from those with --threads={first_threads}"));
        }
    }
    run_and_compare(&Plan::draw(rng, &case, true));
    if case.join.is_some() && case.mixed.is_none() && !case.sides[LEFT].latest_by {
        let plan = Plan::draw(rng, &case, seed.is_multiple_of(3));
        for (run, outcome) in
            engine::run_enrichments(&case, &plan).unwrap_or_else(|problem| fail(&plan, &problem)).iter().enumerate()
        {
            let compared =
                compare::outcome(&case, &answer, outcome).and_then(|()| compare::stream_order(&case, outcome));
            compared.unwrap_or_else(|problem| fail(&plan, &format!("as enrich, run {run}: {problem}")));
        }
    }
    // Processes are slow to start, so only every third seed has them.
    if case.mixed.is_none() && seed.is_multiple_of(3) {
        let command = match case.join {
            Some(_) if seed.is_multiple_of(5) && !case.sides[LEFT].latest_by => "enrich",
            Some(_) => "join",
            None => "filter",
        };
        let (plan, count) = (Plan::draw(rng, &case, false), rng.usize(2..=3));
        let outcome = engine::run_cluster(&case, &plan, command, count).map_err(|error| error.to_string());
        let compared = outcome.and_then(|outcome| compare::outcome(&case, &answer, &outcome));
        compared.unwrap_or_else(|problem| fail(&plan, &format!("as {command} on {count} processes: {problem}")));
    }
    answer.rows.retain(|row| row.event.is_some());
    answer
}

/// Saves the inputs where they outlive the test, and gives the command that runs the job on them.
fn keep_inputs(case: &Case, plan: &Plan) -> String {
    let folder = tempfile::Builder::new().prefix("docjoin-twin-").tempdir().unwrap().keep();
    let mut words = vec![if case.join.is_some() { "join" } else { "filter" }.to_owned()];
    if let Some(stream) = &case.mixed {
        fs::write(folder.join("mixed"), stream).unwrap();
        words.push("- - < mixed".into());
    } else {
        for side in &case.sides {
            fs::write(folder.join(side.file_name()), &side.bytes).unwrap();
            words.push(side.file_name());
        }
    }
    words.extend(plan.flags(case).iter().map(|flag| format!("'{}'", flag.replace('\'', r"'\''"))));
    let deliveries = &plan.deliveries[..case.sides.len()];
    format!("cd {} && docjoin {}\ninputs given as {deliveries:?}", folder.display(), words.join(" "))
}

/// Agreement means little if the jobs matched nothing, or everything.
fn assert_bite(answers: &[Answer], wanted: &[Feature]) {
    let total = |count: fn(&Answer) -> u64| answers.iter().map(count).sum::<u64>();
    let (matched, unmatched) = (total(|answer| answer.matched), total(|answer| answer.unmatched));
    let telling = answers.iter().filter(|answer| answer.matched > 0 && answer.unmatched > 0).count();
    assert!(matched.min(unmatched) >= 100, "{matched} documents matched and {unmatched} did not");
    assert!(telling * 2 >= answers.len(), "only {telling} of {} jobs had both matches and misses", answers.len());

    let events = || answers.iter().flat_map(|answer| &answer.rows).filter_map(|row| row.event);
    for (feature, change) in
        [(Feature::Track, Change::Exit), (Feature::Dwell, Change::Dwell), (Feature::Lost, Change::Lost)]
    {
        let count = events().filter(|event| event.change == change).count();
        assert!(count >= 30 || !wanted.contains(&feature), "only {count} of {change:?}");
    }
    let counts = || answers.iter().flat_map(|answer| &answer.counts);
    if wanted.contains(&Feature::Dedup) {
        assert!(counts().map(|counts| counts.duplicates).sum::<u64>() >= 100, "too few duplicates");
    }
    if !wanted.contains(&Feature::Long) {
        assert!(counts().any(|counts| counts.rejected > 0), "nothing was rejected");
        assert!(counts().any(|counts| counts.filtered > 0), "nothing was filtered");
        assert!(counts().any(|counts| counts.late > 0), "nothing was late");
    }
}
