//! Subqueries in expressions. The script's grammar parses each, and an expression holds only its number.

use super::{Parsed, Parser, not_if};
use crate::expr::{Expr, Op, Question};

impl Parser<'_> {
    /// Whether a query in parentheses comes next.
    pub fn sees_subquery(&self) -> bool {
        let starts = ["( SELECT", "( VALUES (", "( FROM"].iter().any(|words| self.sees(words));
        let names_query = self.sees("( WITH") && !matches!(self.peek_at(2).text, ")" | "," | ".");
        (starts && (self.is_script || !self.sees("( FROM"))) || (self.is_script && names_query)
    }

    pub(super) fn subquery(&mut self, question: Question, subjects: Vec<Expr>) -> Parsed<Expr> {
        let Some(rule) = self.query_rule.clone().filter(|_| self.is_script) else {
            return Err(self.error("a subquery can stand only in a query of `docjoin run`, outside any brackets"));
        };
        self.expect("(")?;
        let number = self.nested(|parser| rule(parser))?;
        self.expect(")").map(|()| Expr::Apply(Op::Subquery(number, question), subjects))
    }

    /// After `subject`: `IN (SELECT …)`, or a comparison with `ANY` or `ALL` of a subquery. `None` if neither comes.
    pub(super) fn quantified(&mut self, subject: &Expr) -> Parsed<Option<Expr>> {
        let (sign, word) = (self.peek().text, self.peek_at(1).text.to_ascii_uppercase());
        let is_quantified = matches!(word.as_str(), "ANY" | "SOME" | "ALL");
        let any = |is_greater, or_equal| Question::Any { is_greater, or_equal };
        // What holds for all is what fails for none.
        let (words, question, is_negated) = match (sign, word == "ALL") {
            _ if self.sees("IN") => (1, Question::In, false),
            _ if self.sees("NOT IN") => (2, Question::In, true),
            _ if !is_quantified => return Ok(None),
            ("=" | "==", false) => (2, Question::In, false),
            ("<>" | "!=", true) => (2, Question::In, true),
            ("<" | "<=" | ">" | ">=", is_all) => {
                (2, any(sign.starts_with('<') != is_all, (sign.len() > 1) != is_all), is_all)
            }
            _ => return Ok(None),
        };
        let start = self.mark();
        (0..words).for_each(|_| _ = self.advance());
        if !self.sees_subquery() {
            self.rewind(start);
            return Ok(None);
        }
        let test = self.subquery(question, vec![subject.clone()])?;
        Ok(Some(not_if(is_negated, test)))
    }
}
