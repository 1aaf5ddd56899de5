//! `apply` is killed, or finds the disk full, at every system call that changes a file.

use crate::sandbox::{FILES, Run, STATE, Sandbox, TFREKEY};

const CASE: &str = "shift-middle-removed";

/// Applies with `fault` injected into the `nth` call. `None` if there are not that many.
fn apply_with(fault: &str, call: &str, nth: usize) -> Option<(Sandbox, Run)> {
    let sandbox = Sandbox::of(CASE);
    let (trace, inject) = (format!("trace={call}"), format!("inject={call}:{fault}:when={nth}"));
    let run = sandbox.run(
        "strace",
        &[&["-o", "../trace", "-e", &trace, "-e", &inject, TFREKEY, "apply", "--yes"], &FILES[..]].concat(),
    );
    let log = sandbox.read("../trace");
    (log.contains("INJECTED") || log.contains("killed by SIGKILL")).then_some((sandbox, run))
}

/// Checks each outcome, and that both the old and the new state were seen.
fn for_each_fault(fault: &str, calls: &[&str], check: impl Fn(&Sandbox, Run, bool)) {
    let clean = Sandbox::of(CASE);
    let old = clean.read(STATE);
    clean.on_files("apply", &["--yes"]).exits(0);
    let new = clean.read(STATE);
    let mut outcomes = Vec::new();
    for call in calls {
        for (sandbox, run) in (1..).map_while(|nth| apply_with(fault, call, nth)) {
            let state = sandbox.read(STATE);
            assert!(state == old || state == new, "{call}: {}", run.transcript());
            outcomes.push(state == new);
            check(&sandbox, run, state == new);
        }
    }
    assert!(outcomes.len() > 10 && outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn kill_9_leaves_the_old_state_or_the_new_one_and_the_next_run_works() {
    for_each_fault(
        "signal=KILL",
        &["write", "fsync", "/^rename", "/^unlink", "/^mkdir", "fchmod"],
        |sandbox, _, is_new| {
            if !is_new {
                sandbox.tfrekey(&["undo", "--yes", "--state", STATE]).exits(1).says("no apply to undo");
                sandbox.on_files("apply", &["--yes"]).exits(0);
            }
            sandbox.tfrekey(&["undo", "--yes", "--state", STATE]).exits(0);
            assert!(sandbox.files().iter().all(|file| !file.ends_with("tfrekey-new") && !file.ends_with("lock.info")));
        },
    );
}

#[test]
fn a_full_disk_changes_nothing_and_says_why() {
    for_each_fault("error=ENOSPC", &["write", "fsync", "/^rename", "/^mkdir"], |sandbox, run, is_new| {
        if is_new {
            run.exits(0);
        } else {
            run.exits(1).says("No space left");
            assert!(sandbox.files().iter().all(|file| !file.ends_with("tfrekey-new") && !file.ends_with("undo.json")));
        }
    });
}
