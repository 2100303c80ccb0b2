//! The URL of a database server. No error repeats a part of it that could be a password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::{Error, Result};

/// The parts that are given, by the names `host`, `port`, `user`, `password` and `database`, and the parameters.
pub struct ServerUrl(pub BTreeMap<String, String>);

impl ServerUrl {
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = || {
            Error::invalid(
                "the source must be like postgres://user@host:port/database, with one host; in a password, \
                write / ? # @ and % as %2F %3F %23 %40 and %25, or better leave it out of the URL",
            )
        };
        let url = Url::parse(text.trim()).map_err(|_| malformed())?;
        let pairs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let pairs: Vec<_> = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
        // Each of these is what a raw sign in the password leads to.
        if url.fragment().is_some() || url.path().contains('@') || pairs.iter().any(|(name, _)| name.contains('@')) {
            return Err(malformed());
        }
        let port = url.port().map(|port| port.to_string());
        let parts = [
            ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
            ("port", port.as_deref().unwrap_or_default()),
            ("user", url.username()),
            ("password", url.password().unwrap_or_default()),
            ("database", url.path().trim_matches('/')),
        ];
        let given = parts.into_iter().chain(pairs).filter(|(_, value)| !value.is_empty());
        let decoded = given.map(|(name, value)| {
            Ok((name.to_owned(), percent_decode_str(value).decode_utf8().map_err(|_| malformed())?.into_owned()))
        });
        decoded.collect::<Result<_>>().map(Self)
    }

    /// Takes out a part, or else gives the environment variable.
    pub fn take(&mut self, name: &str, variable: &str) -> Option<String> {
        self.0.remove(name).or_else(|| std::env::var(variable).ok().filter(|value| !value.is_empty()))
    }

    pub fn take_port(&mut self, variable: &str, default: u16) -> Result<u16> {
        let port = self.take("port", variable).map_or(Ok(default), |text| text.trim().parse());
        port.map_err(|_| Error::invalid("the source's port is no number from 1 to 65535"))
    }

    /// Refuses a parameter that was not taken.
    pub fn finish(self, known: &str) -> Result<()> {
        let unknown =
            |name| Error::invalid(format!("the source's URL has the parameter `{name}`, and takes only {known}"));
        self.0.into_keys().next().map(unknown).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_decoded_or_else_never_repeated() {
        assert_eq!(ServerUrl::parse("mysql://u:a%2Fb+c@[::1]/d").unwrap().0["password"], "a/b+c");
        assert_eq!(ServerUrl::parse("mysql://u:a@b@h/d").unwrap().0["password"], "a@b");
        for password in ["12/hunter2", "12?hunter2", "12#hunter2", "hunter2/x", "%FFhunter2"] {
            let error = ServerUrl::parse(&format!("postgres://u:{password}@host/db")).err().unwrap();
            assert!(!error.to_string().contains("hunter2"), "{password}");
        }
    }
}
