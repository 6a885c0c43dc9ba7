//! Spells settings as flags.

use crate::message::{Mention, Setting, Wording};

pub const FLAGS: Wording = Wording { options: as_flag, script: None };

/// A setting's flag, without its dashes.
pub fn long_name(setting: Setting) -> String {
    match setting {
        Setting::Pattern => "match".into(),
        Setting::Condition => "where".into(),
        Setting::JoinType => "type".into(),
        Setting::AsOf => "asof".into(),
        Setting::OutputFormat => "to".into(),
        _ => setting.name().replace('_', "-"),
    }
}

fn as_flag(mention: &Mention) -> String {
    let flag = match mention.side() {
        _ if mention.setting == Setting::Output => "-o".into(),
        Some(side) => format!("--{side}-{}", long_name(mention.setting)),
        None => format!("--{}", long_name(mention.setting)),
    };
    mention.value.iter().fold(flag, |flag, value| format!("{flag} {}", quoted(value)))
}

/// As one word that can be pasted into a shell.
fn quoted(value: &str) -> String {
    // An expression may have 'text' in it.
    if value.contains(['\'', '(']) {
        let escape = |text: String, mark: char| text.replace(mark, &format!("\\{mark}"));
        format!("\"{}\"", ['\\', '"', '$', '`'].into_iter().fold(value.into(), escape))
    } else if value.contains(|c: char| c.is_whitespace() || "%\"$`\\*?;&|<>)#".contains(c)) {
        format!("'{value}'")
    } else {
        value.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_has_its_side_and_a_value_that_a_shell_leaves_whole() {
        assert_eq!(FLAGS.word(Setting::TimeFormat.of("left").with("%d")), "--left-time-format '%d'");
        assert_eq!(FLAGS.word(Setting::Time.of("input").with("PATH")), "--time PATH");
        assert_eq!(FLAGS.word(Setting::On.with("(ltrim($key, '0'))")), r#"--on "(ltrim(\$key, '0'))""#);
        assert_eq!(FLAGS.word(Setting::Output.with("a b.csv")), "-o 'a b.csv'");
    }
}
