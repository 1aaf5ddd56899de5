//! Measures one command.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

/// The most that a time may grow with ten times the input.
pub const MAX_GROWTH: f64 = 15.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    /// User and system time, in seconds.
    pub cpu: f64,
    /// Resident megabytes.
    pub peak: f64,
}

impl Usage {
    /// The shorter times, and the higher peak.
    pub fn best(self, other: Self) -> Self {
        Self { seconds: self.seconds.min(other.seconds), cpu: self.cpu.min(other.cpu), peak: self.peak.max(other.peak) }
    }
}

/// The output is left in the file `stdout`.
pub fn measure(folder: &Path, command: &[&str]) -> Result<Usage> {
    measure_within(folder, command, 600)
}

/// Stops the command after `limit` seconds of CPU. It runs under a fresh copy of this program, since peak memory is kept
/// for each parent.
pub fn measure_within(folder: &Path, command: &[&str], limit: u64) -> Result<Usage> {
    let mut parent = Command::new(std::env::current_exe()?);
    parent.args(["--measure", &limit.to_string()]).args(command).current_dir(folder).stderr(Stdio::inherit());
    serde_json::from_slice(&parent.output()?.stdout).with_context(|| format!("{} failed", command[..2].join(" ")))
}

/// `words` are the limit and the command.
pub fn report_usage(words: &[String]) -> Result<()> {
    let (limit, program) = (words[0].parse()?, &words[1]);
    setrlimit(Resource::RLIMIT_CPU, limit, limit)?;
    let mut child = Command::new(program);
    child.args(&words[2..]).env("CHECKPOINT_DISABLE", "1");
    child.stdout(File::create("stdout")?).stderr(File::create("stderr")?);
    let started = Instant::now();
    let status = child.status().with_context(|| format!("cannot run {program}"))?;
    let (seconds, usage) = (started.elapsed().as_secs_f64(), getrusage(UsageWho::RUSAGE_CHILDREN)?);
    let cpu = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    ensure!(
        matches!(status.code(), Some(0 | 2)) || cpu > 0.9 * limit as f64,
        "{program} ended with {status}: {}",
        std::fs::read_to_string("stderr")?
    );
    println!("{}", serde_json::to_string(&Usage { seconds, cpu, peak: usage.max_rss() as f64 * 1024.0 / 1e6 })?);
    Ok(())
}
