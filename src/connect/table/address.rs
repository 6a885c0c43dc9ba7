//! Which table of which database an input names.

use crate::connect::url;
use crate::error::{Result, bail};
use percent_encoding::percent_decode_str;
use std::path::{Path, PathBuf};

const SETTING: &str = "table=";

/// It may hold a password, so it has no `Debug`.
pub struct Table {
    /// As it may be shown.
    pub shown: String,
    pub(super) database: Database,
}

#[cfg_attr(not(all(feature = "postgres", feature = "sqlite")), allow(dead_code))]
pub(super) enum Database {
    /// With no name, the file's only table.
    Sqlite {
        file: PathBuf,
        name: Option<String>,
    },
    Postgres {
        url: String,
        name: String,
    },
}

/// A SQLite file is known by its content, so `sqlite:` or `sqlite://` before its path says nothing more.
pub fn without_scheme(text: &str) -> &str {
    let path = text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:"));
    path.filter(|_| !Path::new(text).exists()).unwrap_or(text)
}

/// The file and the table of `shop.db?table=users`.
fn split(path: &Path) -> Option<(&Path, &str)> {
    let (file, name) = path.to_str().filter(|text| !text.contains("://"))?.rsplit_once(&format!("?{SETTING}"))?;
    (!path.exists()).then_some((Path::new(file), name))
}

/// The path without any table's name.
pub fn file_of(path: &Path) -> &Path {
    split(path).map_or(path, |parts| parts.0)
}

fn decoded(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().into()
}

#[cfg(feature = "sqlite")]
use super::sqlite::is_database;

#[cfg(not(feature = "sqlite"))]
fn is_database(_: &Path) -> bool {
    false
}

impl Table {
    /// `None` if it names no database.
    pub fn parse(path: &Path) -> Result<Option<Self>> {
        let text = path.to_string_lossy();
        let shown = url::redacted(&text);
        let database = if url::is_postgres(&text) {
            let Some((url, name)) = url::take_table(&text) else {
                bail!("{shown}: name the table or view, as in {shown}?{SETTING}schema.name")
            };
            Database::Postgres { url, name: decoded(name) }
        } else if let Some((file, name)) = split(path) {
            Database::Sqlite { file: file.into(), name: Some(decoded(name)) }
        } else if is_database(path) {
            Database::Sqlite { file: path.into(), name: None }
        } else {
            return Ok(None);
        };
        Ok(Some(Self { shown, database }))
    }
}
