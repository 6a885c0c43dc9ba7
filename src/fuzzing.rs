//! What the targets in `fuzz/` call. Each panics if a parser does, or if it disagrees with its twin.

pub use crate::format::Format;
pub use crate::format::twin::fuzz as documents;

use crate::connect::url;
use crate::document::separators::Marks;
use crate::document::{Kind, Value, pack, units};
use crate::expr::{Expr, Parser, Scope, parse_operand};
use crate::plan::Plan;
use crate::spec::{OutputOptions, Spec};
use crate::sql::Script;
use std::sync::LazyLock;

/// Parses, plans and explains a script, whose files are the samples.
pub fn script(text: &str) {
    // Planning looks at the files that a script names, and no others are to be opened.
    if text.contains(['/', '\\']) || text.contains("${") || text.contains("..") {
        return;
    }
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/samples").into();
    let script = Script { name: "script".into(), text: text.into(), folder, sources: Vec::new() };
    let explained = script.compile(Spec::default(), OutputOptions::default()).and_then(|compiled| {
        let readings = vec![String::new(); compiled.spec.inputs.len()];
        Ok(crate::plan::explain(&compiled.spec, &Plan::compile(&compiled.spec)?, &readings, None))
    });
    drop(explained.map_err(|error| error.to_string()));
}

/// Works out `expr` for a document whose field `v` is this text.
fn evaluate(expr: &Expr, text: &str) {
    let mut fields = Vec::new();
    pack(&mut fields, b"v", Value::text(text));
    drop(expr.eval(&Scope { document: Value::new(Kind::Object, &fields), ..Scope::EMPTY }));
}

/// Parses the first line as an expression and as an option's path, and works it out with the rest as `v`.
pub fn expression(text: &str) {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    for expr in [Parser::parse_all(line, Parser::expression), parse_operand(line)].into_iter().flatten() {
        evaluate(&expr, rest);
    }
}

/// Reads text as each kind of value, setting, pattern and address that has a parser here.
pub fn value(text: &str) {
    const READERS: &str = "[timestamp(v), v::TIME, v::INTERVAL, v::DECIMAL, v < '7:05', distance(v, point(0, 0)), \
        inside(point(0, 0), json(v)), date_format('2026-05-16', v), parse_timestamp('2026-05-16', v), printf(v, 1.5), \
        format(v, 1.5), json_extract('[[1]]', v), 'text' LIKE v]";
    static EXPR: LazyLock<Result<Expr, String>> = LazyLock::new(|| Parser::parse_all(READERS, Parser::expression));
    evaluate(EXPR.as_ref().expect("the readers are sound"), text);
    let _ = (Marks::of(text.as_bytes()), units::offset_us(text), units::distance_m(text), units::size_bytes(text));
    let _ = (url::redacted(text), url::saved(text), url::masked(text), url::take_table(text));
}

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_panics_on_text_that_is_cut_anywhere() {
        let script = "SELECT k, COUNT(*) OVER (ORDER BY é) FROM 'events.xml' e WHERE tag[k='x'].@v IN (1, 2) LIMIT 3";
        let cases = [
            (super::script as fn(&str), script),
            (super::expression, "CASE WHEN v LIKE 'é%' THEN v[1:2] ELSE INTERVAL '1' DAY END\nété"),
            (super::value, "POLYGON((0 0, 1 0, 1 1)) 2026-05-16T14:00:00+02:00 %5.2f {é} https://a:b@c/d?table=e"),
        ];
        for (target, text) in cases {
            text.char_indices()
                .map(|(at, _)| text.split_at(at))
                .for_each(|(head, tail)| [head, tail].into_iter().for_each(target));
        }
    }
}
