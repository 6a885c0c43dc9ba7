//! Keys that would match but for zeros, case, spaces or normalisation are pointed out, with advice that works.

use crate::harness::{Folder, Outcome};

fn column(name: &str, keys: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    keys.into_iter().map(|key| format!("{}\n", serde_json::json!({name: key.as_ref()}))).collect()
}

/// A join, a table in memory and a table on disk.
const COMMANDS: [&str; 3] = ["join", "enrich --type inner", "enrich --type inner --memory 64KiB --index-dir ."];

/// Enough to put a table on disk.
fn filler() -> impl Iterator<Item = String> {
    (0..1500).map(|number| format!("filler{number}"))
}

fn advice(outcome: &Outcome) -> &str {
    outcome.stderr.lines().find_map(|line| line.split_once("join with ")).expect(&outcome.stderr).1
}

#[test]
fn each_cause_is_named_though_other_keys_match_and_its_advice_works() {
    for (left, right, cause) in [
        (["1067", "69"], ["01067", "00069"], "leading zeros"),
        (["01067", "069"], ["1067", "69"], "leading zeros"),
        (["Oslo ", " Bergen"], ["Oslo", "Bergen"], "outer spaces"),
        (["Oslo", "Bergen"], ["Oslo ", "Bergen "], "outer spaces"),
        (["N1 9GU", "SW1A 1AA"], ["N19GU", "SW1A1AA"], "only in spaces"),
        (["Zu\u{308}rich", "Malmo\u{308}"], ["Zürich", "Malmö"], "Unicode normalisation"),
        (["St\u{a0}Ives", "ＡＢ１"], ["St Ives", "AB1"], "Unicode normalisation"),
        ([" ÅRHUS", "OSLO "], ["Århus", "Oslo"], "outer spaces or case"),
    ] {
        let table = column("the key", filler().chain(right.map(String::from)));
        let folder = Folder::with(&[("l", &column("k", ["filler7", left[0], left[1]])), ("r", &table)]);
        for command in COMMANDS {
            let outcome = folder.run(&format!(r#"docjoin {command} l r --on 'k="the key"' | wc -l"#));
            outcome.gives(0, "1").says(cause);
            let mended = folder.run(&format!("docjoin {command} l r {} | wc -l", advice(&outcome)));
            assert!(!mended.gives(0, "3").stderr.contains("differ"), "{}", mended.stderr);
        }
    }
}

#[test]
fn an_example_from_each_side_shows_the_difference() {
    let folder = Folder::with(&[("l", &column("k", ["a", "Malmo\u{308}"])), ("r", &column("k", ["a", "Malmö"]))]);
    folder.run("docjoin join l r --on k").says(r#"such as "Malmo\u0308" and "Malm\u00f6""#);
    let folder = Folder::with(&[("l", r#"{"k":[1,1067]}"#), ("r", &column("k", ["1", "01067"]))]);
    folder.run("docjoin filter l -o l.bson && docjoin join l.bson r --on k").says(r#"such as 1067 and "01067""#);
}

#[test]
fn only_the_part_of_a_composite_key_that_differs_is_mended() {
    let folder =
        Folder::with(&[("l.csv", "land,zip\nDE,10115\nDE,1067\n"), ("r.csv", "land,zip\nDE,10115\nDE,01067\n")]);
    let outcome = folder.run("docjoin join l.csv r.csv --on land,zip | wc -l");
    outcome.gives(0, "1").says(r#"("DE", "1067") and ("DE", "01067")"#);
    folder
        .run(&format!("docjoin join l.csv r.csv --on land {} | wc -l", advice(&outcome)))
        .gives(0, "2")
        .says_nothing();
}

#[test]
fn case_is_mended_in_the_words_of_the_front_end() {
    let folder = Folder::with(&[("l", &column("k", ["a", "KJFK"])), ("r", &column("id", ["a", "kjfk"]))]);
    folder.run("docjoin join l r --on k=id").says("add --ignore-case");
    folder.run("docjoin join l r --on k=id --ignore-case | wc -l").gives(0, "2").says_nothing();
    folder.run("docjoin join l r --where 'left.k = right.id'").says(r#"--on "(lower(k))=(lower(id))""#);
    for kind in ["STREAM", "TABLE"] {
        let script = |on: &str| {
            let inputs = format!("CREATE STREAM l WITH (source = 'l'); CREATE {kind} r WITH (source = 'r')");
            folder.run(&format!(r#"docjoin run -e "{inputs}; SELECT l.k FROM l JOIN r ON {on}" | wc -l"#))
        };
        script("l.k = r.id").gives(0, "1").says("compare lower(k) with lower(id)");
        script("lower(l.k) = lower(r.id)").gives(0, "2").says_nothing();
    }
}

#[test]
fn a_small_share_at_the_end_of_large_inputs_is_found() {
    const COUNT: usize = 100_000;
    let key = |number: usize| format!("user{number}@example.org");
    let typed =
        (0..COUNT).map(|number| if number < COUNT / 100 * 97 { key(number) } else { key(number).to_uppercase() });
    let folder = Folder::with(&[("l", &column("k", typed)), ("r", &column("k", (0..COUNT).rev().map(key)))]);
    for command in COMMANDS {
        folder.run(&format!("docjoin {command} l r --on k | wc -l")).gives(0, "97000").says("only in case");
    }
}

#[test]
fn a_few_keys_are_found_in_a_large_table() {
    let table = column("k", (0..100_000).map(|number| format!("{number:06}")).rev());
    let stream = column("k", (0..40).map(|number| format!("{:01$}", number * 997, if number < 20 { 5 } else { 6 })));
    let folder = Folder::with(&[("l", &stream), ("r", &table)]);
    // The last finds the index that the one before has left.
    for command in COMMANDS.into_iter().chain([COMMANDS[2]]) {
        folder.run(&format!("docjoin {command} l r --on k | wc -l")).gives(0, "20").says("leading zeros");
    }
}

#[test]
fn clean_keys_draw_no_warning_even_where_case_tells_them_apart() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut ids = |count, length| -> Vec<String> {
        (0..count).map(|_| (0..length).map(|_| random.alphanumeric()).collect()).collect()
    };
    let (short, long) = (ids(3000, 2), ids(100_000, 4));
    let numbers: Vec<String> = (0..3000).map(|number| number.to_string()).collect();
    let both_cases = ["a", "A", "b"].map(String::from);
    for (left, right) in [
        (&numbers[..2000], &numbers[1000..]),
        (&both_cases[..], &both_cases[..2]),
        (&short[..2000], &short[1000..]),
        (&long[..80_000], &long[10_000..]),
    ] {
        let folder = Folder::with(&[("l", &column("k", left)), ("r", &column("k", right))]);
        for command in COMMANDS {
            let outcome = folder.run(&format!("docjoin {command} l r --on k -o rows"));
            assert!(!outcome.gives(0, "").stderr.contains("warning"), "{command}: {}", outcome.stderr);
        }
    }
}

#[cfg(feature = "cluster")]
#[test]
fn a_cluster_puts_its_samples_together() {
    let keys = |width: usize| column("k", (95..105).map(|number| format!("{number:0width$}")));
    let folder = Folder::with(&[("l", &keys(1)), ("r", &keys(3))]);
    folder.run_cluster(2, "join l r --on k")[0].says("leading zeros");
}
