//! Rows on their way to a broker, each framed as a key and a body with their lengths before them.

use crate::document::{Kind, Value};
use crate::format::json;

/// In place of a key's length.
const NO_KEY: u32 = u32::MAX;

fn start_piece(out: &mut Vec<u8>) -> usize {
    out.extend(NO_KEY.to_le_bytes());
    out.len()
}

fn end_piece(out: &mut [u8], start: usize) {
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

/// Text and binary are a key as they are, and any other value as its JSON. Returns where the body starts.
pub(super) fn start(out: &mut Vec<u8>, key: Value) -> usize {
    let start = start_piece(out);
    match (key.kind, key.data) {
        _ if key.is_null() => return start_piece(out),
        (Kind::Text, bytes) | (Kind::Tagged, [5, _, _, _, _, _, bytes @ ..]) => out.extend_from_slice(bytes),
        _ => json::write::value(out, key),
    }
    end_piece(out, start);
    start_piece(out)
}

pub(super) fn end(out: &mut Vec<u8>, start: usize, is_text: bool) {
    out.pop_if(|last| is_text && *last == b'\n');
    end_piece(out, start);
}

/// Each row's key and body.
pub fn messages(mut frames: &[u8]) -> impl Iterator<Item = (Option<&[u8]>, &[u8])> {
    let mut piece = move || match u32::from_le_bytes(frames.split_off(..4)?.try_into().ok()?) {
        NO_KEY => Some(None),
        length => frames.split_off(..length as usize).map(Some),
    };
    std::iter::from_fn(move || Some((piece()?, piece()??)))
}
