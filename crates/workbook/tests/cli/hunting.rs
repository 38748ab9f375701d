//! Tests `workbook hunt` outside a course, on a controller that is a shell script. A hunt runs a
//! scenario (a kuttl test case) with no fault, derives plans that each inject a fault, and reports
//! a finding where a plan changes the result.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::test_env::{CommandOutput, TestEnv, WORKBOOK, kubectl, run, wait_for};

const ORDER: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: order\n";

/// A controller with a bug. For the ConfigMap `order` it creates a Secret, the receipt, and then
/// labels the order as done. A kill between the two writes leads to a second receipt.
/// It watches all namespaces, and ends when a request fails.
const CONTROLLER: &str = r#"
k get configmaps --all-namespaces --selector '!done' --field-selector metadata.name=order --watch --output name |
while read -r order; do
    [ -z "$(k get "$order" --output 'jsonpath={.metadata.labels.done}')" ] || continue
    echo '{"apiVersion":"v1","kind":"Secret","metadata":{"generateName":"receipt-"}}' | k create --validate=false -f - || kill $$
    k label "$order" done=yes || kill $$
done"#;

/// A folder with the controller, a scenario for it, and a copy of the `workbook` binary. The binary
/// in `target` would find the course around it.
pub fn env_with_controller() -> TestEnv {
    let env = TestEnv::new();
    let copied = Command::new("cp").arg(WORKBOOK).arg(env.path("workbook")).status();
    assert!(copied.unwrap().success());
    env.script("controller", &format!("k() {{ {} \"$@\"; }}\n{CONTROLLER}", kubectl()));
    write_scenario_file(&env, "00-order.yaml", ORDER);
    write_scenario_file(&env, "00-assert.yaml", &format!("{ORDER}  labels:\n    done: 'yes'\n"));
    write_scenario_file(&env, "hunt.toml", "kinds = ['kill']\nquiet = '500ms'\npatience = '20s'\n");
    env
}

pub fn write_scenario_file(env: &TestEnv, name: &str, text: &str) {
    host::files::write(&env.path("my case").join(name), text).unwrap();
}

pub fn shell(env: &TestEnv, line: &str) -> Command {
    let mut command = env.command("sh", &["-c", line]);
    command.current_dir(env.path(""));
    command
}

pub fn hunt(env: &TestEnv, options: &str) -> CommandOutput {
    run(&mut shell(env, &format!("./workbook hunt 'my case' {options}")))
}

#[test]
fn a_finding_is_saved_and_replayed_and_its_plan_passes_once_the_bug_is_fixed() {
    let env = env_with_controller();
    // The bug does not show in the first attempt to confirm it.
    let script = env.read("controller");
    let avoid_the_bug_once = r#"[ -z "$(k get secrets --output name)" ] || mkdir first || ! mkdir second || { k label "$order" done=yes; continue; }"#;
    env.script(
        "controller",
        &script.replace("    echo '{", &format!("    {avoid_the_bug_once}\n    echo '{{")),
    );
    let results = hunt(&env, "--probe ./controller --json --jobs 3").assert_exit(1, &[]).json();
    assert_eq!((&results["format"], &results["verdict"]), (&json!(1), &json!("fail")));
    assert_eq!(results["plans"], json!({ "derived": 2, "selected": 2, "run": 2, "fired": 2 }));
    let [finding] = &results["findings"].as_array().unwrap()[..] else { panic!("{results}") };
    assert_eq!(
        json!([finding["code"], finding["kind"], finding["chapter"]]),
        json!(["extra-create", "kill", 20])
    );
    let text = |field: &str| finding[field].as_str().unwrap();
    assert!(env.path("second").exists() && text("replay").contains(" --jobs 3 "));
    assert!(fs::read_to_string(text("page")).unwrap().contains("With no race"));
    run(&mut env.workbook(&["trace", text("trace")])).assert_exit(0, &["kills probe"]);
    let junit = env.read("hunts/my case/junit.xml");
    assert!(junit.contains(r#"tests="2" failures="1""#), "{junit}");

    run(&mut shell(&env, text("replay")))
        .assert_exit(1, &["Secret receipt-* was created twice", "1 plan, 1 run"]);
    env.script(
        "controller",
        &script
            .replace(r#""generateName":"receipt-""#, r#""name":"receipt""#)
            .replace("k create", "k apply"),
    );
    run(&mut shell(&env, text("replay"))).assert_exit(0, &["PASS", "1 fired"]);
    let saved = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(env.path("hunts/my case").join(name)).unwrap()).unwrap()
    };
    assert_eq!(saved("hunt.json"), results);
    assert_eq!(saved("replay/earlier/1/hunt.json")["verdict"], "fail");

    write_scenario_file(&env, "00-order.yaml", "kind: [");
    run(&mut shell(&env, text("replay"))).assert_exit(2, &["00-order.yaml"]);
    let after_an_error = saved("replay/hunt.json");
    assert_eq!([&after_an_error["verdict"], &after_an_error["ending"]], ["inconclusive", "error"]);
    env.assert_nothing_is_left();
}

#[test]
fn shards_share_the_plans_and_a_program_that_exits_is_started_again() {
    let env = env_with_controller();
    let shard = |k| {
        hunt(
            &env,
            &format!(
                "--probe ./controller --json --kinds lose-reply,restart --shard {k}/2 --out {k}"
            ),
        )
        .json()
    };
    let plans = |k: u8| host::files::entries(&env.path(&format!("{k}/plans"))).unwrap();
    let run = [1, 2].map(|k| shard(k)["plans"]["run"].as_u64().unwrap());
    let mut names =
        Vec::from_iter([1, 2].into_iter().flat_map(plans).map(|it| host::files::file_name(&it)));
    names.sort();
    names.dedup();
    assert_eq!((run[0] + run[1], names.len()), (3, 3));
    let traces = [1, 2]
        .into_iter()
        .flat_map(|k| host::files::entries(&env.path(&format!("{k}/traces"))).unwrap());
    assert!(
        traces
            .map(|it| fs::read_to_string(it).unwrap())
            .any(|it| it.contains(r#""event":"exited""#))
    );
}

#[test]
fn an_interrupt_keeps_what_was_found_and_leaves_nothing_running() {
    let env = env_with_controller();
    let mut command = shell(
        &env,
        "exec ./workbook hunt 'my case' --probe ./controller --kinds kill,refuse,lag --jobs 1",
    );
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let results = || fs::read_to_string(env.path("hunts/my case/hunt.json")).ok();
    wait_for("a finding", || results().filter(|it| it.contains("extra-create")));
    run(Command::new("kill").args(["-s", "INT", &child.id().to_string()])).assert_exit(0, &[]);
    let outcome = CommandOutput::from(child.wait_with_output().unwrap());
    assert!(
        !outcome
            .assert_exit(1, &["was interrupted", "extra-create", "--plan"])
            .stderr
            .contains("panicked")
    );
    env.assert_nothing_is_left();
}

#[test]
fn a_hunt_that_shows_nothing_does_not_pass() {
    let env = env_with_controller();
    hunt(&env, "--probe ./controller --budget 1s").assert_exit(3, &["0 run", "The budget ran out"]);
    env.script("crash", r#"printf '{"msg":"%0500d","error":"no such flag"}\n' 0; seq 20; exit 9"#);
    hunt(&env, "--probe ./crash").assert_exit(2, &["exited with status 9", "no such flag"]);
    let assert = "apiVersion: kuttl.dev/v1beta1\nkind: TestAssert\ntimeout: 1\n---\n";
    write_scenario_file(
        &env,
        "00-assert.yaml",
        &format!("{assert}{ORDER}  labels:\n    done: twice\n"),
    );
    // The assert is named even if the controller is still at work when its second is over.
    let annotate = format!("{} annotate --overwrite configmap order", kubectl());
    env.script("busy", &format!("for n in $(seq 999); do {annotate} n=$n; done"));
    for probe in ["./controller", "./busy"] {
        hunt(&env, &format!("--probe {probe}"))
            .assert_exit(2, &["fails with no fault", "00-assert.yaml", "metadata.labels"]);
    }
    write_scenario_file(&env, "00-assert.yaml", ORDER);
    let only_watches = host::shell_quote(format!("{} get pods --watch", kubectl()));
    hunt(&env, &format!("--probe {only_watches}")).assert_exit(2, &["changed nothing"]);
}

#[test]
fn a_command_gets_the_labs_kubeconfig_and_nothing_of_the_users() {
    let env = env_with_controller();
    let script = "cmp \"$MINE\" \"$KUBECONFIG\" && cmp \"$USUAL\" ~/.kube/config && kubectl get namespace $NAMESPACE && echo ${SECRET:-}/$GIVEN/$KUBECONFIG >&2; exit 1";
    let step =
        format!("apiVersion: kuttl.dev/v1beta1\nkind: TestStep\ncommands:\n- script: {script}\n");
    write_scenario_file(&env, "00-look.yaml", &step);
    write_scenario_file(
        &env,
        "hunt.toml",
        "quiet = '200ms'\nenv.GIVEN = '$PASSED'\nenv.MINE = '$KUBECONFIG'\nenv.USUAL = '$HOME/.kube/config'\n",
    );
    let mut command = shell(&env, "./workbook hunt 'my case' --probe ./controller");
    command.envs([("SECRET", "kept"), ("PASSED", "on"), ("KUBECONFIG", "/theirs")]);
    let outcome = run(&mut command);
    assert!(!outcome.assert_exit(2, &["and said: /on/", "/kubeconfig"]).stderr.contains("/theirs"));
}

#[test]
fn a_mistake_on_the_command_line_is_named_before_anything_starts() {
    let env = env_with_controller();
    fs::write(env.path("plan.toml"), "format = 1\nstep = 7\nkind = 'restart'\n").unwrap();
    for (options, expected) in [
        ("", "--probe"),
        ("--probe x --kinds lagg", "lose-reply"),
        ("--probe x --budget soon", "10m"),
        ("--probe x --shard 3/2", "2/4"),
        ("--probe x --plan plan.toml", "step 7"),
        ("--solution", "only an exercise"),
    ] {
        assert!(!hunt(&env, options).assert_exit(2, &[expected]).stderr.contains("Starting"));
    }
    run(&mut shell(&env, "./workbook hunt 9")).assert_exit(2, &["no folder 9", "workbook init"]);
    run(&mut env.workbook(&["hunt", "1"])).assert_exit(2, &["no scenario", "9, 10"]);
}

#[test]
fn a_command_may_exceed_its_timeout_once_a_fault_has_fired() {
    let env = env_with_controller();
    let note_restart = r#"mkdir "started-$NAMESPACE" || touch "my case/restarted-$NAMESPACE""#;
    env.script("controller", &format!("{note_restart}\n{}", env.read("controller")));
    let slow = "script: '[ ! -e restarted-$NAMESPACE ] || { sleep 2; touch waited; }', timeout: 1";
    let step = format!("apiVersion: kuttl.dev/v1beta1\nkind: TestStep\ncommands: [{{{slow}}}]\n");
    write_scenario_file(&env, "01-wait.yaml", &step);
    hunt(&env, "--probe ./controller --kinds restart").assert_exit(0, &["PASS", "2 fired"]);
    assert!(env.path("my case/waited").exists());
}
