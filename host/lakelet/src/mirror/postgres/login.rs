//! Opens a connection to PostgreSQL, and logs in.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use socket2::{SockRef, TcpKeepalive};

use super::address::Address;
use super::connection::{Connection, MOMENT, Socket};
use super::tls::end_point;
use crate::mirror::outage;
use crate::{CancelToken, Error, Result};

/// The hash that binds a login to the TLS channel.
type Binding = Vec<u8>;

/// They make every value's text the same on every server, and keep a role's own limits from cutting a copy short.
const SETTINGS: [(&str, &str); 12] = [
    ("application_name", "lakelet"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO"),
    ("TimeZone", "UTC"),
    ("IntervalStyle", "iso_8601"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("search_path", "pg_catalog"),
    ("statement_timeout", "0"),
    ("lock_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
];

impl Connection {
    /// With `replicates`, it takes the commands of the replication protocol.
    pub fn open(address: &Address, replicates: bool, cancel: &CancelToken) -> Result<Self> {
        let Address { host, port, user, database, options, .. } = address;
        let (socket, binding) = connect(address).map_err(|error| {
            let message = format!("cannot connect to PostgreSQL at {host}:{port}: {error}");
            // A certificate that is refused will be refused again.
            if error.kind() == io::ErrorKind::InvalidData { Error::invalid(message) } else { outage(message) }
        })?;
        let mut connection = Self::over(socket, cancel.clone());
        let own = [("user", user.as_str()), ("database", database)].into_iter().chain(SETTINGS);
        let own = own.chain(options.as_deref().map(|options| ("options", options)));
        connection
            .send(|out| frontend::startup_message(own.chain(replicates.then_some(("replication", "database"))), out))?;
        connection.deadline = Some(Instant::now() + address.timeout);
        connection.authenticate(address, binding.filter(|_| address.binds_channel))?;
        connection.finish()?;
        connection.deadline = None;
        Ok(connection)
    }

    fn authenticate(&mut self, address: &Address, mut binding: Option<Vec<u8>>) -> Result<()> {
        let missing = || Error::invalid("PostgreSQL asks for a password; put it in PGPASSWORD or ~/.pgpass");
        let password = || address.password.as_deref().map(str::as_bytes).ok_or_else(missing);
        let refused = |error| Error::invalid(format!("the login at PostgreSQL failed: {error}"));
        let (mut scram, mut is_bound) = (None::<ScramSha256>, false);
        loop {
            let (b'R', body) = self.wait()? else { continue };
            let (method, body) =
                body.split_first_chunk().map(|(it, body)| (u32::from_be_bytes(*it), body.to_vec())).unwrap_or_default();
            match (method, &mut scram) {
                (0 | 3 | 5, _) if address.binds_channel && !is_bound => {
                    return Err(Error::invalid(
                        "channel_binding is `require`, and the server's login does not bind it",
                    ));
                }
                (0, None) => return Ok(()),
                (3, _) => password().and_then(|it| self.send(|out| frontend::password_message(it, out)))?,
                (5, _) if let Some(salt) = body.first_chunk() => {
                    let hash = md5_hash(address.user.as_bytes(), password()?, *salt);
                    self.send(|out| frontend::password_message(hash.as_bytes(), out))?;
                }
                (10, _) => {
                    let mechanism = if binding.is_some() { SCRAM_SHA_256_PLUS } else { SCRAM_SHA_256 };
                    let binding =
                        binding.clone().map_or_else(ChannelBinding::unsupported, ChannelBinding::tls_server_end_point);
                    let first = scram.insert(ScramSha256::new(password()?, binding)).message();
                    self.send(|out| frontend::sasl_initial_response(mechanism, first, out))?;
                }
                (11, Some(scram)) => {
                    scram.update(&body).map_err(refused)?;
                    self.send(|out| frontend::sasl_response(scram.message(), out))?;
                }
                (12, Some(_)) => {
                    scram.take().map(|mut scram| scram.finish(&body)).transpose().map_err(refused)?;
                    is_bound = binding.take().is_some();
                }
                _ => return Err(Error::invalid("PostgreSQL asks for a login other than by password or certificate")),
            }
        }
    }
}

fn connect(address: &Address) -> io::Result<(Box<dyn Socket>, Option<Binding>)> {
    let Address { host, port, timeout, tls, .. } = address;
    #[cfg(unix)]
    if host.starts_with('/') {
        let socket = std::os::unix::net::UnixStream::connect(format!("{host}/.s.PGSQL.{port}"))?;
        return socket.set_read_timeout(Some(MOMENT)).map(|()| (Box::new(socket) as Box<dyn Socket>, None));
    }
    let tries = (host.as_str(), *port).to_socket_addrs()?;
    let none = Err(io::Error::other("the name has no address"));
    let mut socket = tries.fold(none, |earlier, it| earlier.or_else(|_| TcpStream::connect_timeout(&it, *timeout)))?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(30)))?;
    socket.set_nodelay(true).and_then(|()| socket.set_read_timeout(Some(*timeout)))?;
    let mut answer = [b'N'];
    if tls.config.is_some() {
        let mut request = bytes::BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request).and_then(|()| socket.read_exact(&mut answer))?;
    }
    let invalid = |cause: &str| io::Error::new(io::ErrorKind::InvalidData, cause);
    match (answer, &tls.config) {
        ([b'S'], Some(config)) => {
            let name = ServerName::try_from(host.clone()).map_err(|_| invalid("no certificate can have this name"))?;
            let mut client = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
            client.complete_io(&mut socket).and_then(|_| socket.set_read_timeout(Some(MOMENT)))?;
            let binding = client.peer_certificates().and_then(<[_]>::first).map(|certificate| end_point(certificate));
            Ok((Box::new(StreamOwned::new(client, socket)), binding))
        }
        ([b'N'], _) if tls.is_required => Err(invalid("it offers no TLS, which sslmode asks for")),
        ([b'N'], _) => socket.set_read_timeout(Some(MOMENT)).map(|()| (Box::new(socket) as Box<dyn Socket>, None)),
        _ => Err(io::Error::other("it does not answer as PostgreSQL does")),
    }
}
