//! The `lose-reply` fault: a write is committed, and the connection breaks before the reply. The
//! controller under test (the "probe", in messages) sees an error for a write that took effect.

use trace::history::Effect;

use super::{kill, prelude::*};
use crate::recorded::SentWrite;

const OUTCOME_MISTAKEN: FindingType = FindingType::new(
    "outcome-mistaken",
    "That write took effect, and your probe heard so only when its watches were let go. What had it concluded by then?",
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoseReply {
    pub write: RequestSelector,
}

impl Injectable for LoseReply {
    const PROPERTIES: Properties =
        Properties { is_isolated: true, finding_type: OUTCOME_MISTAKEN, ..Properties::DURING_STEP };

    fn derive(step: &Step<'_>) -> Vec<Candidate<Self>> {
        let candidate = |(sent, write): (_, &SentWrite)| {
            Candidate::at(sent, Self { write: write.by_effect.clone() }, kill::weight(write) * 0.7)
        };
        step.writes().map(candidate).collect()
    }

    fn selectors(&self) -> Vec<&RequestSelector> {
        vec![&self.write]
    }

    async fn inject(&self, injector: &Injector<'_, impl Run>) -> Outcome {
        injector.fire(Action::LoseReply, &self.write).await;
        Ok(())
    }

    fn topic(&self, _: &Violation) -> Option<Topic> {
        Some(Topic::UnknownOutcomes)
    }

    fn tolerance(&self) -> Tolerance {
        match self.write.effect {
            Some(Effect::Created) => Tolerance::OneGeneratedName,
            _ => Tolerance::None,
        }
    }
}

impl fmt::Display for LoseReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} commits, and the reply is lost", self.write)
    }
}
