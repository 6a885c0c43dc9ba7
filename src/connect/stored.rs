//! Paths and inputs as they are serialised: with no credentials, and whether or not they are UTF-8.

use super::{Input, Location, url};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    NotUtf8(OsString),
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        path.to_str().map_or_else(|| Self::NotUtf8(path.into()), |text| Self::Text(url::saved(text)))
    }
}

impl From<StoredPath> for PathBuf {
    fn from(path: StoredPath) -> Self {
        match path {
            StoredPath::Text(text) => text.into(),
            StoredPath::NotUtf8(name) => name.into(),
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
enum StoredLocation {
    Stdin,
    Path(StoredPath),
    /// What a program hands over cannot be stored, only its name.
    Reader(String),
    Constant {
        name: String,
        text: String,
    },
}

impl Input {
    fn stored(&self) -> Vec<StoredLocation> {
        let stored = |location: &Location| match location {
            Location::Stdin => StoredLocation::Stdin,
            Location::Path(path) => StoredLocation::Path(path.as_path().into()),
            Location::Constant { name, text } => StoredLocation::Constant { name: name.clone(), text: text.clone() },
            other => StoredLocation::Reader(other.name()),
        };
        self.0.iter().map(stored).collect()
    }
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        self.stored() == other.stored()
    }
}

impl Serialize for Input {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.stored().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Input {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let location = |stored| match stored {
            StoredLocation::Stdin => Location::Stdin,
            StoredLocation::Path(path) => Location::Path(path.into()),
            StoredLocation::Reader(name) => Location::Reader(name, Default::default()),
            StoredLocation::Constant { name, text } => Location::Constant { name, text },
        };
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().map(location).collect()))
    }
}
