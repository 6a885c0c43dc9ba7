//! `--follow` on a file and on a folder.

use crate::harness::{Folder, Live};
use std::fs;

#[test]
fn a_half_written_line_waits_for_its_end() {
    for (name, start, rest) in
        [("feed.csv", "a,b\n1,2\n3,4", "5\n"), ("feed.ndjson", "{\"b\":\"2\"}\n{\"b\":\"4", "5\"}\n")]
    {
        let folder = Folder::with(&[(name, start)]);
        let mut live = folder.start(&format!("filter {name} --follow --select b"));
        live.writes(r#"{"b":"2"}"#);
        // Long enough for the input to count as quiet.
        std::thread::sleep(std::time::Duration::from_millis(100));
        folder.append(name, rest);
        live.writes(r#"{"b":"45"}"#).signal("TERM").outcome().gives(2, "");
    }
}

#[test]
fn files_that_grow_side_by_side_keep_their_own_headers_envelopes_and_lines() {
    let folder = Folder::with(&[]);
    let job = "filter 'in.*' --follow --select n --state state --rejects bad";
    let append = |pieces: [&str; 4]| {
        ["in.a.csv", "in.b.csv", "in.json", "in.xml"].iter().zip(pieces).for_each(|it| folder.append(it.0, it.1))
    };
    let expect = |live: &mut Live, values: [&str; 4]| {
        let mut rows = values.map(|_| live.row());
        rows.sort();
        assert_eq!(rows, values.map(|n| format!(r#"{{"n":"{n}"}}"#)));
    };
    append(["n,x\n1,0\n1", "x;n\n0;2\n0;2", "{\"n\":\"3\"}\n{\"n\":\"3", "<a>\n<b><n>4</n></b>\n<b><n>4"]);
    let mut live = folder.start(job);
    expect(&mut live, ["1", "2", "3", "4"]);
    append(["1,0\n1", "2\n0;2", "3\"}\n{\"n\":\"3", "4</n></b>\n<b><n>4"]);
    expect(&mut live, ["11", "22", "33", "44"]);
    live.signal("TERM").outcome().gives(2, "");
    append(["5,0\n", "6\n", "7\"}\n}\n", "8</n></b>\n"]);
    let mut live = folder.start(job);
    expect(&mut live, ["15", "26", "37", "48"]);
    live.says("in.json:4: ");
}

#[test]
fn delivered_files_that_all_lack_their_last_line_end_are_whole_once_a_newer_one_has_come() {
    let folder = Folder::with(&[("1.csv", "n\n1\n2"), ("2.csv", "n\n3"), ("3.csv", "n\n4\n5")]);
    let mut live = folder.start("filter '*.csv' --follow");
    let mut rows = [(); 4].map(|()| live.row());
    rows.sort();
    assert_eq!(rows, [1, 2, 3, 4].map(|n| format!(r#"{{"n":"{n}"}}"#)));
}

#[test]
fn a_row_whose_writer_has_paused_waits_though_a_newer_file_has_come() {
    let folder = Folder::with(&[("in.1.csv", "n\n1\n2"), ("in.2.json", "{\"n\":")]);
    folder.append("in.3.csv", "n\n3\n");
    let mut live = folder.start("filter 'in.*' --follow --select n");
    // By then the older file has rested as long.
    live.writes(r#"{"n":"1"}"#).writes(r#"{"n":"3"}"#).says("cut short");
    folder.append("in.1.csv", "5\n");
    live.writes(r#"{"n":"25"}"#);
}

#[test]
fn a_grown_file_that_is_rotated_in_mid_row_gives_that_row_only_whole() {
    let folder = Folder::with(&[("feed.csv", "n\n1\n")]);
    let mut live = folder.start("filter feed.csv --follow --rejects bad");
    live.writes(r#"{"n":"1"}"#);
    folder
        .run("sleep 1.1; printf '2\\n3' >> feed.csv; mv feed.csv feed.csv.1; printf 'n\\n4\\n' > feed.csv")
        .gives(0, "");
    live.writes(r#"{"n":"2"}"#).writes(r#"{"n":"4"}"#).says("feed.csv.1:4: the row has no line end");
    folder.append("feed.csv.1", "5\n");
    live.writes(r#"{"n":"35"}"#).signal("TERM").outcome();
    assert_eq!(folder.values("bad")[0]["raw"], "3");
}

#[test]
fn rotation_loses_nothing_that_the_old_file_still_gets() {
    let folder = Folder::with(&[("feed.csv", "n\n1\n")]);
    let mut live = folder.start("filter feed.csv --follow");
    live.writes(r#"{"n":"1"}"#);
    fs::rename(folder.path("feed.csv"), folder.path("feed.csv.1")).unwrap();
    folder.append("feed.csv", "");
    folder.append("feed.csv.1", "2\n3");
    live.writes(r#"{"n":"2"}"#);
    folder.append("feed.csv", "m\n4\n");
    live.writes(r#"{"n":"3"}"#).writes(r#"{"m":"4"}"#);
}

#[test]
fn a_file_that_is_written_anew_is_read_from_its_start() {
    let folder = Folder::with(&[("feed.ndjson", "{\"n\":1}\n{\"n\":2}\n")]);
    let mut live = folder.start("filter feed.ndjson --follow");
    live.writes(r#"{"n":1}"#).writes(r#"{"n":2}"#);
    fs::write(folder.path("feed.ndjson"), "{\"n\":3}\n").unwrap();
    live.writes(r#"{"n":3}"#).says("truncated");
    // Longer than before, so its size does not tell.
    fs::write(folder.path("feed.ndjson"), "{\"n\":4}\n{\"n\":5}\n").unwrap();
    live.writes(r#"{"n":4}"#).writes(r#"{"n":5}"#);
}

#[test]
fn a_file_that_is_not_there_yet_is_waited_for() {
    let folder = Folder::with(&[]);
    let mut live = folder.start("filter feed.xml --follow --select n");
    live.says("feed.xml is not there yet");
    folder.append("feed.xml", "<rows><row><n>1</n></row>");
    live.writes(r#"{"n":"1"}"#);
}

#[test]
fn a_folder_gives_each_new_file_once_whatever_its_name_becomes() {
    let folder = Folder::with(&[]);
    folder.run("mkdir in; echo '{\"n\":1}' > in/m.json; echo '{\"n\":2}' | gzip > in/n.json.gz").gives(0, "");
    let job = "filter in --follow --select n --state state";
    let mut live = folder.start(job);
    live.writes(r#"{"n":1}"#).writes(r#"{"n":2}"#);
    folder.run("mv in/m.json in/z.json; echo '{\"n\":3}' > in/a.tmp; mv in/a.tmp in/a.json").gives(0, "");
    live.writes(r#"{"n":3}"#);
    folder.append("in/z.json", "{\"n\":0}\n");
    live.writes(r#"{"n":0}"#);
    live.signal("TERM").outcome().gives(2, "");
    folder.append("in/a.json", "{\"n\":4}\n");
    folder.append("in/b.csv", "n\n5\n");
    folder.start(job).writes(r#"{"n":4}"#).writes(r#"{"n":"5"}"#);
}

#[test]
fn a_restart_finds_the_file_that_was_copied_and_cut_or_compressed_meanwhile() {
    let job = "filter feed --follow --state state";
    for rotate in ["cp feed feed.1; : > feed", "mv feed feed.1; gzip feed.1"] {
        let folder = Folder::with(&[("feed", "{\"n\":1}\n")]);
        folder.start(job).writes(r#"{"n":1}"#).signal("TERM").outcome();
        folder.run(&format!("echo '{{\"n\":2}}' >> feed; {rotate}; echo '{{\"n\":3}}' >> feed")).gives(0, "");
        folder.start(job).writes(r#"{"n":2}"#).writes(r#"{"n":3}"#).signal("TERM").outcome().gives(2, "");
        folder.run("rm feed*; echo '{\"n\":4}' > feed").gives(0, "");
        folder.run(&format!("docjoin {job}")).gives(2, "").says("feed has changed since the checkpoint");
    }
}

#[test]
fn a_file_that_came_and_went_between_two_runs_is_read() {
    let (folder, job) = (Folder::with(&[]), "filter feed --follow --state state");
    let mut live = folder.start(job);
    live.says("not there yet");
    live.signal("TERM").outcome();
    folder.run("sleep 0.05; echo '{}' > feed; mv feed feed.1").gives(0, "");
    folder.start(job).writes("{}");
}

#[test]
fn a_file_that_ends_too_soon_is_a_reject_and_the_next_is_read() {
    let folder = Folder::with(&[]);
    folder
        .run("mkdir in; printf '<a><b><n>1</n></b><b><n>2' > in/1.xml; echo '<a><b><n>3</n></b></a>' > in/2.xml")
        .gives(0, "");
    let mut live = folder.start("filter in --follow --select n --rejects bad");
    live.writes(r#"{"n":"1"}"#).writes(r#"{"n":"3"}"#).says("in/1.xml:1: the input is cut short");
    // It is not lost if its writer was only slow.
    folder.append("in/1.xml", "</n></b></a>");
    live.writes(r#"{"n":"2"}"#).signal("TERM").outcome();
    assert_eq!(folder.values("bad")[0]["raw"], "<b><n>2");
}

#[test]
fn idle_lets_a_quiet_file_close_its_windows() {
    let folder = Folder::with(&[("feed.ndjson", "{\"t\":100}\n")]);
    let script = "CREATE STREAM s WITH (source = 'feed.ndjson', follow = true, time = 't', lateness = '0s', idle = '10ms'); \
        SELECT COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 50 MILLISECONDS)";
    folder.start(&format!("run -e \"{script}\"")).writes(r#"{"n":1}"#);
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let folder = Folder::with(&[("a", "{}"), ("b", "{}")]);
    folder.run("docjoin filter a b --follow").gives(2, "").says("a glob in quotes");
    folder.run("docjoin filter --follow < a").gives(2, "").says("needs the file's name");
    folder.run("docjoin filter a --follow -o a").gives(2, "").says("would overwrite the input");
    folder.run("mkdir in; docjoin filter in --follow -o in/rows").gives(2, "").says("is read back");
}

#[test]
fn a_stopped_job_with_no_rows_leaves_none_of_an_earlier_job() {
    let folder = Folder::with(&[("a.json", "{\"n\":1}\nbroken\n"), ("rows.csv", "n\n7\n")]);
    let mut live = folder.start("filter a.json --follow --keep 'n > 1' --select n -o rows.csv --rejects rejects");
    crate::eventually(|| std::fs::read(folder.path("rejects")).is_ok_and(|rejects| !rejects.is_empty()));
    live.signal("TERM").outcome();
    assert_eq!(folder.read("rows.csv").trim_end(), "n");
}
