//! Hides the passwords and settings in servers' addresses, so that those can be shown and stored.

/// An address as it may be shown or stored: without its credentials or query. Other text is unchanged.
pub fn redacted(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    // An unescaped password may hold any of the marks, so all up to the last @ goes.
    let after_credentials = rest.rsplit('@').next().unwrap_or_default();
    let at_is_in_query = rest.split_once('?').is_some_and(|(before, query)| {
        (before.contains('/') || has_only_ports(before)) && query.contains('@') && query.contains('=')
    });
    let shown = match rest.split('?').next().filter(|_| at_is_in_query) {
        Some(before) if before.contains('@') || !before.contains(':') || has_only_ports(before) => {
            before.rsplit('@').next().unwrap_or_default()
        }
        _ => after_credentials.split('?').next().unwrap_or_default(),
    };
    format!("{scheme}://{shown}")
}

/// An argument or a script's value, as part of a job's identity: a server's password and settings may change.
pub fn without_secrets(text: &str) -> String {
    let is_server = ["mongodb", "kafka", "mqtt", "postgres"].iter().any(|scheme| text.starts_with(scheme));
    if is_server { redacted(text) } else { text.into() }
}

/// A line of a script with stars, one for each character, in place of all that could be secret in an address.
pub fn masked(line: &str) -> String {
    let mask = |part: &str| {
        let Some((scheme, rest)) = part.split_once("://") else { return part.to_string() };
        let shown = redacted(part).split_off(scheme.len() + 3);
        let (before, after) = rest.rsplit_once(&shown).unwrap_or((rest, ""));
        let stars = |hidden: &str| "*".repeat(hidden.chars().count());
        format!("{scheme}://{}{shown}{}", stars(before), stars(after))
    };
    // A doubled quote stands for itself.
    line.replace("''", "\0\0").split('\'').map(mask).collect::<Vec<_>>().join("'").replace('\0', "'")
}

fn has_only_ports(address: &str) -> bool {
    let hosts = address.split('/').next().unwrap_or_default();
    hosts.split(',').all(|host| host.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok()))
}

/// The files that an address's settings name, such as `ca`, `sslkey`, `tlsCAFile` and `ssl.key.location`.
pub fn files(address: &str) -> impl Iterator<Item = std::path::PathBuf> {
    let query = address.split_once("://").and_then(|split| split.1.split_once('?')).unwrap_or_default().1;
    query.split('&').filter_map(|setting| {
        let (name, value) = setting.split_once('=')?;
        let is_file =
            ["ca", "cert", "crl", "file", "key", "location"].iter().any(|end| name.to_lowercase().ends_with(end));
        is_file.then(|| percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned().into())
    })
}

pub fn is_http(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it)))
}

pub fn is_mongodb(text: &str) -> bool {
    text.starts_with("mongodb://") || text.starts_with("mongodb+srv://")
}

/// What a build without the `mongodb` feature says to such an address.
#[cfg(not(feature = "mongodb"))]
pub fn lacks_mongodb() -> crate::Error {
    crate::Error::of(
        crate::ErrorKind::MissingFeature,
        "this docjoin was built without MongoDB; build it again with --features mongodb",
    )
}

#[cfg(test)]
mod tests {
    use super::redacted;

    #[test]
    fn no_spelling_of_a_secret_is_shown() {
        for address in [
            "mongodb://me:secret@host:1/a.b",
            "mongodb://me:sec@ret@host:1/a.b?x=secret",
            "mongodb://me:sec/ret@host:1/a.b",
            "mongodb://me:sec?ret@host:1/a.b",
            "mongodb://me:sec/r?e=t@host:1/a.b",
            "mongodb://me:secret@host:1/a.b?tlsCertificateKeyFilePassword=sec@ret",
            "mongodb://host:1/a.b?tlsCertificateKeyFilePassword=sec@ret",
        ] {
            assert_eq!(redacted(address), "mongodb://host:1/a.b", "{address}");
        }
        assert_eq!(redacted("postgres://host:1?password=sec@ret"), "postgres://host:1");
    }
}
