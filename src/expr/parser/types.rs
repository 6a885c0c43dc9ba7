//! The names of types, and the casts to them.

use super::{Parsed, Parser, intervals};
use crate::document::{Datum, Kind};
use crate::expr::{Class, Expr, SyntaxError};

/// Each function, and the types that it casts to. Those of no function leave a value as it is.
const TYPES: [(&str, &str); 11] = [
    (
        "::integer",
        "INT INTEGER BIGINT SMALLINT TINYINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT UHUGEINT LONG SHORT SIGNED \
        INT1 INT2 INT4 INT8 INT16 INT32 INT64",
    ),
    ("::double", "DOUBLE FLOAT REAL FLOAT4 FLOAT8"),
    ("::decimal", "DECIMAL NUMERIC NUMBER DEC"),
    ("::text", "TEXT VARCHAR STRING CHAR CHARACTER BPCHAR NVARCHAR UUID"),
    ("::boolean", "BOOLEAN BOOL"),
    ("timestamp", "TIMESTAMP DATETIME TIMESTAMPTZ TIMESTAMP_LTZ TIMESTAMP_NS TIMESTAMP_US"),
    ("date", "DATE"),
    ("::time", "TIME"),
    ("::seconds", "INTERVAL"),
    ("json", "JSON JSONB"),
    ("", "ARRAY MAP ROW STRUCT MULTISET BYTES BLOB BINARY VARBINARY VARIANT"),
];

impl Parser<'_> {
    /// Reads a type's name, and casts `value` to it.
    pub fn cast(&mut self, value: Expr) -> Parsed<Expr> {
        let (at, name) = (self.peek().at, self.peek().text.to_ascii_uppercase());
        let Some(&(function, _)) = TYPES.iter().find(|entry| entry.1.split(' ').any(|known| known == name)) else {
            return Err(
                self.expected("a type, such as INTEGER, DOUBLE, DECIMAL, TEXT, BOOLEAN, TIMESTAMP, DATE or JSON")
            );
        };
        self.advance();
        let _ = self.eat("PRECISION") || self.eat("VARYING");
        let mut size = Vec::new();
        match function {
            "" => self.pass_over_members()?,
            "::decimal" if self.sees("(") => size.extend(self.decimal_size()?),
            _ => self.pass_over_size()?,
        }
        let _ = ["WITH TIME ZONE", "WITHOUT TIME ZONE", "WITH LOCAL TIME ZONE"].iter().any(|words| self.eat(words));
        let mut dimensions = 0;
        while self.eat("[ ]") {
            dimensions += 1;
            self.check_brackets(dimensions)?;
        }
        let cast = |value| Expr::call(function, [value].into_iter().chain(size).collect());
        let of_items = |list, item| Expr::call("list_transform", vec![Expr::call("json", vec![list]), item]);
        Ok(match (function, &value) {
            ("", _) => value,
            _ if dimensions > 0 => {
                let item = || Expr::variable(0, 0);
                of_items(value, (1..dimensions).fold(cast(item()), |inner, _| of_items(item(), inner)))
            }
            ("::seconds", Expr::Literal(text)) if text.value().kind == Kind::Text => {
                intervals::constant(text.value().as_str(), at)?
            }
            _ => cast(value),
        })
    }

    /// The `(3)` of `TIMESTAMP(3)`, `VARCHAR(3)` or `DAY(3)`, which changes no value.
    pub(super) fn pass_over_size(&mut self) -> Parsed<()> {
        if self.eat("(") { self.whole_number().and_then(|_| self.expect(")")) } else { Ok(()) }
    }

    /// What `ARRAY<…>` or `STRUCT(…)` says of its members.
    fn pass_over_members(&mut self) -> Parsed<()> {
        let mut depth = 0usize;
        while depth > 0 || self.sees("<") || self.sees("(") {
            match self.peek().text {
                "<" | "(" => depth += 1,
                ">" | ")" => depth -= 1,
                _ if self.peek().class == Class::End || self.sees(";") => return Err(self.expected("> or )")),
                _ => {}
            }
            self.advance();
            if depth == 0 {
                break;
            }
        }
        Ok(())
    }

    /// `(precision)` or `(precision, scale)`.
    fn decimal_size(&mut self) -> Parsed<[Expr; 2]> {
        const MAX_PRECISION: u64 = 38;
        let at = self.advance().at;
        let (precision, scale) = (self.whole_number()?, if self.eat(",") { self.whole_number()? } else { 0 });
        if !(scale.max(1)..=MAX_PRECISION).contains(&precision) {
            let message = format!(
                "in DECIMAL(p, s), p counts all digits, from 1 to {MAX_PRECISION}, and s those after the point"
            );
            return Err(SyntaxError { at, message });
        }
        self.expect(")").map(|()| [precision, scale].map(|size| Expr::Literal(Datum::int(size as i64))))
    }
}
