//! For drills that step into the middle of a run of writes, and say why they edit an object.

use proxy::{Action, Filter};
use trace::What;

use super::{Fault, Lab, Outcome, Rule, Subject};

impl Lab {
    /// Lets `skip` matching requests by, and parks the one after. A probe that never sends it earns
    /// `rule`, with `complaint`.
    pub fn gate_after(
        &self,
        skip: usize,
        filter: Filter,
        rule: Rule,
        complaint: String,
    ) -> Fault<'_> {
        Fault {
            lab: self,
            fault: self.proxy.inject_for(Action::Gate, filter, skip..skip + 1),
            unfired: (rule, complaint),
            lifting: "forwards what it parked".to_owned(),
        }
    }

    /// Like [`Lab::edit`], and the edit's row in the timeline ends with `words`.
    pub async fn edit_saying<K: Subject>(
        &self,
        name: &str,
        words: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        let before = self.now();
        let edited = self.edit(name, change).await?;
        if let Some(about) = self.find(before, |what| matches!(what, What::Change(_))) {
            self.recorder.record(What::Gloss { about, text: words.to_owned() });
        }
        Ok(edited)
    }
}
