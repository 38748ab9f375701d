//! The imports that the file of every kind of fault needs.

pub use std::fmt;

pub use lab::{FindingType, Outcome};
pub use proxy::Action;
pub use serde::{Deserialize, Serialize};

pub use super::kind::{Candidate, Control, FaultKind, Properties, Tolerance};
pub use crate::{
    injector::Injector,
    recorded::Step,
    run::Run,
    selector::RequestSelector,
    violation::{Topic, Violation},
};
