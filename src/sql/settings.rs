//! What `WITH (…)` says of a source or a sink.

use super::refuse;
use super::syntax::{Name, Statement, WithOption};
use crate::connect::{HeaderEnv, Input};
use crate::document::equality::Case;
use crate::document::time::parse_zone;
use crate::error::suggestion;
use crate::expr::{Expr, Parsed, SyntaxError};
use crate::options::{INPUT_OPTIONS, switch};
use crate::spec::{InputOptions, InputSpec, OutputFormat, OutputOptions, Spec};
use std::path::{Path, PathBuf};

/// Puts the environment's value in place of each `${NAME}`, and `$` in place of `${$}`.
fn expand(value: &Name) -> Parsed<String> {
    let (mut text, mut rest) = (String::new(), value.text.as_str());
    while let Some((before, after)) = rest.split_once("${") {
        let Some((variable, after)) = after.split_once('}') else { return refuse(value.at, "this ${ is never closed") };
        let Ok(found) = (if variable == "$" { Ok(variable.into()) } else { std::env::var(variable) }) else {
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
    for (index, WithOption { name, value, more }) in settings.iter().enumerate() {
        if settings[..index].iter().any(|earlier| earlier.name.text.eq_ignore_ascii_case(&name.text)) {
            return refuse(name.at, format!("{} is given twice; a list goes in one value, with commas", name.text));
        }
        if let Some(second) = more.first().filter(|_| !name.text.eq_ignore_ascii_case("source")) {
            return refuse(second.at, format!("{} takes one value; a list goes in one value, with commas", name.text));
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
    let text = crate::connect::table::without_scheme(text);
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
    let more = settings.iter().flat_map(|option| &option.more).map(|more| Ok(beside(folder, &expand(more)?)));
    let more = more.collect::<Parsed<Vec<_>>>()?;
    let Some(source) =
        given.map(|given| given.input.clone()).or(source.map(|first| Input::paths([first].into_iter().chain(more))))
    else {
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
    let Some(WithOption { name, value, .. }) = settings.first() else { return Ok(None) };
    if target.is_none() {
        return refuse(name.at, format!("{} is for a sink; add sink = '…'", name.text));
    }
    let output = OutputOptions::new(target, format, key).and_then(|output| output.with_headers(headers));
    let output = output.map_err(|error| super::in_script(value.at, &error))?;
    Ok(Some(OutputOptions { csv_raw, ..output }))
}

/// What `SET` says of the whole job.
pub fn job(settings: &[WithOption], folder: &Path, spec: &mut Spec) -> Parsed<()> {
    each(settings, ["timezone", "ignore_case", "array", "rejects", "duplicates", "strict"], |name, value| {
        Some(match name {
            "timezone" | "table.local-time-zone" => {
                parse_zone(value).map(|zone| spec.zone = spec.zone.take().or(Some(zone)))
            }
            "ignore_case" => switch(value).map(|folds| spec.case = if folds { Case::Fold } else { spec.case }),
            "array" => Ok(value.split(',').map(|name| name.trim().into())).map(|names| spec.arrays.extend(names)),
            "rejects" => Ok(beside(folder, value)).map(|file| _ = spec.rejects.get_or_insert(file)),
            "duplicates" => Ok(beside(folder, value)).map(|file| _ = spec.duplicates.get_or_insert(file)),
            "strict" => switch(value).map(|is_strict| spec.tuning.strict |= is_strict),
            // A topic is read from its start unless its address says otherwise.
            "auto.offset.reset" if value == "earliest" => Ok(()),
            _ => return None,
        })
    })
}

/// Whether all the sources that have a time are in one zone, and are the first to name any.
pub fn has_one_zone(statements: &[Statement], given: &[InputSpec]) -> bool {
    let value =
        |settings: &[WithOption], name| settings.iter().find(|option| option.is(name)).map(|it| it.value.text.clone());
    let declared = statements.iter().filter_map(|statement| match statement {
        Statement::Source { settings, .. } => Some((value(settings, "timezone"), value(settings, "time").is_some())),
        _ => None,
    });
    let given = given
        .iter()
        .map(|it| (it.options.timezone.as_ref().map(crate::document::time::zone_name), it.options.is_timed()));
    let mut zones = declared.chain(given).filter(|(zone, is_timed)| zone.is_some() || *is_timed).map(|source| source.0);
    zones.next().is_none_or(|first| zones.all(|zone| zone == first))
}
