//! Followed files that are rotated, copied and compressed: no row repeats, and none is lost.

use crate::harness::{Folder, Live};

/// What logrotate does to `in/app.log` under each of its settings. `$N` is the number of the rotation.
const SCHEMES: [&str; 7] = [
    "shift_up ''; mv app.log app.log.1; : > app.log",
    "shift_up .gz; mv app.log app.log.1; : > app.log; gzip app.log.1",
    "test ! -e app.log.1 || gzip app.log.1; shift_up .gz; mv app.log app.log.1",
    "shift_up ''; cp app.log app.log.1; : > app.log",
    "shift_up .gz; cp app.log app.log.1; : > app.log; gzip app.log.1",
    "mv app.log app.log-2026010$N; gzip app.log-2026010$N",
    "cp app.log app-2026010$N.log; : > app.log; gzip app-2026010$N.log",
];

/// A log in CSV, whose every generation starts with the same header.
struct Logger {
    folder: Folder,
    scheme: &'static str,
    rotations: usize,
    written: usize,
    read: usize,
}

impl Logger {
    fn new(scheme: &'static str) -> Self {
        let folder = Folder::with(&[]);
        folder.run("mkdir in; echo n,text > in/app.log").gives(0, "");
        Self { folder, scheme, rotations: 0, written: 0, read: 0 }
    }

    fn write(&mut self, count: usize) -> &mut Self {
        let lines: String = (self.written..self.written + count).map(|n| format!("{n},some text\n")).collect();
        self.folder.append("in/app.log", &lines);
        self.written += count;
        self
    }

    fn rotate(&mut self) -> &mut Self {
        self.rotations += 1;
        let shift_up = "shift_up() { for n in 6 5 4 3 2 1; do test ! -e app.log.$n$1 || mv app.log.$n$1 app.log.$((n+1))$1; done; }";
        let Self { rotations, scheme, .. } = self;
        self.folder.run(&format!("{shift_up}; cd in; N={rotations}; {scheme}; echo n,text >> app.log")).gives(0, "");
        self
    }

    #[track_caller]
    fn is_read_by(&mut self, live: &mut Live) {
        for n in std::mem::replace(&mut self.read, self.written)..self.written {
            assert_eq!(live.row(), format!(r#"{{"n":"{n}"}}"#), "{}", self.scheme);
        }
    }
}

/// Runs `test` on each scheme, followed as a folder, a file or a glob. `shift` picks which scheme gets which.
fn in_each_way(shift: usize, test: impl Fn(Logger, &str) + Sync) {
    let inputs = ["in", "in/app.log", "'in/*.log'"].into_iter().cycle().skip(shift);
    std::thread::scope(|scope| {
        for (scheme, input) in SCHEMES.into_iter().zip(inputs) {
            let (test, job) = (&test, format!("filter {input} --follow --format csv --select n --state state"));
            scope.spawn(move || test(Logger::new(scheme), &job));
        }
    });
}

#[test]
fn a_running_job_goes_on_through_each_kind_of_rotation() {
    in_each_way(0, |mut logger, job| {
        let mut live = logger.folder.start(job);
        for count in [3, 100, 1] {
            logger.write(count).is_read_by(&mut live);
            logger.write(count).rotate();
        }
        logger.write(1).is_read_by(&mut live);
        live.signal("TERM").outcome().gives(2, "");
    });
}

#[test]
fn a_restart_reads_all_that_was_rotated_meanwhile_in_order() {
    in_each_way(1, |mut logger, job| {
        for rotations in [0, 1, 3, 0] {
            (0..rotations).for_each(|_| _ = logger.write(40).rotate());
            let mut live = logger.write(50).folder.start(job);
            logger.is_read_by(&mut live);
            live.signal("TERM").outcome().gives(2, "");
        }
    });
}

#[test]
fn kills_in_the_midst_of_rotations_leave_each_row_once() {
    in_each_way(2, |mut logger, job| {
        let job = format!("{job} --checkpoint-every 10ms -o rows");
        let rows = logger.folder.path("rows");
        let count = || std::fs::read_to_string(&rows).unwrap_or_default().lines().count();
        let mut live = logger.write(1).folder.start(&job);
        crate::eventually(|| count() == 1);
        live.signal("TERM").outcome();
        for _ in 0..2 {
            let _killed = logger.folder.start(&job);
            (0..3).for_each(|_| _ = logger.write(fastrand::usize(1..60)).rotate());
        }
        let mut live = logger.write(1).folder.start(&job);
        live.says("resuming");
        crate::eventually(|| count() >= logger.written);
        live.signal("TERM").outcome();
        let mut numbers: Vec<usize> =
            logger.folder.values("rows").iter().map(|row| row["n"].as_str().unwrap().parse().unwrap()).collect();
        numbers.sort();
        assert_eq!(numbers, Vec::from_iter(0..logger.written), "{job}: {}", logger.scheme);
    });
}

#[test]
fn a_folder_s_earlier_rotations_are_read_from_the_oldest_and_a_file_s_are_not() {
    let mut logger = Logger::new(SCHEMES[2]);
    (0..3).for_each(|_| _ = logger.write(2).rotate());
    let mut live = logger.write(1).folder.start("filter in --follow --format csv --select n");
    logger.is_read_by(&mut live);
    logger.folder.start("filter in/app.log --follow --format csv --select n").writes(r#"{"n":"6"}"#);
}

#[test]
fn a_half_written_compressed_copy_is_known_and_gives_the_unread_rest() {
    let mut logger = Logger::new("");
    let job = "filter in --follow --format csv --select n --state state";
    let mut live = logger.write(3000).folder.start(job);
    logger.is_read_by(&mut live);
    live.signal("TERM").outcome();
    let half = "mv in/app.log in/app.log.1; gzip < in/app.log.1 > whole; head -c 3000 whole > in/app.log.1.gz";
    logger.write(5).folder.run(&format!("{half}; echo n,text > in/app.log")).gives(0, "");
    let mut live = logger.write(1).folder.start(job);
    logger.is_read_by(&mut live);
    logger.folder.run("rm in/app.log.1; sleep 0.1; tail -c +3001 whole >> in/app.log.1.gz; sleep 0.1").gives(0, "");
    logger.write(1).is_read_by(&mut live);
    live.signal("TERM").outcome().gives(2, "");
}

#[test]
fn a_compressed_file_is_read_as_it_arrives() {
    let folder = Folder::with(&[("rows", &(0..9000).map(|n| format!("{n}\n")).collect::<String>())]);
    let zstd = zstd::encode_all(folder.read("rows").as_bytes(), 1).unwrap();
    std::fs::write(folder.path("zst"), zstd).unwrap();
    for kind in ["gz", "zst"] {
        folder.run(&format!("gzip < rows > gz; mkdir in.{kind}; split -b 2500 {kind} {kind}.")).gives(0, "");
        let mut live = folder.start(&format!("filter in.{kind} --follow --format json"));
        folder
            .run(&format!("for piece in {kind}.*; do cat $piece >> in.{kind}/a.{kind}; sleep 0.02; done"))
            .gives(0, "");
        (0..9000).for_each(|n| _ = live.writes(&n.to_string()));
    }
}

#[test]
fn a_damaged_compressed_file_costs_only_its_remainder() {
    let folder = Folder::with(&[]);
    folder
        .run("mkdir in; { echo '{\"n\":1}' | gzip; echo 'no gzip at all'; } > in/1.gz; echo '{}' > in/2")
        .gives(0, "");
    folder.start("filter in --follow").writes(r#"{"n":1}"#).writes("{}").says("the rest of the file is passed over");
}

#[test]
fn a_copy_that_lacks_the_last_rows_read_gives_none_again() {
    let mut logger = Logger::new("");
    let job = "filter in --follow --format csv --select n --state state";
    let mut live = logger.write(50).folder.start(job);
    logger.is_read_by(&mut live);
    logger.folder.run("cp in/app.log in/app.log.1").gives(0, "");
    logger.write(5).is_read_by(&mut live);
    logger.folder.run("echo n,text > in/app.log; sleep 0.1; gzip in/app.log.1").gives(0, "");
    logger.write(1).is_read_by(&mut live);
    live.signal("TERM").outcome().gives(2, "");
    let mut live = logger.write(1).folder.start(job);
    logger.is_read_by(&mut live);
}

#[test]
fn files_that_only_hold_the_same_are_each_read() {
    let folder = Folder::with(&[]);
    folder.run("mkdir in").gives(0, "");
    let mut live = folder.start("filter in --follow");
    let steps = [
        "> poll-1.json",
        "> poll-2.json; rm poll-1.json",
        "> poll-3.json",
        "> log",
        "> .new; mv log log.1; mv .new log",
    ];
    for step in steps {
        folder.run(&format!("cd in; echo '{{}}' {step}")).gives(0, "");
        live.writes("{}");
    }
    folder.run("cd in; ln -s log current; ln log again; echo x > log.2.xz").gives(0, "");
    live.says("log.2.xz has a compression that docjoin does not read");
    folder.append("in/log", "{\"n\":1}\n");
    live.writes(r#"{"n":1}"#).signal("TERM").outcome().gives(2, "");
}
