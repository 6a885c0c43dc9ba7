//! The topic that a row is published to, with its key filled in as text.

use super::Address;
use crate::message::{Message, Setting, message};

/// Whether a character would part levels, be a wildcard, or let a broker hang up (MQTT 5, section 1.5.4).
fn is_special(c: char) -> bool {
    let is_noncharacter = matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u32 & 0xfffe == 0xfffe;
    matches!(c, '/' | '+' | '#' | '%') || c.is_control() || is_noncharacter
}

/// Percent-encodes what is not plain text in a topic, so that no two keys are spelt alike.
fn escape(key: &[u8]) -> String {
    let mut text = String::new();
    for chunk in key.utf8_chunks() {
        for c in chunk.valid().chars() {
            // Topics that start with a $ are the broker's own.
            match is_special(c) || (c == '$' && text.is_empty()) {
                true => text.extend(c.encode_utf8(&mut [0; 4]).bytes().map(percent_encoding::percent_encode_byte)),
                false => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(|&byte| percent_encoding::percent_encode_byte(byte)));
    }
    text
}

/// Fails with why the row is refused.
pub fn of_row(address: &Address, key: Option<&[u8]>) -> Result<String, Message> {
    if let [fixed] = &address.around_keys[..] {
        return Ok(fixed.clone());
    }
    let Some(key) = key.filter(|key| !key.is_empty()) else {
        return Err(message!(Setting::OutputKey, " is null or empty, so it has no topic"));
    };
    let topic = address.around_keys.join(&escape(key));
    if topic.len() > usize::from(u16::MAX) {
        return Err(format!("its topic has {} bytes, and MQTT allows {}", topic.len(), u16::MAX).into());
    }
    match address.inputs.iter().find(|input| input.covers(&topic)) {
        Some(input) => Err(format!("under its key it would be read again from {}", input.name).into()),
        None => Ok(topic),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_is_one_level_of_text_and_can_be_read_back() {
        let pieces = ["/", "+", "#", "%", "$", "2F", "é", " ", "\0", "\n", "\u{85}", "\u{fdd0}", "\u{1ffff}"];
        let (pieces, mut random) = ([&pieces.map(str::as_bytes)[..], &[b"\xff"]].concat(), fastrand::Rng::with_seed(1));
        for _ in 0..1000 {
            let key: Vec<u8> = (0..4).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            let level = escape(&key);
            assert!(!level.starts_with('$') && level.chars().all(|c| c.is_alphanumeric() || "% $".contains(c)));
            assert_eq!(Vec::from_iter(percent_encoding::percent_decode_str(&level)), key);
        }
        assert_eq!(escape("van é$ 1".as_bytes()), "van é$ 1");
    }
}
