//! How the CPU time of each command grows with ten times the input.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::estates::{Build, Estate, PLAN};
use crate::matching::moves_in;
use crate::measure::{MOST_GROWTH, measure_within};
use crate::{FILES, TFREKEY};

const SIZES: [usize; 2] = [2_000, 20_000];
/// A command is run again only while it misses the target, as it may on a busy machine.
const MOST_RUNS: usize = 3;

/// Returns the targets that are missed.
pub fn run(estates: &[(&str, Build)]) -> Result<Vec<String>> {
    let mut missed = Vec::new();
    if !estates.is_empty() {
        println!("\n| Shape | Command | CPU at 2,000 | At 20,000 | Growth |\n| --- | --- | ---: | ---: | ---: |");
    }
    for (name, build) in estates {
        let (mut small, mut large) = (Case::write(name, *build, SIZES[0])?, Case::write(name, *build, SIZES[1])?);
        for _ in 0..MOST_RUNS {
            small.run(|_| 60.0)?;
        }
        let growths = |large: &Case| large.cpu.iter().zip(&small.cpu).map(|(large, small)| large / small).collect();
        let worst = |large: &Case| Vec::into_iter(growths(large)).fold(0.0, f64::max);
        for run in 0..MOST_RUNS {
            if run == 0 || (MOST_GROWTH..2.0 * MOST_GROWTH).contains(&worst(&large)) {
                large.run(|command| 3.0 * MOST_GROWTH * small.cpu[command])?;
            }
        }
        for (at, growth) in growths(&large).into_iter().enumerate() {
            let command = small.estate.commands[at].split(' ').take(4).collect::<Vec<_>>().join(" ");
            println!("| {name} | `{command}` | {:.3} s | {:.3} s | ×{growth:.1} |", small.cpu[at], large.cpu[at]);
            missed.extend((growth > MOST_GROWTH).then(|| {
                let files = large.folder.display();
                format!("{name}: `{command}` grows {growth:.0} times or more; the target is {MOST_GROWTH}. See {files}")
            }));
        }
        fs::remove_dir_all(&small.folder)?;
        if worst(&large) <= MOST_GROWTH {
            fs::remove_dir_all(&large.folder)?;
        }
    }
    Ok(missed)
}

struct Case {
    estate: Estate,
    folder: PathBuf,
    /// The least that each command has taken so far.
    cpu: Vec<f64>,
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
        Ok(Self { cpu: vec![f64::INFINITY; estate.commands.len()], estate, folder })
    }

    /// Runs the commands in order, each for at most its `limit` of seconds.
    fn run(&mut self, limit: impl Fn(usize) -> f64) -> Result<()> {
        for (at, command) in self.estate.commands.iter().enumerate() {
            let mut words: Vec<&str> = [TFREKEY].into_iter().chain(command.split(' ')).collect();
            if matches!(words[1], "plan" | "explain" | "apply") && !words.contains(&"--state") {
                words.extend(FILES);
            }
            let cpu = measure_within(&self.folder, &words, limit(at).ceil() as u64)?.cpu;
            if command == PLAN && cpu < 0.9 * limit(at) {
                let (found, expected) = (moves_in(&self.folder)?.len(), self.estate.moves);
                ensure!(found == expected, "{} gives {found} moves, not {expected}", self.folder.display());
            }
            self.cpu[at] = self.cpu[at].min(cpu);
        }
        Ok(())
    }
}
