//! What each answer of a server becomes, against one that follows a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::time::Duration;

use object_store::{BackoffConfig, RetryConfig};
use tokio::runtime::Builder;

use super::*;
use crate::storage::Writes;
use crate::{ErrorKind, Options};

const KEY_ID: &str = "the-key-id";
const TOKEN: &str = "the-session-token";
const CONTENTS: &str = "contents";
const DELETED: &str = "<DeleteResult><Deleted><Key>t/a</Key></Deleted></DeleteResult>";
/// In place of a status: closes the connection without an answer.
const HANG_UP: u16 = 0;
/// In place of a status: never answers.
const STALL: u16 = 1;
/// In place of a status: resets the connection, by closing it with the request unread.
const RESET: u16 = 2;

/// Answers one request with each status in turn, and then refuses connections.
struct Server {
    options: Options,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn new(statuses: &[u16], body: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::default());
        let (statuses, seen) = (statuses.to_vec(), Arc::clone(&requests));
        std::thread::spawn(move || {
            for status in statuses {
                answer(listener.accept().unwrap().0, status, body, &seen);
            }
        });
        let options = Options::new()
            .storage_option("aws_endpoint_url", &endpoint)
            .storage_option("AWS_ACCESS_KEY_ID", KEY_ID)
            .storage_option("aws-secret-access-key", "the-secret")
            .storage_option("aws_session_token", TOKEN)
            .storage_option("google_base_url", &endpoint)
            .storage_option("google_bearer_token", TOKEN)
            .storage_option("azure_storage_endpoint", &endpoint)
            .storage_option("azure_storage_account_name", "account")
            .storage_option("azure_storage_sas_token", format!("sig={TOKEN}"))
            .storage_option("allow_http", "true");
        Self { options, requests }
    }

    /// With an option that vouches for the store, so that no probe comes first.
    fn trusted(statuses: &[u16], body: &'static str) -> Self {
        Self::new(statuses, body).with("conditional_put", "etag")
    }

    fn with(self, key: &str, value: &str) -> Self {
        Self { options: self.options.storage_option(key, value), ..self }
    }

    /// The client tries each request twice.
    fn store(&self, scheme: &str) -> CloudStore {
        let backoff = BackoffConfig { init_backoff: Duration::from_millis(1), ..BackoffConfig::default() };
        let retry = RetryConfig { backoff, max_retries: 1, ..RetryConfig::default() };
        connect::connect_retrying(&Address::parse(scheme, "lake/t").unwrap(), &self.options, retry).unwrap()
    }

    fn publish(&self, scheme: &str) -> Outcome<PublishOutcome> {
        self.store(scheme).publish("snapshot/snapshot-1", CONTENTS.into())
    }

    fn put(&self, path: &str) -> Outcome<()> {
        let (store, writes) = (self.store("s3"), Writes::new(None));
        store.put(path, CONTENTS.into(), &writes).and_then(|()| writes.flush(&store))
    }

    fn read(&self, scheme: &str) -> Outcome<Vec<u8>> {
        self.store(scheme).read(vec![ReadRequest { path: "a".into(), range: None }], &Allowance::new(100)).remove(0)
    }
}

fn answer(mut stream: TcpStream, status: u16, body: &str, seen: &Mutex<Vec<String>>) {
    if status == RESET {
        return drop(stream.peek(&mut [0]));
    }
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
    seen.lock().unwrap().push(head[0].clone());
    match status {
        HANG_UP => {}
        STALL => drop(reader.read(&mut [0])),
        _ => {
            let headers = "connection: close\r\netag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT";
            let sent = if head[0].starts_with("HEAD") { "" } else { body };
            let _ = write!(stream, "HTTP/1.1 {status} X\r\n{headers}\r\ncontent-length: {}\r\n\r\n{sent}", body.len());
        }
    }
}

#[test]
fn a_publish_fails_only_if_no_try_can_have_landed() {
    use PublishOutcome::*;
    let cases: [(&[u16], _); 15] = [
        (&[200], Ok(Created)),
        (&[503, 200], Ok(Created)),
        (&[412], Ok(Exists)),
        (&[409], Ok(Exists)),
        (&[500, 412], Ok(Exists)),
        (&[500, 500], Ok(Unknown)),
        (&[500, 403], Ok(Unknown)),
        (&[408, 400], Ok(Unknown)),
        (&[HANG_UP, 403], Ok(Unknown)),
        (&[RESET, 403], Ok(Unknown)),
        (&[RESET, 200], Ok(Created)),
        (&[403], Err(FailureKind::Denied)),
        (&[404], Err(FailureKind::Failed)),
        (&[429, 429], Err(FailureKind::Failed)),
        (&[501], Err(FailureKind::Denied)),
    ];
    for scheme in ["s3", "gs", "az"] {
        for (statuses, expected) in cases {
            let outcome = Server::trusted(statuses, "").publish(scheme).map_err(|failure| failure.kind);
            assert_eq!(outcome, expected, "{scheme} {statuses:?}");
        }
    }
}

#[test]
fn a_publish_that_times_out_is_unknown() {
    let server = Server::trusted(&[STALL], "").with("timeout", "200ms");
    assert_eq!(server.publish("s3").unwrap(), PublishOutcome::Unknown);
}

#[test]
fn a_store_without_conditional_puts_is_refused_before_anything_is_published() {
    let ignoring = Server::new(&[200, 200, 200, 200, 200], DELETED);
    for server in [&ignoring, &Server::new(&[501], ""), &Server::new(&[], "").with("conditional_put", "disabled")] {
        let failure = server.publish("s3").unwrap_err();
        assert!(failure.kind == FailureKind::Denied && failure.message.contains("conditional puts"), "{failure:?}");
        assert!(!server.requests.lock().unwrap().iter().any(|request| request.contains("snapshot")));
    }
    let honouring = Server::new(&[200, 412, 200, 200, 200], DELETED);
    let store = honouring.store("s3");
    for path in ["snapshot/snapshot-1", "snapshot/snapshot-2"] {
        assert_eq!(store.publish(path, Vec::new()).unwrap(), PublishOutcome::Created);
    }
}

#[test]
fn a_put_settles_its_own_doubts() {
    Server::new(&[500, 412, 200, 200], CONTENTS).put("landed").unwrap();
    Server::new(&[409, 404, 200], "").put("kept-nothing").unwrap();
    Server::new(&[500, 500, 200], "").put("tried-again").unwrap();
    let rival = Server::new(&[500, 412, 200, 200], "CONTENTS").put("taken").unwrap_err();
    assert!(rival.message.contains("exists already"), "{rival:?}");
}

#[test]
fn a_delete_survives_a_reset_connection() {
    Server::new(&[RESET, 200], DELETED).store("s3").delete(&["a".into()]).unwrap();
}

#[test]
fn a_stalled_upload_is_tried_again_and_a_key_is_no_error_code() {
    assert!(Server::trusted(&[400, 200], "<Error><Code>RequestTimeout</Code></Error>").put("a").is_ok());
    let deleted = "<DeleteResult><Deleted><Key>t/cause=InternalError/a</Key></Deleted></DeleteResult>";
    assert!(Server::trusted(&[200], deleted).store("s3").delete(&["cause=InternalError/a".into()]).is_ok());
}

#[test]
fn an_endpoint_gives_its_region_and_takes_the_bucket() {
    for (host, region) in [
        ("s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
        ("s3-us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
        ("s3.dualstack.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
        ("s3.amazonaws.com", None),
        ("s3-external-1.amazonaws.com", None),
        ("s3.eu-west-1.example.com", None),
    ] {
        assert_eq!(aws::region_in(&format!("https://{host}")), region);
    }
    for endpoint in ["https://example.com", "https://lake.example.com"] {
        assert_eq!(aws::with_bucket(endpoint, "s3://lake"), "https://lake.example.com");
    }
}

#[test]
fn a_percent_sign_is_escaped_once_on_the_wire() {
    let server = Server::new(&[200], "");
    server.put("p=a%2Fb c/x").unwrap();
    assert_eq!(*server.requests.lock().unwrap(), ["PUT /lake/t/p%3Da%252Fb%20c/x HTTP/1.1"]);
}

#[test]
fn only_a_missing_object_is_not_found() {
    let kind = |statuses, body| Server::new(statuses, body).read("s3").unwrap_err().kind;
    assert_eq!(kind(&[404], "<Error><Code>NoSuchKey</Code></Error>"), FailureKind::NotFound);
    assert_eq!(kind(&[500, 500], ""), FailureKind::Failed);
    let failure = Server::new(&[404], "<Error><Code>NoSuchBucket</Code></Error>").read("s3").unwrap_err();
    assert_eq!(failure.kind, FailureKind::Denied);
    assert!(failure.message.starts_with("cannot read s3://lake/t/a: the bucket does not exist"), "{failure:?}");
}

#[test]
fn a_failure_names_its_cause_and_no_credential() {
    let body = "<Error><Code>InvalidAccessKeyId</Code><Message>the-key-id is unknown</Message>\
                <CanonicalRequest>x-amz-security-token:the-session-token</CanonicalRequest></Error>";
    let message = Server::new(&[403], body).read("s3").unwrap_err().message;
    assert!(message.contains("check the credentials") && message.contains("InvalidAccessKeyId"), "{message}");
    assert!(!message.contains(KEY_ID) && !message.contains(TOKEN), "{message}");
    for scheme in ["s3", "gs", "az"] {
        let message = Server::new(&[HANG_UP, HANG_UP], "").read(scheme).unwrap_err().message;
        assert!(message.contains("connection") && !message.contains(TOKEN), "{message}");
    }
}

#[test]
fn bad_storage_options_are_refused_by_name() {
    for (key, value, cause) in [
        ("aws_endpoint_url", "127.0.0.1:9000", "https://"),
        ("allow_http", "false", "AWS_ALLOW_HTTP=true"),
        ("aws_endpoint_uri", "x", "`aws_endpoint_uri`"),
        ("timeout", "soon", "soon"),
    ] {
        let error = crate::storage::open("s3://lake/t", &Server::new(&[], "").with(key, value).options).err().unwrap();
        assert!(error.kind() == ErrorKind::InvalidInput && error.message().contains(cause), "{key}: {error}");
    }
}

#[test]
fn calls_work_inside_another_runtime_and_long_listings_are_whole() {
    Builder::new_current_thread().build().unwrap().block_on(async {
        let (store, writes) = (CloudStore::in_memory(), Writes::new(None));
        (0..2000).for_each(|n| store.put(&n.to_string(), Vec::new(), &writes).unwrap());
        writes.flush(&store).unwrap();
        assert_eq!(store.list("").map(Result::unwrap).count(), 2000);
    });
}
