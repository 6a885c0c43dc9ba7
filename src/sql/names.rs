//! What the names in a query stand for.

use super::copies::Copies;
use super::refuse;
use super::relation::{self, Column, Relation};
use super::syntax::Name;
use crate::error::suggestion;
use crate::expr::{Expr, Fact, Op, Parsed, Path, PathStep, Size};

/// Of one expression with its columns in place, since every row has to work it out.
const MAX_PARTS: usize = 100_000;

pub const ROWTIME: &str = "ROWTIME";
pub const WINDOW_EDGES: [&str; 2] = ["WINDOWSTART", "WINDOWEND"];

/// Whether `path` is just this word, in any case.
pub fn is_word(path: &Path, word: &str) -> bool {
    matches!(&path.clone().into_steps()[..], [PathStep::Name(name)] if name.eq_ignore_ascii_case(word))
}

/// One source in a `FROM`.
#[derive(Debug, Clone)]
pub struct Member {
    /// An `UNNEST` has none.
    pub name: Option<String>,
    /// Whether its name is an alias, which alone stands for its whole row.
    pub is_alias: bool,
    pub columns: Vec<Column>,
    pub row: Expr,
    pub time: Option<Expr>,
    may_be_absent: bool,
}

impl Member {
    pub fn new(name: Option<&str>, is_alias: bool, columns: Vec<Column>, is_timed: bool) -> Self {
        let (row, time) = (relation::row(&columns), is_timed.then(|| Expr::fact(Fact::Time)));
        Self { name: name.map(String::from), is_alias, columns, row, time, may_be_absent: false }
    }

    fn column(&self, name: &str) -> Option<&Expr> {
        let is_keyword = [ROWTIME].iter().chain(&WINDOW_EDGES).any(|word| word.eq_ignore_ascii_case(name));
        let is_it = |known: &str| known == name || (is_keyword && known.eq_ignore_ascii_case(name));
        self.columns.iter().find(|column| column.name.as_deref().is_some_and(is_it)).map(|column| &column.value)
    }

    fn pass_through(&mut self, side: usize, may_be_absent: bool) {
        self.may_be_absent |= may_be_absent;
        let values =
            self.columns.iter_mut().map(|column| &mut column.value).chain([&mut self.row]).chain(&mut self.time);
        values.for_each(|value| *value = relation::from_side(value.clone(), side, may_be_absent));
    }
}

#[derive(Debug, Clone, Default)]
pub struct Names {
    pub members: Vec<Member>,
    pub is_timed: bool,
    /// `WINDOWSTART` and `WINDOWEND`, where each row has its own.
    pub window: Option<[Expr; 2]>,
    pub copies: Copies,
}

impl Names {
    pub fn of(relation: &Relation, name: Option<&str>, is_alias: bool, copies: &Copies) -> Self {
        let is_timed = relation.flow.edge.is_timed;
        let members = vec![Member::new(name, is_alias, relation.columns.clone(), is_timed)];
        Self { members, is_timed, window: None, copies: copies.clone() }
    }

    /// The same names, over pairs that have these rows on `side`.
    pub fn on_side(mut self, side: usize, may_be_absent: bool) -> Self {
        self.members.iter_mut().for_each(|member| member.pass_through(side, may_be_absent));
        self
    }

    pub fn add(&mut self, others: Vec<Member>, at: usize) -> Parsed<()> {
        for member in others {
            if let Some(name) = member.name.as_ref().filter(|name| self.member(name).is_some()) {
                return refuse(
                    at,
                    format!("two sources are called {name}; give each an alias, as in {name} a JOIN {name} b"),
                );
            }
            self.members.push(member);
        }
        self.copies.count_rewritten(self.members.iter().map(|member| member.row.size().parts).sum(), at)
    }

    fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name.as_deref() == Some(name))
    }

    /// What `*` stands for. A join's sources keep apart, each under its name.
    pub fn all(&self, at: usize) -> Parsed<Vec<Column>> {
        let is_join = self.members.iter().filter(|member| member.name.is_some()).count() > 1;
        let columns = |member: &Member| match &member.name {
            Some(name) if is_join => vec![Column { is_row: true, ..Column::named(name, member.row.clone()) }],
            // A track's `$event` and `$since` become plain fields.
            None => {
                let plain = |name: &String| name.trim_start_matches('$').into();
                member.columns.iter().map(|it| Column { name: it.name.as_ref().map(plain), ..it.clone() }).collect()
            }
            _ => member.columns.clone(),
        };
        let all: Vec<Column> = self.members.iter().flat_map(columns).collect();
        self.copies.count(relation::parts(&all), at).map(|()| all)
    }

    /// What `x.*` stands for.
    pub fn fields_of(&self, expr: &Expr, at: usize) -> Parsed<Vec<Column>> {
        let as_object = |value: Expr| Column::fields_of(Expr::call("::object", vec![Expr::NULL, value]));
        let member =
            if let Expr::Path(path) = expr { path.first_name().filter(|_| path.steps.len() == 1) } else { None };
        let Some(Member { columns, may_be_absent, .. }) = member.and_then(|name| self.member(name)) else {
            return Ok(vec![as_object(self.plain(expr, at, ".*")?)]);
        };
        let present = |column: &Column| {
            if *may_be_absent && column.name.is_none() { as_object(column.value.clone()) } else { column.clone() }
        };
        self.copies.count(relation::parts(columns), at).map(|()| columns.iter().map(present).collect())
    }

    /// An expression of one row. `place` names the clause that it stands in.
    pub fn plain(&self, expr: &Expr, at: usize, place: &str) -> Parsed<Expr> {
        if let Some(call) = expr.calls().first() {
            let (name, instead) =
                (call.function.name().to_uppercase(), if call.over.is_some() { "QUALIFY" } else { "HAVING" });
            let hint = if place == "WHERE" {
                format!("use {instead}")
            } else {
                "work it out in a stream of its own first".into()
            };
            return refuse(call.at.0, format!("{name}() cannot stand in {place}; {hint}"));
        }
        self.resolve(expr, at)
    }

    pub fn resolve(&self, expr: &Expr, at: usize) -> Parsed<Expr> {
        let mut expr = self.copies.of(expr, at)?;
        self.substitute(&mut expr, (0, &mut 0), at).map(|()| expr)
    }

    /// `height` is how deep `expr` stands, and `parts` counts what has been put in place so far.
    fn substitute(&self, expr: &mut Expr, (height, parts): (usize, &mut usize), at: usize) -> Parsed<()> {
        let Expr::Path(path) = expr else {
            if let Expr::Apply(op, parts) = expr
                && !matches!(op, Op::Call(_) | Op::IsNull | Op::Case)
                && let Some(Name { text, at }) = parts.iter().find_map(|part| self.whole_row(part))
            {
                return refuse(at, format!("{text} is a whole row here; its field of that name is {text}.{text}"));
            }
            return expr
                .parts_across_mut()
                .into_iter()
                .try_for_each(|part| self.substitute(part, (height + 1, parts), at));
        };
        *expr = self.indexed_path(path)?;
        let size = expr.size();
        *parts += size.parts;
        let checked = Size { levels: height + size.levels, ..size }.check_depth();
        let too_large = (*parts > MAX_PARTS).then(|| "this expression is past the limit of 100,000 parts".into());
        match checked.err().or(too_large) {
            Some(why) => refuse(at, format!("with the streams that it uses put in place, {why}")),
            None => self.copies.count(size.parts, at),
        }
    }

    fn whole_row(&self, expr: &Expr) -> Option<Name> {
        let Expr::Path(path) = expr else { return None };
        let name = path.first_name().filter(|_| path.steps.len() == 1)?;
        let is_column = self.members.iter().any(|member| member.column(name).is_some());
        self.member(name)
            .filter(|member| member.is_alias && !is_column)
            .map(|_| Name { text: name.into(), at: path.at.0 })
    }

    /// An index is an expression over the row, while a condition that looks like one is over each item.
    fn indexed_path(&self, path: &Path) -> Parsed<Expr> {
        let (start, rest) = path.split_at_computed();
        rest.iter().try_fold(self.path(&start)?, |list, step| match step {
            PathStep::Computed(computed) => match self.resolve(&computed.expr, path.at.0) {
                Ok(index) if index != beside(&list, &computed.expr) => Ok(list.indexed(index, computed)),
                Err(error) if !computed.may_be_condition => Err(error),
                _ => self.copies.follow(list, std::slice::from_ref(step), path.at.0),
            },
            _ => self.copies.follow(list, std::slice::from_ref(step), path.at.0),
        })
    }

    fn path(&self, path: &Path) -> Parsed<Expr> {
        let (at, steps) = (path.at.0, path.clone().into_steps());
        match &steps[..] {
            [] => Ok(relation::row(&self.all(at)?)),
            [PathStep::Name(name)] if let Some(edge) = WINDOW_EDGES.iter().position(|word| is_word(path, word)) => {
                match &self.window {
                    Some(window) => Ok(window[edge].clone()),
                    None if self.members.iter().any(|member| member.column(name).is_some()) => {
                        self.field(&self.members, None, &steps, at)
                    }
                    None => refuse(at, format!("{name} is known only after a WINDOW, in SELECT, HAVING and QUALIFY")),
                }
            }
            [PathStep::Name(name), rest @ ..] if let Some(member) = self.member(name) => match rest {
                [] if self.whole_row(&Expr::Path(path.clone())).is_some() => Ok(member.row.clone()),
                [PathStep::Name(_) | PathStep::Itself, ..] => {
                    self.field(std::slice::from_ref(member), member.time.clone(), rest, at)
                }
                _ => self.field(&self.members, None, &steps, at),
            },
            _ => self.field(&self.members, self.is_timed.then(|| Expr::fact(Fact::Time)), &steps, at),
        }
    }

    fn field(&self, members: &[Member], time: Option<Expr>, steps: &[PathStep], at: usize) -> Parsed<Expr> {
        let open: Vec<&Member> = members.iter().filter(|member| relation::is_open(&member.columns)).collect();
        let [PathStep::Name(name), rest @ ..] = steps else {
            return match open[..] {
                [member] => self.copies.follow(relation::unnamed_fields(&member.columns), steps, at),
                [] => refuse(at, "these rows have named columns, and are no arrays; use a column's name"),
                _ => refuse(at, "say whose item this is, as in a.[0]"),
            };
        };
        let naming: Vec<&Member> = members.iter().filter(|member| member.column(name).is_some()).collect();
        match (&naming[..], &open[..]) {
            ([member], _) if let Some(value) = member.column(name) => self.copies.follow(value.clone(), rest, at),
            ([], _) if rest.is_empty() && name.eq_ignore_ascii_case(ROWTIME) => match time {
                Some(time) => Ok(time),
                None => refuse(at, format!("these rows have no ROWTIME; {}", super::TIME_HINT)),
            },
            ([], [member]) => self.copies.follow(relation::unnamed_fields(&member.columns), steps, at),
            ([], []) => {
                let known =
                    members.iter().flat_map(|member| &member.columns).filter_map(|column| column.name.as_deref());
                let known: Vec<&str> = known.collect();
                refuse(
                    at,
                    format!(
                        "there is no column {name} among {}{}",
                        known.join(", "),
                        suggestion(name, known.iter().copied())
                    ),
                )
            }
            ([], candidates) | (candidates, _) => {
                let owners = || candidates.iter().filter_map(|member| member.name.as_deref());
                let choices: Vec<String> = owners().map(|owner| format!("{owner}.{name}")).collect();
                let slip = if rest.is_empty() { String::new() } else { suggestion(name, owners()) };
                refuse(at, format!("say whose {name} is: {}{slip}", choices.join(" or ")))
            }
        }
    }
}

/// `index` as it would be if it read the document that `list` is a path into; null if `list` is no path.
fn beside(list: &Expr, index: &Expr) -> Expr {
    let Expr::Path(list) = list else { return Expr::NULL };
    let sides: Vec<&str> = list.names().take_while(|name| relation::SIDES.contains(name)).collect();
    sides.iter().rev().fold(index.clone(), |index, side| index.qualified(side))
}
