//! Streaming SQL: a script's text in, a spec out.

mod aliases;
mod bands;
mod changes;
mod copies;
mod from;
mod gaps;
mod group;
mod join;
mod join_clauses;
mod names;
mod offsets;
mod order;
mod outputs;
mod parser;
pub mod print;
mod relation;
mod release_identity;
mod script;
mod select;
mod sets;
mod settings;
mod sources;
mod stars;
mod stored;
mod subquery;
mod syntax;
mod types;
mod view;
mod windows;
mod wording;

pub use script::Script;

use crate::connect::can_be_cut;
use crate::error::{Error, Result, suggestion};
use crate::expr::{Parsed, SyntaxError};
use crate::message::Wording;
use crate::plan;
use crate::spec::{Edge, Feed, InputSpec, Operation, OutputOptions, Spec, Step, VersionUse};
use crate::warehouse::catalog::StoredTable;
use copies::Copies;
use names::{Names, Outer};
use relation::{Column, Relation};
use release_identity::release_identity;
use std::rc::Rc;
use syntax::{Name, ParsedScript, Query, Statement};

/// Rows go from step to step by plain calls, so their number bounds the stack.
const MAX_STEPS: usize = 200;
const TIME_HINT: &str = "give each source WITH (time = 'PATH') or (arrival_time = true)";

fn refuse<T>(at: usize, message: impl Into<String>) -> Parsed<T> {
    Err(SyntaxError { at, message: message.into() })
}

/// An error in what the script says at `at`.
fn in_script(at: usize, error: &Error) -> SyntaxError {
    SyntaxError { at, message: wording(Wording::default()).word(error.message()) }
}

/// A front end's wording, for a job that it was given as SQL.
pub fn wording(outer: Wording) -> Wording {
    Wording { script: Some(wording::as_sql), ..outer }
}

/// A script's spec, and the notes for its author.
pub struct Compiled {
    pub spec: Spec,
    pub has_bare_select: bool,
    pub notes: Vec<String>,
    /// What it keeps in a warehouse.
    pub tables: Vec<StoredTable>,
}

impl Script {
    /// `spec` has no steps yet, and `output` is for the bare `SELECT`.
    pub fn compile(&self, spec: Spec, output: OutputOptions) -> Result<Compiled> {
        let spec = Spec { wording: wording(spec.wording), ..spec };
        let mut compiled = self.plan(spec.clone(), output.clone(), true).map_err(|error| self.point_at(&error))?;
        let literal = spec.state.is_some().then(|| self.plan(spec, output, false).ok()).flatten();
        compiled.spec.literal = literal.map(|it| Box::new(it.spec)).filter(|it| it.steps != compiled.spec.steps);
        Ok(compiled)
    }

    fn plan(&self, spec: Spec, output: OutputOptions, finds_windows: bool) -> Parsed<Compiled> {
        let ParsedScript { statements, subqueries, settings } = parser::script(&self.text, spec.wording)?;
        let (declarations, tables, views, notes, files, file_names, graced) = Default::default();
        let mut planner = Planner {
            script: self,
            spec,
            output: Some(output),
            declarations,
            tables,
            views,
            notes,
            copies: Copies::new(&self.text),
            subqueries,
            outer: None,
            files,
            file_names,
            graced,
            finds_windows,
            has_one_zone: settings::has_one_zone(&statements, &self.sources),
            last_select: None,
        };
        settings::job(&settings, &self.folder, &mut planner.spec)?;
        planner.plan(&statements)
    }
}

#[derive(Clone)]
enum Declared {
    Stream(Box<Relation>),
    Table(Box<InputSpec>, Vec<Column>),
}

struct Declaration {
    name: Name,
    declared: Declared,
    is_used: bool,
}

struct Planner<'s> {
    script: &'s Script,
    spec: Spec,
    /// The output for the bare `SELECT`, until that has been planned.
    output: Option<OutputOptions>,
    declarations: Vec<Declaration>,
    tables: Vec<StoredTable>,
    views: Vec<view::DeclaredView>,
    notes: Vec<String>,
    copies: Copies,
    subqueries: Vec<Rc<Query>>,
    /// The query around the subquery that is being planned.
    outer: Option<Rc<Outer>>,
    /// The files that have been read as streams, by their options; and where any file is named.
    files: Vec<(Vec<Vec<String>>, Declared)>,
    file_names: Vec<Name>,
    /// The inputs whose lateness is a `GRACE PERIOD`.
    graced: Vec<usize>,
    /// Without it, the plan is the *literal* one: nothing is inferred from conditions, keys or samples.
    finds_windows: bool,
    has_one_zone: bool,
    /// Where the bare `SELECT` stands.
    last_select: Option<usize>,
}

impl Planner<'_> {
    fn plan(mut self, statements: &[Statement]) -> Parsed<Compiled> {
        for (nth, statement) in statements.iter().enumerate() {
            let first = self.spec.steps.len();
            self.statement(statements, nth)?;
            if let Statement::Stored { name, .. } | Statement::Derived { name, .. } = statement {
                self.name_steps(first, name);
            }
        }
        self.place_views()?;
        if self.spec.outputs().next().is_none() {
            let end = self.script.text.trim_end().len();
            return refuse(end, "the script writes nothing; end it with a SELECT, or give a stream WITH (sink = '…')");
        }
        plan::simplify(&mut self.spec, self.finds_windows);
        join_clauses::carry_places(&mut self.spec);
        for InputSpec { role, .. } in &self.script.sources {
            if !self.spec.inputs.iter().any(|input| input.role.eq_ignore_ascii_case(role)) {
                let hint = suggestion(role, self.spec.inputs.iter().map(|input| input.role.as_str()));
                return refuse(0, format!("the script reads no source called {role}{hint}"));
            }
        }
        for input in &self.spec.inputs {
            let mut names = self.declarations.iter().map(|declaration| &declaration.name).chain(&self.file_names);
            let name = names.find(|name| name.text == input.role);
            input
                .check(std::slice::from_ref(input), VersionUse::Changes)
                .and_then(|()| input.input.expand(input.options.follow))
                .map_err(|error| in_script(name.map_or(0, |name| name.at), &error))?;
        }
        // The stats list each input under its role, beside these two, so roles must differ from them and each other.
        let mut taken = vec!["rows".to_string(), "peak_state_bytes".into()];
        for input in &mut self.spec.inputs {
            let mut names =
                (1..).map(|nth| if nth == 1 { input.role.clone() } else { format!("{}_{nth}", input.role) });
            input.role = names.find(|name| !taken.contains(name)).unwrap_or_default();
            taken.push(input.role.clone());
        }
        if let Some(identity) = &mut self.spec.release_identity {
            *identity += &release_identity(&self.script.text, statements, &self.spec.inputs)?;
        }
        let unused = self.declarations.iter().filter(|declaration| !declaration.is_used);
        let notes = unused
            .map(|Declaration { name, .. }| format!("{}: nothing uses {}", self.script.place(name.at), name.text));
        Ok(Compiled {
            notes: notes.chain(self.notes).collect(),
            has_bare_select: self.output.is_none(),
            spec: self.spec,
            tables: self.tables,
        })
    }

    fn statement(&mut self, all: &[Statement], nth: usize) -> Parsed<()> {
        let has_warehouse = self.spec.state.as_ref().is_some_and(|state| state.warehouse.is_some());
        let (earlier, is_read_later) =
            (&all[..nth], || all[nth..].iter().any(|it| matches!(it, Statement::Query(_) | Statement::Derived { .. })));
        let (name, declared, is_used) = match &all[nth] {
            // With nowhere to store it, it is a named query, as in other dialects.
            Statement::Stored { name, settings, query, .. }
                if !has_warehouse && settings.is_empty() && is_read_later() =>
            {
                (name, Declared::Stream(self.query(query)?.into()), false)
            }
            Statement::Stored { name, settings, query, .. } => return self.base_table(name, settings, query, earlier),
            Statement::View { name, settings, query } => return self.view(name, settings, query),
            Statement::Query(query) => {
                self.last_select = Some(query.first.at);
                let (relation, at) = (self.query(query)?, query.first.at);
                let Some(output) = self.output.take() else {
                    return refuse(
                        at,
                        "a script has one bare SELECT; write the others with CREATE STREAM name WITH (sink = '…') AS SELECT …",
                    );
                };
                return self.write(&relation, output, at);
            }
            Statement::Derived { name, settings, query } => {
                let (sink, relation) = (settings::sink(settings, &self.script.folder)?, self.query(query)?);
                let is_written = sink.map(|sink| self.write(&relation, sink, name.at)).transpose()?.is_some();
                (name, Declared::Stream(relation.into()), is_written)
            }
            Statement::Source { name, is_table, columns, settings } => {
                (name, self.declare_source(name, *is_table, columns, settings)?, false)
            }
        };
        if self.declarations.iter().any(|known| known.name.text.eq_ignore_ascii_case(&name.text)) {
            return refuse(name.at, format!("{} is declared twice; choose another name", name.text));
        }
        self.declarations.push(Declaration { name: name.clone(), declared, is_used });
        Ok(())
    }

    fn add_step(&mut self, operation: Operation, edges: Vec<Edge>, at: usize) -> Parsed<Feed> {
        if self.spec.steps.len() == MAX_STEPS {
            return refuse(
                at,
                format!("the script is past the limit of {MAX_STEPS} joins, groupings, sorts and outputs"),
            );
        }
        self.spec.steps.push(Step { operation, edges, output: None, name: Default::default() });
        Ok(Feed::Step(self.spec.steps.len() - 1))
    }

    /// Names those from `first` on that have no name yet.
    fn name_steps(&mut self, first: usize, name: &Name) {
        self.spec
            .steps
            .iter_mut()
            .skip(first)
            .for_each(|step| _ = step.name.0.get_or_insert_with(|| name.text.clone()));
    }

    fn write(&mut self, relation: &Relation, output: OutputOptions, at: usize) -> Parsed<()> {
        if output.target.is_none() && self.spec.outputs().any(|earlier| earlier.target.is_none()) {
            return refuse(at, "two streams would go to standard output; give one a file");
        }
        let file = |output: &OutputOptions| {
            std::path::absolute(output.target.as_ref().filter(|path| can_be_cut(path) || path.is_dir())?).ok()
        };
        if let Some(file) =
            file(&output).filter(|own| self.spec.outputs().any(|other| file(other).as_ref() == Some(own)))
        {
            return refuse(
                at,
                format!("two streams would go to the same file, {}; merge them with UNION ALL", file.display()),
            );
        }
        let key = output.key.as_ref().map(|key| Names::of(relation, None, false, &self.copies).plain(key, at, "a key"));
        let key = key.transpose().or_else(|error| refuse(at, format!("the output key: {}", error.message)))?;
        let flow = match relation.flow.clone() {
            flow if key.is_some() || output.has_key_columns => self.as_changes(flow, at)?,
            flow if flow.changing.is_some_and(|changing| !changing.is_emitted) => self.net(flow, at)?,
            flow => flow,
        };
        self.add_step(Operation::Pass, vec![flow.edge], at)?;
        if let Some(step) = self.spec.steps.last_mut() {
            step.output = Some(OutputOptions { key, select: relation.select(), ..output });
        }
        Ok(())
    }
}
