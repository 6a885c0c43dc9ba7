//! Streaming SQL: a script's text in, a spec out.

mod aliases;
mod changes;
mod copies;
mod from;
mod group;
mod join;
mod names;
mod order;
mod parser;
pub mod print;
mod relation;
mod release_identity;
mod script;
mod select;
mod settings;
mod stored;
mod syntax;
mod types;
mod view;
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
use names::Names;
use relation::{Column, Flow, Relation};
use release_identity::release_identity;
use syntax::{Name, Statement};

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
        let (output, declarations) = (Some(output), Vec::new());
        let planner = Planner {
            script: self,
            spec,
            output,
            declarations,
            tables: Vec::new(),
            views: Vec::new(),
            notes: Vec::new(),
            copies: Copies::new(&self.text),
        };
        planner.plan().map_err(|error| self.point_at(&error))
    }
}

#[derive(Clone)]
enum Declared {
    Stream(Relation),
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
}

impl Planner<'_> {
    fn plan(mut self) -> Parsed<Compiled> {
        let statements = parser::script(&self.script.text, self.spec.wording)?;
        (0..statements.len()).try_for_each(|nth| self.statement(&statements[nth], &statements[..nth]))?;
        self.place_views()?;
        if self.spec.outputs().next().is_none() {
            let end = self.script.text.trim_end().len();
            return refuse(end, "the script writes nothing; end it with a SELECT, or give a stream WITH (sink = '…')");
        }
        plan::simplify(&mut self.spec);
        for InputSpec { role, .. } in &self.script.sources {
            if !self.spec.inputs.iter().any(|input| input.role.eq_ignore_ascii_case(role)) {
                let hint = suggestion(role, self.spec.inputs.iter().map(|input| input.role.as_str()));
                return refuse(0, format!("the script reads no source called {role}{hint}"));
            }
        }
        for input in &self.spec.inputs {
            let declaration = self.declarations.iter().find(|declaration| declaration.name.text == input.role);
            input
                .check(std::slice::from_ref(input), VersionUse::Changes)
                .and_then(|()| input.input.expand(input.options.follow))
                .map_err(|error| in_script(declaration.map_or(0, |found| found.name.at), &error))?;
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
            *identity += &release_identity(&self.script.text, &statements, &self.spec.inputs)?;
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

    fn statement(&mut self, statement: &Statement, earlier: &[Statement]) -> Parsed<()> {
        let (name, declared, is_used) = match statement {
            Statement::Stored { name, settings, query, .. } => return self.base_table(name, settings, query, earlier),
            Statement::View { name, settings, query } => return self.view(name, settings, query),
            Statement::Query(query) => {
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
                (name, Declared::Stream(relation), is_written)
            }
            Statement::Source { name, is_table, columns: listed, settings } => {
                let (mut input, mut columns) = (
                    settings::source(name, settings, &self.script.folder, self.script.given_source(name))?,
                    vec![Column::document()],
                );
                input.options.timezone = input.options.timezone.or(self.spec.zone.clone());
                for (Name { text, at }, cast) in listed {
                    if columns.iter().any(|column| column.name.as_ref() == Some(text)) {
                        return refuse(*at, format!("{text} is listed twice"));
                    }
                    columns.push(Column::named(text, cast.clone()));
                }
                let declared = if *is_table {
                    Declared::Table(Box::new(input), columns)
                } else {
                    Declared::Stream(self.add_input(input, columns))
                };
                (name, declared, false)
            }
        };
        if self.declarations.iter().any(|known| known.name.text.eq_ignore_ascii_case(&name.text)) {
            return refuse(name.at, format!("{} is declared twice; choose another name", name.text));
        }
        self.declarations.push(Declaration { name: name.clone(), declared, is_used });
        Ok(())
    }

    fn find(&mut self, name: &Name) -> Parsed<Declared> {
        if let Some(found) = self.declarations.iter_mut().find(|known| known.name.text.eq_ignore_ascii_case(&name.text))
        {
            found.is_used = true;
            let parts = match &found.declared {
                Declared::Stream(relation) => relation.parts(),
                Declared::Table(_, columns) => relation::parts(columns),
            };
            return self.copies.count(parts, name.at).map(|()| found.declared.clone());
        }
        if self.script.given_source(name).is_some() {
            let (columns, settings) = Default::default();
            self.statement(&Statement::Source { name: name.clone(), is_table: false, columns, settings }, &[])?;
            return self.find(name);
        }
        if self.tables.iter().any(|table| table.name.eq_ignore_ascii_case(&name.text)) {
            return refuse(name.at, format!("{} is stored, so only a MATERIALIZED VIEW can read it", name.text));
        }
        let hint = suggestion(&name.text, self.declarations.iter().map(|known| known.name.text.as_str()));
        let hint = if hint.is_empty() {
            format!("; declare it before this, with CREATE STREAM {} …", name.text)
        } else {
            hint
        };
        refuse(name.at, format!("there is no stream or table {}{hint}", name.text))
    }

    fn add_input(&mut self, input: InputSpec, columns: Vec<Column>) -> Relation {
        let mut flow = Flow::new(Edge::of_input(self.spec.inputs.len(), &input.options));
        // With a span, a row's ROWTIME may differ from its time column.
        let is_instant = input.options.from.is_none() && !flow.edge.has_spans;
        if let Some(time) = input.options.time.clone().filter(|_| is_instant) {
            let casts =
                columns.iter().map(|column| &column.value).filter(|value| value.parts() == std::slice::from_ref(&time));
            flow.clocks = casts.cloned().chain([time.clone()]).collect();
        }
        self.spec.inputs.push(input);
        Relation { flow, columns }
    }

    fn add_step(&mut self, operation: Operation, edges: Vec<Edge>, at: usize) -> Parsed<Feed> {
        if self.spec.steps.len() == MAX_STEPS {
            return refuse(
                at,
                format!("the script is past the limit of {MAX_STEPS} joins, groupings, sorts and outputs"),
            );
        }
        self.spec.steps.push(Step { operation, edges, output: None });
        Ok(Feed::Step(self.spec.steps.len() - 1))
    }

    fn write(&mut self, relation: &Relation, output: OutputOptions, at: usize) -> Parsed<()> {
        if output.target.is_none() && self.spec.outputs().any(|earlier| earlier.target.is_none()) {
            return refuse(at, "two streams would go to standard output; give one a file");
        }
        let file =
            |output: &OutputOptions| std::path::absolute(output.target.as_ref().filter(|path| can_be_cut(path))?).ok();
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
