//! From a URL to librdkafka's settings.

use super::Address;
use crate::error::{Result, bail};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

/// Settings that run a command or load a library, by how their names start.
const DANGEROUS: [&str; 4] = ["plugin.", "sasl.kerberos.", "ssl.engine", "ssl.providers"];

/// Settings that the guarantees rest on, under all their names.
const RESERVED: [&str; 26] = [
    "acks",
    "auto.commit.",
    "blacklist",
    "bootstrap.servers",
    "delivery.",
    "enable.auto.",
    "enable.idempotence",
    "enable.partition.eof",
    "enabled_events",
    "group.id",
    "group.protocol",
    "group.remote.",
    "internal.",
    "log.queue",
    "message.send.max.retries",
    "message.timeout.ms",
    "metadata.broker.list",
    "offset.store.",
    "partition.assignment.strategy",
    "queuing.strategy",
    "request.required.acks",
    "retries",
    "share.",
    "test.",
    "transactional.id",
    "ut_",
];

/// The URL's settings for librdkafka, by the names that it knows.
fn given(address: &Address) -> impl Iterator<Item = (&str, &str)> {
    address.settings.iter().filter(|setting| setting.0 != "group").map(|(name, value)| {
        match name.strip_prefix("librdkafka.").unwrap_or(name) {
            "sasl.mechanisms" => ("sasl.mechanism", &**value),
            "topic.auto.offset.reset" => ("auto.offset.reset", &**value),
            name => (name, &**value),
        }
    })
}

pub fn check(address: &Address) -> Result<()> {
    let name = &address.name;
    // librdkafka would take a leading ^ for a pattern, and a partition is known here by its number alone.
    if !address.topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        bail!("{name}: give one topic, whose name has only letters, digits and . _ -");
    }
    if address.setting("group") == Some("") {
        bail!("{name}: group= needs a name");
    }
    for (setting, _) in given(address) {
        // librdkafka takes a topic's settings with this prefix too.
        let is_among =
            |starts: &[&str]| starts.iter().any(|start| setting.trim_start_matches("topic.").starts_with(start));
        if is_among(&DANGEROUS) {
            bail!("{name}: {setting} is refused, since it can run a command or load a library");
        }
        if is_among(&RESERVED) {
            let hint = if setting == "group.id" { "; give group=NAME" } else { "" };
            bail!("{name}: {setting} is refused, since docjoin sets it to keep its guarantees{hint}");
        }
    }
    config(address, &[]).create_native_config().map(drop).map_err(|error| describe(address, &error).into())
}

/// Whether a partition with no offset to go on from is read from its end.
pub fn starts_at_end(address: &Address) -> bool {
    let reset = given(address).filter(|setting| setting.0 == "auto.offset.reset").last();
    reset.is_some_and(|setting| ["latest", "largest", "end"].contains(&&*setting.1.to_ascii_lowercase()))
}

/// The URL's settings win over `usual`.
pub fn config(address: &Address, usual: &[(&str, &str)]) -> ClientConfig {
    // Started by librdkafka, OpenSSL would free itself at exit, under a failed run's threads that still use it.
    openssl_sys::init();
    let mut all = vec![
        ("bootstrap.servers", &*address.hosts),
        ("client.id", "docjoin"),
        ("reconnect.backoff.max.ms", "1000"),
        ("socket.timeout.ms", "20000"),
        ("sasl.mechanism", "PLAIN"),
    ];
    if let Some((user, password)) = &address.login {
        all.extend([("security.protocol", "sasl_ssl"), ("sasl.username", user), ("sasl.password", password)]);
    }
    all.extend(usual.iter().copied().chain(given(address)));
    all.into_iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The error's own text would quote a setting's value.
pub fn describe(address: &Address, error: &KafkaError) -> String {
    let cause = match error {
        KafkaError::ClientConfig(_, why, ..) => why.clone(),
        other => other.to_string(),
    };
    format!("{}: {}", address.name, without_secrets(address, &cause))
}

pub fn without_secrets(address: &Address, text: &str) -> String {
    let is_secret = |name: &str| ["pass", "secret", ".pem", ".config"].iter().any(|part| name.contains(part));
    let secrets = given(address).filter(|setting| is_secret(setting.0)).map(|setting| setting.1);
    let secrets = secrets.chain(address.login.iter().map(|login| &*login.1)).filter(|secret| !secret.is_empty());
    secrets.fold(text.into(), |text, secret| text.replace(secret, "…"))
}
