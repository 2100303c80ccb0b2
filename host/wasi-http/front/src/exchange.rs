//! Reads a request and sends a response, in the types of `wasi:http`.

use serde_json::json;
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, IncomingRequest, Method, OutgoingBody, OutgoingResponse, ResponseOutparam,
};
use wasip2::io::poll::poll;
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use crate::service::{Head, Response};

const DISCARD_NANOS: u64 = 2_000_000_000;
const PART_BYTES: u64 = 1 << 20;

pub struct Incoming {
    pub head: Head,
    /// A stream must be dropped before its body.
    body: Option<(InputStream, IncomingBody)>,
}

/// An error in the service's form.
pub fn refusal(status: u16, kind: &str, message: &str) -> Response {
    let body = json!({"error": {"kind": kind, "message": message}}).to_string();
    let headers =
        vec![("content-type".into(), "application/json".into()), ("content-length".into(), body.len().to_string())];
    Response { status, headers, body: body.into(), notes: Vec::from_iter((status >= 500).then(|| message.to_owned())) }
}

impl Incoming {
    pub fn new(request: &IncomingRequest) -> Self {
        let method = match request.method() {
            Method::Get => "GET",
            Method::Head => "HEAD",
            Method::Post => "POST",
            Method::Put => "PUT",
            Method::Patch => "PATCH",
            Method::Options => "OPTIONS",
            _ => "",
        };
        let headers = request.headers().entries().into_iter();
        let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned())).collect();
        let head = Head { method: method.into(), target: request.path_with_query().unwrap_or_default(), headers };
        Self { head, body: request.consume().ok().and_then(|body| Some((body.stream().ok()?, body))) }
    }

    pub fn body(&mut self, limit: u32) -> Result<Vec<u8>, Response> {
        let broken = || refusal(400, "invalid-input", "cannot read the body, since the connection broke");
        let stated = self.head.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
        let stated = stated.and_then(|(_, text)| text.trim().parse::<u64>().ok());
        let (stream, mut bytes) = (&self.body.as_ref().ok_or_else(broken)?.0, Vec::new());
        while stated.unwrap_or(bytes.len() as u64) <= limit.into() {
            match stream.blocking_read(PART_BYTES) {
                Ok(part) => bytes.extend(part),
                Err(StreamError::Closed) if stated.is_none_or(|length| length == bytes.len() as u64) => {
                    return Ok(bytes);
                }
                Err(_) => return Err(broken()),
            }
        }
        Err(refusal(413, "invalid-input", &format!("the body may have at most {} MiB", limit >> 20)))
    }

    /// A client that is answered while it still sends gets a reset connection, and never sees the answer.
    pub fn discard_body(self) {
        let Some((stream, _)) = &self.body else { return };
        let (deadline, has_more) = (subscribe_duration(DISCARD_NANOS), stream.subscribe());
        while !deadline.ready() && stream.skip(PART_BYTES).is_ok() {
            poll(&[&deadline, &has_more]);
        }
    }
}

/// `more` gives the rest of the body.
pub fn respond(outlet: ResponseOutparam, response: Response, more: impl FnMut() -> Option<Vec<u8>>) {
    let Response { status, headers, body: first, notes } = response;
    let log = wasip2::cli::stderr::get_stderr();
    notes.iter().for_each(|note| _ = write_all(&log, format!("{note}\n").as_bytes()));
    let headers: Vec<_> = headers.into_iter().map(|(name, value)| (name, value.into_bytes())).collect();
    let response = Fields::from_list(&headers).ok().map(OutgoingResponse::new);
    let body = response.as_ref().and_then(|it| it.set_status_code(status).and_then(|()| it.body()).ok());
    ResponseOutparam::set(outlet, response.ok_or(ErrorCode::InternalError(None)));
    let Some((stream, body)) = body.and_then(|body| Some((body.write().ok()?, body))) else { return };
    let sent = [first].into_iter().chain(std::iter::from_fn(more)).try_for_each(|part| write_all(&stream, &part));
    drop(stream);
    // One that falls short of its length, or is not finished, breaks the connection.
    if sent.is_ok() {
        let _ = OutgoingBody::finish(body, None);
    }
}

fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        stream.subscribe().block();
        let part;
        (part, bytes) = bytes.split_at(stream.check_write()?.min(bytes.len() as u64) as usize);
        stream.write(part)?;
    }
    stream.blocking_flush()
}
