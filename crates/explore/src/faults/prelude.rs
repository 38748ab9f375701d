//! The imports shared by the files that each define one kind of injected fault.

pub use std::fmt;

pub use lab::{FindingType, Outcome};
pub use proxy::Action;
pub use serde::{Deserialize, Serialize};

pub use super::kind::{Candidate, Control, Injectable, Properties, Tolerance};
pub use crate::{
    injector::Injector,
    recorded::Step,
    run::Run,
    selector::RequestSelector,
    violation::{Topic, Violation},
};
