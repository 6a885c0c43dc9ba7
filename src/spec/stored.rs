//! How a spec's values are serialised where their own types have no way, or none that is safe.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// By its name, or its offset.
pub mod zone {
    use super::*;
    use crate::document::time::parse_zone;
    use jiff::fmt::temporal::DateTimePrinter;
    use jiff::tz::TimeZone;

    pub fn serialize<S: Serializer>(zone: &Option<TimeZone>, serializer: S) -> Result<S::Ok, S::Error> {
        let name = zone.as_ref().map(|zone| DateTimePrinter::new().time_zone_to_string(zone));
        name.transpose().map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
        Option::<String>::deserialize(deserializer)?.as_deref().map(parse_zone).transpose().map_err(de::Error::custom)
    }
}

/// As text, since a JSON number may be read back with another last digit.
pub mod exact {
    use super::*;

    pub fn serialize<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(number)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

pub mod optional_metres {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Metres(#[serde(with = "exact")] f64);

    pub fn serialize<S: Serializer>(metres: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        metres.map(Metres).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Metres(metres)| metres))
    }
}

pub mod path {
    use super::*;
    use crate::connect::StoredPath;
    use std::path::PathBuf;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_deref().map(StoredPath::from).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<StoredPath>::deserialize(deserializer)?.map(PathBuf::from))
    }
}

pub mod folder {
    use super::*;
    use crate::connect::StoredPath;
    use std::path::{Path, PathBuf};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        StoredPath::from(path).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        StoredPath::deserialize(deserializer).map(PathBuf::from)
    }
}
