//! Spells an expression in one way, however it was typed. Checkpoints store this text, so it must never change.
//!
//! Spaces, letter case, parentheses and synonyms are gone, and operands whose order means nothing are sorted.

use super::lexer::is_bare_name;
use super::{Expr, Fact, Op, Path, PathStep, Root};
use crate::document::order::Class;
use crate::document::{Kind, Sense, Value, time};
use std::cmp::Ordering;

impl Expr {
    /// Two expressions with the same text give the same value.
    pub fn canonical(&self) -> String {
        self.spell().0
    }

    /// The text of each of its conjuncts, sorted.
    pub fn canonical_conjuncts(&self) -> Vec<String> {
        sorted(self.clone().into_conjuncts().iter().map(Self::canonical))
    }

    /// Its text, and whether that needs parentheses to be an operand.
    fn spell(&self) -> (String, bool) {
        match self {
            Self::Literal(literal) => (spell_literal(literal.value()), false),
            Self::Path(path) => (spell_path(path), false),
            Self::Slot { side, index } => (format!("#{side}.{index}"), false),
            Self::Follow(inner, steps) => (format!("({}){}", inner.canonical(), spell_steps(None, steps)), false),
            Self::Across(call) => (spell_call(call.function.name(), &call.arguments), false),
            Self::Apply(op, parts) => spell_operation(*op, parts),
            Self::Indexed(plain, _) => plain.spell(),
        }
    }

    fn as_operand(&self) -> String {
        match self.spell() {
            (text, true) => format!("({text})"),
            (text, false) => text,
        }
    }

    /// The operands of a run of one operator, such as `a OR (b OR c)`.
    fn flattened(&self, op: Op) -> Vec<&Self> {
        match self.unindexed() {
            Self::Apply(own, parts) if *own == op => parts.iter().flat_map(|part| part.flattened(op)).collect(),
            other => vec![other],
        }
    }
}

fn sorted(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut texts: Vec<String> = texts.collect();
    texts.sort();
    texts.dedup();
    texts
}

fn spell_call(name: &str, arguments: &[Expr]) -> String {
    format!("{name}({})", arguments.iter().map(Expr::canonical).collect::<Vec<_>>().join(", "))
}

/// A constant goes last. `signs` are for the operands as they are, and swapped.
fn spell_comparison(first: &Expr, signs: [&str; 2], second: &Expr) -> String {
    let [first, second] = [first, second].map(|part| (matches!(part, Expr::Literal(_)), part.as_operand()));
    let (first, sign, second) = if first <= second { (first, signs[0], second) } else { (second, signs[1], first) };
    format!("{} {sign} {}", first.1, second.1)
}

fn spell_operation(op: Op, parts: &[Expr]) -> (String, bool) {
    let joined = |word: &str| parts.iter().map(Expr::as_operand).collect::<Vec<_>>().join(word);
    let text = match (op, parts) {
        // How a value is read is no part of which value it is.
        (Op::Read(_), [inner]) => return inner.spell(),
        (Op::Case, [condition, then, otherwise]) => {
            let (then, otherwise) = (then.spell(), otherwise.canonical());
            let in_full = || (format!("case({}, {}, {otherwise})", condition.canonical(), then.0), false);
            return if then.0 == otherwise { then } else { in_full() };
        }
        (Op::Read(_) | Op::Case, _) => return (spell_call("case", parts), false),
        (Op::Subquery(..) | Op::Outer(_), _) => return (spell_call("subquery", parts), false),
        (Op::Call(function), _) => return (spell_call(function.name(), parts), false),
        (Op::And | Op::Or, _) => {
            let operands = parts.iter().flat_map(|part| part.flattened(op)).map(Expr::as_operand);
            sorted(operands).join(if op == Op::And { " AND " } else { " OR " })
        }
        (Op::Not, [Expr::Apply(Op::Equal, pair)]) if let [first, second] = &pair[..] => {
            spell_comparison(first, ["<>"; 2], second)
        }
        (Op::Not, _) => format!("NOT {}", joined("")),
        (Op::Equal, [first, second]) => spell_comparison(first, ["="; 2], second),
        (Op::Equal, [first, choices @ ..]) => {
            format!("{} IN ({})", first.as_operand(), sorted(choices.iter().map(Expr::canonical)).join(", "))
        }
        (Op::Compare(order, or_equal), [first, second]) => {
            let [less, greater] = if or_equal { ["<=", ">="] } else { ["<", ">"] };
            spell_comparison(first, if order == Ordering::Less { [less, greater] } else { [greater, less] }, second)
        }
        (Op::Between, [value, low, high]) => {
            format!("{} BETWEEN {} AND {}", value.as_operand(), low.as_operand(), high.as_operand())
        }
        (Op::Equal | Op::Compare(..) | Op::Between, _) => joined(" ? "),
        (Op::Like(ignores_case), _) => joined(if ignores_case { " ILIKE " } else { " LIKE " }),
        (Op::IsNull, _) => format!("{} IS NULL", joined("")),
        (Op::Arithmetic(sign), _) => joined(&format!(" {} ", char::from(sign))),
    };
    (text, true)
}

fn spell_literal(value: Value) -> String {
    let spelling = value.spelling();
    let Some(text) = spelling.to_text() else { return "NULL".into() };
    let text = match spelling.kind {
        Kind::Text => format!("'{}'", text.replace('\'', "''")),
        Kind::Bool => text.to_uppercase(),
        Kind::Time | Kind::Date => format!("timestamp('{text}')"),
        _ => text.into(),
    };
    match value.sense() {
        Some(Sense::Exact) => format!("::decimal({text})"),
        Some(Sense::Text) if Class::of(spelling, &time::UTC).is_quantity() => format!("::text({text})"),
        _ => text,
    }
}

fn spell_path(path: &Path) -> String {
    let (root, fact) = match path.root {
        Root::Parent(skipped) => (".$parent".repeat(skipped + 1), None),
        Root::Fact(fact) => (spell_steps(None, &[PathStep::Fact(fact)]), Some(fact)),
        Root::Document | Root::Origin => (String::new(), None),
    };
    let text = root + &spell_steps(fact, &path.steps);
    match text.strip_prefix('.').filter(|rest| !rest.is_empty()) {
        Some(rest) if path.record_steps > 0 => format!("/{rest}"),
        Some(rest) if !rest.starts_with('[') => rest.into(),
        _ if text.starts_with('.') => text,
        _ => format!(".{text}"),
    }
}

/// The name after an operator's result says what that result is, and stands in place of its number.
fn spell_steps(mut last_fact: Option<Fact>, steps: &[PathStep]) -> String {
    let spell = |step: &PathStep| {
        let names_result = matches!(last_fact.take(), Some(Fact::Result(_)));
        match step {
            PathStep::Name(name) if names_result || is_bare_name(name) => format!(".{name}"),
            PathStep::Name(name) => format!(".\"{}\"", name.replace('"', "\"\"")),
            PathStep::Index(index) => format!("[{index}]"),
            PathStep::Where(expr) => format!("[{}]", expr.canonical()),
            PathStep::Computed(computed) => format!("[({})]", computed.expr.canonical()),
            PathStep::Itself => String::new(),
            PathStep::Fact(fact) => match last_fact.insert(*fact) {
                Fact::Time => ".rowtime()".into(),
                Fact::Present => ".present()".into(),
                Fact::Sequence(side) => format!(".sequence({side})"),
                Fact::Event => ".event()".into(),
                Fact::Since => ".since()".into(),
                Fact::Result(_) => String::new(),
            },
        }
    };
    steps.iter().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(typed: &str) -> String {
        Expr::parse(typed).unwrap().canonical()
    }

    #[test]
    fn spellings_of_one_meaning_have_one_text() {
        let groups: [(&str, &[&str]); 7] = [
            ("a > 5", &["a>5", "5 < a", "((a) > 5)"]),
            ("a <> 'it''s'", &["a != 'it''s'", "not 'it''s' = a"]),
            ("(a = b) AND (c IS NULL) AND d", &["d and b = a AND c is null", "(c IS NULL and d) and a=b"]),
            ("a IN (1, 2)", &["a in (2,1)"]),
            ("lower(a.\"b c\"[0])", &["LOWER( a.`b c`[0] )"]),
            ("tag[k = 'x'].@v", &["tag['x'=k].@v"]),
            ("$parent.$parent.at + 1", &["$parent.$parent.at+1"]),
        ];
        for (canonical, spellings) in groups {
            spellings.iter().for_each(|typed| assert_eq!(text(typed), canonical));
        }
    }

    #[test]
    fn other_meanings_have_other_texts() {
        let typed = "a; A; 'a'; a.b; \"a.b\"; a[0]; a[b]; a[b = 1]; .; .[0]; a < b; b < a; a <= b; a - b; b - a; 1; '1'; \
            1.0; (a + b) * c; a + b * c; a AND (b OR c); (a AND b) OR c; a LIKE b; a ILIKE b; NULL; 'NULL'; TRUE; \
            CAST(a AS TEXT); CAST(a AS INTEGER); a IN (b, c); b IN (a, c); NOT a; a IS NULL; $file; $parent.a";
        assert_eq!(sorted(typed.split(';').map(text)).len(), typed.split(';').count());
    }
}
