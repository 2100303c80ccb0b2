//! Figures in Prometheus's text format, and a server for them.

use std::sync::Arc;

use tiny_http::{Header, Response, Server};

use crate::{Error, ErrorKind, Result};

/// A page of metrics whose names begin alike.
pub(crate) struct Page {
    prefix: &'static str,
    pub text: String,
}

impl Page {
    pub fn new(prefix: &'static str) -> Self {
        Self { prefix, text: String::new() }
    }

    pub fn add(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.add_samples(name, help, &mut value.map(|value| (String::new(), value)).into_iter());
    }

    pub fn add_by_table<'a>(&mut self, name: &str, help: &str, values: impl Iterator<Item = (&'a String, u64)>) {
        let escaped = |name: &str| name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        self.add_samples(
            name,
            help,
            &mut values.map(|(table, it)| (format!("{{table=\"{}\"}}", escaped(table)), it as f64)),
        );
    }

    fn add_samples(&mut self, name: &str, help: &str, samples: &mut dyn Iterator<Item = (String, f64)>) {
        let (kind, name) =
            (if name.ends_with("_total") { "counter" } else { "gauge" }, format!("{}_{name}", self.prefix));
        self.text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self.text.extend(samples.map(|(labels, value)| format!("{name}{labels} {value}\n")));
    }
}

/// Serves metrics until it is dropped.
pub(crate) struct Serving(Arc<Server>);

impl Serving {
    pub fn start(address: &str, page: impl Fn() -> Page + Send + 'static) -> Result<Self> {
        let failed = |error| Error::invalid(format!("--metrics: cannot listen at {address}, as HOST:PORT: {error}"));
        let server = Arc::new(Server::http(address).map_err(failed)?);
        let serving = Self(server.clone());
        let serve = move || {
            for request in server.incoming_requests() {
                let mut response = Response::from_string(page().text);
                let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
                kind.into_iter().for_each(|header| response.add_header(header));
                // A scraper that has hung up will ask again.
                let _ = request.respond(response);
            }
        };
        let started = std::thread::Builder::new().name("lakelet-metrics".into()).spawn(serve);
        started
            .map(|_| serving)
            .map_err(|error| Error::new(ErrorKind::Internal, format!("cannot start a thread: {error}")))
    }

    pub fn announcement(&self) -> String {
        format!("Serving metrics at http://{}/metrics", self.0.server_addr())
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.unblock();
    }
}
