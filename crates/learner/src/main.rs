//! The learner's program. Its code is in the library, because cargo can start to compile a library
//! before its dependencies are finished, and a program only after that.

fn main() -> std::process::ExitCode {
    learner::main()
}
