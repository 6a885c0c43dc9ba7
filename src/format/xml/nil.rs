//! Which attributes are XML Schema's `xsi:nil`.
//!
//! An element that is nil is packed as a null whose data is its members, so that it is null to all that looks at it,
//! while a path can still reach `nilReason` and the XML writer can put it back as it was.

pub(super) const NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// The declarations in force that changed whether a prefix has that namespace, the innermost last. With none, only
/// `xsi` has it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NilPrefixes(pub(super) Vec<(String, bool)>);

impl NilPrefixes {
    pub(super) fn has(&self, prefix: &str) -> bool {
        self.0.iter().rev().find(|change| change.0 == prefix).map_or(prefix == "xsi", |change| change.1)
    }

    /// Takes an `xmlns` attribute.
    pub(super) fn declare(&mut self, attribute: &str, uri: &[u8]) {
        let is_instance = uri == NAMESPACE.as_bytes();
        let changed = attribute.strip_prefix("xmlns:").filter(|prefix| self.has(prefix) != is_instance);
        self.0.extend(changed.map(|prefix| (prefix.into(), is_instance)));
    }
}

/// The prefix and the truth of an attribute that is `xsi:nil` if that prefix has the namespace.
#[inline]
pub(super) fn claim<'n>(name: &'n str, value: &[u8]) -> Option<(&'n str, Option<bool>)> {
    let prefix = name.strip_suffix(":nil")?;
    let truth = match value {
        b"true" | b"1" => Some(true),
        b"false" | b"0" => Some(false),
        _ => None,
    };
    Some((prefix, truth))
}
