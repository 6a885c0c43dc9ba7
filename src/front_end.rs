//! How a message tells the user what to type.

/// Where an input's options were given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum FrontEnd {
    #[default]
    Flags,
    Script,
}

impl FrontEnd {
    /// An input's option by itself, such as `--time-format`.
    pub fn name(self, name: &str) -> String {
        if self == Self::Script { name.replace('-', "_") } else { format!("--{name}") }
    }

    /// The same, where it must read as a thing in a sentence.
    pub fn noun(self, name: &str) -> String {
        if self == Self::Script { format!("the option {}", self.name(name)) } else { self.name(name) }
    }

    /// Words a message of a scanner or a place reader, which are written for flags.
    pub fn reword(self, message: String) -> String {
        const OPTIONS: [(&str, &str); 4] =
            [("encoding", "windows-1252"), ("place", "LAT,LON"), ("place", "PATH.y,PATH.x"), ("decimal", ",")];
        if self == Self::Flags {
            return message;
        }
        let reword = |message: String, (name, value)| {
            message.replace(&Self::Flags.option(name, value), &self.option(name, value))
        };
        let message = OPTIONS.into_iter().fold(message, reword);
        message.replace("--planar", &self.switch("planar")).replace("--on or --dedup-key", "ON or dedup_key")
    }

    /// An option that is only turned on.
    pub fn switch(self, name: &str) -> String {
        if self == Self::Script { self.option(name, "true") } else { self.name(name) }
    }

    /// The option with a value, ready to be pasted.
    pub fn option(self, name: &str, value: &str) -> String {
        match self {
            Self::Script => format!("{} = '{value}'", self.name(name)),
            Self::Flags if value.contains(['%', ' ']) => format!("--{name} '{value}'"),
            Self::Flags => format!("--{name} {value}"),
        }
    }
}
