//! Text that is long, deep or made to be copied runs as any other does, or is refused at a stated limit.

use crate::harness::{Folder, Outcome};

const SOURCE: &str = "CREATE STREAM s0 WITH (source = 'a.json');";

/// `form` around itself, with `#` for the place of the inner one.
fn nested(form: &str, levels: usize) -> String {
    (0..levels).fold("a".into(), |inner, _| form.replace('#', &inner))
}

/// `form` for each number, which `#` stands for.
fn numbered(form: &str, count: usize, separator: &str) -> String {
    (0..count).map(|number| form.replace('#', &number.to_string())).collect::<Vec<_>>().join(separator)
}

fn run(text: &str, command: &str) -> Outcome {
    Folder::with(&[("a.json", r#"{"a":1,"l":[0,1]}"#), ("text", text)]).run(command)
}

/// A checkpoint describes the job, so this also spells all its expressions.
fn run_script(queries: &str) -> Outcome {
    run(&format!("{SOURCE}{queries}"), "docjoin run text --state state")
}

/// Each stream is `query` over the one before, which `#` stands for.
fn run_chain(first: &str, query: &str, count: usize) -> Outcome {
    let stream = |nth: usize| format!("CREATE STREAM s{} AS {};", nth + 1, query.replace('#', &format!("s{nth}")));
    let streams: String = (1..count).map(stream).collect();
    run_script(&format!("CREATE STREAM s1 AS SELECT {first} FROM s0; {streams} SELECT * FROM s{count}"))
}

fn select(expr: &str) -> Outcome {
    run(&format!("{expr} AS x"), r#"docjoin filter a.json --state state --select "$(cat text)""#)
}

#[test]
fn a_path_has_at_most_a_thousand_steps() {
    let path = |steps: usize| vec!["a"; steps].join(".");
    select(&path(1000)).gives(0, r#"{"x":null}"#);
    for option in ["--select", "--time", "--record", "--dedup-key"] {
        let command = format!(r#"docjoin filter a.json {option} "$(cat text)""#);
        run(&path(50_000), &command).gives(2, "").says("limit of 1,000 steps");
    }
    select(&format!("{0}[{0} = 1]", path(600))).gives(2, "").says("limit of 1,000 steps");
    run_chain("a", &format!("SELECT {} AS a FROM #", path(100)), 20).gives(2, "").says("limit of 1,000 steps");
    select(&nested("l[#]", 8)).gives(0, r#"{"x":1}"#);
    select(&nested("l[#]", 9)).gives(2, "").says("brackets nest deeper than 8");
    select(&format!("l{}", "[a]".repeat(900))).gives(2, "").says("deeper than 400");
}

#[test]
fn an_operand_that_is_not_copied_may_nest() {
    let forms = [
        ("CASE WHEN a THEN # END", "1"),
        ("CASE WHEN a = 0 THEN 0 ELSE # END", "1"),
        ("CASE # WHEN 1 THEN 1 END", "1"),
        ("nullif(#, 2)", "1"),
        ("coalesce(#, 2)", "1"),
        ("(# IN (1, TRUE))", "true"),
        ("(# BETWEEN 0 AND 2 OR TRUE)", "true"),
    ];
    for (form, value) in forms {
        let expr = nested(form, 90);
        let queries = format!("SELECT {expr} AS x FROM s0 WHERE {expr} IS NOT NULL");
        run_script(&queries).gives(0, &format!(r#"{{"x":{value}}}"#));
    }
    run_script(&vec!["SELECT a FROM s0"; 40].join(" UNION ALL ")).gives(0, &vec![r#"{"a":1}"#; 40].join(" "));
}

#[test]
fn what_is_copied_is_bounded() {
    let case = "CASE # WHEN 0 THEN 0 WHEN 1 THEN 1 WHEN 2 THEN 2 END";
    select(&nested(case, 5)).gives(0, r#"{"x":1}"#);
    select(&nested(case, 12)).gives(2, "").says("limit of 100,000 parts");

    let wide = format!("coalesce({})", vec!["a"; 5000].join(","));
    let long_text = format!("'{}' AS a", "x".repeat(1 << 20));
    let copying = [
        run_chain("a", "SELECT a + a AS a FROM #", 40),
        run_chain("*", "SELECT *, * FROM #", 40),
        run_chain(&long_text, "SELECT * FROM # UNION ALL SELECT * FROM #", 40),
        run_chain(&long_text, "SELECT * FROM # x CROSS JOIN # y", 40),
        run_chain("a", &format!("SELECT a FROM # WHERE a <> '{}'", "x".repeat(10_000)), 200),
        run_chain(&long_text, "SELECT a || a AS a FROM #", 15),
        run_chain(&format!("l[{wide} = 1] AS a"), "SELECT a + a AS a FROM #", 15),
        run_script(&format!("SELECT {wide} AS x FROM s0 ORDER BY {}", wide.replace(",a", ",x"))),
    ];
    for outcome in copying {
        outcome.gives(2, "").says("00,000 parts");
    }
}

#[test]
fn chains_and_lists_are_bounded() {
    select(&nested(&format!("(#){}", " + 1".repeat(100)), 3)).gives(0, r#"{"x":301}"#);
    for tail in [" + 1", " || a", "::int"] {
        select(&nested(&format!("(#){}", tail.repeat(100)), 90)).gives(2, "").says("deeper than 400");
    }
    run_script(&format!("SELECT a FROM s0 WHERE a IN ({})", numbered("#", 20_000, ","))).gives(0, r#"{"a":1}"#);
    run_script(&format!("SELECT a FROM s0 WHERE {}", numbered("a = #", 12_000, " OR "))).gives(0, r#"{"a":1}"#);
    for (queries, limit) in [
        (format!("SELECT {} FROM s0", numbered("a AS c#", 10_001, ",")), "10,000 items"),
        (format!("SELECT a FROM s0 WHERE {}", numbered("a# < 5", 10_001, " AND ")), "10,000 different paths"),
        (format!("SELECT 1 FROM s0 HAVING {}", numbered("sum(a + #)", 10_001, " OR ")), "10,000 aggregates"),
        (numbered("CREATE STREAM t# AS SELECT a FROM s0;", 10_001, ""), "10,000 statements"),
    ] {
        run_script(&queries).gives(2, "").says(limit);
    }
}

#[test]
fn a_schemas_references_are_bounded() {
    let check = |form: &str, count: usize| {
        let definition = |nth: usize| format!(r#""{nth}":{},"#, form.replace('@', &format!("#/$defs/{}", nth + 1)));
        let definitions: String = (0..count).map(definition).collect();
        let schema = format!(r##"{{"$ref":"#/$defs/0","$defs":{{{definitions}"{count}":{{"required":["b"]}}}}}}"##);
        run(&schema, "docjoin filter a.json --schema text")
    };
    let (one, four) = (r#"{"$ref":"@"}"#, format!(r#"{{"allOf":[{}]}}"#, [r#"{"$ref":"@"}"#; 4].join(",")));
    check(one, 30).gives(0, "");
    check(one, 5000).gives(2, "").says("limit of 32 levels");
    check(&four, 14).gives(2, "").says("limit of 100,000 subschemas");
}
