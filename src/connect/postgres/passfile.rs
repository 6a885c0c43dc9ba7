//! Finds a password in libpq's password file, whose lines are `host:port:database:user:password`.

use super::settings::Settings;
use std::path::{Path, PathBuf};

/// Refuses a file with a secret in it that other users have access to. If root owns it, its group may read it.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn check_private(path: &Path) -> Result<(), String> {
    #[cfg(unix)]
    if let Ok(file) = path.metadata() {
        use std::os::unix::fs::MetadataExt;
        if file.mode() & if file.uid() == 0 { 0o037 } else { 0o077 } != 0 {
            return Err(format!("{} is not used, since other users have access to it; chmod 600 it", path.display()));
        }
    }
    Ok(())
}

/// Takes one field off `line`. A backslash makes the next character plain.
fn take_field(line: &mut std::str::Chars) -> String {
    let mut field = String::new();
    while let Some(character) = line.next().filter(|&character| character != ':') {
        field.push(if character == '\\' { line.next().unwrap_or('\\') } else { character });
    }
    field
}

fn password_in(line: &str, wanted: [&str; 4]) -> Option<String> {
    let mut rest = line.chars();
    let fits = |wanted: &str| {
        let is_wildcard = rest.as_str().starts_with("*:");
        take_field(&mut rest) == wanted || is_wildcard
    };
    wanted.into_iter().all(fits).then(|| take_field(&mut rest))
}

/// The password of the first line that fits the host, port, database and user. An error says why the file is not used.
pub fn find(settings: &Settings, wanted: [&str; 4]) -> Result<Option<String>, String> {
    let given = settings.get("passfile").map(PathBuf::from);
    let usual = || std::env::home_dir().map(|home| home.join(".pgpass")).filter(|path| path.exists());
    let Some(path) = given.or_else(usual) else { return Ok(None) };
    check_private(&path)?;
    let bytes = std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).lines().find_map(|line| password_in(line, wanted)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_fits_by_its_four_fields() {
        for (line, expected) in [
            (r"\:\:1:5432:shop:me:a\:b\\c:rest", Some(r"a:b\c")),
            (r"*:*:*:*:any\", Some(r"any\")),
            (r"\*:*:*:*:star", None),
            ("*:5433:*:*:port", None),
            ("*:*:*:m*:prefix", None),
            ("#*:*:*:*:comment", None),
            ("", None),
        ] {
            assert_eq!(super::password_in(line, ["::1", "5432", "shop", "me"]).as_deref(), expected, "{line}");
        }
    }
}
