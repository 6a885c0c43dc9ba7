//! Input options as flags: `--X` for every input, and in a join `--left-X` and `--right-X` for one.

use crate::error::Result;
use crate::plan::{INPUT_OPTIONS, InputOption, InputOptions};
use clap::{Arg, ArgAction, ArgMatches, Command};

/// The input options as typed. `SIDED` adds the spellings for one side.
#[derive(Debug, Clone)]
pub struct InputFlags<const SIDED: bool>(ArgMatches);

fn flag(option: &InputOption, prefix: &str) -> Arg {
    let name = format!("{prefix}{}", option.name);
    let flag = Arg::new(name.clone()).long(name).help(option.help).hide(!prefix.is_empty());
    match option.value {
        "" => flag.num_args(0).default_missing_value("true").action(ArgAction::Set),
        value => flag.value_name(value).action(if option.repeats() { ArgAction::Append } else { ArgAction::Set }),
    }
}

impl<const SIDED: bool> clap::Args for InputFlags<SIDED> {
    fn augment_args(command: Command) -> Command {
        let (prefixes, heading): (&[&str], _) = if SIDED {
            (&["", "left-", "right-"], "Input options (for one input alone: --left-X, --right-X)")
        } else {
            (&[""], "Input options")
        };
        command.args(
            prefixes
                .iter()
                .flat_map(|prefix| INPUT_OPTIONS.iter().map(move |option| flag(option, prefix).help_heading(heading))),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const SIDED: bool> clap::FromArgMatches for InputFlags<SIDED> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl<const SIDED: bool> InputFlags<SIDED> {
    /// The options of the input with this role. Its own spelling wins over the shared one.
    pub fn options(&self, role: &str) -> Result<InputOptions> {
        self.options_where(role, |_| true)
    }

    /// The same, with only the shared options that `reaches` allows.
    pub fn options_where(&self, role: &str, reaches: impl Fn(&InputOption) -> bool) -> Result<InputOptions> {
        let mut options = InputOptions::default();
        for option in INPUT_OPTIONS {
            let spellings = SIDED
                .then(|| format!("{role}-{}", option.name))
                .into_iter()
                .chain(reaches(option).then(|| option.name.to_string()));
            let given = spellings.filter_map(|name| Some((self.0.get_many::<String>(&name)?, name))).next();
            if let Some((mut values, name)) = given {
                values
                    .try_for_each(|value| (option.set)(&mut options, value))
                    .map_err(|why| format!("--{name}: {why}"))?;
            }
        }
        Ok(options)
    }
}
