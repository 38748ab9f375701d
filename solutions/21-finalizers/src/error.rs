//! Why a pass did not finish. kube's `finalizer` needs a `std::error::Error`, which anyhow's is not.

use std::fmt;

#[derive(Debug)]
pub enum Error {
    Kube(kube::Error),
    /// No request failed, but the object of this name has yet to go.
    #[allow(dead_code, reason = "not every answer needs it")]
    StillThere(String),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Kube(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kube(error) => error.fmt(f),
            Self::StillThere(name) => write!(f, "waiting for {name} to go"),
        }
    }
}

impl std::error::Error for Error {}
