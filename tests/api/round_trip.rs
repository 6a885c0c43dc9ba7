//! Seeded, messy documents, written as Parquet and Arrow and read again, against the same job's NDJSON.

use docjoin::{Format, Input, Job, JobBuilder};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::path::Path;

const NUMBERS: [&str; 4] = [
    "0 7 -12 9007199254740992",
    "1 0.5 -2.25 1e3 0.30000000000000004 1.50",
    "3 9007199254740993 -9223372036854775808 18446744073709551615 0.125",
    "2 123456789012345678901234567890 1e300 -1e-7 0.1234567890123456789012345",
];

/// `kind` picks the type of most values at each place, and `noise` is the share of others.
fn value(random: &mut Rng, kind: u64, noise: f64, depth: usize) -> String {
    let mut kinds = Rng::with_seed(if random.f64() < noise { random.u64(..) } else { kind });
    let pick = |random: &mut Rng, words: &str| random.choice(Vec::from_iter(words.split(' '))).unwrap().to_string();
    match kinds.usize(..if depth < 4 { 10 } else { 6 }) {
        _ if random.u8(..8) == 0 => "null".into(),
        nth @ 0..4 => pick(random, NUMBERS[nth]),
        4 => pick(random, r#""" "a" "12" "é\"\n" "2026-05-01T10:00:00Z""#),
        5 => pick(random, "true false"),
        6 | 7 => {
            let (kind, count) = (kinds.u64(..), random.usize(..4));
            format!("[{}]", Vec::from_iter((0..count).map(|_| value(random, kind, noise, depth + 1))).join(","))
        }
        _ => object(random, kinds.u64(..), noise, depth + 1),
    }
}

/// Its members may be missing, out of order, or repeated.
fn object(random: &mut Rng, kind: u64, noise: f64, depth: usize) -> String {
    let mut names = Vec::from_iter((0..5).filter(|_| random.u8(..4) > 0));
    if random.u8(..6) == 0 {
        names.push(random.u64(..5));
        random.shuffle(&mut names);
    }
    let members = names.into_iter().map(|nth| {
        format!(
            "\"{}\":{}",
            ["a", "b", "c", "d e", "é"][nth as usize],
            value(random, kind.wrapping_add(nth), noise, depth)
        )
    });
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

/// The next value in `json`, spelt in one way only: numbers by all their digits, and objects sorted and without nulls.
fn canonical(json: &mut jiter::Jiter) -> String {
    use jiter::Peek;
    match json.peek().unwrap() {
        Peek::Object => {
            let (mut members, mut name) = (BTreeMap::new(), json.known_object().unwrap().map(String::from));
            while let Some(own) = name {
                members.insert(own, canonical(json));
                name = json.next_key().unwrap().map(String::from);
            }
            members.retain(|_, value| value != "null");
            format!("{members:?}").replace('\\', "")
        }
        Peek::Array => {
            let (mut items, mut item) = (Vec::new(), json.known_array().unwrap());
            while item.is_some() {
                items.push(canonical(json));
                item = json.array_step().unwrap();
            }
            format!("[{}]", items.join(","))
        }
        Peek::String => format!("'{}'", json.known_str().unwrap()),
        Peek::Null => json.known_null().map(|()| "null".into()).unwrap(),
        truth @ (Peek::True | Peek::False) => json.known_bool(truth).unwrap().to_string(),
        _ => {
            let digits = str::from_utf8(json.next_number_bytes().unwrap()).unwrap();
            digits.parse::<bigdecimal::BigDecimal>().unwrap().normalized().to_plain_string()
        }
    }
}

fn rows(job: Job) -> Vec<String> {
    job.rows().unwrap().map(|row| canonical(&mut jiter::Jiter::new(row.unwrap().as_bytes()))).collect()
}

#[test]
fn every_value_comes_back_as_ndjson_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let read = |path: &Path| JobBuilder::filter(Input::path(path));
    for seed in 0..36 * std::env::var("DOCJOIN_SEEDS").map_or(1, |times| times.parse().unwrap()) {
        let (mut random, source) = (Rng::with_seed(seed), folder.path().join("source.ndjson"));
        let (kind, noise) = (random.u64(..), [0.0, 0.01, 0.2][random.usize(..3)]);
        let documents = (0..random.usize(1..150)).map(|_| object(&mut random, kind, noise, 0) + "\n");
        std::fs::write(&source, String::from_iter(documents)).unwrap();
        let select = ["*", "a, b, c.a AS inner, c[0] AS first", ". AS document", "* EXCLUDE (a), a IS NULL AS lacks"];
        let select = select[random.usize(..4)];
        let expected = rows(read(&source).select(select).build().unwrap());

        let written = folder.path().join(["out.parquet", "out.arrow", "out.arrows"][seed as usize % 3]);
        read(&source).select(select).output(&written).build().unwrap().run(std::io::sink()).unwrap();
        assert_eq!(rows(read(&written).build().unwrap()), expected, "seed {seed}");

        // This time, the types are those of the input's columns.
        let (copy, format) = (folder.path().join("copy"), [Format::Parquet, Format::Arrow][random.usize(..2)]);
        read(&written).output_format(format).build().unwrap().run(std::fs::File::create(&copy).unwrap()).unwrap();
        assert_eq!(rows(read(&copy).build().unwrap()), expected, "seed {seed}, copied");
    }
}
