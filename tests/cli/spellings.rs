//! Random tables, spelt in every way that people do, against a naive twin that knows what each value was meant as.

use crate::harness::Folder;
use fastrand::Rng;
use jiff::{Timestamp, tz::TimeZone};
use std::collections::BTreeMap;

struct Row {
    id: usize,
    time_s: i64,
    cents: Option<i64>,
}

fn spell_time(random: &mut Rng, time_s: i64) -> String {
    let forms = [
        ("Europe/Berlin", "%Y-%m-%d %H:%M:%S"),
        ("Europe/Berlin", "%d.%m.%Y %H:%M"),
        ("Europe/Berlin", "%a, %d %b %Y %H:%M:%S %Z"),
        ("Europe/Berlin", "%Y-%m-%d %H:%M:%S %z %Z"),
        ("America/New_York", "%Y-%m-%dT%H:%M:%S%:z"),
        ("UTC", "%Y-%m-%dT%H:%M:%SZ"),
        ("UTC", "%G-W%V-%uT%H:%MZ"),
        ("UTC", "%Y-%jT%H:%M:%S.000Z"),
        ("Asia/Tokyo", "%B %-d, %Y %-I:%M %p %Z"),
    ];
    let (zone, pattern) = forms[random.usize(..forms.len())];
    Timestamp::from_second(time_s)
        .unwrap()
        .to_zoned_datetime(TimeZone::get(zone).unwrap())
        .strftime(pattern)
        .to_string()
}

fn spell_cents(random: &mut Rng, cents: i64, [mark, separator]: [&str; 2]) -> String {
    let (sign, whole, fraction) = (if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100);
    let whole = if whole >= 1000 && random.bool() {
        format!("{}{separator}{:03}", whole / 1000, whole % 1000)
    } else {
        whole.to_string()
    };
    if fraction == 0 && random.bool() { format!("{sign}{whole}") } else { format!("{sign}{whole}{mark}{fraction:02}") }
}

fn joined(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().fold("x".into(), |all, value| format!("{all} {}", value.to_string()))
}

#[test]
fn a_table_gives_the_same_rows_however_it_is_spelt() {
    const START_S: i64 = 1_778_932_800;
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let convention = [[",", "."], [".", ","], [",", "\u{a0}"], [".", "'"]][seed as usize % 4];
        let draw = |id| {
            let cents = random.i64(-999_999..999_999) * [1, 100][random.usize(..2)] % 99_999_900;
            Row { id, time_s: START_S + 3600 * random.i64(0..40), cents: (random.u8(..5) > 0).then_some(cents) }
        };
        let rows: Vec<Row> = (0..80).map(draw).collect();
        let line = |row: &Row| {
            let amount =
                row.cents.map_or(["MM", "---", ""][row.id % 3].into(), |cents| spell_cents(random, cents, convention));
            format!("{};{};{amount}\n", row.id, spell_time(random, row.time_s))
        };
        let folder = Folder::with(&[("a.csv", &format!("id;t;v\n{}", rows.iter().map(line).collect::<String>()))]);
        let (time, block_bytes) = (["", "time = 't',"][random.usize(..2)], random.usize(40..4000));
        let check = |select: &str, expected: String| {
            let source = format!("CREATE STREAM s WITH (source = 'a.csv', {time} timezone = 'Europe/Berlin')");
            let outcome =
                folder.run(&format!("docjoin run -e \"{source}; {select}\" --to csv --block-size {block_bytes}"));
            println!("seed {seed}: {select}");
            outcome.gives(0, &expected);
        };

        let later = rows.iter().filter(|row| row.time_s > START_S + 36_000 && row.cents > Some(100_000));
        check("SELECT id AS x FROM s WHERE t > '2026-05-17' AND v > 1000", joined(later.map(|row| row.id)));
        let mut sorted: Vec<&Row> = rows.iter().collect();
        sorted.sort_by_key(|row| (-row.time_s, row.id));
        check("SELECT id AS x FROM s ORDER BY t DESC, id", joined(sorted.iter().map(|row| row.id)));
        sorted.retain(|row| row.cents.is_some());
        sorted.sort_by_key(|row| (row.cents.map(|cents| -cents), row.id));
        check("SELECT id AS x FROM s ORDER BY v DESC, id LIMIT 20", joined(sorted[..20].iter().map(|row| row.id)));

        let mut by_hour = BTreeMap::<i64, Vec<i64>>::new();
        rows.iter().for_each(|row| by_hour.entry((row.time_s / 3600 + 2) % 24).or_default().extend(row.cents));
        let describe = |cents: &Vec<i64>| {
            cents.iter().max().map_or("none".into(), |most| format!("n{most}/{}", cents.iter().sum::<i64>()))
        };
        let both =
            "'n' || CAST(round(MAX(v) * 100) AS INT) || '/' || CAST(SUM(CAST(v AS DECIMAL(12, 2))) * 100 AS INT)";
        check(
            &format!("SELECT coalesce({both}, 'none') AS x FROM s GROUP BY hour(t) ORDER BY hour(t)"),
            joined(by_hour.values().map(describe)),
        );
        if !time.is_empty() {
            let pairs = rows.iter().flat_map(|a| rows.iter().filter(|b| a.time_s == b.time_s)).count();
            check("SELECT COUNT(*) AS x FROM s a JOIN s b ON a.t = b.t", joined([pairs]));
        }
    }
}
