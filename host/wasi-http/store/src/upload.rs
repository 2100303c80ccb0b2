//! An object on its way up. It goes in parts once it is larger than one.

use std::cell::RefCell;
use std::rc::Rc;

use rusty_s3::Method;
use rusty_s3::actions::{CompleteMultipartUploadResponse, CreateMultipartUpload};

use crate::client::Call;
use crate::storage::GuestUpload;
use crate::tasks::block_on;
use crate::writes::Writes;
use crate::{Failure, failed};

/// R2 needs all parts but the last to have one size.
const PART_BYTES: usize = 8 << 20;

pub struct Upload {
    writes: Rc<Writes>,
    path: Rc<str>,
    waiting: RefCell<Vec<u8>>,
    /// Present from the first part until the object is complete.
    id: RefCell<Option<Rc<str>>>,
    /// Each part's ETag, once it has landed.
    tags: Rc<RefCell<Vec<Option<String>>>>,
}

impl Upload {
    pub fn new(writes: Rc<Writes>, path: String) -> Self {
        let (waiting, id, tags) = Default::default();
        Self { writes, path: path.into(), waiting, id, tags }
    }

    fn id(&self) -> Result<Rc<str>, Failure> {
        if let Some(id) = self.id.borrow().clone() {
            return Ok(id);
        }
        let call = Call { query: &[("uploads", "")], ..Call::new(Method::Post, &self.path) };
        let answer = block_on(self.writes.client.run("write", call))?;
        let begun = CreateMultipartUpload::parse_response(&String::from_utf8_lossy(&answer.body));
        let begun = begun.map_err(|_| failed(format!("cannot write {}: the store began no upload", self.path)))?;
        Ok(self.id.borrow_mut().insert(begun.upload_id().into()).clone())
    }

    fn send_part(&self, body: Vec<u8>) -> Result<(), Failure> {
        let (id, path, tags, place) = (self.id()?, self.path.clone(), self.tags.clone(), self.tags.borrow().len());
        tags.borrow_mut().push(None);
        self.writes.start(body.len(), async move |client| {
            let query = [("partNumber", &*(place + 1).to_string()), ("uploadId", &id)];
            let answer =
                client.run("write", Call { query: &query, body: &body, ..Call::new(Method::Put, &path) }).await?;
            tags.borrow_mut()[place] = answer.header("etag").map(|tag| tag.replace('&', "&amp;").replace('<', "&lt;"));
            Ok(())
        });
        Ok(())
    }
}

impl GuestUpload for Upload {
    fn write(&self, bytes: Vec<u8>) -> Result<(), Failure> {
        let mut waiting = self.waiting.borrow_mut();
        waiting.extend(bytes);
        while waiting.len() > PART_BYTES {
            let rest = waiting.split_off(PART_BYTES);
            self.send_part(std::mem::replace(&mut waiting, rest))?;
        }
        Ok(())
    }

    fn finish(&self) -> Result<(), Failure> {
        let (last, path, client) = (self.waiting.take(), self.path.clone(), &self.writes.client);
        let Some(id) = self.id.borrow().clone() else {
            self.writes.start(last.len(), async move |client| client.put(&path, &last).await);
            return Ok(());
        };
        self.send_part(last)?;
        self.writes.settle();
        let part = |(tag, number): (Option<String>, u32)| {
            Some(format!("<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>", tag?))
        };
        let Some(parts) = self.tags.take().into_iter().zip(1..).map(part).collect::<Option<String>>() else {
            return self.writes.flush().and(Err(failed(format!("cannot write {path}: a part of it was lost"))));
        };
        let body = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
        let call = Call { query: &[("uploadId", &id)], body: body.as_bytes(), ..Call::new(Method::Post, &path) };
        block_on(client.retrying(("write", &path), async || {
            let answer = client.send(&call).await?;
            let is_complete = CompleteMultipartUploadResponse::parse(&String::from_utf8_lossy(&answer.body)).is_ok();
            // An earlier try whose answer was lost may have ended the upload.
            if is_complete || answer.status == 404 && client.succeed(&Call::new(Method::Head, &path)).await.is_ok() {
                return Ok(());
            }
            Err(client.setback(&call, &answer))
        }))?;
        self.id.take();
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        self.writes.settle();
        let call = Call { query: &[("uploadId", &id)], ..Call::new(Method::Delete, &self.path) };
        // The bucket's own rules remove the parts that this leaves.
        let _ = block_on(self.writes.client.send(&call));
    }
}
