//! What rotation and compression make of a file's name.

use std::path::is_separator;

const READABLE: [&str; 3] = ["gz", "zst", "zstd"];
const UNREADABLE: [&str; 8] = ["7z", "br", "bz2", "lz4", "lzma", "xz", "z", "zip"];

fn without<'n>(name: &'n str, extensions: &[&str]) -> Option<&'n str> {
    let (rest, extension) = name.rsplit_once('.')?;
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(rest)
}

pub fn has_unreadable_compression(name: &str) -> bool {
    without(name, &UNREADABLE).is_some()
}

pub fn uncompressed(name: &str) -> &str {
    without(name, &READABLE).or_else(|| without(name, &UNREADABLE)).unwrap_or(name)
}

pub fn is_compressed(name: &str) -> bool {
    uncompressed(name) != name
}

/// Such as `.1`, `-20260102`, `.2026-01-02T10` or `.old`. Not `-2`, which more often tells two writers apart.
fn is_stamp(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    match text.as_bytes() {
        [b'.', _, ..] if digits == text.len() - 1 => true,
        [b'.' | b'-' | b'_', b'0'..=b'9', rest @ ..] => {
            digits >= 6 && rest.iter().all(|byte| byte.is_ascii_digit() || b".-_:T".contains(byte))
        }
        _ => matches!(text, ".old" | ".bak" | ".backup"),
    }
}

/// The names that rotation could have made this one from. Its stamp is at the end, or before the extension.
pub fn live_names(name: &str) -> Vec<String> {
    let name = uncompressed(name);
    let start = name.rfind(is_separator).map_or(0, |at| at + 1);
    let extension = name[start..].rfind('.').map(|at| start + at);
    let mut all = Vec::new();
    for end in [name.len()].into_iter().chain(extension) {
        let stamps = (start + 1..end).rev().filter(|&at| name.get(at..end).is_some_and(is_stamp));
        all.extend(stamps.map(|at| [&name[..at], &name[end..]].concat()));
    }
    all
}

/// The names, less any compression, of the files that this one could be a copy of.
pub fn originals(name: &str) -> Vec<String> {
    [uncompressed(name).into()].into_iter().chain(live_names(name)).collect()
}

/// The N of `app.log.N`, which is the greater the older the file is.
pub fn generation(name: &str) -> Option<u8> {
    uncompressed(name).rsplit_once('.')?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    fn is_rotation_of(name: &str, live: &str) -> bool {
        super::originals(name).contains(&live.into())
    }

    #[test]
    fn the_names_of_logrotate_and_of_logging_libraries_are_known() {
        let rotated = "app.log.1 app.log.12.gz app.log.GZ app.log-20260102 app.log-2026010215.zst app.1.log \
            app-20260102.log.gz app.log.2026-01-02_15 app-2026-01-02T15-04-05.000.log app.log.old app.log.1.xz";
        for name in rotated.split(' ') {
            assert!(is_rotation_of(&format!("é.1/{name}"), "é.1/app.log"), "{name}");
        }
        for name in ["app-2.log", "app.log-2", "app.logs", "app.log.1x", "app.json", "other/app.log.1", "é", ".1", ""]
        {
            assert!(!is_rotation_of(name, "app.log"), "{name}");
        }
    }
}
