//! How DuckDB, Flink and ksqlDB name their sources and sinks, put as this dialect's options.

use crate::expr::Parsed;
use crate::sql::refuse;
use crate::sql::syntax::WithOption;

const SYNONYMS: [(&str, &str); 10] = [
    ("path", "source"),
    ("value_format", "format"),
    ("value.format", "format"),
    ("timestamp", "time"),
    ("delim", "delimiter"),
    ("sep", "delimiter"),
    ("csv.field-delimiter", "delimiter"),
    ("value_delimiter", "delimiter"),
    ("decimal_separator", "decimal"),
    ("names", "columns"),
];
/// These say what docjoin finds out by itself, or does anyway.
const NEEDLESS: &str = "auto_detect sample_size union_by_name all_varchar ignore_errors partitions replicas key_format \
    json.ignore-parse-errors json.fail-on-missing-field json.timestamp-format.standard csv.ignore-parse-errors";

/// Also returns whether the source is a topic that never ends. `columns` are those that it lists.
pub(super) fn source_options(given: Vec<WithOption>, columns: &[String]) -> Parsed<(Vec<WithOption>, bool)> {
    let find = |name: &str| given.iter().find(|option| option.is(name));
    let has = |name: &str, value: &str| find(name).is_some_and(|option| option.value.text.eq_ignore_ascii_case(value));
    let (mut options, mut is_followed) = (Vec::new(), false);
    for option in &given {
        let (name, value, at) = (option.name.text.to_ascii_lowercase(), &option.value.text, option.value.at);
        let name = SYNONYMS.iter().find(|synonym| synonym.0 == name).map_or(name.as_str(), |synonym| synonym.1);
        let value = match (name, value.to_ascii_lowercase().as_str()) {
            _ if NEEDLESS.split(' ').any(|needless| needless == name) => continue,
            ("header", _) | ("connector", "filesystem") => continue,
            ("scan.startup.mode", "earliest-offset") | ("scan.bounded.mode", "latest-offset") => continue,
            ("topic" | "properties.bootstrap.servers" | "properties.group.id", _) if has("connector", "kafka") => {
                continue;
            }
            ("connector", "print" | "blackhole") => {
                options.push(WithOption::new("source", if has("connector", "print") { "-" } else { "/dev/null" }, at));
                continue;
            }
            ("connector", "kafka") => {
                let Some((servers, topic)) = find("properties.bootstrap.servers").zip(find("topic")) else {
                    return refuse(at, "the kafka connector needs 'topic' and 'properties.bootstrap.servers'");
                };
                let address = format!("kafka://{}/{}", servers.value.text, topic.value.text);
                is_followed = find("scan.bounded.mode").is_none();
                options.push(WithOption::new("source", address, at));
                options.extend(is_followed.then(|| WithOption::new("follow", "true", at)));
                continue;
            }
            ("connector", _) => {
                return refuse(at, "the connectors are filesystem, kafka and print; or give source = '…'");
            }
            ("kafka_topic", _) if find("source").is_some() => continue,
            ("kafka_topic", _) => {
                return refuse(at, format!("a topic needs its broker; add source = 'kafka://host:9092/{value}'"));
            }
            ("source", _) if option.is("path") => value.trim_start_matches("file://"),
            ("format", "delimited") => "csv",
            ("format", "newline_delimited" | "array" | "auto" | "unstructured") => "json",
            _ => value,
        };
        let mut option = WithOption { more: option.more.clone(), ..WithOption::new(name, value, at) };
        option.name.at = given.iter().find(|given| given.value.at == at).map_or(at, |given| given.name.at);
        if name == "columns" {
            option.value.text.extend(option.more.drain(..).map(|more| format!(",{}", more.text)));
        }
        options.push(option);
    }
    // Their CSV has no header.
    let is_csv = has("value_format", "delimited") || (find("connector").is_some() && has("format", "csv"));
    if let Some(first) = given.first().filter(|_| is_csv && !columns.is_empty() && find("columns").is_none()) {
        options.push(WithOption::new("columns", columns.join(","), first.name.at));
    }
    Ok((options, is_followed))
}
