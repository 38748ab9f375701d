//! The checker's script for exercise 40.
//!
//! This is a *case*: the learner must find bugs planted in a controller (the probe). Each test is
//! named after a weekday, and each after Monday exposes one bug. A Curfew and a Pool are custom
//! resources. While a Curfew says that it is night, the probe scales its Pool to zero replicas, and
//! afterwards restores the size. The faults affect caches, writes and retries.

use std::time::Duration;

use probe::{
    cases::{Curfew, CurfewSpec},
    pool::{Pool, PoolSpec},
};

use crate::{
    scenes::{
        retries::{self, RETRY_MIN},
        week::{self, symptom},
    },
    story::*,
};

pub const DRILL: Drill = Drill {
    grants: &[
        Grant::within_namespace("lab.example", "curfews"),
        Grant::within_namespace("lab.example", "pools"),
    ],
    ..Drill::new(40, |lab| Box::pin(week::play(lab, DAYS, prepare)))
};

const DAYS: &[lab::Script] =
    week::days![monday, tuesday, wednesday, thursday, friday, saturday, sunday];

const WRONG: Rule = symptom("curfew-wrong");

fn prepare(lab: &Lab) {
    lab.set_timer("LAB_RETRY_MIN_MS", RETRY_MIN);
    lab.set_env("LAB_RETRY_MAX_MS", 5000);
    lab.gloss::<Curfew>(|write| Some(write.after.as_ref()?.status.as_ref()?.phase.clone()));
    lab.gloss::<Pool>(|write| {
        Some(trace::text::count(write.after.as_ref()?.spec.replicas.into(), "replicas"))
    });
}

async fn monday(lab: &Lab) -> Outcome {
    let [team, other] = evening(lab).await?;
    team.scale(team.size + 1).await?;
    team.comes_to(WRONG, 0).await?;
    team.turn(false).await?;
    team.comes_to(WRONG, team.size).await?;
    lab.delete::<Pool>(&other.pool).await?;
    lab.eventually(WRONG, async || other.says("PoolMissing").await).await?;
    week::rests(lab).await
}

async fn tuesday(lab: &Lab) -> Outcome {
    for (skip, team) in lab.shuffled(evening(lab).await?).iter().enumerate() {
        _ = lab.refuse_after(team.writes(), skip, INTERNAL_ERROR, "a write");
        team.turn(false).await?;
        team.comes_to(symptom("never-woke"), team.size).await?;
    }
    Ok(())
}

async fn wednesday(lab: &Lab) -> Outcome {
    let [team, _] = evening(lab).await?;
    lab.kill_probe().await?;
    lab.never_write::<Curfew>(symptom("false-alarm"), |write| {
        (write.after.as_ref()?.status.as_ref()?.phase == "PoolMissing").then(|| {
            format!("At {{at}} your probe said PoolMissing of {}, whose Pool existed.", write.name)
        })
    });
    let list = lab.hold_list::<Pool>();
    lab.start_probe().await?;
    list.hold_then_release().await?;
    week::calm(lab).await?;
    team.turn(false).await?;
    team.comes_to(WRONG, team.size).await
}

async fn thursday(lab: &Lab) -> Outcome {
    let [team, _] = evening(lab).await?;
    let (list, held) = (lab.hold_list::<Pool>(), lab.hold_watch::<Pool>());
    lab.short_pages::<Pool>(1);
    team.scale(team.size + 1).await?;
    lab.expire_watch::<Pool>(held).await?;
    list.hold_then_release().await?;
    team.comes_to(symptom("ran-all-night"), 0).await
}

async fn friday(lab: &Lab) -> Outcome {
    let [team, _] = evening(lab).await?;
    let scales = |body: &serde_json::Value| body.to_string().contains("replicas");
    let write =
        lab.gate_next(team.writes().and(move |it| it.body.iter().any(scales)), "a new size");
    let theirs = team.size + 20;
    lab.never_write::<Pool>(symptom("size-overwritten"), move |write| {
        let (before, after) =
            (write.before.as_ref()?.spec.replicas, write.after.as_ref()?.spec.replicas);
        (before == theirs && after != theirs)
            .then(|| format!("Your write at {{at}} took {} from {before} to {after}.", write.name))
    });
    team.turn(false).await?;
    write.fired().await?;
    team.scale(theirs).await?;
    write.release();
    team.comes_to(WRONG, theirs).await
}

async fn saturday(lab: &Lab) -> Outcome {
    const LONGEST: Duration = Duration::from_millis(200);
    lab.set_timer("LAB_RETRY_MAX_MS", LONGEST);
    lab.note(format!("sets LAB_RETRY_MAX_MS to {} for today", LONGEST.as_millis()));
    let [team, _] = evening(lab).await?;
    let outage = lab.refuse(requests_for::<Pool>().lists(), INTERNAL_ERROR, "lists of pools");
    lab.expire_watch::<Pool>(lab.hold_watch::<Pool>()).await?;
    lab.eventually_after(LONGEST * 10, symptom("stayed-away"), async || {
        let tries = outage.hits().len();
        done_or(tries > 10, format!("Your probe had tried to list the Pools only {tries} times"))
    })
    .await?;
    outage.release();
    lab.watching::<Pool>().await?;
    team.turn(false).await?;
    team.comes_to(WRONG, team.size).await
}

async fn sunday(lab: &Lab) -> Outcome {
    let [team, _] = evening(lab).await?;
    team.turn(false).await?;
    team.comes_to(WRONG, team.size).await?;
    let refuse = || lab.refuse(team.writes(), INTERNAL_ERROR, &format!("writes to {}", team.pool));

    let outage = refuse();
    team.turn(true).await?;
    outage.fired().await?;
    retries::pauses_grow(lab, &outage, symptom("retry-storm"), &format!("write {}", team.pool))
        .await?;
    team.turn(false).await?;
    lab.eventually_after(Duration::from_secs(5), WRONG, async || team.says("Awake").await).await?;
    week::calm(lab).await?;
    outage.release();

    let blip = refuse();
    team.turn(true).await?;
    lab.eventually(symptom("slow-to-retry"), async || {
        let tries = trace::text::count(blip.hits().len(), "attempts");
        done_or(
            blip.hits().len() >= 5,
            format!("Your probe had made only {tries} to empty {}", team.pool),
        )
    })
    .await?;
    blip.release();
    team.comes_to(WRONG, 0).await
}

/// A Curfew, its Pool, and that Pool's size by day.
struct Team<'a> {
    lab: &'a Lab,
    curfew: String,
    pool: String,
    size: u16,
}

/// Starts the probe on two Curfews, and sets both to night. The first Pool sorts first in a list.
async fn evening(lab: &Lab) -> Outcome<[Team<'_>; 2]> {
    let pools = week::names(lab, "p", 2);
    let teams = [0, 1].map(|at| {
        let size = lab.random_number(2..=9) as u16;
        Team { lab, curfew: lab.random_name("c"), pool: pools[at].clone(), size }
    });
    for Team { curfew, pool, size, .. } in &teams {
        lab.create(Pool::new(pool, PoolSpec { replicas: *size })).await?;
        lab.create(Curfew::new(curfew, CurfewSpec { pool: pool.clone(), night: false })).await?;
    }
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, WRONG, async || teams[0].says("Awake").await).await?;
    for team in &teams {
        team.turn(true).await?;
    }
    for team in &teams {
        team.comes_to(WRONG, 0).await?;
    }
    Ok(teams)
}

impl Team<'_> {
    fn writes(&self) -> proxy::Filter {
        requests_for::<Pool>().writes().named(&self.pool)
    }

    async fn turn(&self, night: bool) -> Outcome {
        let change = |curfew: &mut Curfew| curfew.spec.night = night;
        self.lab
            .edit_saying(&self.curfew, if night { "night" } else { "day" }, change)
            .await
            .map(drop)
    }

    async fn scale(&self, size: u16) -> Outcome {
        let change = |pool: &mut Pool| pool.spec.replicas = size;
        self.lab.edit_saying(&self.pool, &format!("{size} replicas"), change).await.map(drop)
    }

    async fn says(&self, phase: &str) -> Outcome<Progress> {
        let Some(curfew) = self.lab.get::<Curfew>(&self.curfew).await? else {
            return done_or(false, format!("{} had been deleted", self.curfew));
        };
        let (status, generation) = (curfew.status.unwrap_or_default(), curfew.metadata.generation);
        let observed = status.observed_generation;
        Ok(has_field(&self.curfew, "status.phase", status.phase, phase).and(has_field(
            &self.curfew,
            "status.observedGeneration",
            observed,
            generation,
        )))
    }

    /// Waits until the Pool has this size, the Curfew's phase agrees, and the probe is idle.
    async fn comes_to(&self, rule: Rule, size: u16) -> Outcome {
        let is_so = async || {
            let found = self.lab.get::<Pool>(&self.pool).await?.map(|pool| pool.spec.replicas);
            let says = self.says(if size == 0 { "Asleep" } else { "Awake" }).await?;
            Ok(has_field(&self.pool, "spec.replicas", found, size).and(says))
        };
        self.lab.eventually(rule, is_so).await?;
        week::calm(self.lab).await
    }
}
