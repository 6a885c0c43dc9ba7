//! The grammar of windows: ksqlDB's `WINDOW` clause, and Flink's table functions.

use super::{duration_us, in_parentheses, optional, text};
use crate::document::time::Period;
use crate::expr::{Class, Parsed, Parser, SyntaxError};
use crate::sql::refuse;
use crate::sql::syntax::{Fill, Origin, Source, WindowClause, WindowShape};

/// A row is in at most this many windows.
const MAX_WINDOWS: i64 = 100_000;

fn period(parser: &mut Parser) -> Parsed<Period> {
    parser.eat("INTERVAL");
    let (count, unit) = (parser.peek(), parser.peek_at(1));
    let has_unit = count.content().ends_with(char::is_alphabetic);
    let whole = format!("{} {}", count.content(), if has_unit { "" } else { unit.text });
    match Period::parse(&whole) {
        Ok(months @ Period::Months(_)) if matches!(count.class, Class::Text | Class::Number) => {
            (0..if has_unit { 1 } else { 2 }).for_each(|_| _ = parser.advance());
            Ok(months)
        }
        _ => parser.duration_us().map(Period::of_duration),
    }
}

pub(super) fn checked(shape: WindowShape, at: usize) -> Parsed<WindowClause> {
    let [size_us, step_us] = match shape {
        WindowShape::Tumbling(period) => [period.mean_us(); 2],
        WindowShape::Hopping { size_us, advance_us: step_us } | WindowShape::Cumulating { size_us, step_us } => {
            [size_us, step_us]
        }
        WindowShape::Session { .. } => [1; 2],
    };
    let why = match () {
        () if size_us.min(step_us) <= 0 => "a window's SIZE and ADVANCE must be more than zero",
        () if size_us / step_us > MAX_WINDOWS => {
            "each row would be in more than the limit of 100,000 windows; ADVANCE BY more"
        }
        () if matches!(shape, WindowShape::Cumulating { .. }) && size_us % step_us != 0 => {
            "CUMULATE takes a step and then a size, which is a whole number of steps"
        }
        () => return Ok(WindowClause::new(shape, at)),
    };
    refuse(at, why)
}

/// `None` if none comes next.
pub(super) fn clause(parser: &mut Parser) -> Parsed<Option<WindowClause>> {
    let at = parser.peek().at;
    if parser.peek_at(2).text.eq_ignore_ascii_case("AS") || !parser.eat("WINDOW") {
        return Ok(None);
    }
    let (kind_at, kind) = (parser.peek().at, parser.peek().text.to_ascii_uppercase());
    if !["TUMBLING", "HOPPING", "SESSION"].iter().any(|kind| parser.eat(kind)) {
        return Err(parser.expected("TUMBLING, HOPPING or SESSION"));
    }
    in_parentheses(parser, |parser| {
        let shape = match kind.as_str() {
            "SESSION" => WindowShape::Session { gap_us: duration_us(parser)? },
            "TUMBLING" => WindowShape::Tumbling(parser.expect("SIZE").and_then(|()| period(parser))?),
            _ => {
                let size_us = parser.expect("SIZE").and_then(|()| duration_us(parser))?;
                WindowShape::Hopping {
                    size_us,
                    advance_us: parser.expect(", ADVANCE BY").and_then(|()| duration_us(parser))?,
                }
            }
        };
        let mut window = WindowClause { at, ..checked(shape, kind_at)? };
        while parser.eat(",") {
            detail(parser, &mut window)?;
        }
        Ok(Some(window))
    })
}

fn detail(parser: &mut Parser, window: &mut WindowClause) -> Parsed<()> {
    if parser.eat("GRACE PERIOD") {
        window.grace_us = Some(duration_us(parser)?);
    } else if parser.eat("TIME ZONE") {
        window.zone = Some(text(parser)?);
    } else if parser.eat("FILL NULL") {
        window.fill = Some(Fill::Null);
    } else if parser.eat("FILL PREVIOUS") {
        window.fill = Some(Fill::Previous);
    // A window is forgotten once it is written, however long ksqlDB would keep it.
    } else if optional(parser, "RETENTION", duration_us)?.is_none() {
        return Err(parser.expected("GRACE PERIOD, TIME ZONE, FILL NULL or FILL PREVIOUS"));
    }
    Ok(())
}

/// The arguments of `TUMBLE`, `HOP`, `CUMULATE` or `SESSION`. They may have their names, but keep their order.
pub(super) fn table_function(
    parser: &mut Parser,
    (function, at): (&str, usize),
    source: fn(&mut Parser) -> Parsed<Origin>,
) -> Parsed<Source> {
    let argument = |parser: &mut Parser, name: &str| parser.expect(",").map(|()| _ = parser.eat(&format!("{name} =>")));
    parser.eat("DATA =>");
    parser.eat("TABLE");
    let origin = source(parser)?;
    let mut partition = Vec::new();
    if parser.eat("PARTITION BY (") {
        partition = parser.list(super::clause).and_then(|keys| parser.expect(")").map(|()| keys))?;
    } else if parser.eat("PARTITION BY") {
        partition.push(super::clause(parser)?);
        while !parser.sees(", DESCRIPTOR") && !parser.sees(", TIMECOL") && parser.eat(",") {
            partition.push(super::clause(parser)?);
        }
    }
    argument(parser, "TIMECOL")?;
    let time = if parser.eat("DESCRIPTOR") { in_parentheses(parser, super::clause)? } else { super::clause(parser)? };
    let duration = |parser: &mut Parser, name| argument(parser, name).and_then(|()| duration_us(parser));
    let shape = match function {
        "tumble" => WindowShape::Tumbling(argument(parser, "SIZE").and_then(|()| period(parser))?),
        "hop" => WindowShape::Hopping { advance_us: duration(parser, "SLIDE")?, size_us: duration(parser, "SIZE")? },
        "cumulate" => {
            WindowShape::Cumulating { step_us: duration(parser, "STEP")?, size_us: duration(parser, "SIZE")? }
        }
        _ => WindowShape::Session { gap_us: duration(parser, "GAP")? },
    };
    let mut window = WindowClause { time: Some(time), partition, ..checked(shape, at)? };
    if parser.sees(",") && function != "session" {
        argument(parser, "OFFSET")?;
        let (at, offset) = (parser.peek().at, parser.expression()?);
        window.offset_us =
            offset.interval_us().ok_or(SyntaxError { at, message: "an offset is an INTERVAL".into() })?;
    }
    Ok(Source::Windows(Box::new(origin), Box::new(window)))
}
