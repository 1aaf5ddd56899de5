//! Time and peak memory on large refactors: `cargo bench [-- SHAPE|apply|workspaces]`. It needs jq and Terraform.

mod shapes;
mod synthetic;
mod workspaces;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::Value;

const TFREKEY: &str = env!("CARGO_BIN_EXE_tfrekey");
const SIZES: [usize; 3] = [1_000, 10_000, 100_000];
const FILES: [&str; 4] = ["--plan", "plan.json", "--state", "terraform.tfstate"];
const RUNS: usize = 3;
const STATE_MV_SAMPLE: usize = 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [first, command @ ..] = arguments.as_slice()
        && first == "--measure"
    {
        return report_usage(command);
    }
    // `cargo test --all-targets` runs this program too, without `--bench`.
    let wanted: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    let is_wanted =
        |name: &str| arguments.iter().any(|word| word == "--bench") && (wanted.is_empty() || wanted.contains(&name));
    let folder = tempfile::tempdir()?;
    println!("| Shape | Instances | Files | jq | `plan` | Share of jq's time | Memory | Of the files' size | Growth |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    shapes::SHAPES.into_iter().filter(|shape| is_wanted(shape)).try_for_each(|shape| plan(folder.path(), shape))?;
    if is_wanted("workspaces") {
        workspaces::run(&folder.path().join("workspaces"))?;
    }
    if is_wanted("apply") { apply(folder.path()) } else { Ok(()) }
}

fn plan(folder: &Path, shape: &str) -> Result<()> {
    let mut previous = None;
    for size in SIZES {
        let (truth, megabytes) = write_case(folder, shape, size)?;
        // Turn by turn, so that a busy moment on the machine slows both.
        let (mut jq, mut seconds, mut peak) = (f64::INFINITY, f64::INFINITY, 0.0_f64);
        for turn in 0..if size > 10_000 { RUNS } else { 2 * RUNS } {
            if size <= 10_000 || turn == 0 {
                jq = jq.min(measure(folder, &["jq", "empty", FILES[1], FILES[3]], 1, || Ok(()))?.seconds);
            }
            let usage = measure(folder, &[&[TFREKEY, "plan", "--format", "json"], &FILES[..]].concat(), 1, || Ok(()))?;
            (seconds, peak) = (seconds.min(usage.seconds), peak.max(usage.peak));
        }
        let report: Value = serde_json::from_slice(&fs::read(folder.join("stdout"))?)?;
        let end = |found: &Value, name: &str| found[name].as_str().unwrap_or_default().to_owned();
        let found: BTreeSet<_> = report["moves"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|found| (end(found, "from"), end(found, "to")))
            .collect();
        ensure!(found == truth.into_iter().collect(), "the moves for {shape} are wrong");
        let (share, ratio, growth) = (seconds / jq, peak / megabytes, growth(&mut previous, seconds));
        println!(
            "| {shape} | {size} | {megabytes:.0} MB | {jq:.2} s | {seconds:.3} s | {share:.2} | {peak:.0} MB | {ratio:.2} | {growth} |"
        );
    }
    Ok(())
}

fn apply(folder: &Path) -> Result<()> {
    println!(
        "\n| Moves | `apply` | Memory | Growth | `state mv` | Times faster |\n| ---: | ---: | ---: | ---: | ---: | ---: |"
    );
    let mut previous = None;
    for size in SIZES {
        let (truth, _) = write_case(folder, "flat", size)?;
        let (state, original) = (folder.join(FILES[3]), folder.join("original"));
        fs::copy(&state, &original)?;
        let restore = || fs::copy(&original, &state).map(drop);
        let Usage { seconds, peak } =
            measure(folder, &[&[TFREKEY, "apply", "--yes"], &FILES[..]].concat(), RUNS, restore)?;
        ensure!(fs::read(&state)? != fs::read(&original)?, "apply changed nothing");
        let mut comparison = "|".to_owned();
        if size == SIZES[0] {
            restore()?;
            let time = |(from, to): &(String, String)| {
                Ok(measure(folder, &["terraform", "state", "mv", from, to], 1, || Ok(()))?.seconds)
            };
            let total =
                truth[..STATE_MV_SAMPLE].iter().map(time).sum::<Result<f64>>()? * (size / STATE_MV_SAMPLE) as f64;
            comparison = format!("{total:.0} s | {:.0}", total / seconds);
        }
        println!("| {size} | {seconds:.3} s | {peak:.0} MB | {} | {comparison} |", growth(&mut previous, seconds));
    }
    Ok(())
}

fn growth(previous: &mut Option<f64>, seconds: f64) -> String {
    previous.replace(seconds).map(|previous| format!("{:.1}", seconds / previous)).unwrap_or_default()
}

/// Returns the true moves, and the size of the two files in megabytes.
fn write_case(folder: &Path, shape: &str, size: usize) -> Result<(Vec<(String, String)>, f64)> {
    let (refactor, truth) = shapes::build(shape, size);
    let (mut plan, mut state) =
        (BufWriter::new(File::create(folder.join(FILES[1]))?), BufWriter::new(File::create(folder.join(FILES[3]))?));
    refactor.write_plan(&mut plan, |_| {})?;
    refactor.write_state(&mut state)?;
    let mut bytes = 0;
    for mut file in [plan, state] {
        file.flush()?;
        file.get_ref().sync_all()?;
        bytes += file.get_ref().metadata()?.len();
    }
    Ok((truth, bytes as f64 / 1e6))
}

struct Usage {
    seconds: f64,
    /// Resident megabytes.
    peak: f64,
}

/// The fastest of `runs`. Each runs under a fresh copy of this program, since peak memory is kept per parent.
fn measure(folder: &Path, command: &[&str], runs: usize, prepare: impl Fn() -> std::io::Result<()>) -> Result<Usage> {
    let mut best = Usage { seconds: f64::INFINITY, peak: 0.0 };
    for _ in 0..runs {
        prepare()?;
        let output = Command::new(std::env::current_exe()?)
            .arg("--measure")
            .args(command)
            .current_dir(folder)
            .stderr(Stdio::inherit())
            .output()?;
        let (seconds, peak): (f64, f64) =
            serde_json::from_slice(&output.stdout).with_context(|| format!("{} failed", command[0]))?;
        best = Usage { seconds: seconds.min(best.seconds), peak: peak.max(best.peak) };
    }
    Ok(best)
}

fn report_usage(command: &[String]) -> Result<()> {
    let mut child = Command::new(&command[0]);
    child.args(&command[1..]).env("CHECKPOINT_DISABLE", "1").stdout(File::create("stdout")?).stderr(Stdio::null());
    let started = Instant::now();
    let status = child.status().with_context(|| format!("cannot run {}", command[0]))?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(matches!(status.code(), Some(0 | 2)), "{} ended with {status}", command[0]);
    println!("[{seconds},{}]", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 * 1024.0 / 1e6);
    Ok(())
}
