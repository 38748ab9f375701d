//! `./lab` reaches the lab's cluster or refuses, whatever the shell's state.

use std::{fs, io::ErrorKind, net::TcpListener, os::unix::fs::symlink, process::Command};

use host::tools::{KIND, KUBECTL, Tools};

use crate::desk::{Desk, Ran, fetched, run};

/// A shell in which every way of finding a cluster leads to a listener that stands for the
/// reader's own.
struct Shell<'a> {
    desk: &'a Desk,
    decoy: TcpListener,
}

impl<'a> Shell<'a> {
    fn new(desk: &'a Desk) -> Self {
        fetched(&KUBECTL);
        let decoy = TcpListener::bind("127.0.0.1:0").unwrap();
        decoy.set_nonblocking(true).unwrap();
        let url = format!("http://{}", decoy.local_addr().unwrap());
        let config = format!(
            "{{apiVersion: v1, kind: Config, current-context: a, clusters: [{{name: a, cluster: \
             {{server: '{url}'}}}}], contexts: [{{name: a, context: {{cluster: a}}}}]}}"
        );
        let kuberc = format!(
            "{{apiVersion: kubectl.config.k8s.io/v1beta1, kind: Preference, defaults: \
             [{{command: get, options: [{{name: server, default: '{url}'}}]}}]}}"
        );
        host::files::write(&desk.path("home/.kube/config"), &config).unwrap();
        host::files::write(&desk.path("home/.kube/kuberc"), &kuberc).unwrap();
        desk.script("bin/kubectl", "echo the reader\\'s own kubectl; exit 1");
        Self { desk, decoy }
    }

    fn command(&self, line: &str) -> Command {
        let (desk, address) = (self.desk, self.decoy.local_addr().unwrap());
        let mut command = desk.command("/bin/sh", &["-c", line]);
        command.env("PATH", format!("{}:/usr/bin:/bin", desk.path("bin").display()));
        command.env("HOME", desk.path("home")).env("KUBECONFIG", desk.path("home/.kube/config"));
        command.env("WORKBOOK_CACHE", Tools::from_env().unwrap().cache());
        for name in
            ["HTTPS_PROXY", "https_proxy", "KUBERNETES_MASTER", "KUBE_RS_DEBUG_OVERRIDE_URL"]
        {
            command.env(name, format!("http://{address}"));
        }
        command.env("KUBERNETES_SERVICE_HOST", address.ip().to_string());
        command.env("KUBERNETES_SERVICE_PORT", address.port().to_string());
        command.env("KIND_CLUSTER_NAME", "theirs");
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> Ran {
        let ran = run(&mut self.command(line));
        let called = self.decoy.accept().map_err(|error| error.kind());
        assert_eq!(called.err(), Some(ErrorKind::WouldBlock), "`{line}` reached the decoy");
        ran
    }
}

#[test]
fn lab_reaches_the_kept_cluster_or_refuses_and_never_reaches_the_readers_own() {
    let desk = Desk::new();
    let shell = Shell::new(&desk);
    let label = "./lab kubectl label namespace default a=b";
    shell.run(label).ends(2, &["not up", "`make cluster-up`"]);

    run(&mut desk.workbook(&["cluster", "up"])).ends(0, &["./lab kubectl", "export KUBECONFIG="]);
    shell.run(label).ends(0, &["namespace/default labeled"]);
    let piped = r#"./lab kubectl create configmap rota --from-literal=monday=alice >&2
        seen=$(./lab kubectl get configmap rota -o yaml)
        echo "$seen" | sed s/alice/carol/ | ./lab kubectl replace -f - -o 'jsonpath={.data.monday}'"#;
    assert_eq!(shell.run(piped).ends(0, &[]).stdout, "carol");
    shell.run("./lab kubectl get configmap absent").ends(1, &["NotFound"]);
    assert_eq!(fs::read_dir(desk.path("home/.kube")).unwrap().count(), 2, "kubectl left a cache");

    // Any other program gets its arguments as typed, and no setting that leads elsewhere.
    let echoed = shell.run("./lab echo run --member x -- 'a  b' --help");
    assert_eq!(echoed.stdout, "run --member x -- a  b --help\n");
    let seen = shell.run("LAB_SHAPE=queued ./lab env");
    seen.ends(0, &["LAB_SHAPE=queued", "state/embedded/kubeconfig"]);
    assert!(!seen.stdout.contains("KUBERNETES_") && !seen.stdout.contains("=http://127.0.0.1"));

    shell.run("./lab --member east kubectl get pods").ends(2, &["`make cluster-up FLEET=1`"]);
    shell.run("./lab --cluster kind kubectl get pods").ends(2, &["cluster-up CLUSTER=kind"]);
    shell.run("./lab kind load docker-image a:1").ends(2, &["cluster-up CLUSTER=kind"]);
    shell.run(&format!("cd exercises && {label}")).ends(127, &[]);

    // The same server, recorded as a kind cluster and as a member.
    let kubeconfig = fs::read_to_string(desk.path("state/embedded/kubeconfig")).unwrap();
    let record = include_str!("../fixtures/kind-cluster-1.json");
    for (path, text) in [
        ("kind/kubeconfig", &*kubeconfig),
        ("kind/cluster.json", record),
        ("west/embedded/kubeconfig", &kubeconfig),
    ] {
        host::files::write(&desk.path("state").join(path), text).unwrap();
    }
    shell.run("./lab --member west env").ends(0, &["state/west/embedded/kubeconfig"]);
    // kind is the real one, and asks this `docker` for the nodes of the cluster that it was given.
    desk.script("bin/docker", r#"echo "$*" >> "$HOME/calls"; [ "$1" = ps ] || echo sha256:1"#);
    symlink(fetched(&KIND).join("kind"), desk.path("bin/kind")).unwrap();
    shell.run("./lab --cluster kind kind load docker-image a:1").ends(1, &["no nodes found"]);
    let calls = fs::read_to_string(desk.path("home/calls")).unwrap();
    assert!(calls.contains("cluster=cache-and-effect-0123abcd"), "{calls}");
    host::files::remove_folder(&desk.path("state/kind")).unwrap();

    // A reboot ends the servers, and leaves their kubeconfig.
    run(&mut desk.workbook(&["cluster", "down"])).ends(0, &[]);
    host::files::write(&desk.path("state/embedded/kubeconfig"), &kubeconfig).unwrap();
    shell.run(label).ends(2, &["not up", "`make cluster-up`"]);
}

#[test]
fn lab_refuses_in_a_course_that_has_not_been_built() {
    let desk = Desk::new();
    run(desk.workbook(&["init"]).arg(desk.path("course"))).ends(0, &[]);
    Shell::new(&desk)
        .run(r#"cd "$HOME/../course" && ./lab kubectl get pods"#)
        .ends(2, &["`make cluster-up`"]);
}
