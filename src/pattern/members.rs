//! Finds the members of a wide object by name, without a pass over them all for each.

use super::terms::descend;
use crate::document::{Value, pack};

/// An object's members, by a hash that is the same for all the names that one step can select.
pub(super) struct ByName<'v> {
    object: Value<'v>,
    members: Vec<(u64, &'v [u8], Value<'v>)>,
}

impl<'v> ByName<'v> {
    pub fn new(object: Value<'v>) -> Self {
        let mut members: Vec<_> = object.members().map(|(name, value)| (descend(0, name), name, value)).collect();
        // Those of one name keep their order.
        members.sort_by_key(|member| member.0);
        Self { object, members }
    }

    /// The object with hardly more members than `name` can select, packed in `bytes`.
    pub fn narrowed<'b>(&self, name: &[u8], bytes: &'b mut Vec<u8>) -> Value<'b> {
        let hash = descend(0, name);
        let alike = &self.members[self.members.partition_point(|member| member.0 < hash)..];
        bytes.clear();
        alike.iter().take_while(|member| member.0 == hash).for_each(|&(_, name, value)| pack(bytes, name, value));
        Value::new(self.object.kind, bytes)
    }
}
