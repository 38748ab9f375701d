//! Generates what a user does to the cluster, from the list of things that a controller's contract
//! allows, and makes smaller versions of a generated case that has failed.
//!
//! An *owner* is an object that the controller reconciles. Every seed uses each creation, each edit
//! and each shape of name. The seed decides their order, and which of them come together.

use std::rc::Rc;

use fastrand::Rng;
use lab::Script;

use super::{
    locator::Operation,
    scenario::{Name, OwnerStep, Scenario, Writes},
    view::OwnerView,
};

/// The names of a second owner beside one whose name is the key. Each has that name as a prefix.
const SECOND_NAMES: [Name; 3] = [Name::Suffixed("2"), Name::Suffixed("-1.a-copy"), Name::Longest];

/// One thing that a user may do to an owner, or to the objects around it.
#[derive(Clone)]
pub struct Edit {
    title: String,
    steps: Vec<Writes>,
    needs_a_pair: bool,
    repeats_after_a_change: bool,
}

impl Edit {
    /// `title` is a clause, such as "its source is deleted". `step` must allow for any earlier edit.
    pub fn new(
        title: impl Into<String>,
        step: impl Fn(&OwnerView) -> Vec<Operation> + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            steps: vec![Rc::new(step)],
            needs_a_pair: false,
            repeats_after_a_change: false,
        }
    }

    /// Adds a step, to be taken once the controller has caught up with the one before.
    pub fn then(mut self, step: impl Fn(&OwnerView) -> Vec<Operation> + 'static) -> Self {
        self.steps.push(Rc::new(step));
        self
    }

    /// Marks an edit that uses [`OwnerView::neighbour`], and so belongs in a case with two owners.
    pub fn for_a_pair(self) -> Self {
        Self { needs_a_pair: true, ..self }
    }

    /// Makes the edit once more, just after the ordinary change. A controller creates a child and
    /// updates it by different code, so the child may be different afterwards.
    pub fn also_after_a_change(self) -> Self {
        Self { repeats_after_a_change: true, ..self }
    }
}

pub struct Generator {
    /// The ways to create an owner. The first is the ordinary one.
    pub creations: Vec<Edit>,
    /// The first is an ordinary change of what the owner asks for. Every shape of name gets it.
    pub edits: Vec<Edit>,
    /// The ways to delete an owner, if the contract covers that.
    pub deletions: Vec<Edit>,
    /// Prepares a new lab, before the controller starts there.
    pub set_up: Script,
}

#[derive(Clone)]
struct Action {
    owner: Name,
    edit: Edit,
}

/// A generated series of edits. Each owner's first edit creates it.
#[derive(Clone)]
pub(super) struct Case(Vec<Action>);

impl Generator {
    pub fn new(creations: Vec<Edit>, edits: Vec<Edit>) -> Self {
        Self { creations, edits, deletions: Vec::new(), set_up: |_| Box::pin(async { Ok(()) }) }
    }

    pub(super) fn cases(&self, random: &mut Rng) -> Vec<Case> {
        let action = |owner, edit: &Edit| Action { owner, edit: edit.clone() };
        let ordinary = &self.creations[0];
        // The shorter name comes second, so that its first reconcile meets the other's objects.
        let pairs = SECOND_NAMES.map(|it| {
            vec![action(it, ordinary), action(Name::Key, ordinary), action(it, &self.edits[0])]
        });
        let singles = self.creations[1..].iter().map(|it| vec![action(Name::Key, it)]);
        let mut cases = Vec::from_iter(pairs.into_iter().chain(singles));
        let owners = cases.iter().enumerate().flat_map(|(index, creations)| {
            creations.iter().map(move |creation| (index, creation.owner))
        });
        let (mut owners, mut edits) = (Vec::from_iter(owners), self.edits[1..].to_vec());
        random.shuffle(&mut owners);
        random.shuffle(&mut edits);
        let repeated = self.edits.iter().filter(|edit| edit.repeats_after_a_change);
        for ((case, owner), edit) in cases.iter_mut().zip(SECOND_NAMES).zip(repeated) {
            case.push(action(owner, edit));
        }
        let mut owners = owners.into_iter().cycle();
        for edit in edits {
            let suits = |(index, _): &(usize, _)| !edit.needs_a_pair || *index < SECOND_NAMES.len();
            let (index, owner) = owners.find(suits).expect("there are pairs");
            cases[index].push(Action { owner, edit });
        }
        for (case, deletion) in cases.iter_mut().zip(self.deletions.iter().cycle()) {
            case.push(action(Name::Key, deletion));
        }
        cases.into_iter().map(Case).collect()
    }

    /// The ordinary creation of one owner.
    pub(super) fn plainest_case(&self) -> Case {
        Case(vec![Action { owner: Name::Key, edit: self.creations[0].clone() }])
    }

    /// A random case of one creation and one edit, which is quick to repeat with faults.
    pub(super) fn short_case(&self, random: &mut Rng) -> Case {
        let edits = Vec::from_iter(self.edits.iter().chain(&self.deletions));
        let edits = [
            &self.creations[random.usize(..self.creations.len())],
            edits[random.usize(..edits.len())],
        ];
        Case(edits.map(|it| Action { owner: Name::Key, edit: it.clone() }).into())
    }
}

impl Case {
    pub fn scenario(&self) -> Scenario {
        let steps = self.0.iter().flat_map(|Action { owner, edit }| {
            let title = &edit.title;
            edit.steps.iter().map(|it| OwnerStep {
                owner: *owner,
                title: title.clone(),
                writes: it.clone(),
            })
        });
        let titles = Vec::from_iter(self.0.iter().map(|action| action.edit.title.as_str()));
        let (title, steps) = (titles.join(", then "), steps.collect());
        Scenario { title, steps, races: &[], has_long_outage: false }
    }

    pub fn edit_count(&self) -> usize {
        self.0.len()
    }

    /// Every case that results from leaving out edits or a whole owner, or from giving a lone owner
    /// the plain name, and that keeps all edits but one, or at most one besides the creations. Smallest
    /// first.
    pub fn smaller_cases(&self) -> Vec<Self> {
        let all = self.0.len();
        let is_creation =
            |index: usize| self.0[..index].iter().all(|it| it.owner != self.0[index].owner);
        let mut smaller = Vec::new();
        // Each bit of `kept` says whether an edit stays.
        for kept in 1..1_u32 << all {
            let indexes = Vec::from_iter((0..all).filter(|index| kept >> index & 1 == 1));
            let is_created = |index: &usize| {
                indexes
                    .iter()
                    .any(|it| self.0[*it].owner == self.0[*index].owner && is_creation(*it))
            };
            let edits = indexes.iter().filter(|index| !is_creation(**index)).count();
            if !indexes.iter().all(is_created) || (edits > 1 && indexes.len() + 1 < all) {
                continue;
            }
            let case = Self(indexes.iter().map(|index| self.0[*index].clone()).collect());
            smaller.extend(case.with_plain_name());
            smaller.extend((indexes.len() < all).then_some(case));
        }
        smaller.sort_by_key(|case| (case.0.len(), case.scenario().owners().len()));
        smaller
    }

    fn with_plain_name(&self) -> Option<Self> {
        let rename = |it: &Action| Action { owner: Name::Key, edit: it.edit.clone() };
        matches!(self.scenario().owners()[..], [only] if only != Name::Key)
            .then(|| Self(self.0.iter().map(rename).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(title: &str) -> Edit {
        Edit::new(title, |_| Vec::new())
    }

    fn titles(case: &Case) -> String {
        let title = |it: &Action| format!("{}:{}", it.owner.for_key("k").len(), it.edit.title);
        Vec::from_iter(case.0.iter().map(title)).join(" ")
    }

    #[test]
    fn every_seed_has_every_edge_and_the_seed_decides_their_order() {
        let edits = vec![edit("a"), edit("b"), edit("c"), edit("shared").for_a_pair()];
        let generator = Generator::new(vec![edit("new"), edit("empty"), edit("big")], edits);
        let cases = |seed| generator.cases(&mut Rng::with_seed(seed));
        let describe = |seed| Vec::from_iter(cases(seed).iter().map(titles));
        for seed in 0..50 {
            let all = describe(seed).join(" ") + " ";
            for once in ["63:a ", ":b ", ":c ", ":shared ", "1:empty ", "1:big ", "63:new "] {
                assert_eq!(all.matches(once).count(), 1, "{once} in {all}");
            }
            let sharing = cases(seed).into_iter().find(|it| titles(it).contains("shared"));
            assert_eq!(sharing.unwrap().scenario().owners().len(), 2);
        }
        assert_eq!(describe(1), describe(1));
        assert_ne!(describe(1), describe(2));
    }

    #[test]
    fn a_marked_edit_follows_the_ordinary_change_on_every_seed() {
        let edits = vec![edit("a"), edit("b"), edit("lost").also_after_a_change()];
        let generator = Generator::new(vec![edit("new")], edits);
        for seed in 0..50 {
            let first = titles(&generator.cases(&mut Rng::with_seed(seed))[0]);
            assert!(first.starts_with("2:new 1:new 2:a 2:lost"), "{first}");
        }
    }

    #[test]
    fn a_smaller_case_never_edits_an_owner_that_it_has_not_created() {
        let action = |owner, title| Action { owner, edit: edit(title) };
        let case = Case(vec![
            action(Name::Longest, "new"),
            action(Name::Key, "new"),
            action(Name::Longest, "a"),
        ]);
        let mut smaller = Vec::from_iter(case.smaller_cases().iter().map(titles));
        smaller.dedup();
        assert_eq!(
            smaller,
            ["1:new", "63:new", "1:new", "1:new 1:a", "63:new 63:a", "63:new 1:new"]
        );
    }
}
