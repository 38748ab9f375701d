//! A library for `LD_PRELOAD` that lets the checker move a Rust program's clock forward.
//!
//! `LAB_CLOCK` names a file whose *length* is the offset of the clock, in milliseconds. A length
//! can be changed and read atomically, and a sandbox can be given the file read-only.
//!
//! The library replaces the functions of libc through which Rust's standard library and tokio read
//! the time or wait for it. The kernel does not know of the offset, so each wait is cut into short
//! slices, and the deadline is compared with the moved clock after each.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#![expect(unsafe_code, reason = "it replaces functions of libc")]
#![expect(clippy::missing_safety_doc, reason = "each function has the contract of libc's")]

use std::{
    ffi::{CStr, c_char, c_int, c_long, c_void},
    ptr,
    sync::atomic::{AtomicI32, AtomicPtr, Ordering::Relaxed},
    time::Duration,
};

/// The longest time for which a waiting thread does not notice that the clock has moved.
const SLICE: Duration = Duration::from_millis(2);

const CLOCK_REALTIME: c_int = 0;
const CLOCK_MONOTONIC: c_int = 1;
/// The clocks that are moved: those two, their raw and coarse forms, and `CLOCK_BOOTTIME`.
const MOVED_CLOCKS: [c_int; 6] = [CLOCK_REALTIME, CLOCK_MONOTONIC, 4, 5, 6, 7];
const TIMER_ABSTIME: c_int = 1;
const SYS_FUTEX: c_long = if cfg!(target_arch = "x86_64") { 202 } else { 98 };
const FUTEX_WAIT: c_long = 0;
const FUTEX_WAIT_BITSET: c_long = 9;
const FUTEX_PRIVATE_FLAG: c_long = 128;
const FUTEX_CLOCK_REALTIME: c_long = 256;
const ETIMEDOUT: i32 = 110;
const O_RDONLY_CLOEXEC: c_int = 0o2_000_000;
const SEEK_END: c_int = 2;
const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *const c_char;
    fn unsetenv(name: *const c_char) -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    safe fn lseek(file: c_int, offset: i64, whence: c_int) -> i64;
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Timespec {
    seconds: i64,
    nanoseconds: i64,
}

impl From<Timespec> for Duration {
    fn from(time: Timespec) -> Self {
        Self::new(time.seconds.max(0) as u64, time.nanoseconds as u32)
    }
}

impl From<Duration> for Timespec {
    fn from(time: Duration) -> Self {
        Self { seconds: time.as_secs() as i64, nanoseconds: time.subsec_nanos().into() }
    }
}

/// libc's own function of this name and type.
macro_rules! original {
    ($name:literal as $type:ty) => {{
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        std::mem::transmute::<*mut c_void, $type>(look_up(&ADDRESS, $name))
    }};
}

/// This takes no lock, because a lock may itself call one of the replaced functions.
fn look_up(cache: &AtomicPtr<c_void>, name: &CStr) -> *mut c_void {
    if cache.load(Relaxed).is_null() {
        cache.store(unsafe { dlsym(RTLD_NEXT, name.as_ptr()) }, Relaxed);
    }
    cache.load(Relaxed)
}

static OFFSET_FILE: AtomicI32 = AtomicI32::new(-1);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: unsafe extern "C" fn() = open_offset_file;

unsafe extern "C" fn open_offset_file() {
    unsafe {
        let path = getenv(c"LAB_CLOCK".as_ptr());
        if !path.is_null() {
            OFFSET_FILE.store(open(path, O_RDONLY_CLOEXEC), Relaxed);
        }
        // A child process may be in another language, and wait in ways that are not replaced here.
        unsetenv(c"LD_PRELOAD".as_ptr());
    }
}

fn offset() -> Duration {
    match OFFSET_FILE.load(Relaxed) {
        ..0 => Duration::ZERO,
        file => Duration::from_millis(lseek(file, 0, SEEK_END).max(0) as u64),
    }
}

fn now(clock: c_int) -> Duration {
    let mut time = Timespec::default();
    unsafe { clock_gettime(clock, &mut time) };
    time.into()
}

/// Calls `wait` with one slice of time after another, until `clock` reaches `deadline` or a result
/// is not a timeout. Returns the last result.
fn wait_in_slices<T>(
    clock: c_int,
    deadline: Duration,
    wait: impl Fn(Duration) -> T,
    timed_out: impl Fn(&T) -> bool,
) -> T {
    loop {
        let left = deadline.saturating_sub(now(clock));
        let result = wait(left.min(SLICE));
        if left <= SLICE || !timed_out(&result) {
            return result;
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int {
    unsafe {
        let read = original!(c"clock_gettime" as extern "C" fn(c_int, *mut Timespec) -> c_int);
        let result = read(clock, time);
        if result == 0 && MOVED_CLOCKS.contains(&clock) {
            *time = (Duration::from(*time) + offset()).into();
        }
        result
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: *mut c_void,
    capacity: c_int,
    milliseconds: c_int,
) -> c_int {
    type EpollWait = extern "C" fn(c_int, *mut c_void, c_int, c_int) -> c_int;
    let wait = unsafe { original!(c"epoll_wait" as EpollWait) };
    if milliseconds <= 0 {
        return wait(epoll, events, capacity, milliseconds);
    }
    let deadline = now(CLOCK_MONOTONIC) + Duration::from_millis(milliseconds as u64);
    let wait =
        |slice: Duration| wait(epoll, events, capacity, slice.as_micros().div_ceil(1000) as c_int);
    wait_in_slices(CLOCK_MONOTONIC, deadline, wait, |ready| *ready == 0)
}

/// A signal does not cut the sleep short, so there is never any time remaining.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_nanosleep(
    clock: c_int,
    flags: c_int,
    time: *const Timespec,
    _remaining: *mut Timespec,
) -> c_int {
    type Nanosleep = extern "C" fn(*const Timespec, *mut Timespec) -> c_int;
    let (sleep, time) = unsafe { (original!(c"nanosleep" as Nanosleep), Duration::from(*time)) };
    let deadline = if flags == TIMER_ABSTIME { time } else { now(clock).saturating_add(time) };
    while let Some(left) = deadline.checked_sub(now(clock)) {
        sleep(&left.min(SLICE).into(), ptr::null_mut());
    }
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nanosleep(time: *const Timespec, remaining: *mut Timespec) -> c_int {
    unsafe { clock_nanosleep(CLOCK_MONOTONIC, 0, time, remaining) }
}

/// Condition variables, channels and thread parking wait through the `futex` system call. libc's
/// `syscall` is variadic, but on these architectures its arguments are passed like fixed ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscall(
    number: c_long,
    address: c_long,
    operation: c_long,
    value: c_long,
    timeout: *const Timespec,
    fifth: c_long,
    sixth: c_long,
) -> c_long {
    let call = unsafe { original!(c"syscall" as unsafe extern "C" fn(c_long, ...) -> c_long) };
    // The operation is an `int`, so the upper half of its register is undefined.
    let flags = c_long::from(operation as c_int);
    let command = flags & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
    let is_a_wait = number == SYS_FUTEX && [FUTEX_WAIT, FUTEX_WAIT_BITSET].contains(&command);
    if !is_a_wait || timeout.is_null() {
        return unsafe { call(number, address, operation, value, timeout, fifth, sixth) };
    }
    let clock = if flags & FUTEX_CLOCK_REALTIME == 0 { CLOCK_MONOTONIC } else { CLOCK_REALTIME };
    let timeout = Duration::from(unsafe { *timeout });
    let deadline = if command == FUTEX_WAIT { now(clock).saturating_add(timeout) } else { timeout };
    let relative_wait = FUTEX_WAIT | (flags & FUTEX_PRIVATE_FLAG);
    let wait = |slice: Duration| unsafe {
        call(number, address, relative_wait, value, &Timespec::from(slice))
    };
    let timed_out = |result: &c_long| {
        *result < 0 && std::io::Error::last_os_error().raw_os_error() == Some(ETIMEDOUT)
    };
    wait_in_slices(clock, deadline, wait, timed_out)
}
