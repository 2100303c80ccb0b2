//! Where MySQL is and how to log in, from the URL, the environment and `~/.my.cnf`, as for the `mysql` command.

use std::path::PathBuf;
use std::time::Duration;

use configparser::ini::Ini;
use mysql::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};

use super::failure;
use crate::mirror::database::ServerUrl;
use crate::{Error, Result};

const PARAMETERS: [&str; 9] =
    ["host", "port", "user", "password", "socket", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"];

/// They make every value's text the same on every server, and let a reader wait for its writer.
const SESSION: &str = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, lock_wait_timeout = 3, \
    sql_select_limit = 18446744073709551615, net_write_timeout = 3600";

#[derive(Clone)]
pub struct Address {
    pub database: String,
    /// For messages.
    place: String,
    options: OptsBuilder,
    tls: Option<SslOpts>,
    requires_tls: bool,
}

impl Address {
    pub fn new(url: &str) -> Result<Self> {
        let mut url = ServerUrl::parse(url)?;
        url.0 = url
            .0
            .into_iter()
            .map(|(name, value)| (name.replace('_', "-").replace("sslmode", "ssl-mode"), value))
            .collect();
        let has_host = url.0.contains_key("host");
        for (name, value) in option_file(url.0.remove("defaults-file"))? {
            if PARAMETERS.contains(&name.as_str()) && !(has_host && name == "socket") {
                url.0.entry(name).or_insert(value);
            }
        }
        let database = url.0.remove("database");
        let database =
            database.ok_or_else(|| Error::invalid("the source names no database, as in mysql://user@host/database"))?;
        let (host, port) =
            (url.take("host", "MYSQL_HOST").unwrap_or("localhost".into()), url.take_port("MYSQL_TCP_PORT", 3306)?);
        let socket = url.0.remove("socket");
        let place = socket.clone().unwrap_or_else(|| format!("{host}:{port}"));
        let options = OptsBuilder::new().ip_or_hostname(Some(host)).tcp_port(port).socket(socket).prefer_socket(false);
        let options =
            options.user(url.take("user", "USER")).pass(url.take("password", "MYSQL_PWD")).db_name(Some(&database));
        let options = options.tcp_connect_timeout(Some(Duration::from_secs(15))).tcp_keepalive_time_ms(Some(30_000));
        // An event of the log may be larger than any statement.
        let options = options.max_allowed_packet(Some(1 << 30)).init(vec![SESSION]);
        let (tls, requires_tls) = tls(&mut url)?;
        url.finish(&format!("defaults-file, {}", PARAMETERS.join(", ")))?;
        Ok(Self { database, place, options, tls, requires_tls })
    }

    pub fn open(&self, read_timeout: Option<Duration>) -> Result<Conn> {
        // The client library takes the process's, and panics if several are built in and none is chosen.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let options = self.options.clone().read_timeout(read_timeout);
        let opened = match Conn::new(options.clone().ssl_opts(self.tls.clone())) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if !self.requires_tls => Conn::new(options),
            opened => opened,
        };
        opened
            .map_err(failure)
            .map_err(|error| Error::new(error.kind(), format!("cannot connect to {}: {error}", self.place)))
    }
}

fn tls(url: &mut ServerUrl) -> Result<(Option<SslOpts>, bool)> {
    let [root, certificate, key] = ["ssl-ca", "ssl-cert", "ssl-key"].map(|name| url.0.remove(name).map(PathBuf::from));
    let usual = if root.is_some() { "verify_ca" } else { "preferred" };
    let mode = url.0.remove("ssl-mode").map_or(usual.to_owned(), |mode| mode.to_ascii_lowercase().replace('-', "_"));
    let (checks_issuer, checks_name) = match mode.as_str() {
        "disabled" => return Ok((None, false)),
        "preferred" | "required" => (root.is_some(), false),
        // Anyone can get some certificate from the public authorities.
        "verify_ca" => (true, root.is_none()),
        "verify_identity" => (true, true),
        _ => return Err(Error::invalid("ssl-mode is disabled, preferred, required, verify_ca or verify_identity")),
    };
    let identity = certificate.zip(key).map(|(certificate, key)| ClientIdentity::new(certificate, key));
    let options = SslOpts::default().with_root_cert_path(root).with_client_identity(identity);
    let options =
        options.with_danger_accept_invalid_certs(!checks_issuer).with_danger_skip_domain_validation(!checks_name);
    Ok((Some(options), mode != "preferred"))
}

/// The group `[client]`. Its parser's errors are left out, since they may quote a password.
fn option_file(given: Option<String>) -> Result<Vec<(String, String)>> {
    let usual = dirs::home_dir().map(|home| home.join(".my.cnf")).filter(|path| path.exists());
    let Some(path) = given.map(PathBuf::from).or(usual) else { return Ok(Vec::new()) };
    let mut parser = Ini::new();
    // A quoted password may hold the signs of a comment.
    parser.set_inline_comment_symbols(Some(&[]));
    let mut groups =
        parser.load(&path).map_err(|_| Error::invalid(format!("cannot read the options in {}", path.display())))?;
    let options = groups.remove("client").into_iter().flatten();
    Ok(options.filter_map(|(name, value)| Some((name.replace('_', "-"), unquoted(&value?)))).collect())
}

fn unquoted(value: &str) -> String {
    let in_quotes = |quote: char| value.strip_prefix(quote)?.rsplit_once(quote).map(|(inner, _)| inner);
    let bare = || value.split('#').next().unwrap_or_default().trim_end();
    in_quotes('"').or_else(|| in_quotes('\'')).unwrap_or_else(bare).replace("\\\\", "\\")
}
