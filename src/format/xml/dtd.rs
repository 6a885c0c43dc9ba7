//! The internal entities that a DOCTYPE declares. Its other declarations are passed over, and nothing is loaded.

use super::text::{character, check_chars, check_name};

/// Replacement text by name; `None` for an external entity.
pub(super) type Entities = std::collections::BTreeMap<String, Option<String>>;

/// The first of `marks` that is outside quotes.
fn find_unquoted(text: &str, marks: [char; 2]) -> Option<usize> {
    let mut quote = None;
    text.find(|c: char| {
        match quote {
            Some(open) => quote = quote.filter(|_| c != open),
            None if c == '"' || c == '\'' => quote = Some(c),
            None => return marks.contains(&c),
        }
        false
    })
}

/// Reads what stands between `<!DOCTYPE` and its `>`.
pub(super) fn entities(doctype: &str) -> Result<Entities, String> {
    check_chars(doctype.as_bytes())?;
    check_name(doctype.split(|c: char| c.is_ascii_whitespace() || c == '[').next().unwrap_or_default())?;
    let mut entities = Entities::new();
    let Some(open) = find_unquoted(doctype, ['['; 2]) else { return Ok(entities) };
    let mut rest = &doctype[open + 1..];
    loop {
        rest = rest.trim_ascii_start();
        let end = match rest.as_bytes() {
            [b']', after @ ..] if after.trim_ascii().is_empty() => return Ok(entities),
            [b'<', b'!', b'-', b'-', ..] => rest[4..].find("-->").map(|at| at + 6),
            [b'<', b'?', ..] => rest.find("?>").map(|at| at + 1),
            [b'%', ..] => rest.find(';'),
            _ if ["<!ENTITY", "<!ELEMENT", "<!ATTLIST", "<!NOTATION"].iter().any(|known| rest.starts_with(known)) => {
                find_unquoted(rest, ['>'; 2])
            }
            _ => None,
        };
        let end = end.ok_or("the DOCTYPE has something that is no declaration")?;
        if let Some(entity) =
            rest[..end].strip_prefix("<!ENTITY").map(str::trim_ascii).filter(|entity| !entity.starts_with('%'))
        {
            let (name, value) = entity.split_once(|c: char| c.is_ascii_whitespace()).ok_or("an entity has no value")?;
            check_name(name)?;
            // The first declaration of a name is the one that counts.
            entities.entry(name.into()).or_insert(replacement(value.trim_ascii())?);
        }
        rest = &rest[end + 1..];
    }
}

/// Character references are replaced now; entity references, where the entity is used.
fn replacement(value: &str) -> Result<Option<String>, String> {
    if value.starts_with("SYSTEM") || value.starts_with("PUBLIC") {
        return Ok(None);
    }
    let unquoted = ['"', '\'']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote)));
    let mut parts = unquoted.ok_or("an entity's value has no quotes")?.split("&#");
    let mut text = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let (number, after) = part.split_once(';').ok_or("a character reference is never closed")?;
        text.extend(character(&format!("#{number}"))?);
        text += after;
    }
    Ok(Some(text))
}
