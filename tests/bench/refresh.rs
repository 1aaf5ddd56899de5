//! A whole `tfrekey plan` beside one `terraform plan`, against an API so slow that the refresh is most of a plan.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::TFREKEY;
use crate::api::{Api, groups};

const GROUPS: u32 = 50;
/// How many objects Terraform reads at once.
const PARALLELISM: u32 = 10;
/// The refresh is to take this many times as long as the rest of a plan.
const REFRESH: u32 = 9;
const TARGET: f64 = 1.5;

/// Returns the target, if it is missed.
pub fn run(folder: &Path) -> Result<Option<String>> {
    let (api, [old, new]) = (Api::start(), groups(&format!("[for n in range({GROUPS}) : \"team-${{n}}\"]")));
    fs::create_dir_all(folder)?;
    fs::write(folder.join("main.tf"), api.provider("") + &old)?;
    time(folder, "terraform", &["init"])?;
    time(folder, "terraform", &["apply", "-auto-approve"])?;
    fs::write(folder.join("main.tf"), api.provider("") + &new)?;

    let (unrefreshed, _) = time(folder, "terraform", &["plan", "-refresh=false"])?;
    api.account().delay = unrefreshed * REFRESH * PARALLELISM / GROUPS;
    let (terraform, _) = time(folder, "terraform", &["plan"])?;
    api.account().reads = 0;
    let (tfrekey, report) = time(folder, TFREKEY, &["plan"])?;
    ensure!(report.contains(&format!("{GROUPS} verified")), "the moves are not verified");

    let (share, ratio) = (1.0 - unrefreshed.div_duration_f64(terraform), tfrekey.div_duration_f64(terraform));
    println!("\n| Objects | `terraform plan` | Its refresh | `tfrekey plan` | Reads | Times as long |");
    println!("| ---: | ---: | ---: | ---: | ---: | ---: |");
    println!("| {GROUPS} | {terraform:.1?} | {share:.2} | {tfrekey:.1?} | {} | {ratio:.2} |", api.account().reads);
    Ok((ratio > TARGET).then(|| format!("a run takes {ratio:.2} times one `terraform plan`; the target is {TARGET}")))
}

/// Times a command, and also returns what it prints.
fn time(folder: &Path, program: &str, arguments: &[&str]) -> Result<(Duration, String)> {
    let started = Instant::now();
    let output = Command::new(program).args(arguments).current_dir(folder).env("CHECKPOINT_DISABLE", "1").output()?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok((started.elapsed(), String::from_utf8(output.stdout)?))
}
