//! Scripts that are marked in parts. Each promise gets a trial of its own, with its own namespace
//! and start of the probe, so that breaking one does not hide whether the next is kept.

use std::sync::LazyLock;

use futures::{StreamExt, future::LocalBoxFuture, stream::FuturesOrdered};
use tokio::sync::Semaphore;
use trace::What;

use crate::{Lab, Outcome};

pub type Script = fn(&Lab) -> LocalBoxFuture<'_, Outcome>;

/// One clause of a contract.
#[derive(Clone, Copy)]
pub struct Promise {
    /// Stable, like a finding's.
    pub code: &'static str,
    pub text: &'static str,
    pub points: u32,
    pub chapters: &'static [u32],
}

/// A promise may have several trials, and then earns its points only if it is kept in all.
#[derive(Clone, Copy)]
pub struct Trial(pub Promise, pub Script);

/// Each run can always have one trial under way. These further turns are shared by all the runs of
/// this process, so that grading many at once does not swamp the machine.
static SPARE_TURNS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(2 * std::thread::available_parallelism().map_or(1, usize::from).min(4))
});

/// From now on, the trials of a run go one after another.
pub fn give_up_spare_turns() {
    SPARE_TURNS.forget_permits(usize::MAX);
}

impl Lab {
    /// Runs `trials` side by side, each after `prepare`, and says which were kept. The trace has
    /// them one after another, each with its findings and its mark.
    pub async fn put_to_trials(&self, trials: &[Trial], prepare: fn(&Lab)) -> Outcome<Vec<bool>> {
        let own_turn = &Semaphore::new(1);
        let play = |Trial(promise, script): Trial| {
            let seed = self.number(0..=u32::MAX as usize) as u64;
            async move {
                let _turn = tokio::select! {
                    biased;
                    turn = own_turn.acquire() => turn,
                    turn = SPARE_TURNS.acquire() => turn,
                };
                let lab = self.beside(seed).await?;
                lab.scene(promise.text);
                prepare(&lab);
                let kept = lab.play(async |lab| script(lab).await).await;
                let recording = lab.recorder.clone();
                lab.close().await;
                self.scene_began.set(self.recorder.now());
                Outcome::Ok((promise, recording, kept))
            }
        };
        let mut playing: FuturesOrdered<_> = trials.iter().copied().map(play).collect();
        let mut marks = Vec::new();
        while let Some(played) = playing.next().await {
            let (promise, recording, kept) = played?;
            self.recorder.append(&recording);
            self.meter.iter().for_each(|meter| meter.borrow_mut().pass_over(self.now()));
            let kept = kept?;
            self.mark(promise, kept, true);
            marks.push(kept);
        }
        Ok(marks)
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
