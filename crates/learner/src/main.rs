//! The program behind a learner's commands, such as `check` and `watch`. Its code is in the
//! library, because cargo can start to compile a library before its dependencies are fully built,
//! but a binary only afterwards.

fn main() -> std::process::ExitCode {
    learner::main()
}
