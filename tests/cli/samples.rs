//! The samples tell the same story in every format.

use crate::harness::{FAIR, Folder, assert_fits};

const FORMATS: [&str; 3] = ["xml", "ndjson", "bson"];
const PAIRS: [(u8, u8); 7] = [(1, 1), (4, 4), (6, 6), (7, 6), (7, 7), (8, 6), (9, 8)];

#[track_caller]
fn assert_story(folder: &Folder, command: &str) {
    let rows = PAIRS.map(|(event, visitor)| format!(r#"{{"e":"event-{event}","v":"visitor-{visitor}"}}"#));
    folder.run(&format!("{command} {FAIR} --select 'left.Id AS e, right.Id AS v' | sort")).gives(0, &rows.join(" "));
}

#[test]
fn any_two_formats_give_the_same_rows() {
    let folder = Folder::with(&[]);
    for (left, right) in FORMATS.into_iter().flat_map(|left| FORMATS.map(|right| (left, right))) {
        assert_story(&folder, &format!("docjoin join samples/events.{left} samples/visitors.{right}"));
    }
}

#[test]
fn so_do_pipes_and_conversions() {
    let folder = Folder::with(&[]);
    for format in FORMATS {
        let [events, visitors] =
            ["events.xml", "visitors.bson"].map(|name| format!("docjoin filter samples/{name} --to {format}"));
        assert_story(&folder, &format!("{visitors} | docjoin join <({events}) -"));
    }
}

#[test]
fn so_does_one_mixed_stream() {
    let folder = Folder::with(&[]);
    let by_content = "--left-keep 'Title IS NOT NULL' --right-keep 'Profile IS NOT NULL'";
    assert_story(&folder, &format!("cat samples/{{visitors,events}}.ndjson | docjoin join - - {by_content}"));
    assert_story(
        &folder,
        "cat samples/{events,visitors}.xml | docjoin join - - --left-record Event --right-record Visitor",
    );
}

#[test]
fn they_fit_their_schemas_and_not_each_others() {
    let folder = Folder::with(&[]);
    for (kind, other, count) in [("event", "visitor", 10), ("visitor", "event", 8)] {
        for format in FORMATS {
            let filter = format!("docjoin filter samples/{kind}s.{format}");
            folder.run(&format!("{filter} --schema schemas/{other}.schema.json")).gives(0, "");
            folder.run(&format!("{filter} --schema schemas/{kind}.schema.json -o kept")).gives(0, "");
            let kept = folder.values("kept");
            assert_eq!(kept.len(), count);
            kept.iter().for_each(|document| assert_fits(kind, document));
        }
    }
}
