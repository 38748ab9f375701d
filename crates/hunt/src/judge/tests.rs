use serde_json::json;
use trace::ObservedObject;

use super::*;
use crate::state::World;

/// `+a` makes the Pod with the UID `a`, and `-a` removes it. They all have one key.
fn picture(story: &str) -> Picture {
    let mut world = World::new("lab-1");
    for (event, word) in story.split_whitespace().enumerate() {
        let metadata = json!({ "name": "web-bcdfg", "generateName": "web-", "uid": word[1..], "resourceVersion": event.to_string() });
        let object = json!({ "kind": "Pod", "metadata": metadata });
        world.see(
            event,
            &ObservedObject { gone: word.starts_with('-'), object, ..ObservedObject::default() },
        );
    }
    Lens::default().view(&world)
}

/// What is found at once, and what when patience has run out. The reference makes one Pod.
fn verdicts(fault: Fault, story: &str) -> [Option<Code>; 2] {
    let norm = Norm { pictures: vec![picture(""), picture("+a")], ..Norm::default() };
    let plan = Plan { step: Some(0), fault };
    let judge = Judge { norm: &norm, phase: 1, spoiled: Some((&plan, 1)), control: None };
    let found = picture(story);
    [judge.excess(&found), judge.diagnose(&found, "step 0")].map(|it| it.map(|wrong| wrong.code))
}

fn create() -> Target {
    Target { effect: Some(Effect::Created), ..Target::default() }
}

#[test]
fn a_lost_reply_explains_a_surplus_that_is_removed_and_a_kill_does_not() {
    let lost = || Fault::LoseReply { write: create() };
    assert_eq!(verdicts(lost(), "+a +b -b"), [None, None]);
    assert_eq!(verdicts(lost(), "+a +b"), [None, Some(Code::ExtraCreate)]);
    assert_eq!(verdicts(lost(), "+a +b -b +c -c")[0], Some(Code::ExtraCreate));
    assert_eq!(verdicts(Fault::Kill { write: create() }, "+a +b -b")[0], Some(Code::ExtraCreate));
}

#[test]
fn an_old_list_explains_a_surplus_and_never_a_loss() {
    let travel = || Fault::TimeTravel { back_to: 0, terminating: false, list: Target::default() };
    assert_eq!(verdicts(travel(), "+a +b +c -c -a"), [None, None]);
    assert_eq!(verdicts(travel(), "+a -a +b"), [Some(Code::ExtraDelete), None]);
}

#[test]
fn what_is_missing_is_a_difference_only_in_the_end() {
    assert_eq!(verdicts(Fault::Restart {}, ""), [None, Some(Code::StateDiffers)]);
    assert_eq!(verdicts(Fault::Restart {}, "+a"), [None, None]);
}

#[test]
fn once_the_owner_is_deleted_the_plain_state_is_a_leak() {
    let norm = Norm { pictures: vec![picture(""), picture("+a")], ..Norm::default() };
    let plan = Plan { step: Some(0), fault: Fault::RivalDelete { write: create() } };
    let accepts = |ends_the_scenario, story| {
        let phases = vec![(picture(""), true), (picture("+a -a"), false)];
        let control = Control { phases, ends_the_scenario, drops_the_entry: false };
        let judge =
            Judge { norm: &norm, phase: 1, spoiled: Some((&plan, 1)), control: Some(&control) };
        judge.accepts(&picture(story))
    };
    assert_eq!([accepts(true, "+a"), accepts(false, "+a")], [None, Some(true)]);
    assert_eq!(accepts(true, ""), Some(false));
}
