//! Writes values in their packed form, in the order that a scanner meets them.

use super::value::{HEAD_BYTES, head};
use super::{Kind, Members, Value, same_bytes};
use foldhash::HashMap;

/// Appends one member.
#[inline(always)]
pub fn pack(out: &mut Vec<u8>, name: &[u8], value: Value) {
    out.extend_from_slice(&head(value.kind, name.len(), value.data.len()));
    if !name.is_empty() {
        out.extend_from_slice(name);
    }
    append(out, value.data);
}

/// Appends a value's data. A word and a truth need no call of `memcpy`.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, data: &[u8]) {
    match *data {
        [] => {}
        [byte] => out.push(byte),
        _ if let Ok(word) = <&[u8; 8]>::try_from(data) => out.extend_from_slice(word),
        _ => append_long(out, data),
    }
}

/// Appends a member whose data is what `write` appends, and whose kind is what it returns.
#[inline(always)]
pub fn pack_written(out: &mut Vec<u8>, name: &Padded, write: impl FnOnce(&mut Vec<u8>) -> Kind) {
    let (at, name_bytes) = (out.len(), name.bytes.len());
    out.extend_from_slice(&[0; HEAD_BYTES]);
    name.append_to(out);
    let kind = write(out);
    let head = head(kind, name_bytes, out.len() - at - HEAD_BYTES - name_bytes);
    out[at..at + HEAD_BYTES].copy_from_slice(&head);
}

/// Appends a nameless, opaque member, whose data is what `write` appends.
#[inline(always)]
pub fn pack_opaque<R>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
    let at = out.len();
    out.extend_from_slice(&[0; HEAD_BYTES]);
    let written = write(out);
    let head = head(Kind::Opaque, 0, out.len() - at - HEAD_BYTES);
    out[at..at + HEAD_BYTES].copy_from_slice(&head);
    written
}

/// Makes a nameless object of the members that follow the room for a head at `start`.
#[inline(always)]
pub fn close_object(out: &mut [u8], start: usize) {
    let head = head(Kind::Object, 0, out.len() - start - HEAD_BYTES);
    out[start..start + HEAD_BYTES].copy_from_slice(&head);
}

const SHORT_BYTES: usize = 32;

/// Appends the first `length` of `bytes`. Copying a fixed amount and then truncating is quicker than a call of
/// `memcpy`.
#[inline(always)]
pub fn append_start(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    let (Some(start), ..=SHORT_BYTES) = (bytes.first_chunk::<SHORT_BYTES>(), length) else {
        return append_long(out, &bytes[..length]);
    };
    let end = out.len() + length;
    out.extend_from_slice(start);
    out.truncate(end);
}

/// Not inlined, or the compiler merges both ways into one call of `memcpy`.
#[inline(never)]
fn append_long(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(bytes);
}

/// Constant bytes, padded so that they can be copied in a move of fixed size.
#[derive(Debug, Clone)]
pub struct Padded {
    start: [u8; SHORT_BYTES],
    bytes: Box<[u8]>,
}

impl Padded {
    pub fn new(bytes: &[u8]) -> Self {
        Self { start: std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)), bytes: bytes.into() }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        match self.bytes.len() {
            length @ ..=SHORT_BYTES => append_start(out, &self.start, length),
            _ => append_long(out, &self.bytes),
        }
    }
}

#[derive(Debug, Default, Clone)]
pub struct Builder {
    pub bytes: Vec<u8>,
    /// Where the head of each open member is.
    open: Vec<usize>,
}

impl Builder {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.open.clear();
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    #[inline]
    pub fn value(&self) -> Value<'_> {
        Value::unpack(&self.bytes)
    }

    #[inline(always)]
    pub fn leaf(&mut self, name: &[u8], value: Value) {
        pack(&mut self.bytes, name, value);
    }

    /// [`Self::leaf`] for the first `data_bytes` of `data`, in one step. Returns false if it or the name is too long.
    #[inline(always)]
    pub fn short_leaf(&mut self, name: &Padded, kind: Kind, data: &[u8], data_bytes: usize) -> bool {
        const MOST_BYTES: usize = HEAD_BYTES + 2 * SHORT_BYTES;
        let (at, name_bytes) = (self.bytes.len(), name.bytes.len());
        let (Some(data), ..=SHORT_BYTES, ..=SHORT_BYTES) = (data.first_chunk::<SHORT_BYTES>(), name_bytes, data_bytes)
        else {
            return false;
        };
        self.bytes.extend_from_slice(&[0; MOST_BYTES]);
        if let Some(member) = self.bytes.last_chunk_mut::<MOST_BYTES>() {
            member[..HEAD_BYTES].copy_from_slice(&head(kind, name_bytes, data_bytes));
            member[HEAD_BYTES..][..SHORT_BYTES].copy_from_slice(&name.start);
            member[HEAD_BYTES + name_bytes..][..SHORT_BYTES].copy_from_slice(data);
        }
        self.bytes.truncate(at + HEAD_BYTES + name_bytes + data_bytes);
        true
    }

    /// Starts a member whose data is whatever is appended until [`Self::close`].
    #[inline(always)]
    pub fn open(&mut self, name: &[u8], kind: Kind) {
        self.open.push(self.bytes.len());
        pack(&mut self.bytes, name, Value::new(kind, &[]));
    }

    #[inline(always)]
    pub fn close(&mut self) {
        self.seal();
    }

    /// Makes the innermost open member a null that keeps its data, as an XML element that is nil does.
    pub fn nullify(&mut self) {
        if let Some(&at) = self.open.last() {
            // The kind is the low half of the head's first byte.
            self.bytes[at] = self.bytes[at] & 0xf0 | Kind::Null as u8;
        }
    }

    /// Sets the length of the innermost open member, and returns where its data starts.
    #[inline(always)]
    fn seal(&mut self) -> usize {
        let Some(at) = self.open.pop() else { return self.bytes.len() };
        let end = self.bytes.len();
        let Some(head) = self.bytes[at..].first_chunk_mut() else { return end };
        let kind_and_name = u64::from_le_bytes(*head) as u32;
        let data_at = at + HEAD_BYTES + (kind_and_name >> 4) as usize;
        // The whole word, since reading one that was written in halves stalls the processor.
        *head = (u64::from(kind_and_name) | ((end - data_at) as u64) << 32).to_le_bytes();
        data_at
    }

    /// Closes an XML element: children that repeat, or that `arrays` names, become one array each.
    pub fn close_element(&mut self, arrays: &[String]) {
        let Some(&at) = self.open.last() else { return };
        let data_at = self.seal();
        let members = Members(&self.bytes[data_at..]);
        if !may_repeat(members) && (arrays.is_empty() || !members.into_iter().any(|member| is_listed(arrays, member.0)))
        {
            return;
        }
        let children = self.bytes.split_off(data_at);
        self.open.push(at);
        let mut groups: Vec<(&[u8], smallvec::SmallVec<[Value; 4]>)> = Vec::new();
        let mut places = HashMap::default();
        for (name, value) in Members(&children) {
            let place = *places.entry(name).or_insert(groups.len());
            if place == groups.len() {
                groups.push((name, smallvec::SmallVec::new()));
            }
            groups[place].1.push(value);
        }
        for (name, values) in groups {
            if values.len() == 1 && !is_listed(arrays, name) {
                self.leaf(name, values[0]);
            } else {
                self.open(name, Kind::Array);
                values.into_iter().for_each(|value| self.leaf(b"", value));
                self.close();
            }
        }
        self.close();
    }

    /// Packs a tree that a library made.
    pub fn json(&mut self, name: &[u8], json: &serde_json::Value) {
        use serde_json::Value as Json;
        match json {
            Json::Null => self.leaf(name, Value::NULL),
            Json::Bool(truth) => self.leaf(name, Value::bool(*truth)),
            Json::Number(number) => self.leaf(name, Value::new(Kind::Number, number.to_string().as_bytes())),
            Json::String(text) => self.leaf(name, Value::text(text)),
            Json::Array(items) => {
                self.open(name, Kind::Array);
                items.iter().for_each(|item| self.json(b"", item));
                self.close();
            }
            Json::Object(members) => {
                self.open(name, Kind::Object);
                members.iter().for_each(|(name, member)| self.json(name.as_bytes(), member));
                self.close();
            }
        }
    }
}

fn is_listed(arrays: &[String], name: &[u8]) -> bool {
    !name.starts_with(b"@")
        && arrays.iter().any(|array| array.as_bytes() == name || array.as_bytes() == super::local_name(name))
}

/// False only if every name differs. Wide elements are left to the hash map.
#[inline]
pub fn may_repeat(members: Members) -> bool {
    const NARROW: usize = 24;
    members
        .enumerate()
        .any(|(index, (name, _))| index == NARROW || members.take(index).any(|earlier| same_bytes(earlier.0, name)))
}
