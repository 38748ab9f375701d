use explore::ClusterState;
use serde_json::json;
use trace::ObservedObject;

use super::*;

/// `+a` creates the Pod with the UID `a`, and `-a` removes it. All the Pods have one key.
fn snapshot(history: &str) -> Snapshot {
    let mut state = ClusterState::new("lab-1");
    for (event, word) in history.split_whitespace().enumerate() {
        let metadata = json!({ "name": "web-bcdfg", "generateName": "web-", "uid": word[1..], "resourceVersion": event.to_string() });
        let object = json!({ "kind": "Pod", "metadata": metadata });
        state.observe(
            event,
            ObservedObject { gone: word.starts_with('-'), object, ..ObservedObject::default() },
        );
    }
    Mask::default().snapshot(&state)
}

/// With no fault, the one step creates one Pod.
fn baseline() -> Baseline {
    Baseline { snapshots: vec![snapshot(""), snapshot("+a")], ..Baseline::default() }
}

fn oracle<'a>(
    baseline: &'a Baseline,
    faults: &[Tolerance],
    control: Option<&'a ControlBaseline>,
) -> Oracle<'a> {
    let fired = faults.iter().map(|&tolerance| FiredFault { phase: 1, tolerance }).collect();
    Oracle { baseline, phase: 1, fired, control }
}

fn control(history: &str, ends_the_scenario: bool) -> ControlBaseline {
    let phase = |history, asserts_hold| ControlPhase { snapshot: snapshot(history), asserts_hold };
    let phases = vec![phase("", true), phase(history, false)];
    ControlBaseline { phases, ends_the_scenario, drops_the_entry: false }
}

/// What is found at once, and what is found when the run's time is up.
fn codes(faults: &[Tolerance], history: &str) -> [Option<Code>; 2] {
    let (baseline, found) = (baseline(), snapshot(history));
    let oracle = oracle(&baseline, faults, None);
    [oracle.extra_write(&found), oracle.diagnose(&found, "step 0")].map(|it| it.map(|it| it.code()))
}

#[test]
fn a_lost_reply_explains_a_surplus_that_is_removed_and_a_kill_does_not() {
    let lost = Tolerance::OneGeneratedName;
    assert_eq!(codes(&[lost], "+a +b -b"), [None, None]);
    assert_eq!(codes(&[lost], "+a +b"), [None, Some(Code::ExtraCreate)]);
    assert_eq!(codes(&[lost], "+a +b -b +c -c")[0], Some(Code::ExtraCreate));
    assert_eq!(codes(&[lost, lost], "+a +b -b +c -c"), [None, None]);
    assert_eq!(codes(&[Tolerance::None], "+a +b -b")[0], Some(Code::ExtraCreate));
}

#[test]
fn an_old_list_explains_a_surplus_and_never_a_loss() {
    assert_eq!(codes(&[Tolerance::HiddenObjects], "+a +b +c -c -a"), [None, None]);
    assert_eq!(codes(&[Tolerance::HiddenObjects], "+a -a +b"), [Some(Code::ExtraDelete), None]);
}

#[test]
fn what_is_missing_is_a_difference_only_in_the_end() {
    assert_eq!(codes(&[Tolerance::None], ""), [None, Some(Code::StateDiffers)]);
    assert_eq!(codes(&[Tolerance::None], "+a"), [None, None]);
}

#[test]
fn once_the_owner_is_deleted_the_fault_free_state_is_a_leak() {
    let judge = |ends_the_scenario, history| {
        let control = control("+a -a", ends_the_scenario);
        oracle(&baseline(), &[Tolerance::RepeatedStep], Some(&control)).judge(&snapshot(history))
    };
    assert_eq!(judge(true, "+a"), Acceptance::Rejected);
    assert_eq!(judge(false, "+a"), Acceptance::IfAssertsHold);
    assert_eq!(judge(true, ""), Acceptance::Accepted);
}

#[test]
fn a_control_run_explains_only_what_it_shows_too() {
    let explains = |control: &ControlBaseline, code, history| {
        let violation = Violation::new(code, "", String::new());
        oracle(&baseline(), &[Tolerance::None], Some(control))
            .control_explains(&violation, &snapshot(history))
    };
    let two_pods = control("+a +b", false);
    assert!(explains(&two_pods, Code::StateDiffers, "+a +b"));
    assert!(!explains(&two_pods, Code::StateDiffers, ""));
    assert!(explains(&two_pods, Code::ExtraCreate, "+a +b"));
    assert!(!explains(&two_pods, Code::ExtraCreate, "+a +b +c"));
    assert!(!explains(&two_pods, Code::EntryLost, "+a"));
    assert!(explains(
        &ControlBaseline { drops_the_entry: true, ..two_pods },
        Code::EntryLost,
        "+a"
    ));
}
