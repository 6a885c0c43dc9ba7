//! A spec is saved, loaded and run.

use crate::{text, written};
use docjoin::{ErrorKind, Input, JobBuilder, Spec};
use serde_json::{Value, json};

fn reloaded(spec: &Spec) -> Spec {
    serde_json::from_str(&serde_json::to_string(spec).unwrap()).unwrap()
}

#[test]
fn a_loaded_spec_gives_the_same_rows() {
    let join = JobBuilder::join(Input::path("samples/events.bson"), Input::path("samples/visitors.ndjson"));
    let join = join.on("Target.Work=Profile.Work").select("upper(right.Profile.Name) AS name");
    for spec in [join.spec().unwrap(), JobBuilder::sql_file("samples/audience.sql").spec().unwrap()] {
        assert_eq!(reloaded(&spec), spec);
        let rows = written(JobBuilder::from_spec(reloaded(&spec)).threads(1).build());
        assert!(!rows.is_empty());
        assert_eq!(rows, written(JobBuilder::from_spec(spec).build()));
    }
}

#[test]
fn a_reader_must_be_given_again() {
    let spec = reloaded(&JobBuilder::filter(text("a.json", "{}").keep("k > 1")).spec().unwrap());
    let error = JobBuilder::from_spec(spec.clone()).build().unwrap_err();
    assert!(error.kind() == &ErrorKind::Input && error.to_string().contains(".source(\"input\""), "{error}");
    let again = |name, input| JobBuilder::from_spec(spec.clone()).source(name, input).build();
    assert_eq!(written(again("input", text("b.json", r#"{"k":1} {"k":2}"#))), r#"{"k":2}"#);
    assert!(again("inptu", text("b.json", "")).unwrap_err().to_string().contains("did you mean input?"));
    assert!(again("input", text("b.json", "").keep("k")).is_err());
}

#[test]
fn credentials_are_never_saved_or_shown_and_can_be_given_again() {
    let [topic, collection, store] = ["mqtt://me:sesame@a/b", "mongodb://me:sesame@a/b.c", "postgres://me:sesame@a/b"];
    let script = "CREATE TABLE t AS SELECT k FROM s; SELECT k FROM s";
    let job = JobBuilder::sql(script).source("s", Input::path(topic).time("t")).output(collection).warehouse(store);
    let spec = job.clone().spec().unwrap();
    let shown =
        format!("{job:?} {spec:?} {:?} {}", job.clone().build().unwrap(), serde_json::to_string(&spec).unwrap());
    assert!(!shown.contains("sesame"), "{shown}");

    assert!(reloaded(&spec) != spec);
    let again = JobBuilder::from_spec(reloaded(&spec)).credentials(topic).credentials(collection).credentials(store);
    assert_eq!(again.clone().spec().unwrap(), spec);
    let error = again.credentials("mqtt://me:sesame@other/b").spec().unwrap_err();
    assert!(error.to_string().ends_with("at mqtt://other/b"), "{error}");
}

#[test]
fn a_spec_of_another_version_or_that_was_edited_is_refused() {
    let saved = serde_json::to_value(JobBuilder::filter(Input::path("a")).spec().unwrap()).unwrap();
    for (place, value, why) in [
        ("/docjoin", json!("99.0.0"), "saved by docjoin 99.0.0"),
        ("/job/dataflow/steps/0/edges", json!([]), "has changed since it was saved"),
        ("/job", Value::Null, "has changed since it was saved"),
    ] {
        let mut edited = saved.clone();
        *edited.pointer_mut(place).unwrap() = value;
        let error = serde_json::from_value::<Spec>(edited).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    let mut sorted = saved;
    sorted.sort_all_objects();
    assert!(serde_json::from_value::<Spec>(sorted).is_ok());
}
