//! One request over `wasi:http`, with its whole answer.

use rusty_s3::Method as S3Method;
use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};
use wasip2::io::streams::StreamError;

use crate::tasks::ready;

const CONNECT_NANOS: u64 = 10_000_000_000;
const SILENCE_NANOS: u64 = 90_000_000_000;

pub struct Answer {
    pub status: u16,
    headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name))?.1).ok()
    }
}

fn broken<E>(_: E) -> ErrorCode {
    ErrorCode::HttpProtocolError
}

pub async fn send(method: S3Method, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Answer, ErrorCode> {
    let method = match method {
        S3Method::Head => Method::Head,
        S3Method::Get => Method::Get,
        S3Method::Post => Method::Post,
        S3Method::Put => Method::Put,
        S3Method::Delete => Method::Delete,
    };
    let mut headers: Vec<_> = headers.iter().map(|&(name, value)| (name.to_owned(), value.into())).collect();
    // S3 takes no body of an unknown length.
    let has_body = !matches!(method, Method::Head | Method::Get);
    headers.extend(has_body.then(|| ("content-length".to_owned(), body.len().to_string().into_bytes())));
    let (scheme, rest) = url.split_once("://").ok_or(ErrorCode::HttpRequestUriInvalid)?;
    let (authority, target) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let request = OutgoingRequest::new(Fields::from_list(&headers).map_err(broken)?);
    (request.set_method(&method))
        .and(request.set_scheme(Some(if scheme == "http" { &Scheme::Http } else { &Scheme::Https })))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(target)))
        .map_err(|()| ErrorCode::HttpRequestUriInvalid)?;
    let options = RequestOptions::new();
    // A runtime may have limits of its own in place of these.
    let _ = options.set_connect_timeout(Some(CONNECT_NANOS));
    let _ = options.set_first_byte_timeout(Some(SILENCE_NANOS));
    let _ = options.set_between_bytes_timeout(Some(SILENCE_NANOS));

    let outgoing = request.body().map_err(broken)?;
    let pending = handle(request, Some(options))?;
    // A store may refuse before it has read the body, and its answer says more than the broken stream.
    let _ = write(outgoing, body).await;
    ready(pending.subscribe()).await;
    read(pending.get().ok_or(ErrorCode::HttpProtocolError)?.map_err(broken)??).await
}

async fn write(body: OutgoingBody, mut bytes: &[u8]) -> Result<(), ErrorCode> {
    let stream = body.write().map_err(broken)?;
    while !bytes.is_empty() {
        ready(stream.subscribe()).await;
        let part;
        (part, bytes) = bytes.split_at(stream.check_write().map_err(broken)?.min(bytes.len() as u64) as usize);
        stream.write(part).map_err(broken)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None)
}

async fn read(response: IncomingResponse) -> Result<Answer, ErrorCode> {
    let mut answer = Answer { status: response.status(), headers: response.headers().entries(), body: Vec::new() };
    let body = response.consume().map_err(broken)?;
    let stream = body.stream().map_err(broken)?;
    loop {
        match stream.read(1 << 20) {
            Ok(part) if part.is_empty() => ready(stream.subscribe()).await,
            Ok(part) => answer.body.extend(part),
            Err(StreamError::Closed) => return Ok(answer),
            Err(StreamError::LastOperationFailed(_)) => return Err(ErrorCode::HttpResponseIncomplete),
        }
    }
}
