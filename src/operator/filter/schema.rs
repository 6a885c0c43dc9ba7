//! A JSON Schema that documents must fit.

use crate::document::Value;
use crate::format::json;

pub struct Schema {
    schemas: boon::Schemas,
    index: boon::SchemaIndex,
    text: String,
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
    /// References reach only the schema itself and other files: the library has no loader for anything else.
    pub fn load(file: &str) -> Result<Self, String> {
        let text = std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
        let tree = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("{file} is not JSON: {error}"))?;
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        let unusable = |error: boon::CompileError| format!("{file} is not a usable JSON Schema: {error:#}");
        compiler.add_resource(file, tree).map_err(unusable)?;
        Ok(Self { index: compiler.compile(file, &mut schemas).map_err(unusable)?, schemas, text })
    }

    pub fn accepts(&self, document: Value) -> bool {
        self.schemas.validate(&json::write::tree(document), self.index).is_ok()
    }
}
