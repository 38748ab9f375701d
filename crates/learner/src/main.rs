//! The rest is a library because cargo starts on a library while its dependencies are still being
//! compiled, and on a program only after that.

fn main() -> std::process::ExitCode {
    learner::main()
}
