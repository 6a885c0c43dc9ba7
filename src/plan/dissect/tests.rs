//! Holds the stencil to its twin, the general way: the same bytes, for every document that it accepts.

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
    }
    let (mut bytes, to) = (Vec::new(), if format == Format::Xml { "xml" } else { "bson" });
    Job::filter(Input::reader("a.json", std::io::Cursor::new(json)), ["--to", to]).unwrap().run(&mut bytes).unwrap();
    bytes
}

struct Twins<'a> {
    dissection: Dissection<'a>,
    filled: usize,
}

impl Receiver for Twins<'_> {
    fn document(&mut self, found: &Found) {
        let (Dissection { stencil, places, batch, interpreter, notation, .. }, mut quick) =
            (&mut self.dissection, Builder::default());
        batch.reset(0);
        let Some(candidate) = stencil.as_ref().unwrap().fill(found, (interpreter, *notation), places, &mut quick)
        else {
            return assert!(quick.bytes.is_empty());
        };
        let (general, document) = (self.dissection.dissect(found).unwrap(), found.raw.escape_ascii());
        assert_eq!(format!("{candidate:?}"), format!("{general:?}"), "{document}");
        assert_eq!(quick.bytes, self.dissection.batch.records.bytes, "{document}");
        assert!(self.dissection.batch.off_globe.is_empty(), "{document}");
        self.filled += 1;
    }

    fn fault(&mut self, fault: Fault) {
        panic!("{fault:?}");
    }

    fn note(&mut self, _: Message) {}
}

#[test]
fn a_stencil_writes_what_the_general_way_does() {
    let random = &mut Rng::with_seed(1);
    for (options, format) in JOBS.iter().flat_map(|job| [Format::Json, Format::Xml, Format::Bson].map(|it| (job, it))) {
        let input = || Input::reader("a", &b""[..]);
        let plan = Plan::compile(&Job::join(input(), input(), options.split(' ')).unwrap().spec().dataflow).unwrap();
        for source in &plan.sources {
            let (bytes, mut batch) = (documents(format, random), Batch::default());
            let records: Records = source.records(format, (&bytes, Ending::End), true, None).unwrap().records;
            let reading = source.reading(format, records);
            let dissection =
                Dissection::new(&source.dissector, &reading, &Background::default(), Value::MISSING, 0, &mut batch);
            if dissection.stencil.is_none() {
                assert!(format != Format::Json && !options.contains("--select"), "{options} from {format:?}");
                continue;
            }
            let mut twins = Twins { dissection, filled: 0 };
            Scanner::default().scan(&reading, &mut Frame::new(format), &bytes, Ending::End, &mut twins);
            assert!(twins.filled >= 10, "{options} from {format:?}: {}", twins.filled);
        }
    }
}
