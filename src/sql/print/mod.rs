//! Prints a join, an enrichment or a filter as a script that gives the same rows.
//!
//! Paths and expressions are taken from the text that they were given in, so the script reads as its author wrote.

mod join;
mod literals;
mod sides;
mod source;

use crate::connect::quoted;
use crate::document::equality::Case;
use crate::error::{Error, Result};
use crate::expr::{Expr, Item};
use crate::format::Format;
use crate::message::{Message, Setting, message};
use crate::operator::join::LEFT;
use crate::spec::{Operation, OutputOptions, Select, SideNames, Spec};
use literals::{Addresses, text, with};
use sides::Sides;

/// How the job runs, as against what it gives.
const RUNNING: [Setting; 9] = {
    use Setting::*;
    [Threads, Memory, MaxDocument, IndexDir, RetryFor, State, Cluster, Serve, Stats]
};

/// The text of each setting that a job's inputs, conditions and rows were given, in order.
#[derive(Debug, Clone, Default)]
pub struct Typed(Vec<(Setting, String)>);

impl Typed {
    pub fn add(&mut self, setting: Setting, text: impl Into<String>) {
        self.0.push((setting, text.into()));
    }

    pub fn all(&self, setting: Setting) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |entry| entry.0 == setting).map(|entry| entry.1.as_str())
    }

    pub fn last(&self, setting: Setting) -> Option<&str> {
        self.all(setting).last()
    }
}

fn cannot_say(setting: Setting, why: impl Into<Message>) -> Error {
    Error::invalid(setting, message!("a script cannot say this ", setting, ": ", why))
}

/// `typed` has the job's own settings, and then each input's.
pub fn script(job: &Spec, typed: &[Typed]) -> Result<String> {
    let (Some((own, of_inputs)), [step], Some(output)) = (typed.split_first(), &job.steps[..], job.outputs().next())
    else {
        let why = "only a join, an enrichment or a filter can be printed as a script, and not once it has been saved";
        return Err(Error::invalid(Setting::Explain, why));
    };
    let join = if let Operation::Join(join) = &step.operation { Some(join) } else { None };
    let sides = Sides::new(join.map(SideNames::of_join), &job.inputs[0].role);
    let (mut addresses, mut statements) = (Addresses::default(), Vec::new());
    let switches = [(Setting::IgnoreCase, job.case == Case::Fold), (Setting::Strict, job.tuning.strict)];
    statements.extend(switches.iter().filter(|it| it.1).map(|it| format!("SET {} = true", it.0.name())));
    statements.extend((!job.arrays.is_empty()).then(|| format!("SET array = {}", text(&job.arrays.join(",")))));
    for (setting, file) in [(Setting::Rejects, &job.rejects), (Setting::Duplicates, &job.duplicates)] {
        if let Some(file) = file {
            statements.push(format!("SET {} = {}", setting.name(), addresses.text(file)?));
        }
    }
    for ((input, typed), alias) in job.inputs.iter().zip(of_inputs).zip(&sides.aliases) {
        statements.push(source::statement(alias, input, typed, &mut addresses)?);
    }
    let mut query = sink(output, own, &sides, &mut addresses)?;
    query += &format!("SELECT {}\nFROM {}", columns(output, own, &sides)?, sides.source(LEFT));
    if let Some(join) = join {
        query += &join::clauses(join, own, &sides)?;
    }
    statements.push(query);

    let mut script = job.wording.word(message!("-- No part of a script: ", Message::join(RUNNING, ", "), ".\n"));
    script += &addresses.comments();
    Ok(statements.iter().fold(script, |script, statement| script + statement + ";\n"))
}

fn columns(output: &OutputOptions, typed: &Typed, sides: &Sides) -> Result<String> {
    let Some(list) = typed.last(Setting::Select) else { return Ok(sides.whole_row()) };
    let column = |item: &Item| {
        let is_named_so = matches!(&item.expr, Expr::Path(path) if path.last_name() == Some(item.name()));
        let value = sides.in_row(&item.text)?;
        Ok(if is_named_so { value } else { format!("{value} AS {}", quoted(item.name())) })
    };
    let columns = match &output.select {
        Select::Fields(items) => items.iter().map(column).collect::<Result<Vec<_>, _>>().map(|all| all.join(", ")),
        _ => sides.with_stars(list),
    };
    columns.map_err(|why: String| cannot_say(Setting::Select, why))
}

/// A sink's key is over the stream's columns, where a job's is over its documents.
fn key(output: &OutputOptions, typed: &str, sides: &Sides) -> Result<String> {
    let key = match &output.select {
        Select::Fields(items) => {
            let column = items.iter().find(|item| Some(&item.expr) == output.key.as_ref());
            column.map(|item| quoted(item.name())).ok_or("a sink's key is made of its columns, so select it too".into())
        }
        _ if sides.writes_pairs() => sides.in_row(typed),
        _ => Ok(typed.into()),
    };
    key.map_err(|why| cannot_say(Setting::OutputKey, why))
}

/// What stands before the query: nothing, if its rows are plain JSON with no place of their own.
fn sink(output: &OutputOptions, typed: &Typed, sides: &Sides, addresses: &mut Addresses) -> Result<String> {
    if output.target.is_none() && output.format_name() == Format::Json.name() {
        return Ok(String::new());
    }
    let target = output.target.as_deref().unwrap_or("-".as_ref());
    let mut options = vec![("sink", addresses.text(target)?), ("format", text(output.format_name()))];
    if let Some(typed) = typed.last(Setting::OutputKey) {
        options.push((Setting::OutputKey.name(), text(&key(output, typed, sides)?)));
    }
    let headers: Vec<&str> = typed.all(Setting::OutputHeaderEnv).collect();
    options.extend((!headers.is_empty()).then(|| (Setting::HeaderEnv.name(), text(&headers.join(", ")))));
    options.extend(output.csv_raw.then(|| (Setting::CsvRaw.name(), "true".into())));
    let mut name = String::from("result");
    while sides.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(&name)) {
        name.push('_');
    }
    Ok(format!("CREATE STREAM {name} {} AS\n", with(&options)))
}
