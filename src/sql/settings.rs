//! What `WITH (…)` says of a source or a sink.

use super::refuse;
use super::syntax::{Name, WithOption};
use crate::connect::{HeaderEnv, Input};
use crate::error::suggestion;
use crate::expr::{Expr, Parsed, SyntaxError};
use crate::options::{INPUT_OPTIONS, switch};
use crate::spec::{InputOptions, InputSpec, OutputFormat, OutputOptions};
use std::path::{Path, PathBuf};

/// Puts the environment's value in place of each `${NAME}`.
fn expand(value: &Name) -> Parsed<String> {
    let (mut text, mut rest) = (String::new(), value.text.as_str());
    while let Some((before, after)) = rest.split_once("${") {
        let Some((variable, after)) = after.split_once('}') else { return refuse(value.at, "this ${ is never closed") };
        let Ok(found) = std::env::var(variable) else {
            return refuse(value.at, format!("the environment has no {variable}; export it first"));
        };
        (text, rest) = (text + before + &found, after);
    }
    Ok(text + rest)
}

/// Calls `set` with each setting's name, in lower case, and its value. `set` gives `None` for a name not in `known`.
pub fn each<'k>(
    settings: &[WithOption],
    known: impl IntoIterator<Item = &'k str>,
    mut set: impl FnMut(&str, &str) -> Option<Result<(), String>>,
) -> Parsed<()> {
    for (index, WithOption { name, value }) in settings.iter().enumerate() {
        if settings[..index].iter().any(|earlier| earlier.name.text.eq_ignore_ascii_case(&name.text)) {
            return refuse(name.at, format!("{} is given twice; a list goes in one value, with commas", name.text));
        }
        let Some(outcome) = set(&name.text.to_ascii_lowercase(), &expand(value)?) else {
            let known: Vec<&str> = known.into_iter().collect();
            let hint = Some(suggestion(&name.text, known.iter().copied())).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; there are {}", known.join(", ")));
            return refuse(name.at, format!("there is no option {} here{hint}", name.text));
        };
        outcome.map_err(|why| SyntaxError { at: value.at, message: format!("{}: {why}", name.text) })?;
    }
    Ok(())
}

fn beside(folder: &Path, text: &str) -> PathBuf {
    if text == "-" || text.contains("://") { text.into() } else { folder.join(text) }
}

/// An input that the caller has `given` takes the place of any `source`, and the other settings add to its own.
pub fn source(name: &Name, settings: &[WithOption], folder: &Path, given: Option<&InputSpec>) -> Parsed<InputSpec> {
    let (mut options, mut source) = (given.map_or_else(InputOptions::default, |given| given.options.clone()), None);
    let names = || INPUT_OPTIONS.iter().map(|option| option.setting.name());
    each(settings, ["source"].into_iter().chain(names()), |name, value| {
        if name == "source" {
            source = Some(beside(folder, value));
            return Some(Ok(()));
        }
        let value = if name == "schema" { beside(folder, value).to_string_lossy().into_owned() } else { value.into() };
        Some((INPUT_OPTIONS[names().position(|known| known == name)?].set)(&mut options, &value))
    })?;
    let Some(source) = given.map(|given| given.input.clone()).or(source.map(Input::path)) else {
        return refuse(name.at, format!("{} needs WITH (source = '…'), or AS SELECT …", name.text));
    };
    Ok(InputSpec::new(&name.text, source, options))
}

/// `None` if there are no settings. The output's key is not yet resolved against the stream's columns.
pub fn sink(settings: &[WithOption], folder: &Path) -> Parsed<Option<OutputOptions>> {
    let (mut target, mut format, mut key, mut csv_raw, mut headers) = (None, None, None, false, Vec::new());
    each(settings, ["sink", "format", "output_key", "header_env", "csv_raw"], |name, value| match name {
        "sink" => {
            target = Some(beside(folder, value));
            Some(Ok(()))
        }
        "format" | "to" => Some(OutputFormat::parse(value).map(|parsed| format = Some(parsed))),
        "output_key" => Some(Expr::parse(value).map(|parsed| key = Some(parsed))),
        "header_env" | "output_header_env" => Some(HeaderEnv::parse_list(value).map(|parsed| headers = parsed)),
        "csv_raw" => Some(switch(value).map(|parsed| csv_raw = parsed)),
        _ => None,
    })?;
    let Some(WithOption { name, value }) = settings.first() else { return Ok(None) };
    if target.is_none() {
        return refuse(name.at, format!("{} is for a sink; add sink = '…'", name.text));
    }
    let output = OutputOptions::new(target, format, key).and_then(|output| output.with_headers(headers));
    let output = output.map_err(|error| super::in_script(value.at, &error))?;
    Ok(Some(OutputOptions { csv_raw, ..output }))
}
