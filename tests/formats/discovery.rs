//! Which level is the records, where the job's paths resolve at more than one.

use crate::harness::{Live, filter, program};

const ID: [&str; 2] = ["--select", "id"];
const ITEMS: &str = r#"{"id":"a"} {"id":"b"}"#;
const ORDER: &str = r#"{"id":"o","time":5,"total":3,"items":[{"id":"a","n":1},{"id":"b","n":2}]}"#;

#[test]
fn an_input_that_is_one_envelope_gives_its_list() {
    for text in [
        r#"{"id":"feed","source":"x","vehicles":[{"id":"a","v":1},{"id":"b","v":2}]}"#,
        r#"{"meta":{"id":"feed"},"vehicles":[{"id":"a"},{"id":"b"}]}"#,
        "<reply><list id='all'><v id='a'/><v id='b'/></list></reply><!-- end -->",
    ] {
        filter("in", text, &ID).gives(0, ITEMS).says("the records are");
    }
}

#[test]
fn feeds_and_polls_give_their_entries_even_one_after_another() {
    for text in [
        "<feed><id>f</id><entry><id>a</id></entry></feed><feed><id>f</id><entry><id>b</id></entry></feed>",
        r#"{"time":1,"id":"p","v":[{"id":"a","time":0}]} {"time":2,"id":"p","v":[{"id":"b","time":1}]}"#,
    ] {
        filter("in", text, &ID).gives(0, ITEMS).says("though the paths also resolve at the top level");
    }
}

#[test]
fn orders_stay_orders() {
    let xml = "<order id='o'><item id='a'/><item id='b'/></order>";
    for text in
        [format!("{ORDER}\n{ORDER}\n"), format!("[{ORDER},{ORDER}]"), xml.repeat(2), format!("<all>{xml}{xml}</all>")]
    {
        filter("in", text, &ID).gives(0, r#"{"id":"o"} {"id":"o"}"#).says("though the paths also resolve at");
    }
    Live::start(&ID).send(format!("{ORDER}\n")).expect(r#"{"id":"o"}"#);
    let folder = tempfile::tempdir().unwrap();
    ["1.json", "2.json"].iter().for_each(|name| std::fs::write(folder.path().join(name), ORDER).unwrap());
    assert_eq!(program().arg(folder.path()).args(ID).output().unwrap().stdout, b"{\"id\":\"o\"}\n{\"id\":\"o\"}\n");
}

#[test]
fn a_document_that_holds_its_own_history_is_no_poll() {
    for rest in [r#""level":3"#, r#""place":{"lat":1,"lon":2}"#] {
        let history = vec![format!(r#"{{"id":"a","time":1,{rest}}}"#); 30].join(",");
        let line = format!(r#"{{"id":"o","time":5,{rest},"history":[{history}]}}"#) + "\n";
        filter("in", line.repeat(2), &ID).gives(0, r#"{"id":"o"} {"id":"o"}"#).says("also resolve at history");
    }
}

#[test]
fn the_jobs_other_paths_settle_a_tie() {
    let select = |text: &str, fields| filter("in", text, &["--require", "id", "--select", fields]);
    select(ORDER, "total").gives(0, r#"{"total":3}"#);
    select(&ORDER.repeat(2), "n").gives(0, r#"{"n":1} {"n":2} {"n":1} {"n":2}"#);
    select(&ORDER.repeat(2), "$parent.total").gives(0, &[r#"{"total":3}"#; 4].join(" "));
}
