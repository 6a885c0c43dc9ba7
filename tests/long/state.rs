//! What `--state` refuses, survives and promises.

use crate::eventually;
use crate::harness::Folder;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const FOLLOW: &str = "filter feed --follow --dedup-key n -o rows --state state";
const JOIN: &str = "docjoin join left right --on k -o rows --state state";
const ROW: &str = "{\"left\":{\"k\":1},\"right\":{\"k\":1}}\n";

fn joined() -> Folder {
    let folder = Folder::with(&[("left", "{\"k\":1}\n"), ("right", "{\"k\":1}\n")]);
    folder.run(JOIN).gives(0, "").says_nothing();
    folder
}

/// Stops the job once its rows are these numbers'.
fn follow_until(folder: &Folder, numbers: &[u32]) -> String {
    let mut live = folder.start(FOLLOW);
    let before = folder.checkpoints().last().copied();
    folder.comes_to_hold("rows", &lines(numbers));
    eventually(|| folder.checkpoints().last().copied() > before);
    folder.comes_to_hold("rows", &lines(numbers));
    live.signal("TERM").outcome().stderr
}

fn lines(numbers: &[u32]) -> String {
    numbers.iter().map(|number| format!("{{\"n\":{number}}}\n")).collect()
}

#[test]
fn a_finished_job_is_not_run_again_and_its_state_is_private() {
    let folder = joined();
    folder.run(&format!("{JOIN} --threads 1 --memory 1MiB")).gives(0, "").says("had read all its input");
    assert_eq!(folder.read("rows"), ROW);
    assert_eq!(folder.listing(), ["left", "right", "rows", "state"]);
    let files = folder.path("state").read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert!(files.chain([folder.path("state")]).all(|path| path.metadata().unwrap().permissions().mode() & 0o77 == 0));
}

#[test]
fn what_does_not_fit_is_refused_and_the_output_is_untouched() {
    let refusals = [
        ("true", " --type left", "--type was inner, and is now left"),
        ("echo '{\"k\":2}' >> left", "", "the input left has changed"),
        ("echo '{\"k\":3}' > right", "", "the input right has changed"),
        ("touch state/notes.txt", "", "a folder of its own"),
        (
            "for f in state/checkpoint-*; do printf '\\x63' | dd of=$f bs=1 seek=8 conv=notrunc status=none; done",
            "",
            "format 99, which is newer",
        ),
        (
            concat!("cp '", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-unreleased/checkpoint-1' state"),
            "",
            "a state format that was never released",
        ),
        ("truncate -s -1 state/checkpoint-*", "", "every checkpoint in --state state is damaged"),
    ];
    for (change, flags, words) in refusals {
        let folder = joined();
        folder.run(&format!("{change}; {JOIN}{flags}")).gives(2, "").says(words);
        assert_eq!(folder.read("rows"), ROW);
        assert_eq!(folder.listing(), ["left", "right", "rows", "state"]);
    }
    joined().run(&format!("echo other > rows; {JOIN}")).gives(2, "").says("rows is gone or has changed");
}

#[test]
fn a_newer_version_of_one_section_is_called_newer_and_not_passed_over() {
    let folder = joined();
    let (path, checkpoints) = (folder.path("state/checkpoint-1"), folder.checkpoints());
    let mut bytes = fs::read(&path).unwrap();
    let (section, tail) = (b"sink/0\xa3\x67version", bytes.len() - 16);
    let version = memchr::memmem::find(&bytes, section).unwrap() + section.len();
    bytes[version] += 1;
    // So little state lies wholly in the manifest, between the head and the tail.
    let hash = xxhash_rust::xxh3::xxh3_64(&bytes[16..tail]);
    bytes[tail + 8..].copy_from_slice(&hash.to_le_bytes());
    fs::write(&path, &bytes).unwrap();
    let refusal = folder.run(JOIN);
    refusal.gives(2, "").says("version 2 of the section sink/0, which is newer");
    assert!(!refusal.stderr.contains("torn"), "{}", refusal.stderr);
    assert_eq!((folder.read("rows"), folder.checkpoints(), fs::read(&path).unwrap()), (ROW.into(), checkpoints, bytes));
}

#[test]
fn a_job_s_folder_can_be_copied_and_the_original_is_left_alone() {
    let folder = joined();
    folder
        .run(&format!("mkdir copy; cp -a left right rows state copy; cd copy; {JOIN}"))
        .says("had read all its input");
    folder.run(&format!("cd copy; echo other > rows; {JOIN}")).gives(2, "").says("rows is gone or has changed");
    assert_eq!(folder.read("rows"), ROW);
}

#[test]
fn a_script_is_the_same_job_whatever_its_comments() {
    let folder = Folder::with(&[("feed", "{\"n\":1}\n")]);
    let run = |select: &str| {
        folder
            .run(&format!("docjoin run --state state -o rows -e \"CREATE STREAM s WITH (source = 'feed'); {select}\""))
    };
    run("SELECT 'http://a?b' FROM s").gives(0, "");
    run("SELECT   'http://a?b' /* a link */ FROM s").gives(0, "").says("had read all its input");
    run("SELECT 'http://a?c' FROM s").gives(2, "").says("SELECT was");
}

#[test]
fn a_second_process_is_refused() {
    let folder = Folder::with(&[("feed", &lines(&[1]))]);
    let _first = folder.start(FOLLOW);
    folder.comes_to_hold("rows", &lines(&[1]));
    folder.run(&format!("docjoin {FOLLOW}")).gives(2, "").says("another docjoin is running");
    folder.append("feed", &lines(&[2]));
    folder.comes_to_hold("rows", &lines(&[1, 2]));
}

#[test]
fn a_torn_or_damaged_checkpoint_falls_back_to_the_one_before() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[20] ^= 1,
        |bytes| *bytes.iter_mut().nth_back(20).unwrap() ^= 1,
    ];
    for damage in damages {
        let folder = Folder::with(&[("feed", &lines(&[1, 2]))]);
        follow_until(&folder, &[1, 2]);
        folder.append("feed", &lines(&[1, 3]));
        follow_until(&folder, &[1, 2, 3]);
        let latest = folder.path(&format!("state/checkpoint-{}", folder.checkpoints().last().unwrap()));
        let mut bytes = fs::read(&latest).unwrap();
        damage(&mut bytes);
        fs::write(&latest, bytes).unwrap();
        folder.append("feed", &lines(&[3, 2, 4]));
        assert!(follow_until(&folder, &[1, 2, 3, 4]).contains("torn or damaged"));
    }
}

/// A limit on the size of files stands in for a full disk.
#[test]
fn a_full_disk_stops_the_job_and_loses_nothing() {
    let folder = Folder::with(&[]);
    folder.run("docjoin generate events -n 2000 -o events.ndjson; docjoin generate visitors -n 3000 --messages 2000 -o visitors.ndjson").gives(0, "");
    let sql =
        "CREATE STREAM v WITH (source = 'visitors.ndjson'); SELECT Id, MAX(Device.Note) AS note FROM v GROUP BY Id";
    let jobs = [
        (
            "join events.ndjson visitors.ndjson --on Message=Heard --checkpoint-every 0s".into(),
            "cannot write a checkpoint",
        ),
        (
            "join events.ndjson visitors.ndjson --on Message=Heard --memory 50KB".into(),
            "cannot keep state beyond --memory",
        ),
        (format!("run -e \"{sql}\" --memory 50KB"), "cannot keep state beyond --memory"),
        ("filter visitors.ndjson --checkpoint-every 0s".into(), "cannot write the rows"),
    ];
    for (job, words) in jobs {
        let job = format!("docjoin {job} --block-size 16KB --state state -o rows");
        folder.run(&format!("{job} && sort rows > expected && rm -r rows state")).gives(0, "");
        folder.run(&format!("trap '' XFSZ; ulimit -f 200; {job}")).gives(2, "").says(words).says("File too large");
        assert!(!folder.path("rows").exists());
        folder.run(&format!("{job} && sort rows | cmp - expected && rm -r rows state")).gives(0, "").says("resuming");
    }
}

#[test]
fn a_checkpoint_writes_only_what_is_new_and_old_files_go() {
    let folder = Folder::with(&[]);
    let many: Vec<u32> = (0..40_000).collect();
    folder.append("feed", &lines(&many));
    follow_until(&folder, &many);
    let size = |number: &u64| folder.path(&format!("state/checkpoint-{number}")).metadata().unwrap().len();
    let whole_bytes = size(folder.checkpoints().last().unwrap());
    for last in 40_000..40_004 {
        folder.append("feed", &lines(&[5, last]));
        follow_until(&folder, &(0..=last).collect::<Vec<_>>());
        assert!(size(folder.checkpoints().last().unwrap()) < whole_bytes / 8);
    }
    // Of the eight since, only those stay that are the last two or hold a shard's latest chunk.
    assert!(folder.checkpoints().len() <= 6 && folder.checkpoints().iter().map(size).sum::<u64>() < 2 * whole_bytes);
}

#[test]
fn a_pipe_and_stdout_say_what_they_promise_and_a_pipes_rows_stay() {
    let folder = Folder::with(&[]);
    let job = "filter --dedup-key n --state state -o rows.xml";
    let row = |number: u32| format!("<row><n>{number}</n></row>");
    let has = |number: u32| {
        eventually(|| fs::read_to_string(folder.path("rows.xml")).is_ok_and(|text| text.contains(&row(number))))
    };
    let mut live = folder.start(job);
    live.send(r#"{"n":1}"#).says("stdin cannot be read again, so at most once");
    has(1);
    live.signal("TERM").outcome();
    let mut live = folder.start(job);
    live.send(r#"{"n":1}"#).send(r#"{"n":2}"#);
    has(2);
    live.kill();
    folder
        .run(&format!("echo '{{\"n\":1}} {{\"n\":3}}' | docjoin {job} && docjoin filter rows.xml"))
        .gives(0, r#"{"n":"1"} {"n":"2"} {"n":"3"}"#);
    folder.run(&format!("echo '{{\"n\":4}}' | docjoin {job}")).gives(2, "").says("stdin had ended");
    folder.run("docjoin filter rows.xml --state other").says("stdout gets each row at least once");
}

#[test]
fn timeout_stops_a_job_with_a_checkpoint_though_it_signals_twice() {
    for _ in 0..8 {
        let folder = Folder::with(&[("feed", &lines(&[1]))]);
        let mut live = folder.spawn(&format!("timeout 600 docjoin {FOLLOW} --checkpoint-every 1h"));
        folder.comes_to_hold("rows", &lines(&[1]));
        live.signal("TERM").outcome().says("interrupted");
        assert_eq!(folder.checkpoints(), [0, 1]);
    }
}

#[test]
fn each_job_draws_a_hash_key_and_keeps_it() {
    let key = |folder: &Folder| {
        let bytes =
            fs::read(folder.path(&format!("state/checkpoint-{}", folder.checkpoints().last().unwrap()))).unwrap();
        // In CBOR, 0x50 starts a string of 16 bytes.
        let at = bytes.windows(9).position(|name| name == b"hash_key\x50").unwrap();
        bytes[at + 9..][..16].to_vec()
    };
    let (folder, other) = (joined(), joined());
    let first = key(&folder);
    folder.run(JOIN).gives(0, "");
    assert!(first == key(&folder) && first != key(&other));
}
