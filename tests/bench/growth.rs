//! How the CPU time of each command grows with ten times the input.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::estates::{Build, Estate, PLAN};
use crate::matching::moves_in;
use crate::measure::{MAX_GROWTH, measure_within};
use crate::{FILES, TFREKEY};

const SIZES: [usize; 2] = [2_000, 20_000];
/// The commands run again only while one narrowly misses the target, as it may on a busy machine.
const MAX_TURNS: usize = 6;

/// Returns the targets that are missed.
pub fn run(estates: &[(&str, Build)]) -> Result<Vec<String>> {
    let mut missed = Vec::new();
    if !estates.is_empty() {
        println!("\n| Shape | Command | CPU at 2,000 | At 20,000 | Growth |\n| --- | --- | ---: | ---: | ---: |");
    }
    for (name, build) in estates {
        let (small, large) = (Case::write(name, *build, SIZES[0])?, Case::write(name, *build, SIZES[1])?);
        let (times, known) = (mean_times(&small, &large)?, missed.len());
        for (command, [before, after]) in small.estate.commands.iter().zip(times) {
            let (command, growth) = (command.split(' ').take(4).collect::<Vec<_>>().join(" "), after / before);
            println!("| {name} | `{command}` | {before:.3} s | {after:.3} s | ×{growth:.1} |");
            missed.extend((growth > MAX_GROWTH).then(|| {
                let files = large.folder.display();
                format!("{name}: `{command}` grows {growth:.1} times or more; the target is {MAX_GROWTH}. See {files}")
            }));
        }
        fs::remove_dir_all(&small.folder)?;
        if missed.len() == known {
            fs::remove_dir_all(&large.folder)?;
        }
    }
    Ok(missed)
}

/// Each command runs at one size right after the other, since the speed of a shared machine drifts.
fn mean_times(small: &Case, large: &Case) -> Result<Vec<[f64; 2]>> {
    let (mut sums, mut turns) = (vec![[0.0; 2]; small.estate.commands.len()], 0);
    while turns < MAX_TURNS {
        for (command, sum) in sums.iter_mut().enumerate() {
            let before = small.run(command, 60.0)?;
            *sum = [sum[0] + before, sum[1] + large.run(command, 3.0 * MAX_GROWTH * before)?];
        }
        turns += 1;
        let worst = sums.iter().map(|[before, after]| after / before).fold(0.0, f64::max);
        if !(MAX_GROWTH..2.0 * MAX_GROWTH).contains(&worst) {
            break;
        }
    }
    Ok(sums.into_iter().map(|sum| sum.map(|time| time / turns as f64)).collect())
}

struct Case {
    estate: Estate,
    folder: PathBuf,
}

impl Case {
    fn write(name: &str, build: Build, size: usize) -> Result<Self> {
        let (estate, folder) = (build(size), Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{size}")));
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        estate.refactor.write(&folder)?;
        estate.files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        Ok(Self { estate, folder })
    }

    /// The CPU time of one command, which is stopped after about `limit` seconds.
    fn run(&self, command: usize, limit: f64) -> Result<f64> {
        let command = &self.estate.commands[command];
        let mut words: Vec<&str> = [TFREKEY].into_iter().chain(command.split(' ')).collect();
        if matches!(words[1], "plan" | "explain" | "apply") && !words.contains(&"--state") {
            words.extend(FILES);
        }
        let cpu = measure_within(&self.folder, &words, limit.ceil() as u64)?.cpu;
        if command == PLAN && cpu < 0.9 * limit {
            let (found, expected) = (moves_in(&self.folder)?.len(), self.estate.moves);
            ensure!(found == expected, "{} gives {found} moves, not {expected}", self.folder.display());
        }
        Ok(cpu)
    }
}
