//! Runs tfrekey on a pseudo-terminal of 80 columns, and types at it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::sandbox::{Run, Sandbox, TFREKEY};

/// This limit only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(120);
const MENU: &str = "Esc cancels";

pub struct Terminal {
    child: Child,
    keyboard: File,
    device: File,
    output: Receiver<Vec<u8>>,
    screen: Vec<u8>,
    seen: usize,
}

impl Terminal {
    pub fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let pty = openpty(&Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let (keyboard, device) = (File::from(pty.master), File::from(pty.slave));
        let end = || device.try_clone().unwrap();
        let mut command = sandbox.command(TFREKEY, arguments);
        command.env("TERM", "xterm").env("NO_COLOR", "1").stdin(end()).stdout(end()).stderr(end());
        let (mut reader, (sender, output)) = (keyboard.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut bytes)
                && sender.send(bytes[..count].to_vec()).is_ok()
            {}
        });
        Self { child: command.spawn().unwrap(), keyboard, device, output, screen: Vec::new(), seen: 0 }
    }

    /// Waits for `text`, after all that has been waited for.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        loop {
            if let Some(at) = self.screen[self.seen..].windows(text.len()).position(|part| part == text.as_bytes()) {
                self.seen += at + text.len();
                return self;
            }
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("`{text}` is not in:\n{}", String::from_utf8_lossy(&self.screen))
            };
            self.screen.extend(bytes);
        }
    }

    /// Presses keys at the next menu, once that reads them one by one.
    #[track_caller]
    pub fn presses(&mut self, keys: &str) -> &mut Self {
        self.shows(MENU);
        self.wait(|terminal| !terminal.echoes());
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Answers with the item at this position of the menu, from 1.
    #[track_caller]
    pub fn chooses(&mut self, question: &str, item: usize) -> &mut Self {
        self.shows(question).presses(&format!("{}\r", "\x1b[B".repeat(item)))
    }

    #[track_caller]
    pub fn confirms(&mut self, answer: &str) -> &mut Self {
        writeln!(self.shows("Only 'yes' goes ahead").keyboard, "{answer}").unwrap();
        self
    }

    /// Waits for the exit, and checks that the terminal is as it was. All that was shown is in `stdout`.
    #[track_caller]
    pub fn ends(&mut self) -> Run {
        self.wait(|terminal| terminal.child.try_wait().unwrap().is_some());
        write!(self.device, "(the end)").unwrap();
        let stdout = String::from_utf8(self.shows("(the end)").screen.clone()).unwrap().replace('\r', "");
        assert!(self.echoes(), "the terminal is left raw");
        assert!(stdout.rfind("\x1b[?25l") <= stdout.rfind("\x1b[?25h"), "the cursor is left hidden");
        Run { code: self.child.wait().unwrap().code(), stdout, stderr: String::new() }
    }

    fn echoes(&self) -> bool {
        tcgetattr(&self.device).unwrap().local_flags.contains(LocalFlags::ECHO | LocalFlags::ICANON)
    }

    #[track_caller]
    fn wait(&mut self, is_done: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            self.screen.extend(self.output.recv_timeout(Duration::from_millis(5)).unwrap_or_default());
            assert!(start.elapsed() < PATIENCE, "stuck at:\n{}", String::from_utf8_lossy(&self.screen));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The words of the flags that `apply` printed for the answers.
pub fn repeating_flags(run: &Run) -> Vec<String> {
    let (_, rest) = run.stdout.split_once("These flags repeat your answers:\n").expect("flags are printed");
    rest.lines().take_while(|line| line.starts_with("  --")).flat_map(|line| shlex::split(line).unwrap()).collect()
}
