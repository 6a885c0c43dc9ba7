//! Arrays and objects that are written out.

use super::{Parsed, Parser};
use crate::expr::{Class, Expr};

impl Parser<'_> {
    pub(super) fn sees_constructor(&self) -> bool {
        let starts = ["[", "{", "MAP {", "ROW (", "STRUCT (", "STRUCT_PACK (", "JSON_OBJECT (", "MAP ("];
        starts.iter().any(|start| self.sees(start))
            // `array[0]` is an item of a field.
            || (self.peek().text == "ARRAY" && self.peek_at(1).text == "[")
            || ((self.sees("ARRAY [") || self.sees("MAP [")) && !self.brackets_hold_one())
    }

    /// Whether the brackets after the next word hold one expression.
    fn brackets_hold_one(&self) -> bool {
        let mut depth = 0usize;
        for token in &self.tokens[self.next + 2..] {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                "," if depth == 0 => return false,
                ")" | "]" | "}" if depth == 0 => break,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
        }
        self.peek_at(2).text != "]"
    }

    pub(super) fn constructor(&mut self) -> Parsed<Expr> {
        let word =
            if self.peek().class == Class::Word { self.advance().text.to_ascii_lowercase() } else { String::new() };
        let members = match (word.as_str(), self.advance().text) {
            ("" | "array", "[") if let Some(names) = self.comprehension_names() => return self.comprehension(names),
            ("" | "array", "[") => return Ok(Expr::call("::array", self.list_until("]", Self::expression)?)),
            ("row", _) => return Ok(Expr::call("::array", self.list_until(")", Self::expression)?)),
            ("map", "{") => self.list_until("}", Self::entry)?,
            ("map", "[") => self.list_until("]", Self::entry)?,
            ("map", _) => return Ok(Expr::call("::map", self.list_until(")", Self::entry)?.into_flattened())),
            ("json_object", _) => self.list_until(")", Self::entry)?,
            (_, "{") => self.list_until("}", Self::field)?,
            _ => self.list_until(")", Self::field)?,
        };
        Ok(Expr::call("::struct", members.into_flattened()))
    }

    /// `name: value`, `name := value`, `value AS name`, or a path that gives its own name.
    fn field(&mut self) -> Parsed<[Expr; 2]> {
        if matches!(self.peek_at(1).text, ":" | ":=" | "=>") {
            let name = if self.peek().class == Class::Text { self.advance().content() } else { self.name()? };
            self.advance();
            return Ok([Expr::text(&name), self.expression()?]);
        }
        let item = self.item()?;
        if item.alias.is_none() && !matches!(item.expr, Expr::Path(_) | Expr::Follow(..)) {
            return Err(self.error("a member needs a name, as in {total: a + b}"));
        }
        Ok([Expr::text(item.name()), item.expr])
    }

    /// A computed name and its value, set apart in any dialect's way.
    fn entry(&mut self) -> Parsed<[Expr; 2]> {
        if self.peek_at(1).class != Class::Symbol && !self.sees("KEY VALUE") {
            self.eat("KEY");
        }
        let name = self.expression()?;
        if ![":", ":=", ",", "VALUE"].iter().any(|mark| self.eat(mark)) {
            return Err(self.expected("a value for this name"));
        }
        Ok([name, self.expression()?])
    }
}
