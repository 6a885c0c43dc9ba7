//! A broker's URL, taken apart.

use crate::connect::url;
use crate::error::{Result, bail};
use crate::message::Setting;

/// In an MQTT output's topic, it stands for each row's key.
pub const KEY_PLACEHOLDER: &str = "{key}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Kafka,
    Mqtt,
}

impl Protocol {
    pub fn of(text: &str) -> Option<Self> {
        match text.split_once("://")?.0 {
            "kafka" => Some(Self::Kafka),
            "mqtt" | "mqtts" => Some(Self::Mqtt),
            _ => None,
        }
    }
}

/// It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Address {
    pub protocol: Protocol,
    /// The URL without its secrets, for messages.
    pub name: String,
    pub(super) hosts: String,
    pub(super) topic: String,
    /// The topic, cut at each [`KEY_PLACEHOLDER`].
    pub(super) around_keys: Vec<String>,
    /// A user and a password.
    pub(super) login: Option<(String, String)>,
    pub(super) settings: Vec<(String, String)>,
    /// Whether the job needs all of the topic, and cannot leave some partitions to other members of its group.
    pub(super) is_read_whole: bool,
    /// Of an output, the job's inputs from the same broker.
    pub(super) inputs: Vec<Address>,
}

/// What becomes of a job's rows if it gets only some of an input's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    /// Each message has its own rows.
    None,
    /// Rows are missing or out of order, as when a message does not meet its partner.
    Incomplete,
    /// Rows are wrong, such as a count, or one that says that a message has no partner.
    Wrong,
}

fn matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        match levels.next() {
            _ if wanted == "#" => return true,
            Some(level) if wanted == "+" || wanted == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}

impl Address {
    /// `None` if the text names no broker. A `#` is a wildcard here, and starts no fragment.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let (Some(protocol), Some((scheme, rest))) = (Protocol::of(text), text.split_once("://")) else {
            return Ok(None);
        };
        let name = url::redacted(text);
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, topic) = place.split_once('/').unwrap_or((place, ""));
        let (login, hosts) = authority.rsplit_once('@').map_or((None, authority), |split| (Some(split.0), split.1));
        let unclear = || {
            format!(
                "{name}: the address should be {scheme}://[user:password@]host[:port]/topic[?name=value&…]; inside any part, write @ / ? & % as %40 %2F %3F %26 %25"
            )
        };
        // What is shown must be what is used, or a part of a password could be taken for a host.
        if hosts.is_empty() || topic.is_empty() || name != format!("{scheme}://{hosts}/{topic}") {
            return Err(unclear().into());
        }
        let decode = |part: &str| {
            let decoded = percent_encoding::percent_decode_str(part).decode_utf8().ok();
            decoded.filter(|text| !text.contains('\0') && text.len() <= 0xffff).map(String::from).ok_or_else(unclear)
        };
        let both = |(first, second)| Ok::<_, String>((decode(first)?, decode(second)?));
        let login = login.map(|login| both(login.split_once(':').unwrap_or((login, "")))).transpose()?;
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let settings = pairs.map(|pair| both(pair.split_once('=').ok_or_else(unclear)?)).collect::<Result<_, _>>()?;
        let address = Self {
            protocol,
            hosts: hosts.into(),
            topic: decode(topic)?,
            around_keys: topic.split(KEY_PLACEHOLDER).map(decode).collect::<Result<_, _>>()?,
            login,
            settings,
            name,
            is_read_whole: false,
            inputs: Vec::new(),
        };
        super::check(&address).map(|()| Some(address))
    }

    pub(super) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.0 == name).map(|setting| &*setting.1)
    }

    /// Whether the broker would take the two for one client.
    pub fn is_twin(&self, other: &Self) -> bool {
        let share = |name| self.setting(name).is_some() && self.setting(name) == other.setting(name);
        self.hosts == other.hosts && (share("client_id") || (share("group") && self.topic == other.topic))
    }

    /// Whether a subscription to this address receives what is written to `topic`.
    pub(super) fn covers(&self, topic: &str) -> bool {
        let shared = self.topic.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
        // To some brokers, `$queue/` shares a subscription too. To the others it is a level like any other.
        let filter = shared.map(|shared| shared.1).or(self.topic.strip_prefix("$queue/"));
        matches(&self.topic, topic) || filter.is_some_and(|filter| matches(filter, topic))
    }

    /// The address as the output of a job with these inputs. Refuses one that cannot go with it.
    pub fn apart_from<'i>(mut self, inputs: impl Iterator<Item = &'i Self>) -> Result<Self> {
        self.inputs =
            inputs.filter(|input| (self.protocol, &self.hosts) == (input.protocol, &input.hosts)).cloned().collect();
        self.inputs.iter().try_for_each(|input| self.check_apart(input))?;
        Ok(self)
    }

    fn check_apart(&self, input: &Self) -> Result<()> {
        if input.covers(&self.topic) {
            bail!("the rows written to {} would be read again from {}; write to another topic", self.name, input.name);
        }
        if self.is_twin(input) {
            bail!("{} and {} have one client_id, and would disconnect each other", self.name, input.name);
        }
        Ok(())
    }

    /// The address as an input of a job with this dependence on it.
    pub fn fitted(&self, dependence: Dependence, has_state: bool) -> Result<Self> {
        // A broker sends only a few messages before it wants them acknowledged, and keeps no note of how far a job got.
        if self.protocol == Protocol::Mqtt
            && self.setting("client_id").is_some()
            && !has_state
            && dependence == Dependence::Wrong
        {
            bail!(Input: &self.name, ": with client_id, a restart would write rows from part of their messages, since the ",
                "broker cannot keep all that wait in this job; give ", Setting::State, ", or leave out client_id to start afresh each time");
        }
        Ok(Self { is_read_whole: dependence > Dependence::None, ..self.clone() })
    }

    /// Refuses a topic that cannot be a lookup table, which must be read whole at every start.
    pub fn check_table(&self, follows: bool) -> Result<()> {
        if self.protocol == Protocol::Mqtt && !follows {
            bail!(Input: &self.name, " never ends, so as a table it needs ", Setting::Follow);
        }
        if self.setting("group").is_some() {
            bail!("{} is a table, which is read whole at every start; leave out group=", self.name);
        }
        Ok(())
    }
}

#[cfg(all(test, feature = "mqtt"))]
mod tests {
    use super::Address;

    fn parse(text: &str) -> Address {
        Address::parse(text).ok().flatten().expect(text)
    }

    #[test]
    fn parts_are_decoded() {
        let address = parse("mqtts://m%40e:p@ss%2F@host:1/a/+/%3F/#?client_id=x%26y");
        assert_eq!(address.login, Some(("m@e".into(), "p@ss/".into())));
        assert_eq!((&*address.hosts, &*address.topic), ("host:1", "a/+/?/#"));
        assert_eq!(address.setting("client_id"), Some("x&y"));
    }

    #[test]
    fn an_unclear_password_is_refused_and_not_shown() {
        for text in ["mqtt://me:1/secret@host/t", "mqtt://me:secret?x@host/t", "mqtt://me:secret@host"] {
            let message = Address::parse(text).err().expect(text).to_string();
            assert!(!message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn wildcards_cover_levels() {
        let covers = |filter: &str, topic| parse(&format!("mqtt://host/{filter}")).covers(topic);
        assert!(covers("a/#", "a") && covers("a/#", "a/b/c") && covers("+/b", "/b") && covers("$share/g/a/+", "a/b"));
        assert!(covers("$queue/a", "a") && covers("$queue/a", "$queue/a") && !covers("$SYS/#", "a"));
        assert!(!covers("a/+", "a") && !covers("a/+", "a/b/c") && !covers("a", "ab"));
    }
}
