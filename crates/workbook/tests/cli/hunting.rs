//! `hunt`, in a folder with no course, on a controller that is a shell script.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::desk::{Desk, Ran, kubectl, run, wait_for};

const ORDER: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: order\n";

/// It makes a receipt and then marks the order, so a kill between the two makes a second receipt.
/// It watches all namespaces, and ends when a request fails.
const CLERK: &str = r#"
k get configmaps --all-namespaces --selector '!done' --field-selector metadata.name=order --watch --output name |
while read -r order; do
    [ -z "$(k get "$order" --output 'jsonpath={.metadata.labels.done}')" ] || continue
    echo '{"apiVersion":"v1","kind":"Secret","metadata":{"generateName":"receipt-"}}' | k create --validate=false -f - || kill $$
    k label "$order" done=yes || kill $$
done"#;

/// The workbook is a copy, since from `target` it would find the course.
pub fn office() -> Desk {
    let desk = Desk::new();
    let copied =
        Command::new("cp").arg(env!("CARGO_BIN_EXE_workbook")).arg(desk.path("workbook")).status();
    assert!(copied.unwrap().success());
    desk.script("clerk", &format!("k() {{ {} \"$@\"; }}\n{CLERK}", kubectl()));
    write(&desk, "00-order.yaml", ORDER);
    write(&desk, "00-assert.yaml", &format!("{ORDER}  labels:\n    done: 'yes'\n"));
    write(&desk, "hunt.toml", "kinds = ['kill']\nquiet = '500ms'\npatience = '20s'\n");
    desk
}

pub fn write(desk: &Desk, name: &str, text: &str) {
    host::files::write(&desk.path("my case").join(name), text).unwrap();
}

pub fn shell(desk: &Desk, line: &str) -> Command {
    let mut command = desk.command("sh", &["-c", line]);
    command.current_dir(desk.path(""));
    command
}

pub fn hunt(desk: &Desk, options: &str) -> Ran {
    run(&mut shell(desk, &format!("./workbook hunt 'my case' {options}")))
}

#[test]
fn a_finding_is_saved_and_replayed_and_its_plan_passes_once_the_bug_is_mended() {
    let desk = office();
    // The bug does not show in the first attempt to confirm it.
    let clerk = fs::read_to_string(desk.path("clerk")).unwrap();
    let careful = r#"[ -z "$(k get secrets --output name)" ] || mkdir first || ! mkdir second || { k label "$order" done=yes; continue; }"#;
    desk.script("clerk", &clerk.replace("    echo '{", &format!("    {careful}\n    echo '{{")));
    let results = hunt(&desk, "--probe ./clerk --json --jobs 3").ends(1, &[]).json();
    assert_eq!((&results["format"], &results["verdict"]), (&json!(1), &json!("fail")));
    assert_eq!(results["plans"], json!({ "derived": 2, "selected": 2, "run": 2, "fired": 2 }));
    let [finding] = &results["findings"].as_array().unwrap()[..] else { panic!("{results}") };
    assert_eq!(
        json!([finding["code"], finding["kind"], finding["chapter"]]),
        json!(["extra-create", "kill", 20])
    );
    let text = |field: &str| finding[field].as_str().unwrap();
    assert!(desk.path("second").exists() && text("replay").contains(" --jobs 3 "));
    assert!(fs::read_to_string(text("page")).unwrap().contains("With no race"));
    run(&mut desk.workbook(&["trace", text("trace")])).ends(0, &["kills probe"]);
    let junit = fs::read_to_string(desk.path("hunts/my case/junit.xml")).unwrap();
    assert!(junit.contains(r#"tests="2" failures="1""#), "{junit}");

    run(&mut shell(&desk, text("replay")))
        .ends(1, &["Secret receipt-* was created twice", "1 plan, 1 run"]);
    desk.script(
        "clerk",
        &clerk
            .replace(r#""generateName":"receipt-""#, r#""name":"receipt""#)
            .replace("k create", "k apply"),
    );
    run(&mut shell(&desk, text("replay"))).ends(0, &["PASS", "1 fired"]);
    let saved = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(desk.path("hunts/my case").join(name)).unwrap()).unwrap()
    };
    assert_eq!(saved("hunt.json"), results);
    assert_eq!(saved("replay/earlier/1/hunt.json")["verdict"], "fail");

    write(&desk, "00-order.yaml", "kind: [");
    run(&mut shell(&desk, text("replay"))).ends(2, &["00-order.yaml"]);
    let after_an_error = saved("replay/hunt.json");
    assert_eq!([&after_an_error["verdict"], &after_an_error["ending"]], ["inconclusive", "error"]);
    desk.assert_nothing_is_left();
}

#[test]
fn shards_share_the_plans_and_a_program_that_exits_is_started_again() {
    let desk = office();
    let shard = |k| {
        hunt(
            &desk,
            &format!("--probe ./clerk --json --kinds lose-reply,restart --shard {k}/2 --out {k}"),
        )
        .json()
    };
    let plans = |k: u8| host::files::entries(&desk.path(&format!("{k}/plans"))).unwrap_or_default();
    let run = [1, 2].map(|k| shard(k)["plans"]["run"].as_u64().unwrap());
    let mut names =
        Vec::from_iter([1, 2].into_iter().flat_map(plans).map(|it| host::files::file_name(&it)));
    names.sort();
    names.dedup();
    assert_eq!((run[0] + run[1], names.len()), (3, 3));
    let traces = [1, 2]
        .into_iter()
        .flat_map(|k| host::files::entries(&desk.path(&format!("{k}/traces"))).unwrap());
    assert!(
        traces
            .map(|it| fs::read_to_string(it).unwrap())
            .any(|it| it.contains(r#""event":"exited""#))
    );
}

#[test]
fn an_interrupt_keeps_what_was_found_and_leaves_nothing_running() {
    let desk = office();
    let mut command = shell(
        &desk,
        "exec ./workbook hunt 'my case' --probe ./clerk --kinds kill,refuse,lag --jobs 1",
    );
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let results = || fs::read_to_string(desk.path("hunts/my case/hunt.json")).ok();
    wait_for("a finding", || results().filter(|it| it.contains("extra-create")));
    run(Command::new("kill").args(["-s", "INT", &child.id().to_string()])).ends(0, &[]);
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(
        !ran.ends(1, &["was interrupted", "extra-create", "--plan"]).stderr.contains("panicked")
    );
    desk.assert_nothing_is_left();
}

#[test]
fn a_hunt_that_shows_nothing_does_not_pass() {
    let desk = office();
    hunt(&desk, "--probe ./clerk --budget 1s").ends(3, &["0 run", "The budget ran out"]);
    desk.script("crash", r#"printf '{"msg":"%0500d","error":"no such flag"}\n' 0; seq 20; exit 9"#);
    hunt(&desk, "--probe ./crash").ends(2, &["exited with status 9", "no such flag"]);
    let assert = "apiVersion: kuttl.dev/v1beta1\nkind: TestAssert\ntimeout: 1\n---\n";
    write(&desk, "00-assert.yaml", &format!("{assert}{ORDER}  labels:\n    done: twice\n"));
    hunt(&desk, "--probe ./clerk")
        .ends(2, &["fails with no fault", "00-assert.yaml", "metadata.labels.done"]);
    write(&desk, "00-assert.yaml", ORDER);
    let idler = host::shell_quote(format!("{} get pods --watch", kubectl()));
    hunt(&desk, &format!("--probe {idler}")).ends(2, &["changed nothing"]);
}

#[test]
fn a_command_gets_the_labs_kubeconfig_and_nothing_of_the_users() {
    let desk = office();
    let script = "cmp \"$MINE\" \"$KUBECONFIG\" && cmp \"$USUAL\" ~/.kube/config && kubectl get namespace $NAMESPACE && echo ${SECRET:-}/$GIVEN/$KUBECONFIG >&2; exit 1";
    let step =
        format!("apiVersion: kuttl.dev/v1beta1\nkind: TestStep\ncommands:\n- script: {script}\n");
    write(&desk, "00-look.yaml", &step);
    write(
        &desk,
        "hunt.toml",
        "quiet = '200ms'\nenv.GIVEN = '$PASSED'\nenv.MINE = '$KUBECONFIG'\nenv.USUAL = '$HOME/.kube/config'\n",
    );
    let mut command = shell(&desk, "./workbook hunt 'my case' --probe ./clerk");
    command.envs([("SECRET", "kept"), ("PASSED", "on"), ("KUBECONFIG", "/theirs")]);
    let ran = run(&mut command);
    assert!(!ran.ends(2, &["and said: /on/", "/kubeconfig"]).stderr.contains("/theirs"));
}

#[test]
fn a_mistake_on_the_command_line_is_named_before_anything_starts() {
    let desk = office();
    fs::write(desk.path("plan.toml"), "format = 1\nstep = 7\nkind = 'restart'\n").unwrap();
    for (options, words) in [
        ("", "--probe"),
        ("--probe x --kinds lagg", "lose-reply"),
        ("--probe x --budget soon", "10m"),
        ("--probe x --shard 3/2", "2/4"),
        ("--probe x --plan plan.toml", "step 7"),
        ("--solution", "only an exercise"),
    ] {
        assert!(!hunt(&desk, options).ends(2, &[words]).stderr.contains("Starting"));
    }
    run(&mut shell(&desk, "./workbook hunt 9")).ends(2, &["no folder 9", "workbook init"]);
    run(&mut desk.workbook(&["hunt", "1"])).ends(2, &["no scenario", "9, 10"]);
}
