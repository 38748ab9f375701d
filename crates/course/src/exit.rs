//! How a command ends.

/// The exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    /// Bad usage or a broken set-up. clap exits with the same.
    Broken = 2,
    Inconclusive = 3,
}
