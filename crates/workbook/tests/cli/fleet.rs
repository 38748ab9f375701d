//! The members of a fleet come when they are needed or asked for, and go with their host.

use crate::desk::{Desk, kubectl, run};

fn servers(desk: &Desk) -> usize {
    let is_server = |line: &str| line.contains("/kube-apiserver --");
    desk.processes().iter().filter(|(_, line)| is_server(line)).count()
}

#[test]
fn a_kept_fleet_is_described_on_its_host_and_goes_down_with_it() {
    let desk = Desk::new();
    run(&mut desk.workbook(&["cluster", "up"])).ends(0, &[]);
    let ran = run(&mut desk.workbook(&["check", "1", "--probe", "true"]));
    assert!(!ran.ends(1, &["probe-exited"]).stderr.contains("members"));
    assert_eq!(servers(&desk), 1);

    for _ in 0..2 {
        run(&mut desk.command("make", &["cluster-up", "FLEET=1"])).ends(0, &["EAST=", "WEST="]);
        assert_eq!(servers(&desk), 3);
    }
    let script = format!(
        r#"k() {{ {} --cache-dir "$WORKBOOK_STATE/kubectl" --kubeconfig "$WORKBOOK_STATE/$@"; }}
        k embedded/kubeconfig get members
        k embedded/kubeconfig get secret west-kubeconfig -o 'jsonpath={{.data.kubeconfig}}' |
            base64 -d > "$WORKBOOK_STATE/from-secret"
        k from-secret create configmap there
        k west/embedded/kubeconfig get configmap there && ! k east/embedded/kubeconfig get configmap there"#,
        kubectl()
    );
    run(&mut desk.command("sh", &["-c", &script])).ends(0, &["east true", "west true"]);

    let gone = ["cluster is gone", "member east is gone", "member west is gone"];
    run(&mut desk.workbook(&["cluster", "down"])).ends(0, &gone);
    desk.assert_nothing_is_left();
}
