//! Decides whether a student's work is late, from what the learning management system (Canvas or
//! Moodle) reports and what earlier gradings recorded. Canvas flags a late upload in its file name.
//! Moodle says so only in its grading worksheet, a separate CSV export that may be out of date.

use submissions::Lms;

use crate::{
    grade::{
        folder::{StudentHistory, Worksheet},
        uploads::Recipient,
    },
    roster::Timing,
};

#[derive(PartialEq)]
pub enum Lateness {
    NotLate,
    Late,
    /// The upload is late, but an earlier download had the same work on time.
    Repeated,
    /// The upload is from Moodle, and no worksheet says when it came.
    NoWorksheet,
    /// The instructor must decide. The text says why.
    Unclear(&'static str),
}

const OLD_WORKSHEET: &str = "The worksheet is older than this upload, so it does not say whether \
    that was late. Download it again and give it with --gradebook, or decide yourself.";
const UNREADABLE_STATUS: &str = "The worksheet may say that this was late, in a column that was not \
    recognised as its status.";
const CONTRADICTION: &str = "The worksheet says that this is late, but an earlier one said that the \
    same work was on time.";

/// Whether the upload of `recipient`, a student who gets a grade, is late. Also updates `record`
/// with what later gradings need.
pub fn of(
    recipient: &Recipient,
    graded_exercises: &[u32],
    record: &mut StudentHistory,
) -> Lateness {
    let (upload, current) = (&recipient.upload, &recipient.upload.fingerprint);
    let was_on_time =
        record.on_time.as_ref().is_some_and(|it| it.is_same(current, graded_exercises));
    let worksheet = record.worksheet.take().filter(|it| it.submitted == recipient.submitted);
    let is_outdated =
        worksheet.as_ref().is_some_and(|it| !it.work.is_same(current, graded_exercises));
    if recipient.timing != Timing::NotStated {
        record.worksheet = worksheet
            .or(Some(Worksheet { submitted: recipient.submitted.clone(), work: current.clone() }));
    }
    let lateness = match recipient.timing {
        _ if upload.late && was_on_time => Lateness::Repeated,
        _ if upload.late => Lateness::Late,
        // Moodle's download has no times, so the earlier worksheet may have been out of date.
        Timing::Late if was_on_time => Lateness::Unclear(CONTRADICTION),
        Timing::Late => Lateness::Late,
        Timing::OnTime if is_outdated => Lateness::Unclear(OLD_WORKSHEET),
        Timing::NoSubmission => Lateness::Unclear(OLD_WORKSHEET),
        Timing::Unclear => Lateness::Unclear(UNREADABLE_STATUS),
        Timing::NotStated if upload.lms == Lms::Moodle && !was_on_time => Lateness::NoWorksheet,
        Timing::OnTime | Timing::NotStated => Lateness::NotLate,
    };
    let is_stated = recipient.timing == Timing::OnTime || upload.lms == Lms::Canvas;
    if lateness == Lateness::NotLate && is_stated && upload.problem.is_none() {
        record.on_time = Some(current.clone());
    }
    lateness
}
