//! A JSON Schema that documents must fit.

mod references;

use crate::document::Value;
use crate::format::json;
use boon::UrlLoader;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};

pub struct Schema {
    schemas: boon::Schemas,
    index: boon::SchemaIndex,
    text: String,
    /// Its own, and those that it refers to.
    pub files: Vec<PathBuf>,
}

/// Loads the files that a schema refers to, and tells which.
struct Loader(Sender<PathBuf>);

impl UrlLoader for Loader {
    fn load(&self, url: &str) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
        let path = url.strip_prefix("file://").ok_or("only files can be referred to")?;
        self.0.send(percent_encoding::percent_decode_str(path).decode_utf8()?.into_owned().into())?;
        boon::FileLoader.load(url)
    }
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Schema({})", self.text)
    }
}

impl serde::Serialize for Schema {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl Schema {
    /// References reach only the schema itself and other files.
    pub fn load(file: &str) -> Result<Self, String> {
        let text = std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
        let tree = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("{file} is not JSON: {error}"))?;
        references::check(&tree).map_err(|why| format!("{file} is not a usable JSON Schema: {why}"))?;
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        let unusable = |error: boon::CompileError| format!("{file} is not a usable JSON Schema: {error:#}");
        let (loader, loaded) = mpsc::channel();
        compiler.use_loader(Box::new(Loader(loader)));
        compiler.add_resource(file, tree).map_err(unusable)?;
        let index = compiler.compile(file, &mut schemas).map_err(unusable)?;
        Ok(Self { index, schemas, text, files: loaded.try_iter().chain([file.into()]).collect() })
    }

    pub fn accepts(&self, document: Value) -> bool {
        self.schemas.validate(&json::write::tree(document), self.index).is_ok()
    }
}
