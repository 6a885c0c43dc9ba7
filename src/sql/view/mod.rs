//! Materialized views: which tables each reads, and in what order they can be made.
//!
//! A view's query is in the store's own SQL, and sqlparser analyses it. The store knows syntax that sqlparser does
//! not. Such a query is refreshed in full, and taken to read each stored table that it names.

#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod locality;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod parsed;
mod unparsed;

use super::syntax::{Name, ViewText};
use super::{Planner, refuse};
use crate::error::suggestion;
use crate::expr::{Class, Parsed, Parser, Token};
use crate::schedule::Node;
use crate::warehouse::catalog::{Content, StoredTable, View};

/// A view as it was declared. Its sources may be declared after it.
pub struct DeclaredView {
    pub name: Name,
    pub priority: f64,
    pub query: ViewText,
}

/// What a query's syntax tree shows.
struct Analysis {
    /// The tables that it reads, in the order of the text.
    reads: Vec<Name>,
    /// The names that its `WITH` clauses define.
    defined: Vec<String>,
    /// Whether each partition of its rows depends on the same partition of its sources alone.
    is_local: bool,
}

/// A view that waits for its sources to be placed before it.
struct Waiting {
    view: DeclaredView,
    sources: Vec<String>,
    is_local: bool,
    /// Its query could not be parsed, so one of `sources` may be only a column's name.
    is_guessed: bool,
}

fn tokens<'t>(text: &'t str, query: &ViewText) -> Parsed<Vec<Token<'t>>> {
    // From the statement's start, where the lexer learns that this is another dialect.
    let mut parser = Parser::new(&text[query.statement_at..query.span.end])?;
    let all = std::iter::from_fn(|| Some(parser.advance()).filter(|token| token.class != Class::End));
    let placed = all.map(|token| Token { at: token.at + query.statement_at, ..token });
    Ok(placed.filter(|token| token.at >= query.span.start).collect())
}

impl Planner<'_> {
    /// Adds the views to the stored tables, each after its sources.
    pub fn place_views(&mut self) -> Parsed<()> {
        let views = std::mem::take(&mut self.views);
        let names = self.tables.iter().map(|table| &table.name).chain(views.iter().map(|view| &view.name.text));
        let names: Vec<String> = names.cloned().collect();
        let mut waiting = views.into_iter().map(|view| self.find_sources(view, &names)).collect::<Parsed<Vec<_>>>()?;
        while !waiting.is_empty() {
            let number = |name: &String| self.tables.iter().position(|table| table.name == *name);
            let numbers = |view: &Waiting| view.sources.iter().map(number).collect::<Option<Vec<_>>>();
            match waiting.iter().enumerate().find_map(|(at, view)| Some((at, numbers(view)?))) {
                Some((at, sources)) => self.place(waiting.remove(at), sources)?,
                None => break_cycle(&mut waiting)?,
            }
        }
        Ok(())
    }

    fn place(&mut self, Waiting { view, is_local, is_guessed, .. }: Waiting, sources: Vec<usize>) -> Parsed<()> {
        let Name { text: name, at } = view.name;
        if sources.is_empty() {
            return refuse(at, format!("{name} reads no stored table"));
        }
        if is_guessed {
            let read: Vec<&str> = sources.iter().map(|&source| self.tables[source].name.as_str()).collect();
            let (place, read) = (self.script.place(at), read.join(" or "));
            self.notes.push(format!(
                "{place}: the query of {name} cannot be analysed, so it is refreshed in full when {read} changes"
            ));
        }
        let is_partitioned = is_local && sources.iter().all(|&source| self.tables[source].is_partitioned());
        let content = Content::View(View { query: self.script.text[view.query.span].into(), is_partitioned });
        self.tables.push(StoredTable { name, node: Node { sources, priority: view.priority, period_us: 0 }, content });
        Ok(())
    }

    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    fn analyse(&self, query: &ViewText) -> Parsed<Option<Analysis>> {
        let store = self.spec.state.as_ref().and_then(|state| state.warehouse.as_deref()).unwrap_or_default();
        let is_postgres = crate::warehouse::store::is_server(store);
        parsed::analyse(&self.script.text[query.span.clone()], query.span.start, is_postgres)
    }

    #[cfg(not(any(feature = "postgres", feature = "sqlite")))]
    fn analyse(&self, _: &ViewText) -> Parsed<Option<Analysis>> {
        Ok(None)
    }

    /// `stored` has the names of all tables and views.
    fn find_sources(&self, view: DeclaredView, stored: &[String]) -> Parsed<Waiting> {
        let tokens = tokens(&self.script.text, &view.query)?;
        unparsed::check_brackets(&tokens)?;
        let analysis = self.analyse(&view.query)?;
        let mut sources = Vec::new();
        for read in analysis.as_ref().map_or_else(|| unparsed::possible_tables(&tokens), |found| found.reads.clone()) {
            let is_read = |name: &String| name.eq_ignore_ascii_case(&read.text);
            match stored.iter().find(|name| is_read(name)) {
                Some(name) => sources.extend((!sources.contains(name)).then(|| name.clone())),
                None if analysis.as_ref().is_none_or(|found| found.defined.iter().any(is_read)) => {}
                None => {
                    let hint = match self.declarations.iter().any(|known| is_read(&known.name.text)) {
                        true => "; store its rows first, with CREATE TABLE name AS SELECT …".into(),
                        false => suggestion(&read.text, stored.iter().map(String::as_str)),
                    };
                    return refuse(read.at, format!("there is no stored table or view {}{hint}", read.text));
                }
            }
        }
        Ok(Waiting { view, sources, is_guessed: analysis.is_none(), is_local: analysis.is_some_and(|it| it.is_local) })
    }
}

/// Each of `waiting` reads another of them, so some form a cycle. If just one read in that was a guess, the guess was
/// wrong, and is dropped.
fn break_cycle(waiting: &mut [Waiting]) -> Parsed<()> {
    let (mut path, mut at) = (Vec::new(), 0);
    while !path.contains(&at) {
        path.push(at);
        at = waiting.iter().position(|other| waiting[at].sources.contains(&other.view.name.text)).unwrap_or(at);
    }
    let cycle: Vec<usize> = path.into_iter().skip_while(|&view| view != at).chain([at]).collect();
    let guesses: Vec<&[usize]> = cycle.windows(2).filter(|read| waiting[read[0]].is_guessed).collect();
    if let [&[reader, source]] = guesses[..] {
        let name = waiting[source].view.name.text.clone();
        waiting[reader].sources.retain(|source| *source != name);
        return Ok(());
    }
    let names: Vec<&str> = cycle.iter().map(|&view| waiting[view].view.name.text.as_str()).collect();
    refuse(waiting[at].view.name.at, format!("views form a cycle: {}", names.join(" reads ")))
}
