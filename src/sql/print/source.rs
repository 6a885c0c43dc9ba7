//! An input as a `CREATE` statement.

use super::literals::{Addresses, text, with};
use super::{Typed, cannot_say};
use crate::connect::{Location, quoted, url};
use crate::error::{Result, bail};
use crate::message::Setting;
use crate::options::INPUT_OPTIONS;
use crate::spec::InputSpec;

/// An option that was given to both sides may be of use to one alone.
fn applies(setting: Setting, input: &InputSpec) -> bool {
    match setting {
        Setting::DedupPrefer => input.options.dedups() && input.key.is_none(),
        Setting::Refresh => input.is_table,
        Setting::Poll | Setting::HeaderEnv => url::is_http(&input.input.name()),
        Setting::Delete => input.version_key().is_some(),
        _ => true,
    }
}

pub fn statement(name: &str, input: &InputSpec, typed: &Typed, addresses: &mut Addresses) -> Result<String> {
    let source = |location: &Location| match location {
        Location::Stdin => Ok(text("-")),
        Location::Path(path) => addresses.text(path),
        other => bail!(Input: "a script cannot name ", other.name(), ", which is no file or address"),
    };
    let sources = input.input.locations().map(source).collect::<Result<Vec<_>>>()?;
    let source = if let [only] = &sources[..] { only.clone() } else { format!("[{}]", sources.join(", ")) };
    let mut options = vec![("source", source)];
    for option in INPUT_OPTIONS.iter().filter(|option| applies(option.setting, input)) {
        let Some(last) = typed.last(option.setting) else { continue };
        let value = match option.setting {
            _ if option.is_switch() => last.into(),
            _ if option.repeats() => text(&typed.all(option.setting).collect::<Vec<_>>().join(", ")),
            Setting::Columns if input.options.columns.iter().flatten().any(|name| name.contains(',')) => {
                return Err(cannot_say(Setting::Columns, "a name has a comma in it"));
            }
            Setting::Schema => addresses.text(last.as_ref())?,
            _ => text(last),
        };
        options.push((option.setting.name(), value));
    }
    Ok(format!("CREATE {} {} {}", if input.is_table { "TABLE" } else { "STREAM" }, quoted(name), with(&options)))
}
