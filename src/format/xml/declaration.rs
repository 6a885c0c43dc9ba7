//! The XML declaration, of which the library's tokenizer checks little.

use super::text::attributes;

/// Checks what follows `<?xml`, and returns the encoding that it names.
pub(super) fn declared_encoding(declaration: &str) -> Result<Option<&str>, String> {
    let all = attributes(declaration).map_err(|cause| format!("in the declaration, {cause}"))?;
    let mut rest = all.iter().peekable();
    let mut take = |name: &str| rest.next_if(|attribute| attribute.name == name).map(|attribute| attribute.raw);
    let (version, encoding, standalone) = (take("version"), take("encoding"), take("standalone"));
    let is_number = |minor: &str| !minor.is_empty() && minor.bytes().all(|byte| byte.is_ascii_digit());
    let is_label = |label: &str| {
        label.starts_with(|c: char| c.is_ascii_alphabetic())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    Err(match (version, encoding, standalone, rest.next()) {
        (None, ..) => "the declaration has no version at its start".into(),
        (.., Some(other)) => {
            format!("the declaration has {} out of place; it takes version, encoding, standalone", other.name)
        }
        (Some(version), ..) if !version.strip_prefix("1.").is_some_and(is_number) => {
            format!("the declaration's version is '{version}', not 1.0")
        }
        (_, Some(label), ..) if !is_label(label) => format!("the declaration's '{label}' is not an encoding's name"),
        (_, _, Some(word), _) if word != "yes" && word != "no" => {
            format!("the declaration's standalone is '{word}', not yes or no")
        }
        _ => return Ok(encoding),
    })
}
