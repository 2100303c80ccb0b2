//! Lets requests in different instances share a commit, through the tickets of the table's queue.
//!
//! A request that would have to wait puts itself in its ticket, and whoever's turn it is writes all that it finds there.
//! Each commit records the ids of its requests as idempotency keys, so it does no harm if two instances write one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::call::{Action, Call};
use super::member::Member;
use super::post::Post;
use super::rejects::Rejects;
use super::response::{Failure, Outcome, Response};
use super::write::{Batch, Batches, COMMIT_MILLIS};
use super::{Head, Headers, Request};
use crate::base::env::{Id, ObjectInfo, Retry};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::publisher::tells_of_queue;
use crate::model::schema::Intake;
use crate::table::transaction::records;

/// A larger request is worth a commit of its own.
const MOST_BODY_BYTES: usize = 512 << 10;
const MOST_TICKET_BYTES: u64 = 8 << 20;
/// Above all, not the token.
const KEPT_HEADERS: [&str; 2] = ["content-encoding", "idempotency-key"];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Ticket {
    id: Id,
    target: String,
    headers: Headers,
    /// In base64.
    body: String,
}

impl Ticket {
    fn of(id: Id, Request { head, body }: &Request) -> Self {
        let headers = KEPT_HEADERS.into_iter().filter_map(|name| Some((name.to_owned(), head.header(name)?))).collect();
        Self { id, target: head.target.clone(), headers, body: STANDARD.encode(body) }
    }

    fn into_post(self) -> Option<(Id, Post)> {
        let head = Head { method: "POST".into(), target: self.target, headers: self.headers };
        let call = Call::parse(&head).ok().filter(|call| call.action == Action::Write)?;
        Some((self.id, Post::new(call, Request { head, body: STANDARD.decode(self.body).ok()? }).ok()?))
    }
}

impl Batches {
    pub(super) fn write_alone(&self, post: Post, rejects: &mut Rejects) -> Outcome<Response> {
        let id = Id::random(&**self.table.platform());
        let ticket = (post.request.body.len() <= MOST_BODY_BYTES).then(|| Ticket::of(id, &post.request));
        let mut member = Member::new(post.unpack(id)?);
        if ticket.is_some() && !tells_of_queue(&self.table.recent_head()?.0) {
            Self { committer: self.committer.yielding(), ..self.clone() }.settle(&mut [&mut member], rejects);
        }
        let mut is_in_doubt = false;
        if let Some(ticket) = ticket.filter(|_| member.answer.is_none())
            && self.has_good_rows(&mut member)?
        {
            member.post.is_handed_over = true;
            member = self.hand_over(member, &records::to_json(&ticket)?, rejects);
            is_in_doubt = member.answer.is_none() && self.answer_repeats(&mut [&mut member]).is_err();
        }
        if member.answer.is_none() && !is_in_doubt {
            self.settle(&mut [&mut member], rejects);
        }
        match member.answer {
            // An instance that has read the ticket may write it yet.
            None => Err(unknown("the store failed")),
            Some(Err(failure)) if member.post.is_handed_over && failure.is_passing() => Err(unknown(failure.cause())),
            Some(answer) => answer,
        }
    }

    /// Also finds what its answer will say of its rows.
    fn has_good_rows(&self, member: &mut Member) -> Result<bool> {
        member.fault = member.post.sift(&self.table, &Intake::of(&self.table.schema())?, true).err();
        self.table.await_columns(Vec::new());
        Ok(member.fault.is_none() && member.post.good_rows() > 0)
    }

    /// The member has an answer only if its own turn came.
    fn hand_over(&self, member: Member, ticket: &str, rejects: &mut Rejects) -> Member {
        let mut batch = Batch::default();
        batch.add(member);
        let retry = Retry::new(self.table.platform().clone(), COMMIT_MILLIS);
        self.table.hand_over(ticket.as_bytes(), &retry, |own, tickets| {
            let ahead = tickets.iter().position(|ticket| ticket.path == own).unwrap_or(0);
            let ahead: Vec<_> = tickets[..ahead].iter().map(|ticket| ticket.path.clone()).collect();
            let taken = self.take_others(&mut batch, own, tickets).unwrap_or_default();
            // They land in the order of their tickets.
            let mut members = Vec::from_iter(&mut batch.members);
            members[..=taken.iter().filter(|path| ahead.contains(path)).count()].rotate_left(1);
            if self.look_again().is_ok() {
                self.settle(&mut members, rejects);
            }
            taken
        });
        batch.members.swap_remove(0)
    }

    /// Gives the paths of the tickets whose requests have joined the batch.
    fn take_others(&self, batch: &mut Batch, own: &str, tickets: Vec<ObjectInfo>) -> Result<Vec<String>> {
        // The sender of an older one has given up, and may have sent newer rows since.
        let oldest = tickets.iter().map(|ticket| ticket.modified).max().unwrap_or(0).saturating_sub(COMMIT_MILLIS);
        let mut left = MOST_TICKET_BYTES;
        let others = tickets.into_iter().filter(|ticket| ticket.path != own && ticket.modified >= oldest);
        let fitting = others.take_while(|ticket| left.checked_sub(ticket.size).map(|less| left = less).is_some());
        let paths: Vec<_> = fitting.map(|ticket| ticket.path).collect();
        let mut taken = Vec::new();
        for (path, bytes) in paths.iter().zip(self.table.storage.read_optional(&paths)?) {
            let ticket = bytes.and_then(|bytes| records::from_json::<Ticket>(path, &bytes).ok());
            let post = ticket.and_then(Ticket::into_post).filter(|(_, post)| batch.has_room_for(post));
            if let Some(mut post) = post.and_then(|(id, post)| post.unpack(id).ok()) {
                post.is_handed_over = true;
                batch.add(Member::new(post));
                taken.push(path.clone());
            }
        }
        Ok(taken)
    }
}

fn unknown(cause: &str) -> Failure {
    Error::new(ErrorKind::UnknownOutcome, format!("cannot tell whether another instance has written the rows: {cause}"))
        .into()
}

#[cfg(test)]
mod tests {
    use lakelet_contract::Settings;

    use super::*;
    use crate::fixtures::{TestTable, check_golden, storage};
    use crate::service::Endpoint;

    const ID: &str = "01234567-89ab-8def-a123-456789abcdef";

    fn request(key: &str, row: &str) -> Request {
        let headers = [("Authorization", "Bearer secret"), ("Idempotency-Key", key)];
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Request { head: Head { method: "POST".into(), target: "/a/b".into(), headers }, body: row.into() }
    }

    #[test]
    fn version_1_stays_readable() {
        let ticket = Ticket::of(Id::parse(ID).unwrap(), &request("key", r#"{"k": 1}"#));
        check_golden(include_str!("../../golden/ticket-1.json").trim(), ticket);
    }

    #[test]
    fn the_tickets_of_dead_instances_are_written_once_and_in_their_order() {
        let table = TestTable::keyed("");
        let leave = |name: &str, id: &str, request: &Request| {
            let path = format!("_lakelet/turns/{ID}_{name}");
            records::write(&table.0.storage, &path, &Ticket::of(Id::parse(id).unwrap(), request)).unwrap();
        };
        // A writer that sees another behind it tells of a queue.
        let begin_queue = || {
            table.0.storage.replace(&format!("_lakelet/turns/{ID}_ffffffffffffffff"), b"{}").unwrap();
            table.0.wait_for_turn(&Retry::new(table.0.platform().clone(), 1000));
            table.write("0,0");
            table.0.end_turn();
            table.0.platform().pause(10);
        };
        let mut endpoint = Endpoint::new(table.0.storage.clone(), storage(), &Settings::new());
        for value in [2, 3] {
            begin_queue();
            leave("0000000000000001", ID, &request("dead", "{\"k\": 1, \"v\": 1}\n{\"k\": 2, \"v\": 1}"));
            leave("0000000000000002", &ID.replace('0', "1"), &request("bad", r#"{"k": "x"}"#));
            let own = request(&value.to_string(), &format!(r#"{{"k": {value}, "v": {value}}}"#));
            assert_eq!(endpoint.answer(vec![own])[0].status, 200);
            assert_eq!(table.0.storage.list("_lakelet/turns").unwrap().len(), 1);
        }
        assert_eq!(table.rows(), "0,0; 1,1; 2,2; 3,3");
    }
}
