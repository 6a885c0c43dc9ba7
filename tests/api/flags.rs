//! Every flag of the program has a typed counterpart that gives an equal spec.

use docjoin::kind::{Join, Script};
use docjoin::{DecimalMark, Distance, Format, Inheritance, Input, Job, JobBuilder, JoinType, Nearest, Offset};
use docjoin::{Partitioning, Policy, Prefer, TimeFormat};
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);
const TIMED: &str = "--time=t --place=p";

/// Flags that are set apart by spaces, and calls that should mean the same.
type Case<T> = (&'static str, fn(T) -> T);

const INPUT_CASES: &[Case<Input>] = &[
    ("--format=csv", |input| input.format(Format::Csv)),
    ("--encoding=latin1", |input| input.encoding("windows-1252")),
    ("--delimiter=tab", |input| input.delimiter('\t')),
    ("--decimal=,", |input| input.decimal(DecimalMark::Comma)),
    ("--columns=a,b", |input| input.columns(["a", "b"])),
    ("--record=data.items", |input| input.record("data.items")),
    ("--time=t --time-format=ms", |input| input.time("t").time_format(TimeFormat::Milliseconds)),
    ("--timezone=+05:30", |input| input.timezone("+05:30")),
    ("--arrival-time --idle=1min", |input| input.arrival_time().idle(MINUTE)),
    ("--time=t --from=a --until=b", |input| input.time("t").from("a").until("b")),
    ("--time=t --lateness=1min --max-ahead=1h", |input| input.time("t").lateness(MINUTE).max_ahead(60 * MINUTE)),
    ("--place=x,y --planar", |input| input.place("x, y").planar()),
    ("--schema=schemas/visitor.schema.json", |input| input.schema("schemas/visitor.schema.json")),
    ("--cdc=debezium", |input| input.cdc("debezium")),
    ("--require=a,b --keep=a>1", |input| input.require("a").require("b").keep("a > 1")),
    ("--dedup-key=a --dedup-prefer=last", |input| input.dedup_key("a").dedup_prefer(Prefer::Last)),
    ("--place=p --dedup-radius=2mi", |input| input.place("p").dedup_radius(Distance::miles(2.0))),
    ("--time=t --dedup-window=1min", |input| input.time("t").dedup_window(MINUTE)),
    ("--follow", Input::follow),
];

const JOIN_CASES: &[Case<JobBuilder<Join>>] = &[
    ("--on=a=b --on=c", |join| join.on("a=b").on("c")),
    ("--on=v.a=e.b --names=e,v", |join| join.on("b=a").names("e", "v")),
    ("--match=a=b", |join| join.pattern("a=b")),
    ("--within=1min", |join| join.within(MINUTE)),
    ("--between=-1min..2min", |join| join.between(Offset::Before(MINUTE), Offset::After(2 * MINUTE))),
    ("--near=1.5km", |join| join.near(Distance::kilometres(1.5))),
    ("--near=3nmi", |join| join.near(Distance::nautical_miles(3.0))),
    ("--near=left.r", |join| join.near_own("left.r")),
    ("--inside", |join| join.inside()),
    ("--where=left.a<right.b", |join| join.condition("left.a < right.b")),
    ("--asof", |join| join.as_of()),
    ("--next", |join| join.next()),
    ("--nearest=place --top=3", |join| join.nearest(Nearest::Place).top(3)),
    ("--track=v --dwell=1min --lost=2min", |join| join.track("v").dwell(MINUTE).lost(2 * MINUTE)),
    ("--to=geojson", |join| join.geojson()),
    ("--to=table", |join| join.aligned()),
    ("--asof --right-latest-by=k --right-delete=gone", |_| {
        JobBuilder::join(timed(), timed().latest_by("k").delete("gone")).on("k").as_of()
    }),
    ("--nearest=time", |join| join.nearest(Nearest::Time)),
    ("--nearest=place", |join| join.nearest(Nearest::Place)),
    ("--type=anti", |join| join.join_type(JoinType::Anti)),
    ("--once=left.a --once-for=1min", |join| join.once("left.a").once_for(MINUTE)),
    ("--select=left.a", |join| join.select("left.a")),
    ("--to=csv --csv-raw", |join| join.output_format(Format::Csv).csv_raw()),
    ("--output=kafka://a/b --output-key=left.a", |join| join.output("kafka://a/b").output_key("left.a")),
    ("--array=a,b --ignore-case", |join| join.array("a").array("b").ignore_case()),
    ("--rejects=r --duplicates=d --stats=s", |join| join.rejects("r").duplicates("d").stats("s")),
    ("--strict --threads=77", |join| join.strict().threads(77)),
    ("--memory=1MiB --max-document=1KiB", |join| join.memory(1 << 20).max_document(1024)),
    ("--retry-for=1min --serve=0", |join| join.retry_for(MINUTE).serve(0)),
    ("--state=s --checkpoint-every=1min", |join| join.checkpoint_every(MINUTE).state("s")),
    ("--cluster=tests/api/hosts --rank=1", |join| join.cluster(["a:1", "b:1"], 1)),
    ("--block-size=1KiB --no-shapes", |join| join.block_size(1024).no_shapes()),
];

const SCRIPT_CASES: &[Case<JobBuilder<Script>>] = &[
    ("--timezone=+05:30", |script| script.timezone("+05:30")),
    ("--index-dir=i --lookup-batch=7 --no-cache", |script| script.index_dir("i").lookup_batch(7).no_cache()),
    ("--tracks=5 --schedule=edf", |script| script.tracks(5).schedule(Policy::Edf)),
    ("--partition-tracks=edf", |script| script.partition_tracks(Partitioning::Edf)),
    ("--inherit=max-plus", |script| script.inherit(Inheritance::MaxPlus)),
];

fn input() -> Input {
    Input::path("samples/visitors.ndjson")
}

fn timed() -> Input {
    input().time("t").place("p")
}

/// `usual` is the spec without the case's options, so a flag and a call that both did nothing would fail.
#[track_caller]
fn assert_alike(flagged: Result<Job, docjoin::Error>, typed: Result<Job, docjoin::Error>, usual: &Job) {
    let (flagged, typed) = (flagged.unwrap(), typed.unwrap());
    assert_eq!(flagged.spec(), typed.spec());
    assert_ne!(typed.spec(), usual.spec());
}

#[test]
fn an_input_s_flags_are_its_methods() {
    let join = |left, right| JobBuilder::join(left, right).on("k").build();
    for (flags, call) in INPUT_CASES {
        let usual = JobBuilder::filter(input()).build().unwrap();
        assert_alike(Job::filter(input(), flags.split(' ')), JobBuilder::filter(call(input())).build(), &usual);
        // The two sides' places are of one kind.
        if !flags.contains("--planar") {
            let flags = format!("--on=k {}", flags.replace("--", "--right-"));
            let usual = join(input(), input()).unwrap();
            assert_alike(Job::join(input(), input(), flags.split(' ')), join(input(), call(input())), &usual);
        }
    }
}

#[test]
fn a_join_s_flags_are_its_methods() {
    let join = || JobBuilder::join(timed(), timed()).on("k");
    for (flags, call) in JOIN_CASES {
        let flagged = Job::join(input(), input(), format!("--on=k {TIMED} {flags}").split(' '));
        assert_alike(flagged, call(join()).build(), &join().build().unwrap());
    }
}

const HTTP_FLAGS: &str = "--poll=1min --header-env=A=B --header-env=C=D --output-header-env=E=F";

#[test]
fn the_flags_for_http_are_its_methods() {
    let (feed, hook) = (|| Input::path("http://localhost/feed"), "http://localhost/hook");
    let typed = JobBuilder::filter(feed().poll(MINUTE).header_env("A", "B").header_env("C", "D"));
    let flagged = Job::filter(feed(), format!("--output={hook} {HTTP_FLAGS}").split(' '));
    let plain = JobBuilder::filter(feed()).output(hook).build().unwrap();
    assert_alike(flagged, typed.output(hook).output_header_env("E", "F").build(), &plain);
}

const TABLE_FLAGS: &str = "--on=k --within=1min --time=t --right-latest-by=k --refresh=1min --lateness=1min";

#[test]
fn a_table_s_flags_are_its_methods() {
    let (stream, table) = (input().time("t").refresh(MINUTE), input().time("t").refresh(MINUTE));
    let enrich = |stream, table| JobBuilder::enrich(stream, table).on("k").within(MINUTE).build();
    let typed = enrich(stream.clone().lateness(MINUTE), table.clone().latest_by("k"));
    assert_alike(Job::enrich(input(), input(), TABLE_FLAGS.split(' ')), typed, &enrich(stream, table).unwrap());
}

#[test]
fn a_script_s_flags_are_its_methods() {
    let script = "CREATE STREAM v WITH (source = 'samples/visitors.ndjson', time = 'Time');
        CREATE TABLE t AS SELECT Id FROM v";
    let stored = || JobBuilder::sql(script).warehouse("store.db");
    for (flags, call) in SCRIPT_CASES {
        let flagged = Job::sql(script, format!("--warehouse=store.db {flags}").split(' '));
        assert_alike(flagged, call(stored()).build(), &stored().build().unwrap());
    }
}

#[cfg(feature = "cli")]
#[test]
fn no_flag_lacks_a_case() {
    let names = |text: &str| -> std::collections::BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-').filter(|word| word.starts_with("--"));
        words.map(|flag| flag.replace("--left-", "--").replace("--right-", "--")).collect()
    };
    let cases = INPUT_CASES.iter().map(|case| case.0).chain(JOIN_CASES.iter().map(|case| case.0));
    let cases = cases.chain(SCRIPT_CASES.iter().map(|case| case.0)).chain([HTTP_FLAGS, TABLE_FLAGS, "--warehouse"]);
    // These say what to do with a job, and are no part of it.
    let covered = names(&cases.chain(["--explain --execute --help"]).collect::<Vec<_>>().join(" "));

    // Completions have the hidden flags too.
    let program = std::process::Command::new(env!("CARGO_BIN_EXE_docjoin")).args(["completions", "fish"]).output();
    let completions = String::from_utf8(program.unwrap().stdout).unwrap();
    let is_of_job = |line: &&str| {
        ["join", "enrich", "filter", "run"].iter().any(|job| line.contains(&format!("subcommand {job}\"")))
    };
    let flags = completions.lines().filter(is_of_job).filter_map(|line| line.split(" -l ").nth(1)?.split(' ').next());
    assert_eq!(names(&flags.map(|name| format!("--{name} ")).collect::<String>()), covered);
}
