//! `plan` from files, against `jq empty` on the same files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::measure::{MAX_GROWTH, Usage, measure};
use crate::{FILES, TFREKEY, shapes};

const MAX_OF_JQ: f64 = 0.2;
const MAX_OF_FILES: f64 = 2.0;

/// Returns the targets that are missed.
pub fn run(folder: &Path, shapes: &[&str]) -> Result<Vec<String>> {
    let mut missed = Vec::new();
    if !shapes.is_empty() {
        println!("| Shape | Time | Of jq's time | Peak memory | Of the files' size | From 1,000 | To 100,000 |");
        println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    }
    for shape in shapes {
        let (small, _) = plan(folder, shape, 1_000, 9)?;
        let (mut usage, megabytes) = plan(folder, shape, 10_000, 1)?;
        let mut jq = f64::INFINITY;
        // The two programs take turns, so that a busy moment on the machine slows both.
        for _ in 0..3 {
            jq = jq.min(measure(folder, &["jq", "empty", FILES[1], FILES[3]])?.seconds);
            usage = usage.best(best_plan(folder, 3)?);
        }
        let (large, _) = plan(folder, shape, 100_000, 2)?;
        let (share, ratio) = (usage.seconds / jq, usage.peak / megabytes);
        let (from, to) = (usage.cpu / small.cpu, large.cpu / usage.cpu);
        println!(
            "| {shape} | {:.3} s | {share:.2} | {:.0} MB | {ratio:.2} | ×{from:.1} | ×{to:.1} |",
            usage.seconds, usage.peak
        );
        for (found, most, what) in [
            (share, MAX_OF_JQ, "jq's time"),
            (ratio, MAX_OF_FILES, "the files' size"),
            (from.max(to), MAX_GROWTH, "the CPU for ten times the input"),
        ] {
            missed
                .extend((found > most).then(|| format!("{shape} takes {found:.2} times {what}; the target is {most}")));
        }
    }
    Ok(missed)
}

/// Measures `plan`, and also returns the size of its two input files in megabytes.
fn plan(folder: &Path, shape: &str, size: usize, runs: usize) -> Result<(Usage, f64)> {
    let (refactor, truth) = shapes::build(shape, size);
    let megabytes = refactor.write(folder)?;
    let usage = best_plan(folder, runs)?;
    ensure!(moves_in(folder)? == truth.into_iter().collect(), "the moves for {shape} are wrong");
    Ok((usage, megabytes))
}

fn best_plan(folder: &Path, runs: usize) -> Result<Usage> {
    let once = || measure(folder, &[&[TFREKEY, "plan", "--format", "json"], &FILES[..]].concat());
    (1..runs).try_fold(once()?, |best, _| Ok(best.best(once()?)))
}

/// The moves of the JSON report that was printed last.
pub fn moves_in(folder: &Path) -> Result<BTreeSet<(String, String)>> {
    #[derive(Deserialize)]
    struct Move {
        from: String,
        to: String,
    }
    #[derive(Deserialize)]
    struct Report {
        moves: Vec<Move>,
    }
    let report: Report = serde_json::from_slice(&fs::read(folder.join("stdout"))?)?;
    Ok(report.moves.into_iter().map(|found| (found.from, found.to)).collect())
}
