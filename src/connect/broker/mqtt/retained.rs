//! Knows a retained message that has come before. A broker sends them all again with each new subscription.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

/// Every block's position holds them, so there are few. Further topics' retained messages come again.
const MAX_TOPICS: usize = 1024;

/// By a hash of the topic, hashes of the last message that came as retained and of the last that came live. A live one
/// does not show whether the broker has retained it.
#[derive(Default, Serialize, Deserialize)]
pub struct Retained(BTreeMap<u64, [u64; 2]>);

impl Retained {
    pub fn is_new(&mut self, topic: &[u8], payload: &[u8], is_retained: bool) -> bool {
        let (topic, payload) = (xxh3_64(topic), xxh3_64(payload));
        if self.0.len() >= MAX_TOPICS && !self.0.contains_key(&topic) {
            return true;
        }
        let last = self.0.entry(topic).or_default();
        let is_new = !is_retained || !last.contains(&payload);
        last[usize::from(!is_retained)] = payload;
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::Retained;

    #[test]
    fn only_a_retained_message_can_be_a_repeat() {
        let mut seen = Retained::default();
        assert!(seen.is_new(b"a", b"1", true) && seen.is_new(b"b", b"1", true));
        assert!(seen.is_new(b"a", b"2", false) && seen.is_new(b"a", b"2", false));
        assert!(!seen.is_new(b"a", b"1", true) && !seen.is_new(b"a", b"2", true));
        assert!(seen.is_new(b"a", b"3", true));
    }
}
