//! The expressions of a Chainsaw test: JMESPath in parentheses, in the place of a value or a key.
//!
//! A template is a value whose expressions are replaced by their results. An assertion tree is a
//! value that is matched against another. Nothing here needs a cluster.

mod functions;
mod jmespath;
pub mod template;
#[cfg(test)]
mod tests;
pub mod tree;

pub use self::{
    functions::ENVIRONMENT,
    jmespath::{Bindings, Needs},
};
