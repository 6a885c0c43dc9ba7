//! Keywords as flags: their names, the values that they take, and messages back in their words.

use super::errors::{KeywordError, OptionError, type_name};
use super::wording::{KEYWORDS, keyword};
use crate::connect::url;
use crate::document::units;
use crate::error::{Error, suggestion};
use crate::flags::synonym_advice;
use crate::message::Message;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyDict, PyList, PyString, PyTuple, PyTzInfo};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// What a keyword takes. Each but a switch also takes the flag's own text.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Switch,
    Duration,
    Range,
    Number,
    Path,
    Zone,
    /// A list, for which the flag is repeated.
    Repeats,
    /// A list, which the flag has with commas.
    Items,
    Text,
}

impl Takes {
    fn of(flag: &Arg) -> Self {
        match flag.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str()) {
            _ if flag.get_num_args().is_some_and(|count| !count.takes_values()) => Self::Switch,
            _ if matches!(flag.get_action(), ArgAction::Append) => Self::Repeats,
            "DURATION" => Self::Duration,
            "A..B" => Self::Range,
            "N" | "SIZE" | "[HOST:]PORT" => Self::Number,
            "FILE" | "FILE|URL" | "DIR" | "HOSTS_FILE" => Self::Path,
            "ZONE" => Self::Zone,
            "A,B" | "FIELDS" | "NAMES" | "PATH|LAT,LON" | "VALUES" => Self::Items,
            _ => Self::Text,
        }
    }

    fn annotation(self) -> &'static str {
        match self {
            Self::Switch => "bool",
            Self::Duration => "str | timedelta",
            Self::Range => "str | tuple[str | timedelta, str | timedelta]",
            Self::Number => "int | str",
            Self::Path => "str | PathLike[str]",
            Self::Zone => "str | tzinfo",
            Self::Repeats | Self::Items => "str | list[str] | tuple[str, ...]",
            Self::Text => "str",
        }
    }

    /// One value as the flag has it. `None` if its type does not fit.
    fn text(self, value: &Bound<PyAny>) -> PyResult<Option<OsString>> {
        Ok(match self {
            _ if value.is_instance_of::<PyString>() => Some(value.extract()?),
            Self::Duration if value.is_instance_of::<PyDelta>() => {
                let part = |name: &str| value.getattr(name)?.extract::<i64>();
                let seconds = part("days")? * 86_400 + part("seconds")?;
                let duration_us = seconds.saturating_mul(1_000_000).saturating_add(part("microseconds")?);
                Some(units::duration_text(duration_us).into())
            }
            Self::Path => value.extract::<PathBuf>().ok().map(Into::into),
            Self::Zone if value.is_instance_of::<PyTzInfo>() => Some(value.str()?.extract()?),
            // Where a number needs a unit, the flag says so.
            Self::Duration | Self::Number | Self::Text if is_number(value) => Some(value.str()?.extract()?),
            _ => None,
        })
    }

    /// The value of each use of the flag.
    fn texts(self, value: &Bound<PyAny>) -> PyResult<Option<Vec<OsString>>> {
        if !value.is_instance_of::<PyList>() && !value.is_instance_of::<PyTuple>() {
            return Ok(self.text(value)?.map(|text| vec![text]));
        }
        let each = if self == Self::Range { Self::Duration } else { self };
        let items: Option<Vec<_>> = value.try_iter()?.map(|item| each.text(&item?)).collect::<PyResult<_>>()?;
        Ok(items.and_then(|items| match self {
            Self::Repeats => Some(items),
            Self::Items => Some(vec![items.join(OsStr::new(","))]),
            Self::Range if items.len() == 2 => Some(vec![items.join(OsStr::new(".."))]),
            _ => None,
        }))
    }
}

fn is_number(value: &Bound<PyAny>) -> bool {
    !value.is_instance_of::<PyBool>() && value.extract::<f64>().is_ok()
}

/// The keywords of one function, which are the flags of one command.
pub struct Keywords {
    function: &'static str,
    command: Command,
}

impl Keywords {
    pub fn of<Flags: Args>(function: &'static str) -> Self {
        let mut command = Flags::augment_args(Command::new(function).no_binary_name(true).disable_help_flag(true));
        command.build();
        Self { function, command }
    }

    fn flags(&self) -> impl Iterator<Item = (&str, Takes)> {
        self.command.get_arguments().filter_map(|flag| Some((flag.get_long()?, Takes::of(flag))))
    }

    /// Each keyword, with its type as Python spells it.
    pub fn annotations(&self) -> Vec<(String, &'static str)> {
        self.flags().map(|(flag, takes)| (keyword(flag), takes.annotation())).collect()
    }

    pub fn parse<Flags: FromArgMatches>(&self, given: &Bound<PyDict>) -> PyResult<Flags> {
        let mut arguments = Vec::new();
        for (name, value) in given {
            arguments.extend(self.arguments(name.extract()?, &value)?);
        }
        let matches = self.command.clone().try_get_matches_from(&arguments);
        let flags = matches.and_then(|matches| Flags::from_arg_matches(&matches));
        flags.map_err(|error| self.refuse(&error, &arguments))
    }

    fn arguments(&self, name: &str, value: &Bound<PyAny>) -> PyResult<Vec<OsString>> {
        let known = self.flags().find(|(flag, _)| keyword(flag) == name || *flag == name);
        let (flag, takes) = known.ok_or_else(|| self.unknown(name))?;
        let arguments = match takes {
            _ if value.is_none() => Some(Vec::new()),
            Takes::Switch => {
                value.extract::<bool>().ok().map(|on| Vec::from_iter(on.then(|| format!("--{flag}").into())))
            }
            // After `=`, a value may start with a dash.
            _ => takes.texts(value)?.map(|texts| {
                texts.into_iter().map(|text| [format!("--{flag}").into(), text].join(OsStr::new("="))).collect()
            }),
        };
        let wrong_type = || format!("`{name}` takes {}, not this {}", takes.annotation(), type_name(value));
        arguments.ok_or_else(|| KeywordError::new_err(wrong_type()))
    }

    fn unknown(&self, name: &str) -> PyErr {
        let known = self.annotations();
        let hint = match synonym_advice(self.function, &format!("--{}", name.replace('_', "-"))) {
            Some(advice) => format!("; {}", KEYWORDS.word(advice)),
            None => suggestion(name, known.iter().map(|entry| entry.0.as_str())),
        };
        let unused = if self.function == "sql" { ", and the script names no such input" } else { "" };
        KeywordError::new_err(format!("{}() got an unexpected keyword argument '{name}'{unused}{hint}", self.function))
    }

    /// Says anew what clap's error says, from its parts.
    fn refuse(&self, error: &clap::Error, arguments: &[OsString]) -> PyErr {
        let texts = |kind| match error.get(kind) {
            Some(ContextValue::String(text)) => vec![text.clone()],
            Some(ContextValue::Strings(texts)) => texts.clone(),
            _ => Vec::new(),
        };
        let named = |usage: &str| keyword(usage.trim_start_matches('-').split([' ', '=']).next().unwrap_or_default());
        let first = |kind| texts(kind).first().map(|usage| named(usage)).unwrap_or_default();
        let (name, cause) = (first(ContextKind::InvalidArg), std::error::Error::source(error));
        let message = match (error.kind(), cause) {
            (ErrorKind::ArgumentConflict, _) => {
                format!("`{name}` cannot be used with `{}`", first(ContextKind::PriorArg))
            }
            (ErrorKind::MissingRequiredArgument, _) => {
                let lacks_it = |argument: &&OsString| {
                    let alone = self.command.clone().try_get_matches_from([argument]).err();
                    alone.is_some_and(|alone| alone.get(ContextKind::InvalidArg) == error.get(ContextKind::InvalidArg))
                };
                let asker = arguments.iter().find(lacks_it).map(|argument| named(&argument.to_string_lossy()));
                format!("{} needs `{name}`", asker.map_or("this job".into(), |asker| format!("`{asker}`")))
            }
            (ErrorKind::InvalidValue, _) => {
                let (value, choices) = (texts(ContextKind::InvalidValue).concat(), texts(ContextKind::ValidValue));
                let slip = suggestion(&value, choices.iter().map(String::as_str));
                match KEYWORDS.word(Message::either(&choices)) {
                    choices if choices.is_empty() => format!("`{name}` cannot be empty"),
                    choices => format!("`{name}`: '{value}' is not {choices}{slip}"),
                }
            }
            (_, Some(cause)) if let Some(own) = cause.downcast_ref::<Error>() => {
                format!("`{name}`: {}", KEYWORDS.word(own.message()))
            }
            (_, Some(cause)) => format!("`{name}`: {cause}"),
            (kind, None) => kind.to_string(),
        };
        OptionError::new_err((url::masked(&message), Some(name).filter(|name| !name.is_empty())))
    }
}
