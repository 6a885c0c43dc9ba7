//! Finds a function by any of its names.

use super::functions::{self, FunctionRef};
use foldhash::HashMap;
use std::sync::LazyLock;

fn all() -> impl Iterator<Item = FunctionRef> {
    functions::SUBJECTS.into_iter().flatten()
}

pub(super) fn find(name: &str) -> Option<FunctionRef> {
    static BY_NAME: LazyLock<HashMap<&str, FunctionRef>> =
        LazyLock::new(|| all().flat_map(|function| function.names().map(move |name| (name, function))).collect());
    BY_NAME.get(name).copied()
}

/// The names that can be typed.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    all().flat_map(|function| function.names()).filter(|name| name.starts_with(char::is_alphabetic))
}

pub(super) mod by_name {
    use super::FunctionRef;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(function: &FunctionRef, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(function.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FunctionRef, D::Error> {
        let name = String::deserialize(deserializer)?;
        super::find(&name).ok_or_else(|| de::Error::custom(format!("there is no function {name}()")))
    }
}
