//! The life of a Member: a finalizer when it joins, and if it asks, no copies when it leaves.

use std::sync::Arc;

use kube::{
    Resource,
    runtime::{
        controller::Action,
        events::{Event, EventType},
    },
};
use probe::fleet::{Member, WAIT_FOR_CASCADING_DELETE, WAIT_FOR_CASCADING_DELETE_ERROR};

use crate::context::Context;

/// Why a Member cannot go yet.
enum Wait {
    NotReady,
    /// The names of the copies that are still there.
    Copies(Vec<String>),
    Error(String),
}

// ANCHOR: reconcile
pub async fn reconcile(_member: Arc<Member>, _context: Arc<Context>) -> kube::Result<Action> {
    // TODO: No Member may go before it is settled what becomes of the copies in it. One that asks
    // for a cascade stays until it is known to have none, and its events say why it is waiting. Any
    // other goes at once.
    Ok(Action::await_change())
}
// ANCHOR_END: reconcile

/// Publishes an event about the Member. The recorder counts repeats of one reason and action, and
/// keeps the note of the first, so each kind of wait has an action of its own.
async fn announce(member: &Member, wait: Wait, context: &Context) -> kube::Result<()> {
    let normal = (EventType::Normal, WAIT_FOR_CASCADING_DELETE);
    let warning = (EventType::Warning, WAIT_FOR_CASCADING_DELETE_ERROR);
    let ((type_, reason), action, mut note) = match wait {
        Wait::NotReady => (normal, "ReachMember", "waiting for the member to be ready".to_owned()),
        Wait::Copies(names) => {
            (normal, "DeleteCopies", format!("waiting for {}", names.join(", ")))
        }
        Wait::Error(message) => (warning, "DeleteCopies", message),
    };
    // The server refuses a note of more than a kilobyte.
    note.truncate(note.floor_char_boundary(1000));
    let (reason, action) = (reason.to_owned(), action.to_owned());
    let event = Event { type_, reason, action, note: Some(note), secondary: None };
    context.events.publish(&event, &member.object_ref(&())).await
}
