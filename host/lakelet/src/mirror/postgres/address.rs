//! Where PostgreSQL is and how to log in, from the URL, the environment and the password file, as for libpq.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::tls::Tls;
use crate::mirror::database::ServerUrl;
use crate::{Error, Result};

const PARAMETERS: &str = "host, port, user, password, dbname, passfile, options, connect_timeout, channel_binding, \
    sslmode, sslrootcert, sslcert and sslkey";

#[derive(Clone)]
pub struct Address {
    /// A name, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub database: String,
    /// Settings for the session, as on the server's command line.
    pub options: Option<String>,
    pub timeout: Duration,
    pub binds_channel: bool,
    pub tls: Tls,
}

impl Address {
    pub fn new(url: &str) -> Result<Self> {
        let mut url = ServerUrl::parse(url)?;
        let user = url.take("user", "PGUSER").or_else(|| std::env::var("USER").ok());
        let user =
            user.ok_or_else(|| Error::invalid("the source names no user, as in postgres://user@host/database"))?;
        let in_path = url.0.remove("database");
        let timeout = url.take("connect_timeout", "PGCONNECT_TIMEOUT").and_then(|text| text.parse().ok());
        let mut address = Self {
            host: url.take("host", "PGHOST").unwrap_or_else(|| "localhost".to_owned()),
            port: url.take_port("PGPORT", 5432)?,
            password: url.take("password", "PGPASSWORD"),
            database: in_path.or_else(|| url.take("dbname", "PGDATABASE")).unwrap_or_else(|| user.clone()),
            user,
            options: url.take("options", "PGOPTIONS"),
            timeout: Duration::from_secs(timeout.filter(|seconds| *seconds > 0).unwrap_or(15)),
            binds_channel: url.take("channel_binding", "PGCHANNELBINDING").as_deref() == Some("require"),
            tls: Tls::new(&mut url)?,
        };
        let file =
            url.take("passfile", "PGPASSFILE").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".pgpass")));
        url.0.remove("application_name");
        url.finish(PARAMETERS)?;
        if let (None, Some(file)) = (&address.password, file) {
            address.password = address.find_password(&read_private(&file)?);
        }
        Ok(address)
    }

    /// In lines of `host:port:database:user:password`, where a star stands for anything.
    fn find_password(&self, file: &str) -> Option<String> {
        let host = if self.host.starts_with('/') { "localhost" } else { &self.host };
        let ours = [host, &self.port.to_string(), &self.database, &self.user];
        let mut lines = file.lines().filter(|line| !line.starts_with('#')).map(fields);
        let fits =
            |line: &Vec<String>| line.len() > 4 && line.iter().zip(ours).all(|(it, ours)| it == "*" || it == ours);
        lines.find(fits).map(|mut line| line.swap_remove(4))
    }
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

/// A missing file is empty.
fn read_private(path: &Path) -> Result<String> {
    #[cfg(unix)]
    if path.metadata().is_ok_and(|it| it.is_file() && std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0) {
        return Err(Error::invalid(format!("others can read the passwords in {0}; run chmod 600 {0}", path.display())));
    }
    Ok(std::fs::read_to_string(path).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_of_the_password_file_that_fits_counts() {
        let address = Address::new("postgres://app:given@db:5433/shop?sslmode=disable").unwrap();
        let file = "# db:5433:shop:app:no\ndb:5432:*:app:no\n*:5433:shop:app:a\\:b\\\\\n*:*:*:*:no";
        assert_eq!(address.find_password(file).as_deref(), Some("a:b\\"));
    }
}
