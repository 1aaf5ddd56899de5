//! How `apply` treats the state as a file: its lock, its mode, and what lies beside it.

use std::fs::{self, File, Permissions};
use std::io::{Read, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::unistd::Uid;

use crate::sandbox::{FILES, Run, STATE, Sandbox, TFREKEY};

const NOBODY: u32 = 65534;

fn apply_arguments<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["apply", "--yes"], &FILES[..], more].concat()
}

/// Locks the state as Terraform does. Reading the file in this process would release it.
fn hold_lock(sandbox: &Sandbox) -> File {
    let file = File::options().read(true).write(true).open(sandbox.path(STATE)).unwrap();
    let whole =
        libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(&file, FcntlArg::F_SETLK(&whole)).unwrap();
    file
}

#[test]
fn a_held_lock_names_its_holder_and_changes_nothing() {
    let sandbox = Sandbox::of("list-to-set");
    sandbox.write(".terraform.tfstate.lock.info", r#"{"ID":"7","Who":"ci@runner","Operation":"OperationTypeApply"}"#);
    let (state, files) = (sandbox.read(STATE), sandbox.files());
    let _lock = hold_lock(&sandbox);
    sandbox
        .tfrekey(&apply_arguments(&["--lock-timeout", "100ms"]))
        .exits(1)
        .says("locked by ci@runner (OperationTypeApply");
    assert_eq!((sandbox.read(STATE), sandbox.files()), (state, files));
}

/// Starts an apply, and returns once it has read the state and shown its moves.
fn start_waiting(sandbox: &Sandbox) -> std::process::Child {
    let mut child = sandbox.start(TFREKEY, &apply_arguments(&["--lock-timeout", "1m"]));
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn of_two_applies_at_once_one_wins() {
    let sandbox = Sandbox::of("reorder-swap-and-cycle");
    let serial = sandbox.json(STATE)["serial"].as_u64().unwrap();
    let lock = hold_lock(&sandbox);
    let waiting = [start_waiting(&sandbox), start_waiting(&sandbox)];
    drop(lock);
    let mut runs = waiting.map(Run::of);
    runs.sort_by_key(|run| run.code);
    let [winner, loser] = runs;
    winner.exits(0);
    loser.exits(1).says("has changed since it was read");
    assert_eq!(sandbox.json(STATE)["serial"], serial + 1);
    sandbox.tfrekey(&["undo", "--yes", "--state", STATE]).exits(0);
}

#[test]
fn whoever_has_the_old_file_open_cannot_read_a_state_from_it() {
    let sandbox = Sandbox::of("list-to-set");
    let mut old = File::open(sandbox.path(STATE)).unwrap();
    sandbox.tfrekey(&apply_arguments(&[])).exits(0);
    old.rewind().unwrap();
    assert!(std::io::read_to_string(old).unwrap().starts_with("tfrekey replaced this state"));
}

#[test]
fn a_hard_link_does_not_keep_the_old_state_for_a_waiting_terraform() {
    let sandbox = Sandbox::of("list-to-set");
    let state = sandbox.read(STATE);
    fs::hard_link(sandbox.path(STATE), sandbox.path("snapshot")).unwrap();
    sandbox.tfrekey(&apply_arguments(&[])).exits(0);
    assert_ne!(sandbox.read(STATE), state);
    assert_eq!(sandbox.read("snapshot"), sandbox.read(STATE));
}

#[test]
fn mode_owner_and_symlink_stay_and_the_backup_is_private_and_exact() {
    let sandbox = Sandbox::of("list-to-set");
    let (state, real) = (sandbox.read(STATE), sandbox.path("elsewhere/real.tfstate"));
    sandbox.write("elsewhere/real.tfstate", &state);
    fs::remove_file(sandbox.path(STATE)).unwrap();
    symlink(&real, sandbox.path(STATE)).unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    if Uid::effective().is_root() {
        chown(&real, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let (before, files) = (real.metadata().unwrap(), sandbox.files());
    sandbox.tfrekey(&apply_arguments(&[])).exits(0);

    let after = real.metadata().unwrap();
    assert_eq!((after.mode(), after.uid(), after.gid()), (before.mode(), before.uid(), before.gid()));
    assert!(sandbox.path(STATE).is_symlink() && sandbox.read(STATE) != state);
    let added: Vec<String> = sandbox.files().into_iter().filter(|file| !files.contains(file)).collect();
    let [ignore, backup, _record] = added.as_slice() else { panic!("{added:?}") };
    assert_eq!((sandbox.read(ignore), sandbox.read(backup)), ("*\n".into(), state));
    assert!(added.iter().all(|file| sandbox.path(file).metadata().unwrap().mode() & 0o777 == 0o600));
}

#[test]
fn a_read_only_folder_changes_nothing() {
    let sandbox = Sandbox::of("list-to-set");
    // Root may write anywhere, so it runs a copy of the program as another user.
    let program = sandbox.path("../tfrekey");
    sandbox.run("cp", &[TFREKEY, program.to_str().unwrap()]).exits(0);
    let mut command = sandbox.command(program.to_str().unwrap(), &apply_arguments(&[]));
    if Uid::effective().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let (state, files) = (sandbox.read(STATE), sandbox.files());
    let set_mode = |name, mode| fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode(STATE, 0o666);
    set_mode("", 0o555);
    let run = Run::of(command.spawn().unwrap());
    set_mode("", 0o755);
    run.exits(1).says("Permission denied").says("Nothing was changed");
    assert_eq!((sandbox.read(STATE), sandbox.files()), (state, files));
}
