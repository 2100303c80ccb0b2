//! Takes the requests of the HTTP service from `wasi:http`, with settings from the environment.

#![cfg(target_family = "wasm")]

mod exchange;

#[allow(clippy::all, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
mod wit {
    wit_bindgen::generate!({ path: "../../../wit", world: "http-front", generate_all });
}

use wasip2::exports::http::incoming_handler::Guest;
use wasip2::http::types::{IncomingRequest, ResponseOutparam};

use self::exchange::{Incoming, refusal, respond};
use self::wit::lakelet::paimon::s3;
use self::wit::lakelet::paimon::service::{self, Admission, Endpoint, Request, Response, Route, Verdict};
use self::wit::lakelet::paimon::storage::{Failure, Store};

struct Front;

wasip2::http::proxy::export!(Front);

struct Warehouse {
    url: String,
    environment: Vec<(String, String)>,
}

impl Guest for Front {
    fn handle(request: IncomingRequest, outlet: ResponseOutparam) {
        let (mut incoming, environment) = (Incoming::new(&request), wasip2::cli::environment::get_environment());
        let own: Vec<_> = environment.iter().filter(|(name, _)| name.starts_with("LAKELET_")).cloned().collect();
        let Admission { verdict, headers } = service::admit(&incoming.head, &own);
        // It lives until the answer is sent, since its stores then finish what they have put off.
        let mut endpoint = None;
        let answered = match (verdict, Warehouse::new(environment)) {
            (Verdict::Answer(response), _) if response.status != 200 => Ok(response),
            (_, Err(refusal)) => Err(refusal),
            (Verdict::Answer(response), _) => Ok(response),
            (Verdict::List(patterns), Ok(warehouse)) => warehouse.list(&patterns),
            (Verdict::Table(route), Ok(warehouse)) => warehouse.endpoint(&route).and_then(|opened| {
                let request = Request { head: incoming.head.clone(), body: incoming.body(route.most_body_bytes)? };
                let response = endpoint.insert(opened).answer(&[request]).pop();
                response.ok_or_else(|| refusal(500, "internal", "the component gave no answer"))
            }),
        };
        let mut response = answered.unwrap_or_else(|refusal| refusal);
        response.headers.extend(headers);
        incoming.discard_body();
        respond(outlet, response, || endpoint.as_ref()?.more());
    }
}

impl Warehouse {
    fn new(environment: Vec<(String, String)>) -> Result<Self, Response> {
        let url = environment.iter().find(|(name, _)| name == "WAREHOUSE_URL").map(|(_, url)| url.trim());
        let url = url.ok_or_else(|| refusal(500, "internal", "the service's setting WAREHOUSE_URL is missing"))?;
        if !url.starts_with("s3") {
            return Err(refusal(500, "internal", "the service's setting WAREHOUSE_URL must be like s3://bucket/path"));
        }
        let warehouse = Self { url: url.trim_end_matches('/').to_owned(), environment };
        warehouse.store(&warehouse.url).map(|_| warehouse)
    }

    fn store(&self, url: &str) -> Result<Store, Response> {
        let wrong =
            |Failure { message, .. }| refusal(500, "internal", &format!("the service's settings are wrong: {message}"));
        s3::open(url, &self.environment).map_err(wrong)
    }

    fn endpoint(&self, route: &Route) -> Result<Endpoint, Response> {
        let [table, rejects] = [&route.folder, &route.rejects_folder].map(|folder| format!("{}/{folder}", self.url));
        let stores = (self.store(&table)?, self.store(&rejects)?);
        Ok(Endpoint::open(stores.0, stores.1, &[("location".into(), table), ("rejects-location".into(), rejects)]))
    }

    fn list(&self, patterns: &[String]) -> Result<Response, Response> {
        let (store, mut folders) = (self.store(&self.url)?, Vec::new());
        let under = |folder: &str| s3::folders(&store, folder).map_err(|it| refusal(503, "storage", &it.message));
        for database in under("")?.iter().filter(|folder| folder.ends_with(".db")) {
            folders.extend(under(database)?.iter().map(|table| format!("{database}/{table}")));
        }
        Ok(service::list_tables(store, &folders, patterns))
    }
}
