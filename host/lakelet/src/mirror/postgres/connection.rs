//! Messages to and from PostgreSQL. The usual client crates cannot both run statements and read the log.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use postgres_protocol::message::frontend;

use crate::mirror::outage;
use crate::mirror::retry::check_cancelled;
use crate::{CancelToken, Error, ErrorKind, Result};

/// How long a read waits before the caller gets a turn.
pub const MOMENT: Duration = Duration::from_millis(50);

const BUFFER_BYTES: usize = 256 << 10;
/// A message's tag and length.
const HEADER_BYTES: usize = 5;

pub trait Socket: Read + Write + Send {}

impl<T: Read + Write + Send> Socket for T {}

pub type Row = Vec<Option<String>>;

pub struct Connection {
    socket: Box<dyn Socket>,
    buffer: Vec<u8>,
    /// The bytes that have come and are not yet handed out.
    unread: std::ops::Range<usize>,
    cancel: CancelToken,
    pub deadline: Option<Instant>,
}

/// The fields of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl Connection {
    pub fn over(socket: Box<dyn Socket>, cancel: CancelToken) -> Self {
        Self { socket, buffer: vec![0; BUFFER_BYTES], unread: 0..0, cancel, deadline: None }
    }

    pub fn send(&mut self, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut message = BytesMut::new();
        encode(&mut message).map_err(Error::invalid_because)?;
        self.socket.write_all(&message).and_then(|()| self.socket.flush()).map_err(lost)
    }

    /// The next message's tag and body, if it comes within a moment. One that reports an error is an error.
    pub fn poll(&mut self) -> Result<Option<(u8, &[u8])>> {
        match self.receive()? {
            Some(length) => self.take(length).map(Some),
            None => Ok(None),
        }
    }

    pub fn wait(&mut self) -> Result<(u8, &[u8])> {
        loop {
            if let Some(length) = self.receive()? {
                return self.take(length);
            }
            check_cancelled(&self.cancel)?;
            if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Err(outage("PostgreSQL does not answer"));
            }
        }
    }

    pub fn start(&mut self, sql: &str) -> Result<()> {
        self.send(|out| frontend::query(sql, out))
    }

    /// Waits until the server is ready for more, and gives the rows that come till then.
    pub fn finish(&mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        loop {
            match self.wait()? {
                (b'Z', _) => return Ok(rows),
                (b'D', body) => {
                    let mut fields = Fields(body);
                    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                    rows.push((0..fields.u16()?).map(|_| Ok(fields.value()?.map(text))).collect::<Result<_>>()?);
                }
                _ => {}
            }
        }
    }

    /// After an error of the statement alone, the connection can go on.
    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.start(sql)?;
        let rows = self.finish();
        if rows.as_ref().is_err_and(|error| error.value().is_some()) {
            // If the server has hung up, the next statement says so.
            let _ = self.finish();
        }
        rows
    }

    /// The first value of a query, unless it has no row or that is null.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.query(sql)?.into_iter().flatten().next().flatten())
    }

    pub fn is_true(&mut self, condition: &str) -> Result<bool> {
        Ok(self.value(&format!("SELECT {condition}"))?.as_deref() == Some("t"))
    }

    /// The length of the next message, once it is whole.
    fn receive(&mut self) -> Result<Option<usize>> {
        loop {
            let unread = &self.buffer[self.unread.clone()];
            let length = unread.first_chunk::<HEADER_BYTES>().map(|[_, length @ ..]| i32::from_be_bytes(*length));
            let wanted = match length {
                Some(length @ 4..) => length as usize + 1,
                Some(_) => return Err(malformed()),
                None => HEADER_BYTES,
            };
            if unread.len() >= wanted {
                return Ok(Some(wanted));
            }
            if self.unread.start > 0 {
                self.buffer.copy_within(self.unread.clone(), 0);
                self.unread = 0..self.unread.len();
            }
            // It grows only as bytes come, whatever length is claimed.
            self.buffer.resize(wanted.min(2 * self.unread.end).max(BUFFER_BYTES).max(self.buffer.len().min(wanted)), 0);
            match self.socket.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => return Err(lost(io::ErrorKind::UnexpectedEof.into())),
                Ok(length) => self.unread.end += length,
                Err(error) => match error.kind() {
                    io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted => {
                        return Ok(None);
                    }
                    _ => return Err(lost(error)),
                },
            }
        }
    }

    fn take(&mut self, length: usize) -> Result<(u8, &[u8])> {
        let message = &self.buffer[self.unread.start..][..length];
        self.unread.start += length;
        if message[0] == b'E' {
            Err(refusal(&message[HEADER_BYTES..]))
        } else {
            Ok((message[0], &message[HEADER_BYTES..]))
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Only the server's log shows whether this arrives.
        let _ = self.send(|out| {
            frontend::terminate(out);
            Ok(())
        });
    }
}

impl<'a> Fields<'a> {
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Bytes after their length, or a null.
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        let Ok(length) = usize::try_from(self.u32()?.cast_signed()) else { return Ok(None) };
        self.0.split_off(..length).map(Some).ok_or_else(malformed)
    }

    /// Text that ends in a zero.
    pub fn text(&mut self) -> Result<String> {
        let text = memchr::memchr(0, self.0).and_then(|end| self.0.split_off(..=end)).ok_or_else(malformed)?;
        Ok(String::from_utf8_lossy(&text[..text.len() - 1]).into_owned())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.0.split_off(..N).and_then(|bytes| bytes.try_into().ok()).ok_or_else(malformed)
    }
}

pub fn malformed() -> Error {
    outage("PostgreSQL has sent a message that cannot be read")
}

fn lost(error: io::Error) -> Error {
    outage(format!("the connection to PostgreSQL is lost: {error}"))
}

/// The server's error, with its SQLSTATE as the `value`.
fn refusal(body: &[u8]) -> Error {
    let (mut fields, mut code, mut message) = (Fields(body), String::new(), String::from("PostgreSQL says"));
    while let (Ok(tag), Ok(text)) = (fields.u8(), fields.text()) {
        match tag {
            b'C' => code = text,
            b'M' => message += &format!(": {text}"),
            b'D' | b'H' => message += &format!(" ({})", text.trim_end_matches('.')),
            _ => {}
        }
    }
    let kind = match (code.get(..2), code.as_str()) {
        // A table or a column went while it was being copied.
        (_, "42P01" | "42703") => ErrorKind::Conflict,
        (Some("08" | "40" | "53" | "57" | "58" | "XX"), _) | (_, "55006" | "55P03") => ErrorKind::Storage,
        _ => ErrorKind::InvalidInput,
    };
    Error::new(kind, message).with_detail("value", code)
}
