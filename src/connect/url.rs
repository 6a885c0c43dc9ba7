//! Hides the passwords and settings in servers' addresses, so that those can be shown and stored.

/// Stands in a saved HTTP address for what was left out.
const LEFT_OUT: &str = "***";

/// An address as it may be shown or stored: without its credentials, query or tokens, but with any table that it
/// names. Other text is unchanged.
pub fn redacted(text: &str) -> String {
    let table = take_table(text).map(|(_, name)| format!("?table={name}")).unwrap_or_default();
    without_tokens(&without_login_and_query(text)) + &table
}

/// A PostgreSQL address without its `table` setting, and that setting's value.
pub fn take_table(text: &str) -> Option<(String, &str)> {
    let plain = is_postgres(text).then(|| without_login_and_query(text))?;
    // The query is what follows the part that is shown, and not what looks like one in a password.
    let shown = plain.split_once("://")?.1;
    let (_, query) = text.rsplit_once(&format!("@{shown}?")).or(text.split_once(&format!("://{shown}?")))?;
    let (tables, others): (Vec<_>, Vec<_>) = query.split('&').partition(|setting| setting.starts_with("table="));
    Some((format!("{}{}", text.strip_suffix(query)?, others.join("&")), tables.last()?.split_once('=')?.1))
}

/// Puts stars, one for each character, in place of the parts of an HTTP path that look like a webhook's or a feed's key.
fn without_tokens(address: &str) -> String {
    let is_random = |word: &str| word.len() >= 16 && !word.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_token = |part: &str| {
        let has_mixed_case = part.contains(char::is_uppercase) && part.contains(char::is_lowercase);
        let is_uuid = part.len() >= 32 && part.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        is_uuid
            || (part.len() >= 20 && has_mixed_case)
            || part.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
    };
    let hide = |part: &str| if is_token(part) { "*".repeat(part.chars().count()) } else { part.into() };
    let segment = |(nth, segment): (usize, &str)| match nth {
        3.. if is_http(address) => segment.split('.').map(hide).collect::<Vec<_>>().join("."),
        _ => segment.into(),
    };
    address.split('/').enumerate().map(segment).collect::<Vec<_>>().join("/")
}

fn without_login_and_query(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // On the web, a path may have an @ of its own.
    if is_http(text) && !authority.contains('@') && has_only_ports(authority) {
        return text.split(['?', '#']).next().unwrap_or_default().into();
    }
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
    format!("{scheme}://{}", shown.split(|c| c == '#' && is_http(text)).next().unwrap_or_default())
}

/// A path or an address as a saved job has it. An HTTP address shows that it had a query, since that says what to fetch.
pub fn saved(text: &str) -> String {
    match is_http(text) {
        true if text.contains('?') => format!("{}?{LEFT_OUT}", redacted(text)),
        true => redacted(text),
        false => without_secrets(text),
    }
}

/// Whether it is an HTTP address that saving has left a part out of.
pub fn is_incomplete(text: &str) -> bool {
    is_http(text) && text.contains(LEFT_OUT)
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
        // The line may have other words before the scheme.
        let own = &part[scheme.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..];
        let (plain, start) = (without_login_and_query(own), own.len() - rest.len());
        let (shown, hidden) = (&plain[start..], without_tokens(&plain));
        let (before, after) = rest.rsplit_once(shown).unwrap_or((rest, ""));
        let stars = |hidden: &str| "*".repeat(hidden.chars().count());
        format!("{scheme}://{}{}{}", stars(before), &hidden[start..], stars(after))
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

pub fn is_postgres(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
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

    #[test]
    fn a_web_address_keeps_its_path_but_for_tokens() {
        for (address, shown) in [
            ("https://me:secret@host/a.json?key=secret#secret", "https://host/a.json"),
            ("https://me:sec/ret@host/a.json#secret", "https://host/a.json"),
            ("https://me:s@c/ret@host/a.json", "https://host/a.json"),
            ("https://host?mail=a@secret", "https://host"),
            ("https://host:1/@user/lib@1.2/a.json", "https://host:1/@user/lib@1.2/a.json"),
            ("https://host/v1.0/significant_month_2026-01.csv", "https://host/v1.0/significant_month_2026-01.csv"),
            ("https://host/T01/aB3dE5fG7hI9jK1l/a.csv", "https://host/T01/****************/a.csv"),
            ("https://host/0123456789abcdef.csv", "https://host/****************.csv"),
        ] {
            assert_eq!(redacted(address), shown);
        }
        let line = super::masked("sink = 'https://a:b@host/0123456789abcdef?k=v')");
        assert_eq!(line, "sink = 'https://****host/********************')");
    }
}
