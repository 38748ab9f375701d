//! Plays schedules, several at once.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use proxy::{Action, FaultRule, Filter};
use trace::{EventId, EventKind, Request};

use super::{
    Chore, Deed, Key, Part, Stage, Sweep, laws,
    schedules::{Schedule, Upset},
    world::World,
};
use crate::story::*;

const WORKED_FOR_THE_GONE: Rule = Rule::new(
    "worked-for-the-gone",
    "Your watch had been sent that deletion long before. Where did your probe still have the owner?",
);
const MOST_LAG: Duration = Duration::from_secs(30);
const UNDONE: Rule = Rule::new(
    "undone",
    "It had been right, and the drill had not touched it since. Which of your writes spoilt it, and for which object was that meant?",
);

/// The most schedules that run at once.
pub const LANES: u32 = 6;
/// Refusals last for this long, and then until the passes that echoes cause are over, so that none
/// of those stands in for a retry.
const SPELL: Duration = Duration::from_millis(250);
/// More attempts than this are not all caused by echoes.
const ECHOES: usize = 3;
/// A key has come to rest when it has caused no request for so long.
const REST: Duration = Duration::from_millis(60);

pub struct Player<'a> {
    lab: &'a Lab,
    sweep: &'a Sweep,
    world: RefCell<World>,
    read: Cell<EventId>,
    keys: Rc<RefCell<Vec<String>>>,
}

/// A schedule whose objects are ready for its last stage.
struct Play<'a> {
    key: String,
    schedule: &'a Schedule,
}

impl<'a> Player<'a> {
    pub fn new(lab: &'a Lab, sweep: &'a Sweep) -> Self {
        let (world, read) = (World::new(lab.namespace()).into(), lab.next_event_id().into());
        Self { lab, sweep, world, read, keys: Rc::default() }
    }

    pub async fn sweep(&self, lanes: usize) -> Outcome {
        laws::enact(self.lab, self.sweep.laws, &self.keys);
        let clean = self.sweep.chores.iter().map(async |&chore| {
            let sent = self.play(&Schedule { chore, upset: Upset::None }).await?;
            Outcome::Ok(Schedule::derive(self.sweep, chore, &sent))
        });
        let derived = try_join_all(clean).await?.into_iter().flatten();
        let (lost, others): (Vec<_>, Vec<_>) =
            derived.partition(|it| matches!(it.upset, Upset::Lose(_)));
        let play = async |schedule| self.play(schedule).await.map(drop);
        stream::iter(&others).map(Ok).try_for_each_concurrent(lanes, play).await?;
        if !lost.is_empty() {
            self.lose_replies(&lost).await?;
        }
        self.lab.wait_until_idle().await;
        let all_right =
            || self.keys.borrow().iter().try_for_each(|key| self.look(key, self.sweep.contract));
        self.lab.eventually_after(self.timer(), UNDONE, async || Ok(all_right())).await
    }

    pub async fn tell(&self, chore: Chore) -> Outcome {
        laws::enact(self.lab, self.sweep.laws, &self.keys);
        let schedule = &Schedule { chore, upset: Upset::None };
        let play = Play { key: self.lab.random_name(&self.sweep.owner.initial()), schedule };
        self.keys.borrow_mut().push(play.key.clone());
        for stage in chore.stages {
            self.act(&play.key, *stage).await?;
            self.comes_right(&play, false, &|| false).await?;
            self.lab.wait_until_idle().await;
        }
        Ok(())
    }

    /// Returns what the probe sent for the last stage.
    async fn play(&self, schedule: &Schedule) -> Outcome<Vec<Request>> {
        let play = self.prepare(schedule).await?;
        let (began, gate) = (self.lab.next_event_id(), self.gate(&play));
        self.begin(&play).await?;
        let has_fired = || gate.iter().any(|gate| !gate.hits().is_empty());
        self.comes_right(&play, false, &has_fired).await?;
        let fired = has_fired();
        let mut refusal = None;
        match &schedule.upset {
            Upset::Refuse(step) if fired => {
                let refuse = FaultRule::new(Action::Fail(step.refusal()), step.requests(&play.key));
                refusal = Some(
                    self.lab
                        .inject(refuse)
                        .with_release_note(format!("stops refusing for {}", play.key)),
                );
            }
            Upset::Race(_, race) if fired => {
                self.act(&play.key, race.stage).await?;
                // A second pass that should not begin yet gets its chance to.
                self.lab.let_time_pass(REST).await?;
            }
            _ => {}
        }
        self.forward(gate.into_iter().collect()).await?;
        if let Some(refusal) = refusal {
            self.lab.let_time_pass(SPELL).await?;
            self.rest(began, &play.key, self.lab.hold_time() / 4, &|| {
                refusal.hits().len() > ECHOES
            })
            .await?;
            refusal.release();
        }
        self.comes_right(&play, fired, &|| false).await?;
        Ok(self.sent(began, &play.key).into_iter().map(|(_, request)| request).collect())
    }

    /// One hold of the watches serves all of these schedules.
    async fn lose_replies(&self, schedules: &[Schedule]) -> Outcome {
        let prepared = stream::iter(schedules).map(|it| self.prepare(it)).buffered(LANES as usize);
        let plays: Vec<Play> = prepared.try_collect().await?;
        let gates: Vec<InjectedFault> = plays.iter().filter_map(|play| self.gate(play)).collect();
        for play in &plays {
            self.begin(play).await?;
        }
        // A probe with few workers is parked in some of them, and meets the others' faults later.
        let is_parked = |(play, gate): (&Play, &InjectedFault)| {
            !gate.hits().is_empty() || self.look(&play.key, self.sweep.contract).is_ok()
        };
        chances::wait_for(self.lab, || plays.iter().zip(&gates).all(is_parked)).await?;
        self.lab.note("holds every watch");
        let held = self.lab.inject(FaultRule::new(Action::HoldWatch, Filter::all()));
        let lose = |play: &Play| {
            let requests = play.schedule.step()?.requests(&play.key);
            Some(self.lab.inject(FaultRule::new(Action::LoseReply, requests).nth(1)))
        };
        let losses: Vec<InjectedFault> = plays.iter().filter_map(lose).collect();
        self.forward(gates).await?;
        self.lab.let_time_pass(self.sweep.retry.unwrap_or_default() + SPELL).await?;
        held.with_release_note("releases the watches").release();
        for (play, loss) in plays.iter().zip(losses) {
            self.comes_right(play, !loss.hits().is_empty(), &|| false).await?;
            loss.release_quietly();
        }
        Ok(())
    }

    pub async fn see_an_owner_go(&self, children: &[Part]) -> Outcome {
        let (lab, owner) = (self.lab, self.sweep.owner);
        let schedule = &Schedule { chore: self.sweep.chores[0], upset: Upset::None };
        let play = Play { key: lab.random_name(&owner.initial()), schedule };
        self.begin(&play).await?;
        self.comes_right(&play, false, &|| false).await?;
        let (key, deleted) = (play.key.clone(), lab.next_event_id());
        self.carry_out(vec![owner.delete(&key)]).await?;
        let is_told = |what: &EventKind| matches!(what, EventKind::Delivered { kind, name, .. } if kind == "DELETED" && *name == key);
        chances::wait_for(lab, || lab.find(deleted, is_told).is_some()).await?;
        // Until then a pass that had begun may finish, and the collector removes what it makes.
        lab.wait_hold_time().await?;
        lab.ensure_no_stall_since(deleted)?;
        if self.look(&key, |it| it.get(owner).is_some()) {
            return Ok(());
        }
        let left = self.look(&key, |it| {
            let names = |part: &Part| {
                Vec::from_iter(
                    it.all(*part)
                        .into_iter()
                        .map(lab::name_of)
                        .filter(|name| name.ends_with(part.suffix))
                        .map(|name| part.delete(name)),
                )
            };
            children.iter().flat_map(names).collect()
        });
        let resources: Vec<&str> = children.iter().map(|part| part.plural).collect();
        lab.enforce(Invariant::on_writes(WORKED_FOR_THE_GONE, move |write| {
            let is_a_child = resources.contains(&&*write.resource)
                && super::world::belongs_to(write.after.as_ref()?, &key);
            (is_a_child && write.effect == Effect::Created).then(|| {
                format!(
                    "At {{at}} your probe created {}, for {key}, which had been deleted.",
                    write.name
                )
            })
        }));
        self.carry_out(left).await?;
        lab.wait_hold_time().await
    }

    async fn prepare<'s>(&self, schedule: &'s Schedule) -> Outcome<Play<'s>> {
        let play = Play { key: self.lab.random_name(&self.sweep.owner.initial()), schedule };
        self.keys.borrow_mut().push(play.key.clone());
        let began = self.lab.schedule(&play.key, schedule.to_string());
        let Some((_, earlier @ [_, ..])) = schedule.chore.stages.split_last() else {
            return Ok(play);
        };
        for stage in earlier {
            self.act(&play.key, *stage).await?;
            self.comes_right(&play, false, &|| false).await?;
        }
        // Or the fault might be spent on the echo of an earlier stage.
        self.rest(began, &play.key, REST, &|| false).await?;
        Ok(play)
    }

    /// Waits for a while for `key` to have had no request under way for `quiet`. Never judge by it.
    async fn rest(
        &self,
        since: EventId,
        key: &str,
        quiet: Duration,
        is_enough: &dyn Fn() -> bool,
    ) -> Outcome {
        let is_over = |(request, _): &(EventId, Request)| {
            self.lab.reply_to(*request).is_some_and(|(reply, _)| self.lab.since(reply) > quiet)
        };
        for _ in 0..20 {
            if is_enough() || self.sent(since, key).last().is_none_or(is_over) {
                break;
            }
            self.lab.let_time_pass(REST / 2).await?;
        }
        Ok(())
    }

    fn gate(&self, play: &Play) -> Option<InjectedFault<'a>> {
        let step = play.schedule.step()?;
        let gate = self
            .lab
            .inject(FaultRule::new(Action::HoldRequest, step.requests(&play.key)).nth(step.nth));
        Some(gate.with_release_note(format!("forwards what it parked for {}", play.key)))
    }

    async fn forward(&self, gates: Vec<InjectedFault<'_>>) -> Outcome {
        let mut writes = Vec::new();
        for gate in gates {
            let parked = gate.hits();
            _ = if parked.is_empty() { gate.release_quietly() } else { gate.release() };
            writes.extend(parked.into_iter().filter(|id| self.lab.request(*id).verb.writes()));
        }
        for write in writes {
            self.lab.wait_for_reply(write).await?;
        }
        Ok(())
    }

    async fn begin(&self, play: &Play<'_>) -> Outcome {
        let work = play.schedule.chore.stages.last().expect("a chore has a stage");
        self.act(&play.key, *work).await
    }

    async fn act(&self, key: &str, stage: Stage) -> Outcome {
        self.carry_out(self.look(key, stage)).await
    }

    /// Returns once the world shows them, so that no check is content with what was there before.
    async fn carry_out(&self, deeds: Vec<Deed>) -> Outcome {
        let mut echoes = Vec::new();
        for deed in deeds {
            echoes.extend(deed.carry_out(self.lab).await?);
        }
        let is_shown = || {
            self.catch_up();
            echoes.iter().all(|echo| self.world.borrow().shows(echo))
        };
        // Nothing is judged by this wait, and a probe that spins can put the watch seconds behind.
        let began = Instant::now();
        while !is_shown() {
            if began.elapsed() > MOST_LAG {
                return Err(Stop::Stalled("the lab's own watch fell behind"));
            }
            self.lab.wait_for_aftermath(async || Ok(is_shown())).await?;
        }
        Ok(())
    }

    /// Waits until the contract is met, or until `is_enough`.
    async fn comes_right(
        &self,
        play: &Play<'_>,
        fired: bool,
        is_enough: &dyn Fn() -> bool,
    ) -> Outcome {
        let case =
            if fired { play.schedule.to_string() } else { play.schedule.chore.title.to_owned() };
        let check = async || {
            let progress =
                if is_enough() { Ok(()) } else { self.look(&play.key, self.sweep.contract) };
            Ok(progress.map_err(|it| format!("For {}, {case}. {}", play.key, it.message).into()))
        };
        self.lab.eventually_after(self.timer(), play.schedule.rule(fired), check).await
    }

    /// A probe with one worker may serve every other lane first, and wait out a retry in each.
    fn timer(&self) -> Duration {
        (self.sweep.retry.unwrap_or_default() + self.lab.hold_time() / 3) * LANES
    }

    fn sent(&self, since: EventId, key: &str) -> Vec<(EventId, Request)> {
        let key = key.to_owned();
        self.lab.requests(since, &Filter::all().and(move |request| request.mentions(&key)))
    }

    fn look<T>(&self, key: &str, look: impl FnOnce(&Key) -> T) -> T {
        self.catch_up();
        look(&self.world.borrow().key(key))
    }

    fn catch_up(&self) {
        let mut world = self.world.borrow_mut();
        self.read.set(self.lab.follow(self.read.get(), |what| {
            if let EventKind::Observed(seen) = what {
                world.add(&seen.cluster, &seen.resource, seen.object.clone().into(), seen.gone);
            }
        }));
    }
}
