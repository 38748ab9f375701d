//! Whether a student's work is late, by what Canvas or Moodle says and what earlier gradings saw.

use submissions::System;

use super::{
    handed_in::HandIn,
    history::{Record, Worksheet},
    seats::Seat,
};
use crate::roster::Timing;

#[derive(PartialEq)]
pub enum Lateness {
    NotLate,
    Late,
    /// The upload is late, but an earlier download had the same work on time.
    Repeated,
    /// The instructor must decide. The text says why.
    Unclear(&'static str),
}

const OLD_WORKSHEET: &str = "The worksheet is older than this upload, so it does not say whether \
    that was late. Download it again and give it with --gradebook, or decide yourself.";
const UNREADABLE_STATUS: &str = "The worksheet may say that this was late, in a column that was not \
    recognised as its status.";
const CONTRADICTION: &str = "The worksheet says that this is late, but an earlier one said that the \
    same work was on time.";

/// This also notes in `record` what later gradings need.
pub fn of(seat: &Seat, upload: &HandIn, counted: &[u32], record: &mut Record) -> Lateness {
    let now = &upload.fingerprint;
    let was_on_time = record.on_time.as_ref().is_some_and(|it| it.is_same(now, counted));
    let worksheet = record.worksheet.take().filter(|it| it.submitted == seat.submitted);
    let is_outdated = worksheet.as_ref().is_some_and(|it| !it.about.is_same(now, counted));
    if seat.timing != Timing::NotStated {
        record.worksheet =
            worksheet.or(Some(Worksheet { submitted: seat.submitted.clone(), about: now.clone() }));
    }
    let lateness = match seat.timing {
        _ if upload.late && was_on_time => Lateness::Repeated,
        _ if upload.late => Lateness::Late,
        // Moodle's download has no times, so the earlier worksheet may have been out of date.
        Timing::Late if was_on_time => Lateness::Unclear(CONTRADICTION),
        Timing::Late => Lateness::Late,
        Timing::OnTime if is_outdated => Lateness::Unclear(OLD_WORKSHEET),
        Timing::NoSubmission => Lateness::Unclear(OLD_WORKSHEET),
        Timing::Unclear => Lateness::Unclear(UNREADABLE_STATUS),
        Timing::OnTime | Timing::NotStated => Lateness::NotLate,
    };
    let is_stated = seat.timing == Timing::OnTime || upload.system == System::Canvas;
    if lateness == Lateness::NotLate && is_stated && upload.problem.is_none() {
        record.on_time = Some(now.clone());
    }
    lateness
}
