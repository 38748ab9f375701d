//! Tests `./lab`, the wrapper that runs a command such as kubectl against the course's own cluster.
//! It must reach that cluster or refuse, whatever the shell's environment says.

use std::{fs, io::ErrorKind, net::TcpListener, os::unix::fs::symlink, process::Command};

use host::tools::{KIND, KUBECTL, Tools};

use crate::test_env::{CommandOutput, TestEnv, run, tool_folder, wait_for};

/// A shell in which every way of finding a cluster leads to a decoy, a listener that plays
/// the user's own cluster.
struct Shell<'a> {
    env: &'a TestEnv,
    decoy: TcpListener,
}

impl<'a> Shell<'a> {
    fn new(env: &'a TestEnv) -> Self {
        tool_folder(&KUBECTL);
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
        host::files::write(&env.path("home/.kube/config"), &config).unwrap();
        host::files::write(&env.path("home/.kube/kuberc"), &kuberc).unwrap();
        env.script("bin/kubectl", "echo the reader\\'s own kubectl; exit 1");
        Self { env, decoy }
    }

    fn command(&self, line: &str) -> Command {
        let (env, address) = (self.env, self.decoy.local_addr().unwrap());
        let mut command = env.command("/bin/sh", &["-c", line]);
        command.env("PATH", format!("{}:/usr/bin:/bin", env.path("bin").display()));
        command.env("HOME", env.path("home")).env("KUBECONFIG", env.path("home/.kube/config"));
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
    fn run(&self, line: &str) -> CommandOutput {
        let outcome = run(&mut self.command(line));
        let called = self.decoy.accept().map_err(|error| error.kind());
        assert_eq!(called.err(), Some(ErrorKind::WouldBlock), "`{line}` reached the decoy");
        outcome
    }
}

#[test]
fn lab_reaches_the_kept_cluster_or_refuses_and_never_reaches_the_readers_own() {
    let env = TestEnv::new();
    let shell = Shell::new(&env);
    let label = "./lab kubectl label namespace default a=b";
    shell.run(label).assert_exit(2, &["not up", "`make cluster-up`"]);

    run(&mut env.workbook(&["cluster", "up"]))
        .assert_exit(0, &["./lab kubectl", "export KUBECONFIG="]);
    shell.run(label).assert_exit(0, &["namespace/default labeled"]);
    let piped = r#"./lab kubectl create configmap rota --from-literal=monday=alice >&2
        seen=$(./lab kubectl get configmap rota -o yaml)
        echo "$seen" | sed s/alice/carol/ | ./lab kubectl replace -f - -o 'jsonpath={.data.monday}'"#;
    assert_eq!(shell.run(piped).assert_exit(0, &[]).stdout, "carol");
    shell.run("./lab kubectl get configmap absent").assert_exit(1, &["NotFound"]);
    assert_eq!(fs::read_dir(env.path("home/.kube")).unwrap().count(), 2, "kubectl left a cache");

    let by_name = r#"./lab sh -c 'kubectl --kubeconfig "$HOME/.kube/config" get configmap rota'"#;
    shell.run(by_name).assert_exit(0, &["rota"]);

    // Any other program gets its arguments as typed, and no setting that leads elsewhere.
    let echoed = shell.run("./lab echo run --member x -- 'a  b' --help");
    assert_eq!(echoed.stdout, "run --member x -- a  b --help\n");
    let seen = shell.run("LAB_SHAPE=queued ./lab env");
    seen.assert_exit(0, &["LAB_SHAPE=queued", "state/embedded/kubeconfig"]);
    assert!(!seen.stdout.contains("KUBERNETES_") && !seen.stdout.contains("=http://127.0.0.1"));

    shell
        .run("./lab --member east kubectl get pods")
        .assert_exit(2, &["`make cluster-up FLEET=1`"]);
    shell.run("./lab --cluster kind kubectl get pods").assert_exit(2, &["cluster-up CLUSTER=kind"]);
    shell.run("./lab kind load docker-image a:1").assert_exit(2, &["cluster-up CLUSTER=kind"]);
    shell.run(&format!("cd exercises && {label}")).assert_exit(127, &[]);

    // The same server, recorded as a kind cluster and as a member.
    let kubeconfig = env.read("state/embedded/kubeconfig");
    let record = include_str!("../fixtures/kind-cluster-1.json");
    for (path, text) in [
        ("kind/kubeconfig", &*kubeconfig),
        ("kind/cluster.json", record),
        ("west/embedded/kubeconfig", &kubeconfig),
    ] {
        host::files::write(&env.path("state").join(path), text).unwrap();
    }
    shell.run("./lab --member west env").assert_exit(0, &["state/west/embedded/kubeconfig"]);
    // kind is the real one, and asks this `docker` for the nodes of the cluster that it was given.
    env.script("bin/docker", r#"echo "$*" >> "$HOME/calls"; [ "$1" = ps ] || echo sha256:1"#);
    symlink(tool_folder(&KIND).join("kind"), env.path("bin/kind")).unwrap();
    shell
        .run("./lab --cluster kind kind load docker-image a:1")
        .assert_exit(1, &["no nodes found"]);
    // That new file reaches the real home folder just after the command has ended.
    let calls = wait_for("the file", || fs::read_to_string(env.path("home/calls")).ok());
    assert!(calls.contains("cluster=cache-and-effect-0123abcd"), "{calls}");
    host::files::remove_folder(&env.path("state/kind")).unwrap();

    // A reboot ends the servers, and leaves their kubeconfig.
    run(&mut env.workbook(&["cluster", "down"])).assert_exit(0, &[]);
    host::files::write(&env.path("state/embedded/kubeconfig"), &kubeconfig).unwrap();
    shell.run(label).assert_exit(2, &["not up", "`make cluster-up`"]);
}

#[test]
fn cargo_run_without_lab_is_given_the_kept_cluster() {
    let env = TestEnv::new();
    run(env.workbook(&["init"]).arg(env.path("course"))).assert_exit(0, &[]);
    let manifest = "[workspace]\n[package]\nname = 'mine'\nedition = '2024'";
    let main = r#"fn main() { print!("{}", std::env::var("KUBECONFIG").unwrap()) }"#;
    host::files::write(&env.path("course/mine/Cargo.toml"), manifest).unwrap();
    host::files::write(&env.path("course/mine/src/main.rs"), main).unwrap();
    let mut cargo = Command::new("cargo");
    cargo.args(["run", "--quiet", "--target-dir", "target"]).env_remove("KUBECONFIG");
    run(cargo.current_dir(env.path("course/mine")))
        .assert_exit(0, &["course/.workbook/embedded/kubeconfig"]);
}

#[test]
fn lab_refuses_in_a_course_that_has_not_been_built() {
    let env = TestEnv::new();
    run(env.workbook(&["init"]).arg(env.path("course"))).assert_exit(0, &[]);
    Shell::new(&env)
        .run(r#"cd "$HOME/../course" && ./lab kubectl get pods"#)
        .assert_exit(2, &["`make cluster-up`"]);
}
