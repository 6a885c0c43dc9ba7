//! Rewrites an option's text so that each path starts with the alias of its source.

use crate::connect::quoted;
use crate::error::bail;
use crate::expr::{Class, Expr, Parser, Path, PathStep, Selected, Token, parse_operand, parse_steps};
use crate::operator::join::LEFT;
use crate::spec::{SideNames, TRACK_FACTS};
use std::collections::HashSet;

pub struct Sides {
    pub aliases: Vec<String>,
    /// `None` for a filter.
    names: Option<SideNames>,
}

/// The outermost brackets of a path, with their contents.
fn brackets(path: &str) -> Vec<&str> {
    let (mut found, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, c) in path.char_indices() {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != c),
            '"' => quote = Some(c),
            '\'' if depth > 0 => quote = Some(c),
            '[' => (start, depth) = (if depth == 0 { at } else { start }, depth + 1),
            ']' if depth > 0 => {
                depth -= 1;
                found.extend((depth == 0).then(|| &path[start..=at]));
            }
            _ => {}
        }
    }
    found
}

fn touches(before: &Token, after: &Token) -> bool {
    before.at + before.text.len() == after.at
}

impl Sides {
    pub fn new(names: Option<SideNames>, role: &str) -> Self {
        Self { aliases: names.as_ref().map_or(vec![role.into()], |names| names.all.clone()), names }
    }

    pub fn writes_pairs(&self) -> bool {
        self.names.as_ref().is_some_and(|names| !names.left_only)
    }

    pub fn whole_row(&self) -> String {
        if self.names.is_none() || self.writes_pairs() { "*".into() } else { quoted(&self.aliases[LEFT]) + ".*" }
    }

    /// In a join it has an alias, since only that can stand for a whole document, or come before `INSIDE`.
    pub fn source(&self, side: usize) -> String {
        let name = quoted(&self.aliases[side]);
        if self.names.is_some() { format!("{name} AS {name}") } else { name }
    }

    /// A select list. In a join, its `*` is the fields of both sides, where a script's would nest them.
    pub fn with_stars(&self, list: &str) -> Result<String, String> {
        let placed = |parser: &mut Parser| Ok((parser.peek().at, parser.selected()?));
        let mut text = list.to_string();
        for (at, selected) in Parser::parse_all(list, |parser| parser.list(placed))?.into_iter().rev() {
            match selected {
                Selected::Star(star) if star.of.is_none() && self.writes_pairs() => {
                    let both = self.aliases.iter().map(|alias| quoted(alias) + ".*").collect::<Vec<_>>().join(", ");
                    if !star.is_plain() {
                        bail!("write {both} for *, each with its own EXCLUDE, REPLACE or RENAME");
                    }
                    text.replace_range(at..=at, &both);
                }
                _ => {}
            }
        }
        self.in_row(&text)
    }

    fn side_named(&self, name: &str) -> Option<usize> {
        let own = self.names.as_ref()?.all.iter().position(|known| known == name);
        own.or(["left", "right"].iter().position(|known| known.eq_ignore_ascii_case(name)))
    }

    /// Expressions over a candidate pair.
    pub fn in_pair(&self, text: &str) -> Result<String, String> {
        self.rewritten(text, true, None)
    }

    /// Expressions, or a select list, over a finished row.
    pub fn in_row(&self, text: &str) -> Result<String, String> {
        self.rewritten(text, true, (!self.writes_pairs()).then_some(LEFT))
    }

    /// A path as an option takes it. It is over the document of `side`, or with none, names its side.
    pub fn operand(&self, text: &str, side: Option<usize>) -> Result<String, String> {
        let text = text.trim();
        if text.starts_with('(') {
            return self.rewritten(text, side.is_none(), side);
        } else if parse_operand(text)?.paths().iter().any(|path| path.record_steps > 0) {
            bail!("'{text}' starts with an XML record's own name; start it inside the record");
        }
        let is_computed = |step: &PathStep| matches!(step, PathStep::Where(_) | PathStep::Computed(_));
        let mut computed =
            brackets(text).into_iter().filter(|it| parse_steps(it).is_ok_and(|it| it.iter().any(is_computed)));
        let mut path = side.map(|side| quoted(&self.aliases[side])).unwrap_or_default();
        for (number, step) in parse_steps(text)?.into_iter().enumerate() {
            // `s[0]` could be a field that is called as its source is.
            path.extend((number == 0 && !matches!(step, PathStep::Name(_))).then_some('.'));
            path += &match &step {
                PathStep::Name(name) if path.is_empty() => {
                    quoted(self.side_named(name).map_or(name, |it| &self.aliases[it]))
                }
                PathStep::Name(_) => format!(".{}", Path::new(vec![step])),
                PathStep::Index(index) => format!("[{index}]"),
                _ => computed.next().unwrap_or_default().into(),
            };
        }
        Ok(path)
    }

    /// A path that names no side, as all do unless `has_sides`, is that of `owner`. Comments are left out.
    fn rewritten(&self, text: &str, has_sides: bool, owner: Option<usize>) -> Result<String, String> {
        let values = Parser::parse_all(text, |parser| parser.list(Parser::expression)).unwrap_or_default();
        let starts: HashSet<usize> =
            values.iter().flat_map(Expr::paths).filter(|it| !it.is_document()).map(|it| it.at.0).collect();
        let mut parser = Parser::new(text).map_err(|error| error.message)?;
        let (mut out, mut last, owner) = (String::new(), None::<Token>, owner.map(|side| quoted(&self.aliases[side])));
        // With one source, a lone `.` is its row already.
        let is_sided = self.names.is_some() && !values.is_empty();
        while parser.peek().class != Class::End {
            let (token, next) = (parser.advance(), parser.peek());
            let ends_value =
                |last: Token| touches(&last, &token) && (last.class != Class::Symbol || ")]}".contains(last.text));
            let is_start = starts.contains(&token.at);
            let is_head = is_start || (next.text == "." && last.is_none_or(|last| last.text != "."));
            let side = self.side_named(&token.content()).filter(|_| has_sides && is_head && token.class != Class::Text);
            let is_alone = !touches(&token, &next) || matches!(next.class, Class::Symbol | Class::End);
            out.extend(last.filter(|last| !touches(last, &token)).map(|_| ' '));
            out += &match (side, &owner, token.text) {
                (Some(side), ..) => quoted(&self.aliases[side]),
                // The dot of `.name`.
                (_, _, ".") if starts.contains(&next.at) && touches(&token, &next) => String::new(),
                (_, Some(owner), ".") if is_start => format!("{owner}."),
                (_, Some(owner), ".") if is_alone && is_sided && !last.is_some_and(ends_value) => owner.clone(),
                (_, Some(owner), name) if is_start && TRACK_FACTS.iter().all(|fact| fact.0 != name) => {
                    format!("{owner}.{name}")
                }
                _ => token.text.into(),
            };
            last = Some(token);
        }
        Ok(out)
    }
}
