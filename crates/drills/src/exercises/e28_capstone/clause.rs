//! A promise, and the trial that it is put to.

use futures::future::LocalBoxFuture;

use crate::story::*;

pub struct Clause(pub Promise, pub fn(&Lab) -> LocalBoxFuture<'_, Outcome>);
