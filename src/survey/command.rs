//! Spells a `docjoin join` command for a shell, so that no name in the data can be taken for code.

use crate::connect::url;
use crate::observe::printable;
use std::path::{Path, PathBuf};

/// An option, and its value if it takes one.
pub type Flag = (String, Option<String>);

/// What the user typed that a join needs too.
pub struct Invocation {
    pub inputs: [PathBuf; 2],
    pub flags: Vec<Flag>,
    /// Whether `--record` is among them, for each side.
    pub names_record: [bool; 2],
}

impl Invocation {
    pub(super) fn join(&self, flags: &[Flag]) -> String {
        let [left, right] = self.inputs.each_ref().map(|path| input(path));
        format!("docjoin join {left} {right} {}", spell(&[&self.flags[..], flags].concat()))
    }

    /// What must be done before a command can run.
    pub fn notes(&self) -> Vec<String> {
        let note = |path: &PathBuf| {
            let (typed, shown) = (path.to_string_lossy(), url::redacted(&path.to_string_lossy()));
            let is_pipe =
                typed == "-" || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
            match is_pipe {
                _ if shown != typed => Some(format!("the commands leave out the credentials and options of {shown}")),
                true => Some(format!("the commands read {shown} again, so feed it again")),
                false => None,
            }
        };
        self.inputs.iter().filter_map(note).collect()
    }
}

/// An input option in its shared spelling if both sides have the same value, else once for each that has one.
pub fn sided(name: &str, values: [Option<String>; 2]) -> Vec<Flag> {
    match values {
        [Some(left), Some(right)] if left == right => vec![(format!("--{name}"), Some(left))],
        [left, right] => {
            let flags = [(format!("--left-{name}"), left), (format!("--right-{name}"), right)];
            flags.into_iter().filter(|flag| flag.1.is_some()).collect()
        }
    }
}

pub fn spell(flags: &[Flag]) -> String {
    let flag = |(name, value): &Flag| match value {
        Some(value) => format!("{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(value.as_bytes())),
        None => name.clone(),
    };
    flags.iter().map(flag).collect::<Vec<_>>().join(" ")
}

fn input(path: &Path) -> String {
    match path.as_os_str().as_encoded_bytes() {
        typed if memchr::memmem::find(typed, b"://").is_some() => {
            quoted(url::redacted(&path.to_string_lossy()).as_bytes())
        }
        typed @ [b'-', _, ..] => quoted(&[b"./", typed].concat()),
        typed => quoted(typed),
    }
}

/// One word of a shell command, with nothing in it that could steer a terminal.
fn quoted(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./,:=@+".contains(byte);
    match str::from_utf8(word) {
        // zsh expands a leading `=`.
        Ok(text) if word.iter().all(is_plain) && word.first().is_some_and(|&first| first != b'=') => text.into(),
        Ok(text) if printable(text) == text => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            // Quotes too are in octal, so that a shell without `$'…'` still sees one word.
            let byte = |byte: &u8| if is_plain(byte) { char::from(*byte).into() } else { format!("\\{byte:03o}") };
            format!("$'{}'", word.iter().map(byte).collect::<String>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_secrets_and_says_so() {
        let inputs = ["mongodb://me:secret@host/shop.orders?tlsCertificateKeyFilePassword=secret", "-x.csv"];
        let invocation = Invocation { inputs: inputs.map(PathBuf::from), flags: Vec::new(), names_record: [false; 2] };
        let command = invocation.join(&[("--on".into(), Some("id".into()))]);
        assert_eq!(command, "docjoin join mongodb://host/shop.orders ./-x.csv --on id");
        assert_eq!(
            invocation.notes(),
            ["the commands leave out the credentials and options of mongodb://host/shop.orders"]
        );
    }
}
