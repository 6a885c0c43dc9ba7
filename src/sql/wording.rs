//! Spells settings as a script has them.

use crate::message::{Mention, Setting};
use crate::options::INPUT_OPTIONS;

/// `None` for what only the command or the library can set.
pub fn as_sql(mention: &Mention) -> Option<String> {
    let (setting, value) = (mention.setting, mention.value.as_deref());
    let option = |name: &str| match value {
        Some(value) => format!("{name} = '{}'", value.replace('\'', "''")),
        None => name.into(),
    };
    Some(match (setting, INPUT_OPTIONS.iter().find(|option| option.setting == setting)) {
        (_, Some(known)) if known.is_switch() => format!("{} = 'true'", setting.name()),
        (_, Some(_)) | (Setting::OutputKey, _) => option(setting.name()),
        (Setting::Output, _) => option("sink"),
        (Setting::OutputHeaderEnv, _) => option("header_env"),
        (Setting::OutputFormat, _) => option("format"),
        (Setting::On | Setting::Condition, _) => "ON".into(),
        (Setting::Select, _) => value.map_or("SELECT".into(), |list| format!("SELECT {list}")),
        (Setting::Within, _) => match value.and_then(|value| value.strip_suffix('s')?.parse::<u64>().ok()) {
            Some(seconds) => format!("WITHIN {seconds} SECONDS"),
            None => "WITHIN".into(),
        },
        (Setting::JoinType, _) => "the kind of JOIN".into(),
        (Setting::Between, _) => "WITHIN".into(),
        (Setting::Pattern, _) => "matches()".into(),
        (Setting::Near, _) => "distance()".into(),
        (Setting::Inside, _) => "inside()".into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_spelt_for_with_and_the_rest_is_left_to_the_caller() {
        let spelt = |mention: Mention| as_sql(&mention).unwrap();
        assert_eq!(spelt(Setting::TimeFormat.of("left").with("%d o'clock")), "time_format = '%d o''clock'");
        assert_eq!(spelt(Setting::Planar.into()), "planar = 'true'");
        assert_eq!(spelt(Setting::Within.with("0s")), "WITHIN 0 SECONDS");
        assert_eq!(as_sql(&Setting::Memory.into()), None);
    }
}
