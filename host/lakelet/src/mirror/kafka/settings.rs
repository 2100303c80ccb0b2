//! librdkafka's settings: ours, and those that the user gives.

use rdkafka::ClientConfig;

use crate::mirror::Mirror;
use crate::{Error, Result};

/// Exactly once rests on these, so they cannot be set.
const FIXED: [(&str, &str); 6] = [
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "false"),
    ("isolation.level", "read_committed"),
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "range"),
];

const USUAL: [(&str, &str); 8] = [
    // The library wants a group's name even where it joins none.
    ("group.id", "lakelet"),
    ("client.id", "lakelet"),
    ("enable.metrics.push", "false"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("queued.max.messages.kbytes", "32768"),
    // A killed member's partitions wait this long for another.
    ("session.timeout.ms", "10000"),
    // A commit may compact, and no record is asked for meanwhile.
    ("max.poll.interval.ms", "3600000"),
];

pub fn of(brokers: &str, mirror: &Mirror) -> Result<ClientConfig> {
    let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
    let mut config: ClientConfig = USUAL.into_iter().map(owned).collect();
    for (key, value) in given_settings(mirror)? {
        if FIXED.iter().any(|fixed| fixed.0 == key && fixed.1 != value) {
            return Err(Error::invalid(format!("Kafka's setting `{key}` is lakelet's own to choose; leave it out")));
        }
        config.set(key, value);
    }
    let own = [("bootstrap.servers", brokers)].into_iter().chain(mirror.group.as_deref().map(|it| ("group.id", it)));
    config.extend(FIXED.into_iter().chain(own).map(owned));
    Ok(config)
}

/// Those of the file, and then the others. Java's line for a login becomes librdkafka's two.
fn given_settings(mirror: &Mirror) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    if let Some(path) = &mirror.kafka_config {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::invalid(format!("cannot read {}: {cause}", path.display()));
        let file = std::io::BufReader::new(std::fs::File::open(path).map_err(|error| unreadable(&error))?);
        let mut lines = java_properties::PropertiesIter::new_with_encoding(file, encoding_rs::UTF_8);
        lines
            .read_into(|key, value| settings.push((key, value)))
            .map_err(|_| unreadable(&"it must have lines of key=value"))?;
    }
    // A file that Java's clients use too has settings that are theirs alone.
    settings.retain(|(key, value): &(String, String)| {
        !key.ends_with("serializer")
            && !["schema.registry.", "basic.auth."].iter().any(|prefix| key.starts_with(prefix))
            && (key.as_str(), value.as_str()) != ("auto.offset.reset", "earliest")
    });
    settings.extend(mirror.kafka_options.iter().cloned());
    for (_, login) in settings.extract_if(.., |(key, _)| key == "sasl.jaas.config").collect::<Vec<_>>() {
        for name in ["username", "password"] {
            let value = login
                .split_once(&format!("{name}="))
                .and_then(|(_, rest)| rest.get(1..)?.split(rest.chars().next()?).next());
            let value =
                value.ok_or_else(|| Error::invalid("sasl.jaas.config can give only a username and a password"))?;
            settings.push((format!("sasl.{name}"), value.to_owned()));
        }
    }
    Ok(settings)
}
