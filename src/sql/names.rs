//! What the names in a query stand for.

use super::copies::Copies;
use super::refuse;
use super::relation::{self, Column, Relation};
use super::syntax::Name;
use crate::document::local_name;
use crate::error::suggestion;
use crate::expr::{Expr, Fact, FieldNames, Op, Parsed, Path, PathStep, Size};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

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
    pub may_be_absent: bool,
    /// Whether its columns are the items of another's.
    pub is_unnested: bool,
    /// Its keys in a `USING`, which `*` shows only once.
    pub merged: Vec<String>,
}

/// Whether the documents of an open column have this field. `None` if that is not known.
fn has_field(column: &Column, name: &str, is_exact: bool) -> Option<bool> {
    let local = |name: &'_ str| local_name(name.trim().as_bytes()).to_ascii_lowercase();
    Some(column.fields.get()?.iter().any(|known| known == name || (!is_exact && local(known) == local(name))))
}

impl Member {
    pub fn new(name: Option<&str>, is_alias: bool, columns: Vec<Column>, is_timed: bool) -> Self {
        let (row, time) = (Column::row(&columns), is_timed.then(|| Expr::fact(Fact::Time)));
        Self {
            name: name.map(String::from),
            is_alias,
            columns,
            row,
            time,
            may_be_absent: false,
            is_unnested: false,
            merged: Vec::new(),
        }
    }

    fn column(&self, name: &str) -> Option<&Expr> {
        let is_keyword = [ROWTIME].iter().chain(&WINDOW_EDGES).any(|word| word.eq_ignore_ascii_case(name));
        let is_it = |known: &str| known == name || (is_keyword && known.eq_ignore_ascii_case(name));
        self.columns.iter().find(|column| column.name.as_deref().is_some_and(is_it)).map(|column| &column.value)
    }

    /// Whether its rows have this column or field. `None` if that is not known.
    pub fn has(&self, name: &str, is_exact: bool) -> Option<bool> {
        let open = self.columns.iter().filter(|column| column.name.is_none());
        let answers: Vec<_> =
            open.map(|column| self.column(name).map(|_| true).or_else(|| has_field(column, name, is_exact))).collect();
        let is_found = self.column(name).is_some() || answers.contains(&Some(true));
        (is_found || !answers.contains(&None)).then_some(is_found)
    }

    /// The names of all its columns and fields, if they are known.
    pub fn field_names(columns: &[Column]) -> Option<Vec<String>> {
        let of_column = |column: &Column| {
            column.name.clone().map(|name| vec![name]).or_else(|| Some(column.fields.get()?.to_vec()))
        };
        let (mut all, mut seen) =
            (columns.iter().map(of_column).collect::<Option<Vec<_>>>()?.concat(), foldhash::HashSet::default());
        all.retain(|name| seen.insert(name.clone()));
        Some(all)
    }

    fn pass_through(&mut self, side: usize, may_be_absent: bool) {
        self.may_be_absent |= may_be_absent;
        let values =
            self.columns.iter_mut().map(|column| &mut column.value).chain([&mut self.row]).chain(&mut self.time);
        values.for_each(|value| *value = relation::from_side(value.clone(), side, may_be_absent));
    }
}

/// The query around a subquery.
#[derive(Debug)]
pub struct Outer {
    pub names: Names,
    /// If its rows have been grouped, the keys, which are all that can be read. They come first in `values`.
    pub keys: Option<Vec<Expr>>,
    /// What [`Op::Outer`] numbers.
    pub values: RefCell<Vec<Expr>>,
    pub is_readable: Cell<bool>,
}

impl Outer {
    fn read(&self, path: &Path) -> Parsed<Expr> {
        let (value, mut values, at) = (self.names.path(path)?, self.values.borrow_mut(), path.at.0);
        let number = match &self.keys {
            _ if !self.is_readable.get() => {
                return refuse(
                    at,
                    format!("{path} is the outer query's, which only its subquery's own WHERE can read"),
                );
            }
            Some(keys) => keys.iter().position(|key| *key == value),
            None => values.iter().position(|known| *known == value).or(Some(values.len())),
        };
        let Some(number) = number else { return refuse(at, format!("{path} is no key of the outer query's groups")) };
        let is_new = number == values.len();
        values.extend(is_new.then_some(value));
        Ok(Expr::Apply(Op::Outer(number), Vec::new()))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Names {
    pub members: Vec<Member>,
    pub is_timed: bool,
    /// `WINDOWSTART` and `WINDOWEND`, where each row has its own.
    pub window: Option<[Expr; 2]>,
    /// Columns of no one member, such as the keys of a `USING`. They hide any others of their names.
    pub shared: Vec<Column>,
    /// Whether `*` gives its members' columns side by side, and not each member's under its name.
    pub is_flat: bool,
    /// Values that are to be over the rows of whatever steps come.
    pub carried: Vec<Expr>,
    /// The conditions of a subquery that read the query around it.
    pub links: Vec<Expr>,
    pub outer: Option<Rc<Outer>>,
    pub copies: Copies,
}

impl Names {
    pub fn of(relation: &Relation, name: Option<&str>, is_alias: bool, copies: &Copies) -> Self {
        let is_timed = relation.flow.edge.is_timed;
        let members = vec![Member::new(name, is_alias, relation.columns.clone(), is_timed)];
        Self { members, is_timed, copies: copies.clone(), ..Self::default() }
    }

    /// The same names, over pairs that have these rows on `side`.
    pub fn on_side(mut self, side: usize, may_be_absent: bool) -> Self {
        self.members.iter_mut().for_each(|member| member.pass_through(side, may_be_absent));
        let shared = self.shared.iter_mut().map(|column| &mut column.value);
        for value in shared.chain(&mut self.carried).chain(&mut self.links).chain(self.window.iter_mut().flatten()) {
            *value = relation::from_side(std::mem::replace(value, Expr::NULL), side, may_be_absent);
        }
        self
    }

    /// Adds the names of a join's other side.
    pub fn merge(&mut self, other: Self, at: usize) -> Parsed<()> {
        self.shared.extend(other.shared);
        self.carried.extend(other.carried);
        self.links.extend(other.links);
        self.add(other.members, at)
    }

    /// Whether the rows have this column or field. `None` if that is not known.
    pub fn has(&self, name: &str) -> Option<bool> {
        let is_word = [ROWTIME].iter().chain(&WINDOW_EDGES).any(|word| word.eq_ignore_ascii_case(name));
        let is_shared = self.shared.iter().any(|column| column.name.as_deref() == Some(name));
        if is_word || is_shared || name.starts_with('$') || self.member(name).is_some() {
            return Some(true);
        }
        let answers: Vec<_> = self.members.iter().map(|member| member.has(name, false)).collect();
        if answers.contains(&Some(true)) { Some(true) } else { (!answers.contains(&None)).then_some(false) }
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

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name.as_deref() == Some(name))
    }

    /// Each source of a join under its name, or the columns of a lone source.
    pub fn all(&self, at: usize) -> Parsed<Vec<Column>> {
        let is_join = self.is_join();
        let columns = |member: &Member| match &member.name {
            Some(name) if is_join && !member.is_unnested => {
                let columns = member.columns.clone();
                let fields = FieldNames::new(move || Member::field_names(&columns));
                vec![Column { is_row: true, fields, ..Column::named(name, member.row.clone()) }]
            }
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

    pub fn is_join(&self) -> bool {
        self.members.iter().filter(|member| member.name.is_some() && !member.is_unnested).count() > 1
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
                && !matches!(op, Op::Call(_) | Op::IsNull | Op::Case | Op::Subquery(..))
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

    /// Whether a subquery's path is one of the query around it.
    fn is_outer(&self, path: &Path, outer: &Outer) -> bool {
        let Some(name) = path.first_name().filter(|name| self.member(name).is_none()) else { return false };
        let is_further_out = || outer.names.outer.as_ref().is_some_and(|further| outer.names.is_outer(path, further));
        match outer.names.member(name) {
            Some(_) if path.steps.len() > 1 => true,
            _ if path.steps.len() > 1 && is_further_out() => self.has(name) != Some(true),
            _ => self.has(name) == Some(false) && outer.names.has(name) != Some(false),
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
        let shared = |name: &str| self.shared.iter().rfind(|column| column.name.as_deref() == Some(name));
        match &steps[..] {
            _ if let Some(outer) = self.outer.as_ref().filter(|outer| self.is_outer(path, outer)) => outer.read(path),
            [] => Ok(Column::row(&self.all(at)?)),
            [PathStep::Name(name), rest @ ..] if let Some(column) = shared(name) => {
                self.copies.follow(column.value.clone(), rest, at)
            }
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
            _ => {
                self.field(&self.members, self.is_timed.then(|| Expr::fact(Fact::Time)), &steps, at).or_else(|error| {
                    let is_meant = |member: &&Member| {
                        member.name.as_deref().zip(path.first_name()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
                    };
                    match (self.members.iter().find(is_meant), &steps[..]) {
                        (Some(member), [_, rest @ ..]) if !rest.is_empty() => {
                            self.field(std::slice::from_ref(member), member.time.clone(), rest, at)
                        }
                        _ => Err(error),
                    }
                })
            }
        }
    }

    /// It stays a path into one document where it can, so that a scan takes nothing else.
    fn open_field(&self, member: &Member, name: &str, steps: &[PathStep], at: usize) -> Parsed<Expr> {
        let mut open = member.columns.iter().filter(|column| column.name.is_none());
        let has_several = open.clone().count() > 1;
        let first = has_several.then(|| open.find(|column| has_field(column, name, false) != Some(false))).flatten();
        let object = match first {
            Some(column) if has_field(column, name, true) == Some(true) => column.value.clone(),
            _ => relation::unnamed_fields(&member.columns),
        };
        self.copies.follow(with_excluded(object, name), steps, at)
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
            ([], [member]) => self.open_field(member, name, steps, at),
            ([], [_, _, ..]) if let Some(member) = owner(&open, name) => self.open_field(member, name, steps, at),
            ([], []) => {
                let columns = || members.iter().flat_map(|member| &member.columns);
                let is_alike =
                    |column: &&Column| column.name.as_ref().is_some_and(|known| known.eq_ignore_ascii_case(name));
                let in_row = |column: &&Column| column.is_row && has_field(column, name, false) == Some(true);
                if let [column] = columns().filter(is_alike).collect::<Vec<_>>()[..] {
                    return self.copies.follow(column.value.clone(), rest, at);
                } else if let Some(row) = columns().find(in_row) {
                    return self.copies.follow(row.value.clone(), steps, at);
                }
                let known: Vec<&str> = columns().filter_map(|column| column.name.as_deref()).collect();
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

/// The one member whose documents have this field, or else the one whose may.
fn owner<'m>(members: &[&'m Member], name: &str) -> Option<&'m Member> {
    let having = |answer, is_exact| members.iter().copied().filter(move |member| member.has(name, is_exact) == answer);
    let mut choices =
        [having(Some(true), true), having(Some(true), false), having(None, false)].into_iter().map(Vec::from_iter);
    choices.find(|found| !found.is_empty()).filter(|found| found.len() == 1).map(|found| found[0])
}

/// The object that `* EXCLUDE` has left this field in.
fn with_excluded(mut object: Expr, name: &str) -> Expr {
    while let Some(("::without", [whole, excluded @ ..])) = object.called()
        && !excluded
            .iter()
            .any(|it| it.constant().is_some_and(|it| it.value().data.eq_ignore_ascii_case(name.as_bytes())))
    {
        object = whole.clone();
    }
    object
}

/// `index` as it would be if it read the document that `list` is a path into; null if `list` is no path.
fn beside(list: &Expr, index: &Expr) -> Expr {
    let Expr::Path(list) = list else { return Expr::NULL };
    let sides: Vec<&str> = list.names().take_while(|name| relation::SIDES.contains(name)).collect();
    sides.iter().rev().fold(index.clone(), |index, side| index.qualified(side))
}
