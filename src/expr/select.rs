//! A select list, as flags and scripts share it: items, and stars with what they leave out or change.

use super::{Expr, Item, Parsed, Parser, Path};
use crate::error::suggestion;
use foldhash::HashSet;
use std::cell::LazyCell;
use std::rc::Rc;

#[derive(Debug, Clone)]
pub enum Selected {
    Star(Star),
    Item(Item),
}

/// `*` or `x.*`
#[derive(Debug, Clone, Default)]
pub struct Star {
    pub of: Option<Expr>,
    pub excluded: Vec<Path>,
    pub replaced: Vec<Item>,
    pub renamed: Vec<[String; 2]>,
}

impl Parser<'_> {
    pub fn selected(&mut self) -> Parsed<Selected> {
        let mut star = Star::default();
        if !self.eat("*") {
            let item = self.item()?;
            if item.alias.is_some() || !self.eat(". *") {
                return Ok(Selected::Item(item));
            }
            star.of = Some(item.expr);
        }
        if self.eat("EXCLUDE") || (self.sees("EXCEPT (") && !self.sees("EXCEPT ( SELECT") && self.eat("EXCEPT")) {
            star.excluded =
                self.one_or_list(|parser| match (parser.error("EXCLUDE takes names"), parser.expression()?) {
                    (_, Expr::Path(path)) if path.names().count() == path.steps.len() && !path.is_document() => {
                        Ok(path)
                    }
                    (error, _) => Err(error),
                })?;
        }
        if self.eat("REPLACE") {
            star.replaced = self.one_or_list(|parser| {
                let item = parser.item()?;
                if item.alias.is_some() { Ok(item) } else { Err(parser.expected("AS and the name to replace")) }
            })?;
        }
        if self.eat("RENAME") {
            star.renamed =
                self.one_or_list(|parser| Ok([parser.name()?, parser.expect("AS").and_then(|()| parser.name())?]))?;
        }
        Ok(Selected::Star(star))
    }

    fn one_or_list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat("(") {
            return Ok(vec![rule(self)?]);
        }
        let all = self.list(rule)?;
        self.expect(")").map(|()| all)
    }
}

type Sampled = LazyCell<Option<Vec<String>>, Box<dyn FnOnce() -> Option<Vec<String>>>>;

/// The names of an open column's fields, where anything is known of them. They are found when first asked for.
#[derive(Clone, Default)]
pub struct FieldNames(Option<Rc<Sampled>>);

impl FieldNames {
    pub fn new(find: impl FnOnce() -> Option<Vec<String>> + 'static) -> Self {
        Self(Some(Rc::new(LazyCell::new(Box::new(find)))))
    }

    pub fn get(&self) -> Option<&[String]> {
        LazyCell::force(self.0.as_ref()?).as_deref()
    }

    /// Each name, or what takes its place.
    fn edited(&self, edit: impl Fn(&String) -> Option<String> + 'static) -> Self {
        let own = self.clone();
        Self::new(move || Some(own.get()?.iter().filter_map(edit).collect()))
    }
}

impl std::fmt::Debug for FieldNames {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("_")
    }
}

#[derive(Debug, Clone)]
pub struct Column {
    /// `None` for an *open* column: a `*` over a document, whose fields are known only at run time.
    pub name: Option<String>,
    pub value: Expr,
    /// Its value is a source's whole row.
    pub is_row: bool,
    /// Of an open column, or a row.
    pub fields: FieldNames,
}

impl Column {
    pub fn named(name: &str, value: Expr) -> Self {
        Self { name: Some(name.into()), ..Self::fields_of(value) }
    }

    pub fn fields_of(value: Expr) -> Self {
        Self { name: None, value, is_row: false, fields: FieldNames::default() }
    }

    pub fn document() -> Self {
        Self::fields_of(Expr::Path(Path::default()))
    }

    /// The members of a value, which may be no object.
    pub fn members_of(value: Expr) -> Self {
        Self::fields_of(Expr::call("::object", vec![Expr::NULL, value]))
    }

    /// All the columns, as one value.
    pub fn row(columns: &[Self]) -> Expr {
        let member = |column: &Self| [column.name.as_deref().map_or(Expr::NULL, Expr::text), column.value.clone()];
        match columns {
            [Self { name: None, value, .. }] => value.clone(),
            _ => Expr::call("::object", columns.iter().flat_map(member).collect()),
        }
    }

    /// Gives each name that repeats a suffix, as in `id_1`.
    pub fn tell_apart(columns: &mut [Self]) {
        let mut taken: HashSet<String> = columns.iter().filter_map(|column| column.name.clone()).collect();
        let mut repeats = foldhash::HashMap::<String, usize>::default();
        for name in columns.iter_mut().filter_map(|column| column.name.as_mut()) {
            let Some(last) = repeats.get_mut(name) else {
                repeats.insert(name.clone(), 0);
                continue;
            };
            let mut suffixed = (*last + 1..).map(|nth| (nth, format!("{name}_{nth}")));
            (*last, *name) = suffixed.find(|free| taken.insert(free.1.clone())).unwrap_or_default();
        }
    }

    /// Takes these fields out of the columns.
    pub fn exclude(columns: &mut Vec<Self>, names: &[String]) {
        columns.retain(|column| column.name.as_ref().is_none_or(|name| !names.contains(name)));
        for column in columns.iter_mut().filter(|column| column.name.is_none() && !names.is_empty()) {
            let (texts, names) = (names.iter().map(|name| Expr::text(name)), names.to_vec());
            column.value = Expr::call("::without", [column.value.clone()].into_iter().chain(texts).collect());
            column.fields = column.fields.edited(move |name| (!names.contains(name)).then(|| name.clone()));
        }
    }
}

impl Star {
    pub fn is_plain(&self) -> bool {
        self.excluded.is_empty() && self.replaced.is_empty() && self.renamed.is_empty()
    }

    /// Leaves out, replaces and renames some of the `columns` that the star stands for.
    pub fn shape(&self, columns: &mut Vec<Column>) -> Result<(), String> {
        let find = |columns: &[Column], name: &str| {
            let names = || columns.iter().filter_map(|column| column.name.as_deref());
            match columns.iter().position(|column| column.name.as_deref() == Some(name)) {
                None if names().count() == columns.len() => {
                    Err(format!("* has no column {name}{}", suggestion(name, names())))
                }
                found => Ok(found),
            }
        };
        if let Some(path) = self.excluded.iter().find(|path| path.steps.len() > 1) {
            return Err(format!("EXCLUDE takes the names of columns, and {path} lies inside one; use REPLACE"));
        }
        let excluded: Vec<String> = self.excluded.iter().flat_map(Path::names).map(String::from).collect();
        excluded.iter().try_for_each(|name| find(columns, name).map(drop))?;
        Column::exclude(columns, &excluded);
        for item in &self.replaced {
            let new = Column::named(item.name(), item.expr.clone());
            match find(columns, item.name())? {
                Some(at) => columns[at] = new,
                // A named column takes the place of an open one's field.
                None => columns.push(new),
            }
        }
        for [old, new] in &self.renamed {
            if let Some(at) = find(columns, old)? {
                columns[at].name = Some(new.clone());
            }
            for column in columns.iter_mut().filter(|column| column.name.is_none()) {
                column.value = Expr::call("::renamed", vec![column.value.clone(), Expr::text(old), Expr::text(new)]);
                let [old, new] = [old, new].map(String::clone);
                column.fields = column.fields.edited(move |name| Some(if *name == old { &new } else { name }.clone()));
            }
        }
        if columns.is_empty() { Err("EXCLUDE leaves no column".into()) } else { Ok(()) }
    }
}
