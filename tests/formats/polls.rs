//! Inputs made of a service's replies, of which some are empty, cut off or errors.

use crate::harness::{Live, Outcome, filter, gzip, in_folder, program};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

const PAGE: &str = "<!DOCTYPE html>\n<html>\n<head><title>502</title><script>\n{\"id\":\"page\"}\n</script></head>\n\
    <body><p>a,b<p>Bad Gateway<br></body>\n</html>\n";
const ERRORS: [&str; 5] =
    [PAGE, "<html><head/><body><id>page</id></body></html>", "502 Bad Gateway\n", r#"{"error":{"code":429}}"#, ""];
const ID: [&str; 2] = ["--select", "id"];

fn json(ids: &[u8]) -> String {
    let records: Vec<_> = ids.iter().map(|id| serde_json::json!({"id": id.to_string()})).collect();
    format!("{:#}\n", serde_json::json!({"now": 1, "stations": records}))
}

fn xml(ids: &[u8]) -> String {
    let records: String = ids.iter().map(|id| format!("<s><id>{id}</id></s>\n")).collect();
    format!("<poll><now>1</now><stations>{records}</stations></poll>\n")
}

fn csv(ids: &[u8]) -> String {
    ids.iter().fold("id,n\n".into(), |text, id| format!("{text}{id},25\n"))
}

type Poll = fn(&[u8]) -> String;
const POLLS: [(&str, Poll); 3] = [("json", json), ("xml", xml), ("csv", csv)];

fn rows(ids: &[u8]) -> String {
    ids.iter().map(|id| format!(r#"{{"id":"{id}"}}"#)).collect::<Vec<_>>().join(" ")
}

/// Saves the polls in a folder, and reads it with `--rejects`.
fn read<B: AsRef<[u8]>>(extension: &str, polls: &[B], inputs: &[&str]) -> (Outcome, usize) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("polls")).unwrap();
    for (number, poll) in polls.iter().enumerate() {
        std::fs::write(folder.path().join(format!("polls/{number}{extension}")), poll).unwrap();
    }
    let outcome = in_folder(folder.path(), &[inputs, &ID, &["--rejects", "rejects"]].concat());
    (outcome, std::fs::read_to_string(folder.path().join("rejects")).unwrap_or_default().lines().count())
}

/// Up to the middle of its second record.
fn cut(poll: &str) -> String {
    poll[..poll.find('4').unwrap()].into()
}

#[test]
fn a_poll_that_is_cut_off_costs_only_its_remainder() {
    for (name, poll) in &POLLS[..2] {
        let [first, broken, last] = [poll(&[1, 2]), cut(&poll(&[3, 4])), poll(&[5, 6])];
        for (polls, ids) in [
            ([&first, &broken, &last], [1, 2, 3, 5, 6]),
            ([&broken, &first, &last], [3, 1, 2, 5, 6]),
            ([&first, &last, &broken], [1, 2, 5, 6, 3]),
        ] {
            for inputs in [&["polls"][..], &["polls/*", "--block-size", "64"], &["polls/0", "polls/1", "polls/2"]] {
                let (outcome, rejects) = read("", &polls, inputs);
                assert_eq!((outcome.gives(0, &rows(&ids)).status, rejects), (0, 1));
            }
            filter(&format!("in.{name}"), polls.map(String::as_str).concat(), &ID).gives(1, &rows(&ids));
        }
    }
}

#[test]
fn an_error_in_place_of_a_poll_costs_nothing_else() {
    for (name, poll) in POLLS {
        for error in ERRORS {
            let (error, [first, last]) = (error.to_string(), [poll(&[1, 2]), poll(&[5, 6])]);
            for polls in [[&error, &first, &last], [&first, &error, &last]] {
                for extension in [format!(".{name}"), String::new()] {
                    // With no name to go by, an object among XML or CSV is a JSON document.
                    if !extension.is_empty() || name == "json" || !error.starts_with('{') {
                        let (outcome, rejects) = read(&extension, &polls, &["polls"]);
                        assert!(outcome.gives(0, &rows(&[1, 2, 5, 6])).status == 0 && rejects <= 1, "{polls:?}");
                    }
                }
                if error == PAGE || name == "json" || (name == "xml" && error.starts_with('<')) {
                    assert_eq!(filter("in", polls.map(String::as_str).concat(), &ID).rows(), rows(&[1, 2, 5, 6]));
                }
            }
        }
    }
}

#[test]
fn an_error_object_among_bare_arrays_is_rejected() {
    let [first, last] = [r#"[{"id":"1"}]"#, r#"[{"id":"2"}]"#];
    for error in [r#"{"error":"rate limit"}"#, "{\n \"message\": \"slow down\",\n \"status\": 429\n}\n"] {
        for polls in [[error, first, last], [first, error, last], ["[]", error, &format!("{first}{last}")]] {
            let (outcome, rejects) = read(".json", &polls, &["polls"]);
            assert_eq!((outcome.gives(0, &rows(&[1, 2])).status, rejects), (0, 1));
            for options in [&ID[..], &[]] {
                filter("in", polls.join("\n"), options).gives(1, &rows(&[1, 2])).says("an error, where an array");
            }
        }
    }
    let (error, document) = (r#"{"error":"disk"}"#, r#"{"id":"2","error":"disk"}"#);
    filter("in", [first, document].join("\n"), &[]).gives(0, &format!("{} {document}", rows(&[1])));
    filter("in", [error, document, error].join("\n"), &[]).gives(0, &[error, document, error].join(" "));
    Live::start(&[]).send(error).expect(error);
}

#[test]
fn a_compressed_poll_that_is_cut_off_gives_only_its_whole_records() {
    for (_, poll) in POLLS {
        let whole = poll(&[3, 4]);
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        std::io::Write::write_all(&mut encoder, whole.as_bytes()).unwrap();
        // It is stored, after 15 bytes of headers. In CSV the cut leaves a row that looks whole.
        let broken =
            encoder.finish().unwrap()[..15 + whole.find('4').unwrap() + 3 - usize::from(poll(&[]).len() > 9)].to_vec();
        let polls =
            [gzip(poll(&[1, 2]).as_bytes()), broken.clone(), broken[..12].to_vec(), gzip(poll(&[5]).as_bytes())];
        let (outcome, rejects) = read(".gz", &polls, &["polls"]);
        assert_eq!((outcome.gives(0, &rows(&[1, 2, 3, 5])).status, rejects), (0, 2));
    }
}

#[test]
fn empty_first_polls_do_not_settle_where_the_records_are() {
    let feed = |ids: &[u8]| {
        let entries: String = ids.iter().map(|id| format!("<entry><id>{id}</id></entry>")).collect();
        format!("<feed><id>feed</id>{entries}</feed>\n")
    };
    let nullable = |ids: &[u8]| json(ids).replace("[]", "null");
    for poll in [json, xml, feed, nullable] {
        let polls = [poll(&[]), poll(&[]), poll(&[1, 2]), poll(&[]), poll(&[3])];
        read("", &polls, &["polls"]).0.gives(0, &rows(&[1, 2, 3]));
        filter("in", polls.concat(), &ID).gives(0, &rows(&[1, 2, 3]));
        let mut child =
            program().args(ID).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, mut messages) =
            (child.stdin.take().unwrap(), BufReader::new(child.stderr.as_mut().unwrap()).lines());
        std::io::Write::write_all(&mut stdin, polls[0].as_bytes()).unwrap();
        assert!(messages.next().unwrap().unwrap().contains("waiting for one that shows"));
        std::io::Write::write_all(&mut stdin, polls[2].as_bytes()).unwrap();
        drop(stdin);
        assert_eq!(child.wait_with_output().unwrap().stdout, b"{\"id\":\"1\"}\n{\"id\":\"2\"}\n");
    }
}

#[test]
fn documents_that_only_looked_like_empty_polls_are_all_read() {
    let (first, second) = (r#"{"tags":[]}"#, r#"{"id":"2","tags":[]}"#);
    read("", &[first, first, second], &["polls"]).0.gives(0, r#"{"id":null} {"id":null} {"id":"2"}"#);
    read("", &[first, "id,n\n1,2\n", first], &["polls"]).0.gives(0, r#"{"id":null} {"id":"1"} {"id":null}"#);
    Live::start(&ID).send(second).expect(r#"{"id":"2"}"#).send(first).expect(r#"{"id":null}"#);
}

#[test]
fn a_live_pipe_goes_on_with_the_poll_after_a_cut_or_an_error() {
    for (_, poll) in &POLLS[..2] {
        let mut live = Live::start(&ID);
        live.send(PAGE).send(poll(&[1, 2])).expect(&rows(&[1])).expect(&rows(&[2]));
        live.send(cut(&poll(&[3, 4]))).expect(&rows(&[3])).send(poll(&[5])).expect(&rows(&[5]));
    }
}

#[test]
fn a_followed_folder_goes_on_past_empty_and_broken_polls() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    save("1.json", &json(&[]));
    save("2.json", PAGE);
    let mut live = Live::start(&[folder.path().to_str().unwrap(), "--follow", "--select", "id"]);
    save("3.json", &cut(&json(&[3, 4])));
    live.expect(&rows(&[3]));
    save("4.json", &json(&[5]));
    live.expect(&rows(&[5]));
}

#[test]
fn xhtml_is_read_when_its_records_are_named() {
    let page = "<!DOCTYPE html><html><body><tr><id>1</id></tr></body></html>";
    filter("in", page, &["--record", "tr"]).gives(0, &rows(&[1]));
    filter("in", page, &["--record", "html", "--select", "body.tr.id"]).gives(0, &rows(&[1]));
    filter("in", page, &[]).gives(1, "").says("--record html");
}
