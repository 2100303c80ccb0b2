//! Lets the pages of chosen origins call the service.

use lakelet_contract::Settings;

use super::response::{Failure, Outcome, Response};
use super::{Head, Headers};

const SETTING: &str = "LAKELET_CORS";

/// Nothing, unless the request comes from an origin that is allowed.
pub fn headers(head: &Head, settings: &Settings) -> Outcome<Option<Headers>> {
    let listed = settings.get(SETTING).unwrap_or_default().split(',').map(|it| it.trim().trim_end_matches('/'));
    let allowed: Vec<_> = listed.filter(|origin| !origin.is_empty()).collect();
    let is_origin = |origin: &str| origin.split_once("://").is_some_and(|(_, host)| !host.contains(['/', '*', ' ']));
    if !allowed.iter().all(|origin| *origin == "*" || is_origin(origin)) {
        return Err(Failure::of_setting(SETTING, "must be * or origins with commas, such as https://shop.example"));
    }
    let is_allowed = |origin: &String| allowed.iter().any(|it| *it == "*" || it.eq_ignore_ascii_case(origin));
    Ok(head.header("origin").filter(is_allowed).map(|origin| {
        let others = [("access-control-expose-headers", "retry-after"), ("vary", "origin")];
        let others = others.map(|(name, value)| (name.to_owned(), value.to_owned()));
        [("access-control-allow-origin".to_owned(), origin)].into_iter().chain(others).collect()
    }))
}

pub fn preflight() -> Response {
    Response::new(200, "text/plain", Vec::new())
        .with("access-control-allow-methods", "GET, POST, PUT, PATCH")
        .with("access-control-allow-headers", "authorization, content-encoding, content-type, idempotency-key")
        .with("access-control-max-age", "7200")
}
