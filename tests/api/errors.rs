//! Mistakes come back as typed errors, in the words of the front end that was used.

use docjoin::{Distance, ErrorKind, Input, Job, JobBuilder, Nearest, Offset, Setting, TimeFormat};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

fn input() -> Input {
    Input::path("samples/visitors.ndjson")
}

#[test]
fn a_value_that_cannot_be_used_names_its_setting_and_input() {
    let join = || JobBuilder::join(input(), input()).on("Id");
    let right = |right: Input| JobBuilder::join(input(), right).on("Id");
    let sided = [
        (right(input().time("a[")), Setting::Time),
        (right(input().keep("a >")), Setting::Keep),
        (right(input().delimiter('é')), Setting::Delimiter),
        (right(input().columns([""; 0])), Setting::Columns),
        (right(input().timezone("Mars/Olympus")), Setting::Timezone),
        (right(input().time_format(TimeFormat::Pattern("none".into()))), Setting::TimeFormat),
        (right(input().lateness(Duration::MAX)), Setting::Lateness),
        (right(input().dedup_radius(Distance::metres(-1.0))), Setting::DedupRadius),
    ];
    let others = [
        (join().on("a=b=c"), Setting::On),
        (join().condition("left.a <"), Setting::Condition),
        (join().select("a,,"), Setting::Select),
        (join().near(Distance::metres(f64::NAN)), Setting::Near),
        (join().within(Duration::MAX), Setting::Within),
        (join().between(Offset::After(SECOND), Offset::Before(SECOND)), Setting::Between),
        (join().names("", "b"), Setting::Names),
        (join().threads(0), Setting::Threads),
        (join().memory(0), Setting::Memory),
        (join().block_size(0), Setting::BlockSize),
        (join().max_document(usize::MAX), Setting::MaxDocument),
        (join().lookup_batch(0), Setting::LookupBatch),
        (join().retry_for(Duration::MAX), Setting::RetryFor),
        (join().cluster(["no-port"], 0), Setting::Cluster),
        (join().cluster(["a:1", "A:1"], 0), Setting::Cluster),
        (join().cluster(["a:1"], 1), Setting::Rank),
        (join().output("rows.avro"), Setting::Output),
    ];
    let all = sided.into_iter().map(|case| (case, Some("right".into()))).chain(others.map(|case| (case, None)));
    for ((job, setting), input) in all {
        let error = job.build().unwrap_err();
        assert_eq!(error.kind(), &ErrorKind::InvalidSetting { setting, input }, "{error}");
        assert!(!error.to_string().contains("--"), "{error}");
    }
}

#[test]
fn a_setting_that_needs_or_excludes_another_is_refused() {
    let join = || JobBuilder::join(input(), input()).on("Id");
    let missing = |setting, input: Option<&str>| ErrorKind::MissingSetting { setting, input: input.map(Into::into) };
    let conflict = ErrorKind::ConflictingSettings { settings: [Setting::AsOf, Setting::Nearest], input: None };
    for (job, kind) in [
        (join().within(SECOND).build(), missing(Setting::Time, Some("left"))),
        (join().once_for(SECOND).build(), missing(Setting::Once, None)),
        (join().checkpoint_every(SECOND).build(), missing(Setting::State, None)),
        (JobBuilder::sql("SELECT a FROM b").tracks(1).build(), missing(Setting::Warehouse, None)),
        (join().as_of().nearest(Nearest::Time).build(), conflict),
        (JobBuilder::sql("\nSELECT a FROM b").build(), ErrorKind::Script { line: 2, column: 15 }),
        (JobBuilder::sql_file("missing.sql").build(), ErrorKind::Input),
        (JobBuilder::filter(Input::paths([""; 0])).build(), ErrorKind::Input),
        (Job::filter(input(), ["--colour"]), ErrorKind::Usage),
    ] {
        assert_eq!(job.unwrap_err().kind(), &kind);
    }
}

#[test]
fn advice_is_spelt_as_the_job_was() {
    let typed = JobBuilder::filter(input().lateness(SECOND)).build().unwrap_err().to_string();
    assert!(typed.contains(".lateness()") && typed.contains(".time(\"PATH\")"), "{typed}");
    let flagged = Job::filter(input(), ["--lateness", "1s"]).unwrap_err().to_string();
    assert!(flagged.contains("--lateness") && flagged.contains("--time PATH"), "{flagged}");
}
