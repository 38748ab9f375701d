//! The entry point. The code is in the library, because cargo can start compiling a library before
//! its dependencies have finished, and a binary only after that.

fn main() -> std::process::ExitCode {
    workbook::main()
}
