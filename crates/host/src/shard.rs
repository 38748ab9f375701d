//! The value of a `--shard` option, which splits a job between several machines.

use std::str::FromStr;

/// One of `count` equal parts of a job. It is written as `index/count`, such as `2/4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1 to `count`.
    pub index: usize,
    pub count: usize,
}

impl Shard {
    /// The whole job.
    pub const ALL: Self = Self { index: 1, count: 1 };

    /// Whether this shard does the item at `position`, which counts from 0.
    pub fn contains(self, position: usize) -> bool {
        position % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        let valid = parse().filter(|shard| (1..=shard.count).contains(&shard.index));
        valid.ok_or("write it as 2/4, with K from 1 to N")
    }
}
