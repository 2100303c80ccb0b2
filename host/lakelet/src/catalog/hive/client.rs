//! Calls to a Hive metastore. Field ids are those of its `hive_metastore.thrift`.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
    TType,
};
use tracing::{debug, info};

use super::thrift::{Record, Value};
use crate::catalog::config::Config;
use crate::storage::redact;
use crate::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 9083;
const TIMEOUT: Duration = Duration::from_secs(90);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: u64 = 64 << 20;
/// Of a TApplicationException.
const UNKNOWN_METHOD: i64 = 1;
/// A ClientCapability.
const INSERT_ONLY_TABLES: i32 = 2;

/// Where the metastore is. Each of its servers will do.
pub(super) struct Servers {
    addresses: Vec<String>,
    timeout: Duration,
    pub user: String,
}

impl Servers {
    pub fn new(config: &Config) -> Result<Self> {
        let address = |uri: &str| {
            let url = url::Url::parse(uri.trim()).ok().filter(|url| url.scheme() == "thrift" && !uri.contains('@'))?;
            Some(format!("{}:{}", url.host_str()?, url.port().unwrap_or(DEFAULT_PORT)))
        };
        let addresses = config.get("uri").unwrap_or_default().split(',').map(address).collect::<Option<_>>();
        let user = ["HADOOP_USER_NAME", "USER"].iter().find_map(|name| std::env::var(name).ok());
        Ok(Self {
            addresses: addresses.ok_or_else(|| Error::invalid("write a metastore's address as thrift://host:port"))?,
            timeout: config.duration("timeout", TIMEOUT)?,
            user: user.filter(|name| !name.is_empty()).unwrap_or("lakelet".into()),
        })
    }

    /// A connection is made for each piece of work, so none goes stale.
    pub fn client(self: &Arc<Self>) -> Client {
        Client { servers: Arc::clone(self), stream: None }
    }

    fn connect(&self) -> Result<TcpStream> {
        let mut cause = String::new();
        for address in &self.addresses {
            match self.connect_to(address) {
                Ok(stream) => return Ok(stream),
                Err(failure) => {
                    info!(failure, "cannot reach a metastore");
                    cause = failure;
                }
            }
        }
        Err(Error::new(ErrorKind::Storage, format!("cannot reach the metastore at {cause}")))
    }

    fn connect_to(&self, address: &str) -> std::result::Result<TcpStream, String> {
        let open = || {
            let mut stream = Err(io::Error::from(io::ErrorKind::NotFound));
            for address in address.to_socket_addrs()? {
                stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT.min(self.timeout)));
            }
            let stream = stream?;
            stream.set_read_timeout(Some(self.timeout))?;
            stream.set_write_timeout(Some(self.timeout))?;
            stream.set_nodelay(true).map(|()| stream)
        };
        let stream = open().map_err(|error: io::Error| format!("{address}: {error}"))?;
        // As for Java's `HiveMetaStoreClient`, the metastore then makes folders as this user. It may decline.
        let greeting = Record::default().with(1, self.user.as_str()).with(2, &[][..]);
        match exchange(&stream, "set_ugi", &greeting) {
            Ok(_) => Ok(stream),
            Err(error) => Err(format!("{address}: {}; Kerberos, TLS and HTTP are not supported", describe(&error))),
        }
    }
}

pub(super) struct Client {
    pub servers: Arc<Servers>,
    stream: Option<TcpStream>,
}

pub(super) enum Fault {
    /// One of the call's exceptions, by its field id.
    Thrown(i16, Error),
    /// This version of Hive lacks the call.
    NoSuchCall(Error),
    /// The call may have had its effect.
    Unclear(Error),
    Unreached(Error),
}

impl Fault {
    /// For a call that changes something.
    pub fn of_change(self) -> Error {
        match self {
            Self::Unclear(cause) => {
                let message = format!("cannot tell whether the metastore made the change: {cause}");
                Error::new(ErrorKind::UnknownOutcome, message)
            }
            _ => self.into(),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Thrown(_, error) | Fault::NoSuchCall(error) | Fault::Unclear(error) | Fault::Unreached(error) => {
                error
            }
        }
    }
}

/// The call's result is field 0.
pub(super) type Answer = std::result::Result<Record, Fault>;

impl Client {
    pub fn call(&mut self, method: &str, arguments: &Record) -> Answer {
        let stream = self.stream.take().map_or_else(|| self.servers.connect(), Ok).map_err(Fault::Unreached)?;
        let failed = |how: String| Error::new(ErrorKind::Storage, format!("the metastore {how}"));
        let began = Instant::now();
        let answer = exchange(&stream, method, arguments);
        debug!(
            method,
            failure = answer.as_ref().err().map(describe),
            ms = began.elapsed().as_millis(),
            "metastore call"
        );
        let (kind, answer) = answer
            .map_err(|error| Fault::Unclear(failed(format!("gave no answer to {method}: {}", describe(&error)))))?;
        self.stream = Some(stream);
        let refusal = |thrown: &Record| {
            failed(format!("refused {method}: {}", redact(thrown.text(1).unwrap_or("it gave no reason"), &[])))
        };
        match answer.0.keys().find(|id| **id != 0) {
            _ if kind == TMessageType::Exception && answer.number(2) == Some(UNKNOWN_METHOD) => {
                Err(Fault::NoSuchCall(refusal(&answer)))
            }
            _ if kind == TMessageType::Exception => Err(Fault::Unclear(refusal(&answer))),
            Some(&id) => Err(Fault::Thrown(id, refusal(&answer.record(id)))),
            None => Ok(answer),
        }
    }

    /// For a call that is safe to repeat.
    pub fn ask(&mut self, method: &str, arguments: &Record) -> Answer {
        match self.call(method, arguments) {
            Err(Fault::Unclear(_)) => {
                info!(method, "retrying a metastore call");
                self.call(method, arguments)
            }
            answer => answer,
        }
    }

    /// Hive 2.3 brought calls that wrap their arguments and result, and 4.0.1 removed the plain ones.
    /// Either way, the result is field 1 here.
    pub fn ask_either(&mut self, plain: &str, arguments: &Record) -> Answer {
        // Unless a client claims to know insert-only tables, Hive 3 fails any request that meets one.
        let capabilities = Record::default().with(1, Value::List(TType::I32, vec![INSERT_ONLY_TABLES.into()]));
        match self.ask(&format!("{plain}_req"), &Record::default().with(1, arguments.clone().with(3, capabilities))) {
            Err(Fault::NoSuchCall(_)) => {
                let result = self.ask(plain, arguments)?.0.remove(&0);
                Ok(Record(result.map(|value| (1, value)).into_iter().collect()))
            }
            answer => Ok(answer?.record(0)),
        }
    }
}

fn exchange(mut stream: &TcpStream, method: &str, arguments: &Record) -> thrift::Result<(TMessageType, Record)> {
    let mut request = Vec::new();
    let mut out = TBinaryOutputProtocol::new(&mut request, true);
    out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 1))?;
    arguments.write(&mut out)?;
    out.write_message_end()?;
    stream.write_all(&request)?;

    let mut input = TBinaryInputProtocol::new(BufReader::new(stream.take(LARGEST_ANSWER)), true);
    let kind = input.read_message_begin()?.message_type;
    let answer = Record::read(&mut input, 0)?;
    input.read_message_end().map(|()| (kind, answer))
}

fn describe(error: &thrift::Error) -> &str {
    match error {
        thrift::Error::Transport(error) if error.kind == thrift::TransportErrorKind::EndOfFile => "it hung up",
        thrift::Error::Transport(_) => "the connection broke or timed out",
        _ => "it does not speak Thrift's binary protocol",
    }
}
