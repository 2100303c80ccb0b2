//! Answers the requests for one table.

use lakelet_contract::{Millis, OpenSettings, Settings};

use super::call::{Action, Call, TableName};
use super::download::Download;
use super::post::Post;
use super::rejects::Rejects;
use super::response::{Failure, Outcome, Response};
use super::write::Batches;
use super::{Request, body, definition, upkeep};
use crate::base::env::Storage;
use crate::base::error::{Error, ErrorKind, Result};
use crate::ops;
use crate::table::Table;

/// Then the table is opened again, in case another engine has replaced it.
const LIFETIME_NANOS: u64 = 300_000_000_000;

pub struct Endpoint {
    storage: Storage,
    location: Option<String>,
    rejects: Rejects,
    /// With the tick at which its table was opened.
    batches: Option<(Batches, u64)>,
    download: Option<Download>,
}

impl Endpoint {
    pub fn new(storage: Storage, rejects: Storage, settings: &Settings) -> Self {
        let url = |key| settings.get(key).map(str::to_owned);
        let rejects = Rejects::new(rejects, url("rejects-location"));
        Self { storage, location: url("location"), rejects, batches: None, download: None }
    }

    pub fn answer(&mut self, requests: Vec<Request>) -> Vec<Response> {
        self.download = None;
        let mut responses = vec![Response::default(); requests.len()];
        let mut posts = Vec::new();
        for (place, request) in requests.into_iter().enumerate() {
            let answered = Call::parse(&request.head).and_then(|call| match call.action {
                Action::Write => Post::new(call, request).map(|post| posts.push((place, post))),
                _ => self.answer_one(call, request).map(|response| responses[place] = response),
            });
            answered.unwrap_or_else(|failure| responses[place] = failure.into());
        }
        let (places, posts): (Vec<_>, Vec<_>) = posts.into_iter().unzip();
        places.into_iter().zip(self.write(posts)).for_each(|(place, response)| responses[place] = response);
        responses
    }

    pub fn more(&mut self) -> Option<Vec<u8>> {
        self.download.as_mut()?.more()
    }

    fn answer_one(&mut self, Call { table: name, action, query }: Call, request: Request) -> Outcome<Response> {
        let body = body::unpacked(&request.head, request.body, body::limit(action))?;
        let open = || self.open(&name, OpenSettings::default());
        Ok(match action {
            Action::Create => {
                let (fields, mut settings) = definition::definition(&body)?;
                self.location.iter().for_each(|url| settings.set("location", url));
                let table = ops::create(self.storage.clone(), Ok(fields), settings).map_err(|it| about(&name, it))?;
                Response::json(201, &ops::describe(&table)?)
            }
            Action::Alter => {
                let changes = definition::changes(&body)?;
                Response::json(200, &ops::alter(&open()?, &changes)?)
            }
            Action::Describe => Response::json(200, &ops::describe(&open()?)?),
            Action::Upkeep => upkeep::step(&open()?, &query)?,
            Action::Read | Action::Write => {
                let response;
                (response, self.download) = Download::begin(&open()?, query)?;
                response
            }
        })
    }

    fn open(&self, name: &TableName, settings: OpenSettings) -> Result<Table> {
        let settings = OpenSettings { location: self.location.clone(), ..settings };
        Table::open(self.storage.clone(), settings.into()).map_err(|error| about(name, error))
    }

    fn write(&mut self, posts: Vec<Post>) -> Vec<Response> {
        let Some(name) = posts.first().map(|post| post.table.clone()) else { return Vec::new() };
        let platform = self.storage.platform().clone();
        let kept = self.batches.take().filter(|(_, opened)| platform.nanos_since(*opened) < LIFETIME_NANOS);
        // One that has been dropped or made again is opened anew.
        let kept = kept.filter(|(batches, _)| batches.look_again().is_ok());
        let opened = kept.map(Ok).unwrap_or_else(|| {
            let settings = OpenSettings { max_age: Some(Millis(1000)), trust_hint: true, ..OpenSettings::default() };
            Ok::<_, Error>((Batches::new(self.open(&name, settings)?)?, platform.ticks()))
        });
        match opened {
            Ok(opened) => self.batches.insert(opened).0.write(posts, &mut self.rejects),
            Err(error) => vec![Failure::from(error).into(); posts.len()],
        }
    }
}

fn about(name: &TableName, error: Error) -> Error {
    let message = match error.kind {
        ErrorKind::NotFound => format!("there is no table {name}; PUT makes one"),
        ErrorKind::AlreadyExists => format!("{name}: {}", error.message),
        _ => return error,
    };
    Error { message, ..error }
}
