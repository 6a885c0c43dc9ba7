//! Text, durations and addresses as a script spells them.

use crate::connect::url;
use crate::document::units::time_unit_us;
use crate::error::{Result, bail};
use std::path::Path;

/// A value in `WITH` or `SET`, where `${` would read the environment.
pub fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''").replace("${", "${$}{"))
}

pub fn with(options: &[(&str, String)]) -> String {
    let options: Vec<String> = options.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    format!("WITH ({})", options.join(", "))
}

/// In the largest unit that holds it whole.
pub fn duration(duration_us: i64) -> String {
    let count =
        |unit| time_unit_us(unit).filter(|unit_us| duration_us % unit_us == 0).map(|it| (duration_us / it, unit));
    let whole = ["DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND"].into_iter().find_map(count);
    let (count, unit) = if duration_us == 0 { (0, "SECOND") } else { whole.unwrap_or((duration_us, "MICROSECOND")) };
    format!("{count} {unit}{}", if count.abs() == 1 { "" } else { "S" })
}

/// Spells paths and addresses, and remembers what the script's reader must be told of them.
#[derive(Default)]
pub struct Addresses {
    has_relative: bool,
    has_secret: bool,
}

impl Addresses {
    pub fn text(&mut self, path: &Path) -> Result<String> {
        let Some(given) = path.to_str() else { bail!("a script is UTF-8, and the name {} is not", path.display()) };
        let saved = url::saved(given);
        self.has_secret |= saved != given;
        self.has_relative |= path.is_relative() && given != "-" && !given.contains("://");
        Ok(text(&saved))
    }

    pub fn comments(&self) -> String {
        let comments = [
            (
                self.has_relative,
                "-- Files are relative to the script, so keep it in the folder where it was printed.\n",
            ),
            (
                self.has_secret,
                "-- Logins, tokens and settings are left out of addresses. Put them back, or write ${NAME} to read a variable.\n",
            ),
        ];
        comments.iter().filter(|comment| comment.0).map(|comment| comment.1).collect()
    }
}
