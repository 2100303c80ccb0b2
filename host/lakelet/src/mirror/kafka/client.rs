//! The connection to Kafka, and the partitions that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::ptr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList, bindings};

use super::record::Record;
use crate::mirror::{Mirror, outage};
use crate::sync::lock;
use crate::{Error, Result};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MOMENT: Duration = Duration::from_millis(50);

/// A topic's name, and a number.
pub type Partition = (String, i32);

pub struct Address {
    brokers: String,
    /// In which `*` stands for any text.
    topics: Vec<String>,
}

pub struct Client {
    consumer: BaseConsumer<Context>,
    brokers: String,
    topics: Vec<String>,
    is_in_group: bool,
    is_plaintext: bool,
}

#[derive(Default)]
struct Context {
    /// The library tells here why a request failed.
    last_error: Mutex<Option<(bool, String)>>,
    /// What the group has given us since this was last taken.
    assigned: Mutex<Option<BTreeSet<Partition>>>,
}

impl Address {
    pub fn new(url: &str) -> Result<Self> {
        let parts =
            url.split_once("://").and_then(|(_, rest)| rest.split_once('/')).filter(|_| !url.contains(['@', '?']));
        let (brokers, topics) = parts.unwrap_or_default();
        let topics = crate::contract::split_list(topics.trim_end_matches('/'));
        if brokers.is_empty() || topics.is_empty() {
            return Err(Error::invalid(
                "the source must be like kafka://broker:9092/topic; a login goes in --kafka-config",
            ));
        }
        Ok(Self { brokers: brokers.to_owned(), topics })
    }
}

impl Client {
    pub fn new(Address { brokers, topics }: &Address, mirror: &Mirror) -> Result<Self> {
        let config = super::settings::of(brokers, mirror)?;
        let consumer = config.create_with_context(Context::default()).map_err(|error| match error {
            // The last field is the value, which may be a password.
            KafkaError::ClientConfig(_, cause, key, _) => Error::invalid(format!("Kafka's setting `{key}`: {cause}")),
            other => Error::invalid_because(other),
        })?;
        Ok(Self {
            consumer,
            brokers: brokers.clone(),
            topics: topics.clone(),
            is_in_group: mirror.group.is_some(),
            is_plaintext: config.get("security.protocol").is_none(),
        })
    }

    /// Those of the topics that fit. A topic that is named without a star must be there.
    pub fn partitions(&self) -> Result<BTreeSet<Partition>> {
        let metadata = self.consumer.fetch_metadata(None, REQUEST_TIMEOUT).map_err(|error| self.failure(&error))?;
        let mut partitions = BTreeSet::new();
        for wanted in &self.topics {
            let pattern =
                glob::Pattern::new(wanted).map_err(|_| Error::invalid(format!("`{wanted}` names no topic")))?;
            let fits = |name: &str| name == wanted || pattern.matches(name) && !name.starts_with("__");
            let topics: Vec<_> = metadata.topics().iter().filter(|topic| fits(topic.name())).collect();
            if topics.is_empty() && !wanted.contains('*') {
                let some: Vec<_> = metadata.topics().iter().map(|topic| topic.name()).take(20).collect();
                return Err(Error::invalid(format!(
                    "Kafka shows this user no topic `{wanted}`; it shows [{}]",
                    some.join(", ")
                )));
            }
            partitions.extend(
                topics.iter().flat_map(|topic| topic.partitions().iter().map(|it| (topic.name().to_owned(), it.id()))),
            );
        }
        Ok(partitions)
    }

    pub fn subscribe(&self, partitions: &BTreeSet<Partition>) -> Result<()> {
        let topics = Vec::from_iter(BTreeSet::from_iter(partitions.iter().map(|(topic, _)| topic.as_str())));
        if topics.is_empty() { Ok(()) } else { self.consumer.subscribe(&topics).map_err(|error| self.failure(&error)) }
    }

    pub fn is_reassigned(&self) -> bool {
        lock(&self.consumer.context().assigned).is_some()
    }

    /// Our partitions, if the group has divided them anew.
    pub fn take_assigned(&self) -> Option<BTreeSet<Partition>> {
        lock(&self.consumer.context().assigned).take()
    }

    /// The offset of the oldest record that is kept, and that past the newest.
    pub fn ends(&self, (topic, number): &Partition) -> Result<(i64, i64)> {
        self.consumer.fetch_watermarks(topic, *number, REQUEST_TIMEOUT).map_err(|error| self.failure(&error))
    }

    pub fn seek(&self, offsets: &BTreeMap<Partition, i64>) -> Result<()> {
        list(offsets).and_then(|list| self.consumer.assign(&list)).map_err(|error| self.failure(&error))
    }

    /// Moves the offsets past what was read and held no record, such as the marks of transactions.
    pub fn catch_up(&self, offsets: &mut BTreeMap<Partition, i64>) {
        for read in self.consumer.position().iter().flat_map(TopicPartitionList::elements) {
            if let (Some(next), Offset::Offset(position)) =
                (offsets.get_mut(&(read.topic().to_owned(), read.partition())), read.offset())
            {
                *next = position.max(*next);
            }
        }
    }

    /// For the tools that show a group's lag. Nothing here reads it back.
    pub fn confirm(&self, offsets: &BTreeMap<Partition, i64>) {
        if self.is_in_group && !offsets.is_empty() {
            let _ = list(offsets).and_then(|list| self.consumer.commit(&list, CommitMode::Async));
        }
    }

    /// A record, if one comes within a moment.
    pub fn poll(&self) -> Result<Option<Record>> {
        use RDKafkaErrorCode::{
            AllBrokersDown, AutoOffsetReset, BadCompression, BadMessage, GroupAuthorizationFailed, NotImplemented,
        };
        match self.consumer.poll(MOMENT).transpose() {
            Ok(message) => Ok(message.map(|message| Record {
                partition: (message.topic().to_owned(), message.partition()),
                offset: message.offset(),
                millis: message.timestamp().to_millis(),
                key: message.key().map(<[u8]>::to_vec),
                value: message.payload().map(<[u8]>::to_vec),
                line: None,
                begins_move: has_header(&message, c"__debezium.newkey").then(Instant::now),
            })),
            Err(error) => match error.rdkafka_error_code() {
                Some(GroupAuthorizationFailed) if !self.is_in_group => Ok(None),
                // The library would go on past such records.
                Some(BadCompression | BadMessage | NotImplemented) => {
                    Err(Error::invalid(format!("Kafka's records cannot be read: {error}")))
                }
                Some(AllBrokersDown | AutoOffsetReset) | None => Err(self.failure(&error)),
                Some(_) if is_refusal(&error) || matches!(error, KafkaError::MessageConsumptionFatal(_)) => {
                    Err(self.failure(&error))
                }
                // It mends the rest by itself, such as one broker that has gone.
                Some(_) => Ok(None),
            },
        }
    }

    fn failure(&self, error: &KafkaError) -> Error {
        // Errors reach the context only through polling. Whatever else that brings is read again after the failure.
        (0..100).map_while(|_| self.consumer.poll(Duration::from_millis(1))).for_each(drop);
        let (is_refused, cause) =
            lock(&self.consumer.context().last_error).take().unwrap_or((false, error.to_string()));
        let advice = if self.is_plaintext { " (TLS and a login, if it wants them, go in --kafka-config)" } else { "" };
        let message = format!("cannot read from Kafka at {}{advice}: {cause}", self.brokers);
        if is_refused || is_refusal(error) { Error::invalid(message) } else { outage(message) }
    }
}

/// The crate's own reading of headers panics at a name that is not UTF-8.
fn has_header(message: &BorrowedMessage, name: &CStr) -> bool {
    let (mut headers, mut value, mut size) = (ptr::null_mut(), ptr::null(), 0);
    let is_ok = |code| code == rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
    // SAFETY: the message outlives both calls and owns its headers, which are only used if the first call gave them.
    unsafe {
        is_ok(bindings::rd_kafka_message_headers(message.ptr(), &raw mut headers))
            && is_ok(bindings::rd_kafka_header_get_last(headers, name.as_ptr(), &raw mut value, &raw mut size))
    }
}

fn is_refusal(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{GroupAuthorizationFailed, SaslAuthenticationFailed, TopicAuthorizationFailed};
    matches!(
        error.rdkafka_error_code(),
        Some(GroupAuthorizationFailed | SaslAuthenticationFailed | TopicAuthorizationFailed)
    )
}

fn list(offsets: &BTreeMap<Partition, i64>) -> rdkafka::error::KafkaResult<TopicPartitionList> {
    TopicPartitionList::from_topic_map(
        &offsets.iter().map(|(partition, next)| (partition.clone(), Offset::Offset(*next))).collect(),
    )
}

impl ClientContext for Context {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        let is_refused = reason.contains("certificate verify failed")
            || code == Some(RDKafkaErrorCode::Authentication) && reason.contains("SASL auth");
        let mut last = lock(&self.last_error);
        // That all brokers are down says less than why the last one is.
        if last.is_none() || code != Some(RDKafkaErrorCode::AllBrokersDown) {
            *last = Some((is_refused, reason.to_owned()));
        }
    }
}

impl ConsumerContext for Context {
    /// Reading begins only once the tables have said where.
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        event: rdkafka::types::RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let is_given = event == rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let ours = list.elements().into_iter().filter(|_| is_given).map(|it| (it.topic().to_owned(), it.partition()));
        *lock(&self.assigned) = Some(ours.collect());
        // It ends the rebalance, and fails only in a consumer that is closing.
        let _ = if is_given { consumer.assign(&TopicPartitionList::new()) } else { consumer.unassign() };
    }
}
