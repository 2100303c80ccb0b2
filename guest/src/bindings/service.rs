//! The component's side of the interface `service`.

use std::cell::RefCell;

use super::exported::Component;
use super::imported;
use super::wit::exports::lakelet::paimon::service as wit;
use super::wit::lakelet::paimon::storage::Store;
use super::wit::lakelet::paimon::types::Settings;
use crate::service::{self, Endpoint, Head, Request, Response, Verdict};

impl From<wit::Head> for Head {
    fn from(wit::Head { method, target, headers }: wit::Head) -> Self {
        Self { method, target, headers }
    }
}

impl From<Response> for wit::Response {
    fn from(Response { status, headers, body, notes }: Response) -> Self {
        Self { status, headers, body, notes }
    }
}

impl wit::Guest for Component {
    type Endpoint = RefCell<Endpoint>;

    fn admit(head: wit::Head, settings: Settings) -> wit::Admission {
        let (verdict, headers) = service::admit(&head.into(), &settings.into());
        let verdict = match verdict {
            Verdict::Answer(response) => wit::Verdict::Answer(response.into()),
            Verdict::List(patterns) => wit::Verdict::List(patterns),
            Verdict::Table { folder, rejects_folder, most_body_bytes, writes } => wit::Verdict::Table(wit::Route {
                folder,
                rejects_folder,
                most_body_bytes: most_body_bytes as u32,
                writes,
            }),
        };
        wit::Admission { verdict, headers }
    }

    fn list_tables(warehouse: Store, folders: Vec<String>, patterns: Vec<String>) -> wit::Response {
        service::list_tables(&imported::owned(warehouse), &folders, &patterns).into()
    }
}

impl wit::GuestEndpoint for RefCell<Endpoint> {
    fn open(table: Store, rejects: Store, settings: Settings) -> wit::Endpoint {
        let endpoint = Endpoint::new(imported::owned(table), imported::owned(rejects), &settings.into());
        wit::Endpoint::new(RefCell::new(endpoint))
    }

    fn answer(&self, requests: Vec<wit::Request>) -> Vec<wit::Response> {
        let requests = requests.into_iter().map(|wit::Request { head, body }| Request { head: head.into(), body });
        self.borrow_mut().answer(requests.collect()).into_iter().map(Into::into).collect()
    }

    fn more(&self) -> Option<Vec<u8>> {
        self.borrow_mut().more()
    }
}
