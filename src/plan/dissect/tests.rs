//! Holds the stencil to its twin, the general way: the same records, counts and faults.

use super::*;
use crate::format::{Ending, Frame, Records, Scanner};
use crate::plan::Plan;
use crate::{Input, Job};
use fastrand::Rng;

const VALUES: &[&str] = &[
    r#""a""#,
    r#""Mixed Case""#,
    r#""with \"quotes\" & é""#,
    r#""a text that is longer than any fixed copy takes at once""#,
    r#""thirty-two bytes, all are plain.""#,
    r#""the thirty-second needs escape:\\""#,
    r#""the thirty-third needs an escape\"""#,
    r#""a\ttab""#,
    r#""34""#,
    r#""""#,
    "34",
    "-0.50",
    "1e3",
    "34.00000000000000000001",
    r#""034""#,
    "true",
    "null",
    r#"["a","b"]"#,
    r#"[{"x":1},{"x":2}]"#,
    r#"{"x":"b","y":{"min":1,"max":5}}"#,
    r#"{"x":7}"#,
    r#"{"c:x":7,"@x":8}"#,
    r#"{"$numberLong":"34"}"#,
];
const TIMES: &[&str] = &[r#""2026-05-16T14:00:00.250Z""#, r#""2026-05-16 14:00""#, "1778940000", r#""soon""#, "null"];
const PLACES: &[&str] = &[
    r#"{"lat":52.205337,"lon":-0.121817}"#,
    r#"{"lon":"0.1","lat":"52"}"#,
    r#""POLYGON((0 0, 1 0, 1 1, 0 0))""#,
    r#"{"lat":95,"lon":0}"#,
    r#""hall""#,
    "null",
];
const JOBS: &[&str] = &[
    "--on a",
    "--on a --select distance(left.p,right.p)",
    "--on a --on b.x --ignore-case --select left.a,left.b.x,right.b,left.p",
    "--on a --type semi --dedup-key b --dedup-key a",
    "--time t --within 1s --where left.a<right.b --select left.t,right.a",
    "--time t --place p --near 1km --within 1s --dedup-key a --dedup-radius 1m --select left.a",
    "--place p.lat,p.lon --near 1km --match a=b --select right.b.x",
    "--time t --timezone Europe/Berlin --within 1s --where left.t-right.t<left.a*right.b --select left.a",
    "--place p --dedup-radius 1m --match b=a --ignore-case",
    "--on a --keep b>7 --require t --where left.b<35 --select upper(left.a),right.b+1",
    "--on (lower(a)) --type left --where left.b<>'a' --time t --until (t+60) --within 1s --select left.b,right.a --to xml",
    "--place p --near left.b --dedup-key (upper(a)) --select left.a --to csv",
    "--on a --select left.b<34,left.b<=34,left.b>=-0.5,left.b>left.n,left.b=34,left.b=left.a,left.b<>1e3,left.b='34'",
    "--on (b*2) --select mod(left.b,5),left.b*0.5>16,left.b*0.5+left.n,left.b/0,left.b-left.a --to csv",
    "--on a --type left --where left.b\tBETWEEN\t0\tAND\t34\tOR\tNOT\tleft.a\tIN\t(34,-0.5,1000) --select left.b>1\tAND\tleft.a>1",
    "--on a --select CASE\tWHEN\tlower(left.a)='a'\tTHEN\tleft.b+1\tWHEN\tleft.b\tTHEN\tlower(left.a)\tELSE\tleft.b.x\tIS\tNULL\tEND",
    "--time t --within 1s --select hour(left.t)>3,date_format(left.t,'HH:mm'),left.t<left.b,split_part(left.a,'e',2)",
];

fn documents(format: Format, random: &mut Rng) -> Vec<u8> {
    let mut json = String::new();
    for _ in 0..400 {
        let mut fields = vec![r#""n":1"#.to_string()];
        for (name, choices) in [("a", VALUES), ("b", VALUES), ("t", TIMES), ("p", PLACES)] {
            fields.extend(choices.get(random.usize(..=choices.len())).map(|value| format!(r#""{name}":{value}"#)));
        }
        json += &format!("{{{}}}\n", fields.join(","));
    }
    if format == Format::Json {
        return json.into();
    } else if format.is_columnar() {
        let (mut rows, mut number) = (crate::document::Builder::default(), 0);
        crate::source::scan_whole(
            &Reading { max_document_bytes: json.len(), ..Reading::default() },
            json.as_bytes(),
            |row, _| {
                number += 1;
                crate::format::packed::open_row(&mut rows, number);
                rows.bytes.extend_from_slice(row.data);
                rows.close();
            },
        );
        return rows.bytes;
    }
    let (mut bytes, to) = (Vec::new(), format.name());
    Job::filter(Input::reader("a.json", std::io::Cursor::new(json)), ["--to", to]).unwrap().run(&mut bytes).unwrap();
    bytes
}

/// All that a scan of `bytes` gives, and how many documents the stencil could draft.
fn dissect(dissector: &Dissector, reading: &Reading, bytes: &[u8], has_stencil: bool) -> (String, Vec<u8>, u32) {
    struct Counted<'a>(Dissection<'a>, u32);

    impl Receiver for Counted<'_> {
        fn document(&mut self, found: &Found) {
            self.0.document(found);
        }

        fn documents(&mut self, run: &[Found]) {
            self.0.documents(run);
            self.1 += self.0.draft(run).0.count_ones();
        }

        fn fault(&mut self, fault: Fault) {
            panic!("{fault:?}");
        }

        fn note(&mut self, _: Message) {}
    }

    let (mut batch, mut drafts, mut scanner) = (Batch::default(), Drafts::default(), Scanner::default());
    let mut counted = Counted(
        Dissection::new(dissector, reading, &Background::default(), Value::MISSING, 0, (&mut batch, &mut drafts)),
        0,
    );
    counted.0.stencil.take_if(|_| !has_stencil);
    // The second time, the shapes are known.
    (0..2).for_each(|_| _ = scanner.scan(reading, &mut Frame::new(reading.format), bytes, Ending::End, &mut counted));
    let decoded = counted.1;
    let records = std::mem::take(&mut batch.records.bytes);
    (format!("{batch:#?}"), records, decoded)
}

#[test]
fn a_stencil_writes_what_the_general_way_does() {
    let random = &mut Rng::with_seed(1);
    for (options, format) in JOBS.iter().flat_map(|job| Format::ALL.map(|it| (job, it))) {
        let input = || Input::reader("a", &b""[..]);
        let plan = Plan::compile(&Job::join(input(), input(), options.split(' ')).unwrap().spec().dataflow).unwrap();
        for source in &plan.sources {
            let bytes = documents(format, random);
            let records: Records = source.records(format, (&bytes, Ending::End), true, None).unwrap().records;
            let reading = source.reading(format, records);
            let [quick, general] = [true, false].map(|it| dissect(&source.dissector, &reading, &bytes, it));
            let difference = quick.0.lines().zip(general.0.lines()).find(|(a, b)| a != b);
            assert!(difference.is_none() && quick.1 == general.1, "{options} from {format:?}: {difference:?}");
            assert!(
                quick.2 >= 10 || reading.shortcuts.is_none() || format != Format::Json || options.contains("zone"),
                "{options}: {}",
                quick.2
            );
        }
    }
}
