//! Input options as flags: `--X` for every input, and in a join `--left-X` and `--right-X` for one.

use super::wording::long_name;
use crate::api::Input;
use crate::error::{Error, Result};
use crate::message::Setting;
use crate::options::{INPUT_OPTIONS, InputOption};
use crate::spec::InputOptions;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// The input options as typed. `SIDED` adds the spellings for one side; `ALL` those beyond how to read.
#[derive(Debug, Clone)]
pub struct InputFlags<const SIDED: bool, const ALL: bool = true>(ArgMatches);

fn offered(all: bool) -> impl Iterator<Item = &'static InputOption> {
    use Setting::*;
    let is_reading = |setting| matches!(setting, Format | Encoding | Delimiter | Columns | Record);
    INPUT_OPTIONS.iter().filter(move |option| all || is_reading(option.setting))
}

fn flag(option: &InputOption, prefix: &str) -> Arg {
    let name = format!("{prefix}{}", long_name(option.setting));
    let flag = Arg::new(name.clone()).long(name).help(option.help).hide(!prefix.is_empty());
    match option.value {
        "" => flag.num_args(0).default_missing_value("true").action(ArgAction::Set),
        value => flag.value_name(value).action(if option.repeats() { ArgAction::Append } else { ArgAction::Set }),
    }
}

impl<const SIDED: bool, const ALL: bool> clap::Args for InputFlags<SIDED, ALL> {
    fn augment_args(command: Command) -> Command {
        let (prefixes, heading): (&[&str], _) = if SIDED {
            (&["", "left-", "right-"], "Input options (for one input alone: --left-X, --right-X)")
        } else {
            (&[""], "Input options")
        };
        command.args(
            prefixes
                .iter()
                .flat_map(|prefix| offered(ALL).map(move |option| flag(option, prefix).help_heading(heading))),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const SIDED: bool, const ALL: bool> clap::FromArgMatches for InputFlags<SIDED, ALL> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl<const SIDED: bool, const ALL: bool> InputFlags<SIDED, ALL> {
    /// The options of the input with this role. Its own spelling wins over the shared one.
    pub fn options(&self, role: &str) -> Result<InputOptions> {
        let mut options = InputOptions::default();
        self.each(role, |_| true, |option, text| (option.set)(&mut options, text)).map(|()| options)
    }

    /// Gives them to `input`, with only the shared ones that `reaches` allows.
    pub fn set(&self, input: &mut Input, role: &str, reaches: impl Fn(&InputOption) -> bool) -> Result<()> {
        self.each(role, reaches, |option, text| input.set(option, text))
    }

    fn each(
        &self,
        role: &str,
        reaches: impl Fn(&InputOption) -> bool,
        mut set: impl FnMut(&InputOption, &str) -> Result<(), String>,
    ) -> Result<()> {
        for option in offered(ALL) {
            let (setting, name) = (option.setting, long_name(option.setting));
            let own = SIDED.then(|| (format!("{role}-{name}"), setting.of(role)));
            let mut spellings = own.into_iter().chain(reaches(option).then(|| (name, setting.into())));
            let given = spellings.find_map(|(name, mention)| Some((self.0.get_many::<String>(&name)?, mention)));
            if let Some((mut values, mention)) = given {
                let outcome = values.try_for_each(|value| set(option, value));
                outcome.map_err(|why| Error::bad_value(mention, why))?;
            }
        }
        Ok(())
    }
}

impl InputFlags<true, false> {
    /// Each option typed for one side (`left-`, `right-`) or for both (no prefix), with its value.
    pub fn typed(&self, prefix: &str) -> Vec<(String, String)> {
        let names = offered(false).map(|option| format!("{prefix}{}", long_name(option.setting)));
        names.filter_map(|name| Some((format!("--{name}"), self.0.get_one::<String>(&name)?.clone()))).collect()
    }
}
