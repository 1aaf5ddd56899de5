//! `apply` from files, against `terraform state mv`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::measure::{Usage, measure};
use crate::{FILES, TFREKEY, shapes};

const STATE_MV_SAMPLE: usize = 20;

pub fn run(folder: &Path) -> Result<()> {
    println!("\n| Moves | Time | Peak memory | `state mv` | Times as long |\n| ---: | ---: | ---: | ---: | ---: |");
    for (size, runs) in [(1_000, 3), (10_000, 3), (100_000, 1)] {
        let (refactor, truth) = shapes::build("flat", size);
        refactor.write(folder)?;
        let state = folder.join(FILES[3]);
        let original = fs::read(&state)?;
        let once = || {
            let usage = measure(folder, &[&[TFREKEY, "apply", "--yes"], &FILES[..]].concat())?;
            ensure!(fs::read(&state)? != original, "apply changed nothing");
            fs::write(&state, &original)?;
            Ok(usage)
        };
        let Usage { seconds, peak, .. } =
            (1..runs).try_fold(once()?, |best, _| once().map(|usage| best.best(usage)))?;
        let mut comparison = "|".to_owned();
        if size == 1_000 {
            let time =
                |(from, to): &(String, String)| Ok(measure(folder, &["terraform", "state", "mv", from, to])?.seconds);
            let total =
                truth[..STATE_MV_SAMPLE].iter().map(time).sum::<Result<f64>>()? * (size / STATE_MV_SAMPLE) as f64;
            comparison = format!("{total:.0} s | {:.0}", total / seconds);
        }
        println!("| {size} | {seconds:.3} s | {peak:.0} MB | {comparison} |");
    }
    Ok(())
}
