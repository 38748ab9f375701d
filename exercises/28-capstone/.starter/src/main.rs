//! An operator for Sites. Its contract is in chapter 28.

fn main() {
    // TODO: all of it.
}
