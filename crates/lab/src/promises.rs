//! Scripts that are marked in parts. Each promise gets a trial of its own, with a new start of the
//! probe, so that breaking one does not hide whether the next is kept.

use trace::What;

use crate::{Lab, Outcome};

/// One clause of a contract.
#[derive(Clone, Copy)]
pub struct Promise {
    /// Stable, like a finding's.
    pub code: &'static str,
    pub text: &'static str,
    pub points: u32,
    pub chapters: &'static [u32],
}

impl Lab {
    /// Runs `trial`, records its findings and its mark, and says whether the promise was kept.
    /// Afterwards no probe runs, and no fault or "never" is in force. A promise may have several
    /// trials, and then earns its points only if it is kept in all.
    pub async fn put_to_trial(
        &self,
        promise: Promise,
        trial: impl Future<Output = Outcome>,
    ) -> Outcome<bool> {
        self.scene(promise.text);
        let kept = self.end_trial(trial.await).await?;
        self.mark(promise, kept, true);
        self.proxy.lift_all();
        // A write that was parked is on its way now, and must not land in the next trial.
        for (request, _) in self.requests(0, &proxy::Filter::all().writes()) {
            self.landed(request).await?;
        }
        Ok(kept)
    }

    /// Counts `promise` as broken without a trial.
    pub fn forfeit(&self, promise: Promise) {
        self.mark(promise, false, false);
    }

    fn mark(&self, Promise { code, text, points, chapters }: Promise, kept: bool, tried: bool) {
        let (code, text, chapters) = (code.to_owned(), text.to_owned(), chapters.to_vec());
        let promise = trace::Promise { code, text, points, chapters, kept, tried };
        self.recorder.record(What::Promise(promise));
    }
}
