//! The `gap` fault: the events of one watch are held back during a step of the test, and then the
//! watch expires. The controller under test learns of those changes only from its next list.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gap {
    pub watch: RequestSelector,
}

impl Injectable for Gap {
    const PROPERTIES: Properties = Properties::DURING_STEP;

    fn derive(step: &Step<'_>) -> Vec<Candidate<Self>> {
        let deliveries = step.deliveries.iter().filter(|_| !step.is_start());
        deliveries.map(|it| Candidate::new(Self { watch: it.watch.clone() }, 6.0)).collect()
    }

    fn selectors(&self) -> Vec<&RequestSelector> {
        vec![&self.watch]
    }

    async fn inject(&self, injector: &Injector<'_, impl Run>) -> Outcome {
        let _held = injector.apply_until_fired(Action::HoldWatch, &self.watch).await;
        injector.run.wait_for_reaction().await?;
        injector.expire(&self.watch).await
    }

    fn topic(&self, _: &Violation) -> Option<Topic> {
        Some(Topic::Relists)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the watch of {} is held, and then expires", self.watch)
    }
}
