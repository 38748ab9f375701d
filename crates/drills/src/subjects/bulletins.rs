//! A Bulletin and its editions.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::bulletin::{Bulletin, BulletinSpec};
use trace::EventId;

use super::mirrors;
use crate::story::*;

pub const PUBLISHED_TWICE: Rule = Rule::new(
    "published-twice",
    "Two creates were sent, and both took effect. How could the server have known that they meant the same?",
);
pub const ANNOUNCED_BUT_ABSENT: Rule = Rule::new(
    "announced-but-absent",
    "A reader may follow the status at any moment. What did your probe know for certain at {at}?",
);

/// The one Bulletin of a run, and the source that the drill last gave it.
pub struct Editor<'a> {
    lab: &'a Lab,
    bulletin: Bulletin,
    source: ConfigMap,
}

impl<'a> Editor<'a> {
    /// Creates the Bulletin, and forbids a second edition of any source.
    pub async fn begin(lab: &'a Lab) -> Outcome<Self> {
        let source = mirrors::add_source(lab).await?;
        let bulletin =
            Bulletin::new(&lab.random_name("b"), BulletinSpec { source: source.name_any() });
        let bulletin = lab.create(bulletin).await?;

        lab.gloss::<Bulletin>(|write| write.after.as_ref()?.announced().map(str::to_owned));
        lab.gloss::<ConfigMap>(|write| {
            let made = write.after.as_ref().filter(|_| write.effect == Effect::Created)?;
            made.metadata.generate_name.as_ref().map(|_| write.name.clone())
        });
        let mut published = HashMap::new();
        lab.never_write::<ConfigMap>(PUBLISHED_TWICE, move |write| {
            let made = write.after.as_ref().filter(|_| write.effect == Effect::Created)?;
            let other = published.insert(made.data.clone(), write.name.clone())?;
            Some(format!(
                "The request that your probe sent at {{at}} created {}. By the time that it landed, \
                 {other} had been created for the same generation.",
                write.name
            ))
        });
        Ok(Self { lab, bulletin, source })
    }

    /// Gives the Bulletin a new source, and so a new generation.
    pub async fn revise(&mut self) -> Outcome {
        self.source = mirrors::add_source(self.lab).await?;
        let (name, source) = (self.bulletin.name_any(), self.source.name_any());
        let point = |bulletin: &mut Bulletin| bulletin.spec.source = source.clone();
        self.bulletin = self.lab.edit_saying(&name, "a new source", point).await?;
        Ok(())
    }

    /// Whether the cluster is as a run with no fault leaves it. It fails the probe if the status
    /// has ever led nowhere.
    pub async fn is_finished(&self) -> Outcome<Progress> {
        let name = self.bulletin.name_any();
        let bulletin = self.lab.get::<Bulletin>(&name).await?;
        let editions = self.lab.list::<ConfigMap>(&self.bulletin.selector()).await?;
        self.readers_were_served()?;

        let (new, old): (Vec<_>, Vec<_>) =
            editions.iter().partition(|edition| edition.data == self.source.data);
        let Some(edition) = new.first().map(|edition| edition.name_any()) else {
            return done_or(false, format!("{name} had no edition of {}", self.source.name_any()));
        };
        if !bulletin.is_some_and(|it| it.is_observed() && it.announced() == Some(&edition)) {
            let complaint =
                format!("The status of {name} did not give {edition} and its generation");
            return done_or(false, complaint);
        }
        let old: Vec<String> = old.iter().map(|edition| edition.name_any()).collect();
        done_or(
            old.is_empty(),
            format!("{name} had moved on, and {} was still there", some_of(&old)),
        )
    }

    /// Replays the probe's writes in the order of their replies, as a reader would have met them.
    fn readers_were_served(&self) -> Outcome {
        enum Step {
            Exists(String, bool),
            Announced(Option<String>),
        }
        // The probe is still writing, so both kinds are cut off at the same point.
        let cut = self.lab.next_event_id();
        let editions = self.lab.writes::<ConfigMap>(0).into_iter();
        let editions = editions.map(|it| (it.request, Step::Exists(it.name, it.after.is_some())));
        let statuses = self.lab.writes::<Bulletin>(0).into_iter().filter_map(|it| {
            Some((it.request, Step::Announced(it.after?.announced().map(str::to_owned))))
        });
        let mut steps: Vec<(EventId, Step)> = editions.chain(statuses).collect();
        let landed = |request: EventId| self.lab.reply_to(request).map_or(cut, |(id, _)| id);
        steps.retain(|(request, _)| landed(*request) < cut);
        steps.sort_by_cached_key(|(request, _)| landed(*request));

        let (mut exists, mut announced) = (HashMap::new(), None);
        for (request, step) in steps {
            match step {
                Step::Exists(name, does) => drop(exists.insert(name, does)),
                Step::Announced(name) => announced = name,
            }
            if let Some(name) = announced.as_ref().filter(|name| exists.get(*name) != Some(&true)) {
                let message = format!(
                    "After your write at {{at}} the status named {name}, which did not exist."
                );
                return Err(self.lab.fail(ANNOUNCED_BUT_ABSENT, message, &[request]));
            }
        }
        Ok(())
    }
}
