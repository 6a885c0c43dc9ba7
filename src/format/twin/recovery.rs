//! Spoils one record of an input, or cuts one poll of several off, and checks that exactly that is lost.

use super::properties::rounds;
use super::{Ending, Event, Format, Progress, Reading, RecordPath, Records, Scanner, read_cut, read_whole};
use crate::document::{Value, Want};
use crate::format::json;
use fastrand::Rng;
use serde_json::{Value as Json, json};

const LIMIT_BYTES: usize = 2000;

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// The `id` of each document, with a `!` for each reject. Checks that blocks of any size give the same.
fn read(format: Format, steps: &[&str], bytes: &[u8], random: &mut Rng) -> Vec<String> {
    let path = RecordPath {
        steps: steps.iter().map(|&step| step.into()).collect(),
        anchored: steps.len() > 1 || format == Format::Json,
    };
    let records = Records(Some(path).into_iter().filter(|_| !steps.is_empty()).collect());
    let (want, max_document_bytes) = (Want::WHOLE.clone(), LIMIT_BYTES);
    let reading = &Reading { format, records, want, max_document_bytes, by_shape: true, ..Reading::default() };
    let (scanner, mut guesses) = (&mut Scanner::default(), 0);
    let events = read_whole(scanner, reading, bytes).events;
    let guessed = read_cut(scanner, Progress::new(reading, bytes), Ending::More, Some(&mut guesses), random);
    super::assert_same(&events, &guessed, "in blocks", reading, bytes);
    let id = |event: &Event| match event {
        Event::Document { packed, .. } => {
            Some(json::write::tree(Value::unpack(packed).get(b"id")).to_string().replace('"', ""))
        }
        Event::Fault(_) => Some("!".into()),
        Event::Note(_) => None,
    };
    events.iter().filter_map(id).collect()
}

/// `write` gives an input with that many records, of which that one is spoilt, and the path to them.
fn costs_only_itself(format: Format, write: impl Fn(usize, usize, &mut Rng) -> (Vec<u8>, &'static [&'static str])) {
    for seed in 0..rounds(100) {
        let random = &mut Rng::with_seed(seed);
        let count = random.usize(4..9);
        let spoilt = random.usize(usize::from(format == Format::Csv) * 3..count);
        let (bytes, steps) = write(count, spoilt, random);
        let expected: Vec<String> =
            (0..count).map(|id| if id == spoilt { "!".into() } else { id.to_string() }).collect();
        assert_eq!(read(format, steps, &bytes, random), expected, "seed {seed}: {}", String::from_utf8_lossy(&bytes));
    }
}

/// A record with pieces that would pass for records, around a value `"X"`.
fn tree(id: usize, random: &mut Rng) -> Json {
    let piece = json!({"id": "piece", "kids": [{"id": "piece"}]});
    let [before, after] = [(); 2].map(|()| vec![piece.clone(); random.usize(..3)]);
    json!({"id": id, "kids": before, "x": "X", "more": after, "numbers": [1, 2]})
}

/// Compact, pretty, pretty with no indentation, or with each inner object on a line of its own.
fn spell(tree: &Json, style: u8) -> String {
    match style {
        0 => tree.to_string(),
        1 => format!("{tree:#}"),
        2 => format!("{tree:#}").lines().map(str::trim).collect::<Vec<_>>().join("\n"),
        _ => tree.to_string().replace("[{", "[\n{").replace("},{", "},\n{").replace("}]", "}\n]"),
    }
}

/// At the top level, in an array, or in an envelope.
fn enclose(records: &[String], gap: &str, depth: u8) -> (Vec<u8>, &'static [&'static str]) {
    match depth {
        0 => (records.join(gap).into(), &[]),
        1 => (format!("[{gap}{}{gap}]", records.join(&format!(",{gap}"))).into(), &[]),
        _ => (format!("{{\"id\":0,\"r\":[{}],\"b\":1}}", records.join(&format!(",{gap}"))).into(), &["r"]),
    }
}

#[test]
fn a_spoilt_json_record_costs_only_itself() {
    costs_only_itself(Format::Json, |count, spoilt, random| {
        let deep = format!("{}1{}", "[\n".repeat(300), "]".repeat(300));
        let many = format!("[\n{}1]", "{\"id\":\"piece\"},\n".repeat(LIMIT_BYTES / 4));
        let long = format!("\"{}\"", "{ [ \\\" ".repeat(LIMIT_BYTES));
        let (flaw, style) =
            (pick(random, &["oops", "01", "\"\\q\"", "[1,,2]", "", &deep, &many, &long]), random.u8(..5));
        let write = |id| {
            let text = spell(&tree(id, random), if style == 4 { random.u8(..4) } else { style });
            if id == spoilt { text.replace("\"X\"", flaw) } else { text }
        };
        let records: Vec<String> = (0..count).map(write).collect();
        enclose(&records, pick(random, &["\n", "\r\n", ""]), random.u8(..3))
    });
}

/// `text` with one of `marks` put in at any place inside it, or with one taken out.
fn with_each_slip(text: &str, marks: &str) -> Vec<String> {
    let stray =
        (1..text.len()).flat_map(|at| marks.chars().map(move |mark| format!("{}{mark}{}", &text[..at], &text[at..])));
    let missing =
        text.match_indices(|mark| marks.contains(mark)).map(|(at, _)| format!("{}{}", &text[..at], &text[at + 1..]));
    stray.chain(missing).collect()
}

#[test]
fn a_stray_or_missing_bracket_or_quote_costs_only_its_json_record() {
    let mut misread = Vec::new();
    for seed in 0..rounds(24) {
        let random = &mut Rng::with_seed(seed);
        let (style, depth, gap) = (seed as u8 % 4, (seed / 4 % 3) as u8, ["\n", ""][seed as usize / 12 % 2]);
        // There, a brace that starts a line is just what a cut and the next document would leave.
        if (style, depth) == (2, 0) {
            continue;
        }
        let mut records: Vec<String> = (0..3).map(|id| spell(&tree(id, random), style)).collect();
        let (spoilt, piece) = (random.usize(..3), json!({"id": "piece", "n": 12}));
        let members = [piece.clone(), json!([piece]), json!([piece, piece]), json!("X"), json!([[1], []])];
        let own = json!({"id": spoilt, "a": pick(random, &members), "b": pick(random, &members)});
        let expected: Vec<String> = (0..3).map(|id| if id == spoilt { "!".into() } else { id.to_string() }).collect();
        for slip in with_each_slip(&spell(&own, style), "{}[]\"") {
            if serde_json::from_str::<Json>(&slip).is_ok() {
                continue;
            }
            records[spoilt] = slip;
            let (bytes, steps) = enclose(&records, gap, depth);
            let mut found = read(Format::Json, steps, &bytes, random);
            // At the top level, it may be rejected line by line; and with the others that share its line.
            found.dedup_by(|id, before| depth == 0 && id == "!" && before == "!");
            let is_part = found.contains(&"!".into()) && found.iter().all(|id| expected.contains(id));
            if found != expected && !(depth == 0 && gap.is_empty() && is_part) {
                misread.push(format!("seed {seed}: {found:?} with {:?}", records[spoilt]));
            }
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn a_spoilt_xml_record_costs_only_itself() {
    costs_only_itself(Format::Xml, |count, spoilt, random| {
        let deep = format!("{}{}", "<r>".repeat(270), "</r>".repeat(270));
        let many = "<r><id>piece</id></r>".repeat(LIMIT_BYTES / 4);
        let flaw = pick(random, &["&nbsp;", "a & b", "a < b", "<a></b>", "<a>", "<a b=1/>", "\u{1}", &deep, &many]);
        let gap = pick(random, &["", "\n", "\n  "]);
        let spell = |id| {
            let pieces =
                ["", "<r><id>piece</id></r>", "<k><r><id>piece</id><r/></r><r/></k>", "<!-- </r> -->", "<w><r/></w>"];
            let [before, after] = [(); 2].map(|()| pick(random, &pieces));
            format!("<r>{gap}<id>{id}</id>{before}{gap}{}{gap}{after}</r>", if id == spoilt { flaw } else { "" })
        };
        let records = (0..count).map(spell).collect::<Vec<_>>().join(gap);
        match random.u8(..3) {
            0 => (records.into(), &[]),
            1 => (format!("<w>{records}</w>").into(), &["r"]),
            _ => (format!("<w>{records}</w>").into(), &["*", "*"]),
        }
    });
}

#[test]
fn a_spoilt_csv_row_costs_only_itself() {
    costs_only_itself(Format::Csv, |count, spoilt, random| {
        let lines = "piece,1,x\n".repeat(pick(random, &[1, 3, LIMIT_BYTES]));
        let cell = format!("\"first\n{lines}{}\"", pick(random, &["last", "piece,2,last", "", "say \"\"hi\"\""]));
        let undoubled = cell.replace("first", "a \"first\" line");
        let spoils = [
            format!("{cell},1,extra"),
            cell.clone(),
            format!("{}x,1", cell.replace("\n\"", "\nlast\"")),
            format!("{undoubled},1"),
            "\"cut".into(),
        ];
        let spoil =
            if lines.len() > LIMIT_BYTES && random.bool() { format!("{cell},1") } else { pick(random, &spoils) };
        let sound = pick(random, &["5,x", "5,\"x\"", "5,\"two\nlines\""]);
        let rows: String =
            (0..count).map(|id| format!("{id},{}\n", if id == spoilt { &spoil } else { sound })).collect();
        (format!("id,n,text\n{rows}").into(), &[])
    });
}

#[test]
fn a_stray_quote_in_a_csv_cell_of_several_lines_costs_only_its_row() {
    let random = &mut Rng::with_seed(1);
    let mut slips = vec![
        "3,\"first\npiece,1,x\npiece,2,\"x\nlast\",x".to_string(),
        "3,5,\"first\npiece,1\",x\npiece,2,x\n\"".into(),
        "3,5,\"first\npiece,1,x\n\"z".into(),
    ];
    for row in ["3,\"first\npiece,11,xx\npiece,22,xx\nlast\",x", "3,5,\"first\npiece,11,xx\npiece,22,xx\n\""] {
        // Beside a delimiter or a line end, one can make sound rows.
        let is_in_word = |at: &usize| row.as_bytes()[at - 1..=*at].iter().all(u8::is_ascii_alphanumeric);
        slips.extend((1..row.len()).filter(is_in_word).map(|at| format!("{}\"{}", &row[..at], &row[at..])));
    }
    for (slip, sound) in slips.iter().flat_map(|slip| ["5,x", "5,\"x\"", "5,\"two\nlines\""].map(|it| (slip, it))) {
        let text = format!("id,n,text\n0,{sound}\n1,{sound}\n2,{sound}\n{slip}\n4,{sound}\n5,{sound}\n");
        assert_eq!(read(Format::Csv, &[], text.as_bytes(), random), ["0", "1", "2", "!", "4", "5"], "{text}");
    }
}

#[test]
fn a_csv_line_that_is_cut_off_in_quotes_costs_only_itself() {
    let random = &mut Rng::with_seed(1);
    for sound in
        ["N,x", "N,\"x\"", "\"N\",x", "N,\"two\nlines\"", "\"N\",\"\nx\"", "N,\",\"", "N,5\" nail", "N,a \"b\" c"]
    {
        for cut in ["9,\"cut", "9,\"", "\"9"] {
            let row = |id: &str| if id == "!" { cut.into() } else { sound.replace('N', id) };
            let text = format!("id,t\n0,x\n1,x\n{}\n2,x\n{}\n", row("!"), ["3", "4", "5"].map(row).join("\n"));
            assert_eq!(read(Format::Csv, &[], text.as_bytes(), random), ["0", "1", "!", "2", "3", "4", "5"], "{text}");
        }
    }
    let ids = |text: &str| read(Format::Csv, &[], text.as_bytes(), &mut Rng::with_seed(1));
    assert_eq!(ids("id,t\n1,a\n2,\"x\n3,b\n4,\"y\n5,c\n"), ["1", "!", "3", "!", "5"]);
    assert_eq!(ids("id,t\n1,a\n2,\"x\n99,inner\n\"z\n3,c\n"), ["1", "!", "3"]);
}

#[test]
fn an_xml_record_that_is_larger_than_any_look_ahead_yields_no_piece() {
    let random = &mut Rng::with_seed(1);
    let piece = format!("<r><id>piece</id><t>{}</t></r>", "x".repeat(1900));
    let (near, vast) = (piece.repeat(100), piece.repeat(4500));
    for (before, content, expected) in [
        ("", vast.clone(), "0 ! 2"),
        ("", format!("&nbsp;<k><r>{vast}</r>{piece}</k>"), "0 ! 2"),
        ("<r><id>9</id>\n<r><id>8</id></r>", near, "0 ! 8 ! 2"),
    ] {
        let text = format!("<w><r><id>0</id></r>{before}<r><id>1</id>{content}</r><r><id>2</id></r></w>");
        assert_eq!(read(Format::Xml, &["r"], text.as_bytes(), random).join(" "), expected);
    }
    // These show that the record has ended.
    for broken in ["<r><id>1</id></q>", "<r><id>1", "<r><id>1</id>\n"] {
        assert_eq!(read(Format::Xml, &["r"], format!("<w>{broken}{vast}</w>").as_bytes(), random).len(), 4501);
    }
}

#[test]
fn a_bson_document_with_a_wrong_length_yields_no_embedded_one() {
    let random = &mut Rng::with_seed(1);
    let documents: Vec<Vec<u8>> = (0..6).map(|id| bson::serialize_to_vec(&tree(id, random)).unwrap()).collect();
    for length in (0..4 * documents[2].len() as u32).chain([LIMIT_BYTES as u32 + 1]) {
        let mut spoilt = documents.clone();
        spoilt[2][..4].copy_from_slice(&length.to_le_bytes());
        let ids = read(Format::Bson, &[], &spoilt.concat(), random);
        assert!(ids.starts_with(&["0".into(), "1".into()]) && !ids.contains(&"piece".into()), "{length}: {ids:?}");
        assert_eq!(ids[2] == "!", length as usize != documents[2].len());
    }
}

/// Cuts each of three polls off at every byte. In `poll`, `N` is its number; and each record has a `|` after it.
fn a_cut_costs_its_remainder(format: Format, steps: &[&str], poll: &str) {
    let random = &mut Rng::with_seed(1);
    let poll = poll.trim_end();
    let ends: Vec<usize> = poll.match_indices('|').enumerate().map(|(before, found)| found.0 - before).collect();
    let polls = [1, 2, 3].map(|number| poll.replace('N', &number.to_string()).replace('|', ""));
    for (cut, gap) in (0..3).flat_map(|cut| [(cut, ""), (cut, "\n")]) {
        // Up to the next `?>`, these are a processing instruction.
        for length in (1..polls[cut].len()).filter(|&length| !matches!(&polls[cut][..length], "<?x" | "<?xm")) {
            let (mut text, mut expected) = (String::new(), Vec::new());
            for (number, poll) in polls.iter().enumerate() {
                let kept = if number == cut { &poll[..length] } else { poll };
                text += &format!("{kept}{gap}");
                let whole = (1..).zip(&ends).filter(|record| *record.1 <= kept.len());
                expected.extend(whole.map(|record| format!("{}{}", number + 1, record.0)));
                expected.extend((number == cut).then(|| "!".to_string()));
            }
            let mut found = read(format, steps, text.as_bytes(), random);
            found.dedup();
            assert_eq!(found, expected, "{text}");
        }
    }
}

#[test]
fn a_json_poll_that_is_cut_off_costs_its_remainder() {
    let records = r#"{"id":"N1","at":{"x":[1]}}|,{"id":"N2"}|"#;
    a_cut_costs_its_remainder(Format::Json, &["r"], &format!(r#"{{"now":N,"r":[{records}],"ok":true}}"#));
    let pretty =
        "{\n \"r\": [\n  {\n   \"id\": \"N1\",\n   \"at\": {\n    \"x\": 1\n   }\n  }|,\n  {\"id\": \"N2\"}|\n ]\n}";
    a_cut_costs_its_remainder(Format::Json, &["r"], pretty);
    a_cut_costs_its_remainder(Format::Json, &[], &format!("[{records}]"));
}

#[test]
fn a_second_json_poll_that_is_cut_off_keeps_its_whole_records() {
    let random = &mut Rng::with_seed(1);
    let records = r#"{"id":"N1","at":{"x":[1]}},{"id":"N2"}"#;
    for (steps, poll) in [(&["r"][..], format!(r#"{{"now":N,"r":[{records}]}}"#)), (&[], format!("[{records}]"))] {
        let [first, second, third] = ["1", "2", "3"].map(|number| poll.replace('N', number));
        let seconds = [1, 7, 9].map(|more| &second[..poll.find(",{").unwrap() + more]);
        for (first, gap) in (2..poll.len()).flat_map(|length| [(&first[..length], ""), (&first[..length], "\n")]) {
            // There, nothing tells a bare array from a list in a record.
            if steps.is_empty() && gap.is_empty() && first.ends_with([':', '[']) {
                continue;
            }
            for (second, third) in seconds.into_iter().flat_map(|second| [(second, &*third), (second, "")]) {
                let text = [first, second, third].join(gap);
                let mut found = read(Format::Json, steps, text.as_bytes(), random);
                found.retain(|id| !id.starts_with(['1', '!']));
                assert_eq!(found, ["21", "31", "32"][..if third.is_empty() { 1 } else { 3 }], "{text}");
            }
        }
    }
}

#[test]
fn a_tree_that_is_cut_off_is_not_taken_for_a_poll() {
    let text =
        r#"{"id":0,"r":[{"id":1},{"id":2,"r":[{"id":"piece"},{"id":"cu"#.to_string() + r#"{"id":0,"r":[{"id":3}]}"#;
    assert_eq!(read(Format::Json, &["r"], text.as_bytes(), &mut Rng::with_seed(1)), ["1", "!", "3"]);
}

#[test]
fn polls_that_are_cut_off_one_after_another_each_keep_their_records() {
    let polls: String = (0..300).map(|id| format!("{{\"r\":[{{\"id\":{id}}},\n")).collect();
    let text = polls + r#"{"r":[{"id":300}]}"#;
    let (path, want) = (RecordPath { steps: vec!["r".into()], anchored: true }, Want::WHOLE.clone());
    let reading = Reading { records: Records(vec![path]), want, max_document_bytes: 1 << 20, ..Reading::default() };
    let events = read_whole(&mut Scanner::default(), &reading, text.as_bytes()).events;
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Document { .. })).count(), 301);
}

#[test]
fn an_xml_poll_that_is_cut_off_costs_its_remainder() {
    let poll = "<w a='N'><now>N</now><l><r><id>N1</id></r>|<r k='v'><id>N2</id></r>|</l></w>";
    for steps in [&["*", "l", "r"][..], &["r"]] {
        a_cut_costs_its_remainder(Format::Xml, steps, poll);
        a_cut_costs_its_remainder(Format::Xml, steps, &format!("<?xml version='1.0'?>\n{poll}"));
    }
}
