//! A built-in workload kind, with the kube-controller-manager controllers that reconcile it and the
//! drill (script) that tests them.

use std::path::Path;

use host::shell_quote;
use lab::Program;

use drills::script::Drill;

pub struct Workload {
    pub kind: &'static str,
    pub drill: Drill,
    /// The value for kube-controller-manager's `--controllers` flag.
    pub(super) controllers: &'static str,
}

impl Workload {
    /// The controller manager at `path`, running this workload's controllers alone.
    pub fn program(&self, path: &Path, more_flags: &str) -> Program {
        Program::Shell(format!(
            "exec {} --kubeconfig \"$KUBECONFIG\" --controllers={} --leader-elect=false \
             --secure-port=0 --vmodule=replica_set=4,daemon_controller=4 {more_flags}",
            shell_quote(path),
            self.controllers,
        ))
    }
}
