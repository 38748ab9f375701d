//! The clock that a test run shares with the probe (the program under test), and that the run can
//! move forward. The probe follows it through the library `probe-clock`, which is preloaded.
//!
//! Each wait of the test script says how far the clock may be moved, and `skipping.rs` moves it
//! whenever the probe is idle. So a script is written as if in real time, and its waits cost little.

use std::{
    cell::{Cell, RefCell},
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    rc::{Rc, Weak},
    time::Duration,
};

use anyhow::Result;
use host::process::TempFolder;
use tokio::sync::Notify;
use trace::Recorder;

/// The variables that make a probe follow the clock, if its working directory has a link `.clock` to
/// [`Clock::folder`]. The paths are relative because `LD_PRELOAD` cannot contain a space.
pub const CLOCK_VARIABLES: [(&str, &str); 2] =
    [("LD_PRELOAD", ".clock/library.so"), ("LAB_CLOCK", ".clock/offset")];
pub const CLOCK_LINK: &str = ".clock";

pub struct Clock {
    recorder: Recorder,
    folder: TempFolder,
    /// Its length is the probe's offset from the real time, in milliseconds.
    offset: File,
}

impl Clock {
    /// `library` is the compiled `probe-clock`.
    pub fn new(library: &Path, recorder: &Recorder) -> Result<Self> {
        let folder = TempFolder::new()?;
        let [copy, offset] = ["library.so", "offset"].map(|name| folder.path().join(name));
        fs::copy(library, &copy)?;
        let file = File::create(&offset)?;
        // A grader may run the probe as another user.
        for path in [folder.path(), &copy, &offset] {
            fs::set_permissions(path, Permissions::from_mode(0o755))?;
        }
        Ok(Self { recorder: recorder.clone(), folder, offset: file })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Whether the process `id` has loaded the library. A statically linked program has not.
    pub fn is_followed_by(&self, id: i32) -> bool {
        host::linux::has_open(id, &self.offset)
    }

    /// Moves the clock forward by `time`, rounded up to whole milliseconds.
    pub fn advance(&self, time: Duration) -> Result<()> {
        let milliseconds = u64::try_from(time.as_micros().div_ceil(1000))?;
        self.recorder.skip(Duration::from_millis(milliseconds));
        Ok(self.offset.set_len(self.offset.metadata()?.len() + milliseconds)?)
    }
}

/// The waits of the test script that are in progress. Several run at once in a sweep.
#[derive(Default)]
pub struct Waits {
    limits: RefCell<Vec<Weak<Cell<Duration>>>>,
    /// No wait allows any skipping.
    pub are_real: Cell<bool>,
    pub clock_moved: Notify,
}

/// One wait, until it is dropped. The clock is never moved past the time in the cell.
pub type SkipLimit = Rc<Cell<Duration>>;

impl Waits {
    /// Begins a wait, which does not allow any skipping yet.
    pub fn begin(&self) -> SkipLimit {
        let (limit, mut limits) = (SkipLimit::default(), self.limits.borrow_mut());
        limits.retain(|it| it.strong_count() > 0);
        limits.push(Rc::downgrade(&limit));
        limit
    }

    /// The time to which every wait allows the clock to be moved. `None` if nothing is waiting.
    pub fn limit(&self) -> Option<Duration> {
        let limits = self.limits.borrow();
        let nearest = limits.iter().filter_map(Weak::upgrade).map(|limit| limit.get()).min();
        nearest.filter(|_| !self.are_real.get())
    }
}
