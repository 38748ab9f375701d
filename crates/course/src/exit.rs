//! The exit codes of `workbook`, the course's command-line program.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    /// The command was used wrongly, or the machine is not set up for it. clap also exits with 2.
    Error = 2,
    /// A check could not decide between pass and fail, for example because the machine stalled.
    Inconclusive = 3,
}
