//! Counts the Chainsaw tests below each given folder that a hunt accepts, and prints why it refuses
//! the others. It starts no cluster, and runs nothing from the tests.

use std::path::PathBuf;

use host::files::{file_name, files_below};
use hunt::Scenario;

fn main() -> anyhow::Result<()> {
    for suite in std::env::args_os().skip(1).map(PathBuf::from) {
        let mut tests = files_below(&suite)?;
        tests.retain(|it| ["chainsaw-test.yaml", "chainsaw-test.yml"].contains(&&*file_name(it)));
        let refusals = tests.iter().filter_map(|it| Scenario::open(it.parent()?).err());
        let refused = refusals.inspect(|error| eprintln!("{error:#}")).count();
        println!("{}: {} of {}", suite.display(), tests.len() - refused, tests.len());
    }
    Ok(())
}
