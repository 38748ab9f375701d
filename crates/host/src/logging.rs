//! Prints this program's own `tracing` events on stderr, if the `RUST_LOG` variable asks for them.
//!
//! With no subscriber installed, `tracing` passes its events to the `log` crate, and kube already
//! depends on both. A small logger here therefore adds no crate to the build that a learner of the
//! course must wait for, as `tracing-subscriber` or `env_logger` would.

use std::{io::Write, sync::OnceLock, time::Instant};

use log::{LevelFilter, Log, Metadata, Record};

/// Only events under this target are printed. Dependencies are left out because they may log the
/// bodies of requests and replies, which can hold Secrets.
const ROOT_TARGET: &str = "lab";

/// The target for events about starting a cluster, so that `RUST_LOG=lab=debug` includes them.
pub const CLUSTER_TARGET: &str = "lab::cluster";

/// Installs the logger if `RUST_LOG` is set. Only the first call has an effect.
pub fn init() {
    static LOGGER: OnceLock<Logger> = OnceLock::new();
    if let Ok(filter) = std::env::var("RUST_LOG")
        && log::set_logger(LOGGER.get_or_init(|| Logger::new(&filter))).is_ok()
    {
        log::set_max_level(LevelFilter::Debug);
    }
}

struct Logger {
    started_at: Instant,
    directives: Vec<Directive>,
}

/// One comma-separated entry of `RUST_LOG`: `level`, `target` or `target=level`.
struct Directive {
    target_prefix: String,
    level: LevelFilter,
}

impl Directive {
    fn parse(text: &str) -> Option<Self> {
        let (target, level) = match (text.split_once('='), text.parse()) {
            (Some((target, level)), _) => (target, level.parse().ok()?),
            (None, Ok(level)) => ("", level),
            (None, Err(_)) => (text, LevelFilter::Trace),
        };
        Some(Self { target_prefix: target.to_owned(), level })
    }
}

impl Logger {
    fn new(filter: &str) -> Self {
        let entries = filter.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let directives = entries.filter_map(Directive::parse).collect();
        Self { started_at: Instant::now(), directives }
    }
}

impl Log for Logger {
    fn enabled(&self, event: &Metadata) -> bool {
        let target = event.target();
        let matching = self.directives.iter().filter(|it| target.starts_with(&it.target_prefix));
        let most_specific = matching.max_by_key(|it| it.target_prefix.len());
        target.split("::").next() == Some(ROOT_TARGET)
            && most_specific.is_some_and(|it| event.level() <= it.level)
    }

    fn log(&self, event: &Record) {
        if self.enabled(event.metadata()) {
            let seconds = self.started_at.elapsed().as_secs_f64();
            // A closed stderr must not end the run, as `eprintln!` would.
            _ = writeln!(std::io::stderr(), "[{seconds:7.3} {}] {}", event.target(), event.args());
        }
    }

    fn flush(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_directive_decides_and_dependencies_are_never_printed() {
        for (filter, target, is_printed) in [
            ("debug", "lab::waiting", true),
            ("lab", "lab::waiting", true),
            ("warn, lab=DEBUG", "lab::waiting", true),
            ("lab::waiting=off,debug", "lab::waiting", false),
            ("lab::faults=debug", "lab::waiting", false),
            ("info", "lab::waiting", false),
            ("lab=loud", "lab::waiting", false),
            ("", "lab::waiting", false),
            ("trace,kube_client=trace", "kube_client::client", false),
        ] {
            let event = Metadata::builder().level(log::Level::Debug).target(target).build();
            assert_eq!(Logger::new(filter).enabled(&event), is_printed, "{filter}");
        }
    }
}
