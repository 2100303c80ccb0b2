//! The `storage` interface: each call is checked, counted, and passed to its store.

use std::collections::VecDeque;
use std::sync::Arc;

use bytesize::ByteSize;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::Stop;
use super::grant::{Action, Grant};
use super::state::State;
use crate::bindings::storage::{self, CatalogAnswer, Page};
use crate::bindings::types::Settings;
use crate::storage::{Allowance, Failure, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Upload};

const PAGE_OBJECTS: usize = 5000;
const OPEN_LISTINGS: usize = 16;
/// What an object costs beside its bytes, so that empty ones meet the limit too.
const OBJECT_BYTES: usize = 4096;

/// A store as one instance holds it.
pub struct StoreHandle {
    grant: Arc<Grant>,
    /// Unfinished listings by token. Stores promise no order, so one cannot be resumed by name.
    listings: VecDeque<(String, Listing)>,
    pages: u64,
}

impl StoreHandle {
    pub(super) fn new(grant: Arc<Grant>) -> Self {
        Self { grant, listings: VecDeque::new(), pages: 0 }
    }

    fn list(&mut self, folder: &str, token: Option<String>) -> Outcome<Page> {
        self.grant.check_listing(folder)?;
        let mut listing = match token {
            None => self.grant.store.list(folder),
            Some(token) => {
                let index = self.listings.iter().position(|(known, _)| *known == token);
                let found = index.and_then(|index| self.listings.remove(index));
                found.ok_or_else(|| Failure::failed(format!("the listing of {folder} cannot be continued")))?.1
            }
        };
        let objects: Vec<_> = listing.by_ref().take(PAGE_OBJECTS).collect::<Outcome<_>>()?;
        if objects.len() < PAGE_OBJECTS {
            return Ok(Page { objects, next: None });
        }
        self.pages += 1;
        self.listings.truncate(OPEN_LISTINGS - 1);
        self.listings.push_front((self.pages.to_string(), listing));
        Ok(Page { objects, next: Some(self.pages.to_string()) })
    }
}

/// An upload, until it is finished or a write to it fails.
pub struct UploadHandle(Outcome<Box<dyn Upload>>, Arc<Grant>);

impl State {
    fn with_grant<T>(
        &mut self,
        store: &Resource<StoreHandle>,
        work: impl FnOnce(&mut Self, &Grant) -> Result<T>,
    ) -> Result<T> {
        let grant = Arc::clone(&self.resources.get(store)?.grant);
        self.in_host(|state| work(state, &grant))
    }

    /// Runs a call that makes an object, if the grant and the limit on bytes allow it.
    fn write<T>(
        &mut self,
        store: &Resource<StoreHandle>,
        (action, path, bytes): (Action, &str, usize),
        work: impl FnOnce(&mut Self, &Grant) -> Outcome<T>,
    ) -> Result<Outcome<T>> {
        self.with_grant(store, |state, grant| {
            if let Err(failure) = grant.check(action, path) {
                return Ok(Err(failure));
            }
            state.sandbox.count_written(OBJECT_BYTES + bytes)?;
            Ok(work(state, grant))
        })
    }
}

/// Asks for the permitted requests as one group, and answers all in order.
fn read_permitted<R, T>(
    grant: &Grant,
    requests: Vec<R>,
    path: impl Fn(&R) -> &str,
    ask: impl FnOnce(Vec<R>) -> Vec<Outcome<T>>,
) -> Vec<Outcome<T>> {
    let checks: Vec<_> = requests.iter().map(|request| grant.check(Action::Read, path(request))).collect();
    let permitted = requests.into_iter().zip(&checks).filter(|(_, check)| check.is_ok()).map(|(request, _)| request);
    let mut answers = ask(permitted.collect()).into_iter();
    let mut answer = || answers.next().unwrap_or_else(|| Err(Failure::failed("the store gave no answer")));
    checks.into_iter().map(|check| check.and_then(|()| answer())).collect()
}

impl storage::Host for State {}

impl storage::HostStore for State {
    fn read(&mut self, store: Resource<StoreHandle>, requests: Vec<ReadRequest>) -> Result<Vec<Outcome<Vec<u8>>>> {
        self.with_grant(&store, |state, grant| {
            let limit = state.sandbox.options.limits.memory;
            let allowance = Allowance::new(limit);
            let answers = read_permitted(grant, requests, |r| &r.path, |group| grant.store.read(group, &allowance));
            if allowance.is_exceeded() { Err(Stop::limit("memory for one read", ByteSize(limit))) } else { Ok(answers) }
        })
    }

    fn inspect(&mut self, store: Resource<StoreHandle>, paths: Vec<String>) -> Result<Vec<Outcome<ObjectInfo>>> {
        self.with_grant(&store, |_, grant| Ok(read_permitted(grant, paths, |p| p, |group| grant.store.inspect(group))))
    }

    fn list(&mut self, store: Resource<StoreHandle>, folder: String, next: Option<String>) -> Result<Outcome<Page>> {
        self.in_host(|state| Ok(state.resources.get_mut(&store)?.list(&folder, next)))
    }

    fn put(&mut self, store: Resource<StoreHandle>, path: String, bytes: Vec<u8>) -> Result<Outcome<()>> {
        self.write(&store, (Action::Put, &path, bytes.len()), |state, grant| {
            grant.store.put(&path, bytes, grant.writes(&state.call.writes))
        })
    }

    fn upload(&mut self, store: Resource<StoreHandle>, path: String) -> Result<Outcome<Resource<UploadHandle>>> {
        match self.write(&store, (Action::Put, &path, 0), |_, grant| grant.store.upload(&path))? {
            Ok(upload) => self.lend(UploadHandle(Ok(upload), Arc::clone(&self.resources.get(&store)?.grant))).map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    fn flush(&mut self, store: Resource<StoreHandle>) -> Result<Outcome<()>> {
        self.with_grant(&store, |state, grant| Ok(grant.flush(grant.writes(&state.call.writes))))
    }

    fn publish(
        &mut self,
        store: Resource<StoreHandle>,
        path: String,
        bytes: Vec<u8>,
        context: Settings,
    ) -> Result<Outcome<PublishOutcome>> {
        self.write(&store, (Action::Publish, &path, bytes.len()), |state, grant| {
            let outcome = grant.store.publish_in_context(&path, bytes, &context);
            let failure = outcome.as_ref().err().map(|failure| failure.message.as_str());
            tracing::info!(path, outcome = outcome.as_ref().ok().map(|it| it.name()), failure, "tried to publish");
            let outcome = outcome?;
            // Even `exists` may be our own earlier try.
            state.call.may_have_committed |= grant.is_snapshot(&path);
            if outcome == PublishOutcome::Created {
                grant.note_record(&path);
            }
            Ok(outcome)
        })
    }

    fn replace(&mut self, store: Resource<StoreHandle>, path: String, bytes: Vec<u8>) -> Result<Outcome<()>> {
        self.write(&store, (Action::Replace, &path, bytes.len()), |_, grant| {
            grant.store.replace(&path, bytes).inspect(|()| grant.note_record(&path))
        })
    }

    fn delete(&mut self, store: Resource<StoreHandle>, paths: Vec<String>) -> Result<Outcome<()>> {
        self.with_grant(&store, |state, grant| {
            grant.settle(grant.writes(&state.call.writes));
            // The permitted ones go even if others may not: a clean-up also names uploads that never landed.
            let mut refusal = Ok(());
            let mut permitted = paths;
            permitted.retain(|path| grant.check(Action::Delete, path).map_err(|f| refusal = Err(f)).is_ok());
            let folders: Vec<_> = permitted.extract_if(.., |path| grant.is_branch_folder(path)).collect();
            let deleted = grant.store.delete(&permitted).inspect(|()| grant.note_deleted(&permitted));
            let remove_folders = |()| folders.iter().try_for_each(|folder| grant.store.remove_empty_folders(folder));
            Ok(deleted.and_then(remove_folders).and(refusal))
        })
    }

    fn latest_snapshot(&mut self, store: Resource<StoreHandle>, branch: String) -> Result<Outcome<CatalogAnswer>> {
        self.with_grant(&store, |_, grant| {
            Ok(grant.check(Action::Read, &branch).and_then(|()| grant.store.latest_snapshot(&branch)))
        })
    }

    fn drop(&mut self, store: Resource<StoreHandle>) -> Result<()> {
        self.in_host(|state| Ok(state.resources.delete(store).map(drop)?))
    }
}

impl storage::HostUpload for State {
    fn write(&mut self, upload: Resource<UploadHandle>, bytes: Vec<u8>) -> Result<Outcome<()>> {
        self.in_host(|state| {
            state.sandbox.count_written(bytes.len())?;
            let UploadHandle(upload, _) = state.resources.get_mut(&upload)?;
            let written = upload.as_mut().map_err(|failure| failure.clone()).and_then(|open| open.write(bytes));
            // An object with a gap must never be finished.
            Ok(written.inspect_err(|failure| *upload = Err(failure.clone())))
        })
    }

    fn finish(&mut self, upload: Resource<UploadHandle>) -> Result<Outcome<()>> {
        self.in_host(|state| {
            let UploadHandle(upload, grant) = state.resources.get_mut(&upload)?;
            let open = std::mem::replace(upload, Err(Failure::failed("the upload is finished")));
            Ok(open.and_then(|open| open.finish(grant.writes(&state.call.writes))))
        })
    }

    fn drop(&mut self, upload: Resource<UploadHandle>) -> Result<()> {
        self.in_host(|state| Ok(state.resources.delete(upload).map(drop)?))
    }
}
