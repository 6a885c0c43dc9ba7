//! Errors, warnings and notes, kept free of any front end's words until they are shown.
//!
//! A [`Message`] is text with typed [`Mention`]s of settings in it. A front end's [`Wording`] spells those as flags,
//! as SQL or as methods. The text is never searched, so a user's own words cannot be taken for a setting.

mod setting;

pub use setting::{Mention, Setting};

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
enum Part {
    Text(String),
    Setting(Mention),
}

/// It has no `Display`, so that it cannot be shown before it is worded.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Message(Vec<Part>);

/// Joins its pieces into a [`Message`]. A literal is a format string. Any other piece is a [`Setting`], a [`Mention`],
/// a message, or anything that can be displayed.
macro_rules! message {
    (@piece $text:literal) => { format!($text) };
    (@piece $piece:expr) => { $piece };
    ($($piece:expr),+ $(,)?) => {
        $crate::message::Message::default()$(.then($crate::message::message!(@piece $piece)))+
    };
}
pub(crate) use message;

impl Message {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn join(parts: impl IntoIterator<Item = impl Into<Self>>, separator: &str) -> Self {
        parts.into_iter().map(Into::into).reduce(|all, part| all.then(separator).then(part)).unwrap_or_default()
    }

    /// `a`, `a or b`, `a, b or c`.
    pub fn either(choices: impl IntoIterator<Item = impl Into<Self>, IntoIter: ExactSizeIterator>) -> Self {
        let choices = choices.into_iter();
        let last = choices.len().saturating_sub(1);
        choices.enumerate().fold(Self::default(), |all, (nth, choice)| match nth {
            0 => choice.into(),
            _ => all.then(if nth == last { " or " } else { ", " }).then(choice),
        })
    }
}

impl<T: fmt::Display> From<T> for Message {
    fn from(text: T) -> Self {
        Self(vec![Part::Text(text.to_string())])
    }
}

impl From<Mention> for Message {
    fn from(mention: Mention) -> Self {
        Self(vec![Part::Setting(mention)])
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        Mention::from(setting).into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

/// How the front end in use spells settings. By default they are the library's methods.
#[derive(Debug, Clone, Copy)]
pub struct Wording {
    pub options: fn(&Mention) -> String,
    /// Set for a job that was given as SQL. It spells what a script can say, and leaves the rest to `options`.
    pub script: Option<fn(&Mention) -> Option<String>>,
}

impl Default for Wording {
    fn default() -> Self {
        Self { options: as_method, script: None }
    }
}

/// Jobs that differ only in how they are spoken of are equal.
impl PartialEq for Wording {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Wording {
    pub fn word(&self, message: impl Into<Message>) -> String {
        let spell = |part| match part {
            Part::Text(text) => text,
            Part::Setting(it) => self.script.and_then(|script| script(&it)).unwrap_or_else(|| (self.options)(&it)),
        };
        message.into().0.into_iter().map(spell).collect()
    }

    /// Whether advice should be SQL.
    pub fn is_script(&self) -> bool {
        self.script.is_some()
    }
}

fn as_method(mention: &Mention) -> String {
    use Setting::*;
    let (name, side) = (mention.setting.name(), mention.side().map(|side| format!(" on the {side} input")));
    let method = match (mention.setting, &mention.value) {
        (Rank, _) => name.into(),
        (_, None) => format!(".{name}()"),
        // These methods take types of their own, so the value as text could not be pasted.
        (TimeFormat | Decimal | DedupPrefer | OutputFormat | Nearest, Some(value)) => {
            format!(".{name}() for '{value}'")
        }
        (Within | MaxAhead | Idle | Memory | Cluster, Some(value)) => format!(".{name}() of {value}"),
        (_, Some(value)) => format!(".{name}({value:?})"),
    };
    method + &side.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_spelt_by_the_front_end_and_text_is_left_alone() {
        let typed = "{time} .time() time_format";
        let message = message!("{typed}: give ", Setting::Time.of("left").with("t"), " or ", Setting::Strict);
        assert_eq!(
            Wording::default().word(&message),
            "{time} .time() time_format: give .time(\"t\") on the left input or .strict()"
        );
        let script = |mention: &Mention| mention.input.as_ref().map(|_| "SQL".to_string());
        let wording = Wording { options: |mention| mention.setting.name().to_uppercase(), script: Some(script) };
        assert_eq!(wording.word(message), "{time} .time() time_format: give SQL or STRICT");
    }

    #[test]
    fn choices_are_listed_with_or() {
        let listed = |choices: &[&str]| Wording::default().word(Message::either(choices));
        assert_eq!([listed(&["a"]), listed(&["a", "b"]), listed(&["a", "b", "c"])], ["a", "a or b", "a, b or c"]);
    }
}
