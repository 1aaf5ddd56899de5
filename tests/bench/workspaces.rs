//! Many workspaces in one run, against one run for each.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::TFREKEY;

const WORKSPACES: usize = 20;
const FEW: usize = 5;

struct Usage {
    seconds: f64,
    /// Resident megabytes.
    peak: f64,
}

/// The padding makes plans and states large beside the reports.
fn code(repetition: &str, name: &str) -> String {
    format!(
        r#"locals {{ names = [for n in range(20) : "web-${{n}}"] }}
resource "terraform_data" "n" {{
  {repetition}
  triggers_replace = {name}
  input            = [for n in range(100) : sha512("${{{name}}}${{n}}")]
}}
"#
    )
}

pub fn run(folder: &Path) -> Result<()> {
    let names: Vec<String> = (0..WORKSPACES).map(|number| format!("w{number}")).collect();
    fs::create_dir_all(folder)?;
    fs::write(folder.join("main.tf"), code("count = length(local.names)", "local.names[count.index]"))?;
    measure(folder, "terraform", &["init"])?;
    measure(folder, "terraform", &["apply", "-auto-approve"])?;
    for name in &names {
        let workspace = folder.join("terraform.tfstate.d").join(name);
        fs::create_dir_all(&workspace)?;
        fs::copy(folder.join("terraform.tfstate"), workspace.join("terraform.tfstate"))?;
    }
    fs::remove_file(folder.join("terraform.tfstate"))?;
    fs::write(folder.join("main.tf"), code("for_each = toset(local.names)", "each.key"))?;

    let plan = |names: &[String]| {
        let words: Vec<&str> = names.iter().flat_map(|name| ["--workspace", name]).collect();
        measure(folder, TFREKEY, &[&["plan"], &*words].concat())
    };
    let mut singly = Usage { seconds: 0.0, peak: 0.0 };
    for name in names.chunks(1) {
        let usage = plan(name)?;
        singly = Usage { seconds: singly.seconds + usage.seconds, peak: singly.peak.max(usage.peak) };
    }
    println!("\n| Workspaces | Runs | `plan` | Memory |\n| ---: | ---: | ---: | ---: |");
    for (count, runs, Usage { seconds, peak }) in
        [(WORKSPACES, WORKSPACES, singly), (WORKSPACES, 1, plan(&names)?), (FEW, 1, plan(&names[..FEW])?)]
    {
        println!("| {count} | {runs} | {seconds:.1} s | {peak:.0} MB |");
    }
    Ok(())
}

/// Measures the memory of tfrekey alone. `getrusage` would report that of the Terraform that it starts.
fn measure(folder: &Path, program: &str, arguments: &[&str]) -> Result<Usage> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(folder)
        .env("CHECKPOINT_DISABLE", "1")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let (started, mut child, mut peak) = (Instant::now(), command.spawn()?, 0.0);
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{program} ended with {status}");
            return Ok(Usage { seconds: started.elapsed().as_secs_f64(), peak });
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok());
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes * 1024.0 / 1e6);
        std::thread::sleep(Duration::from_millis(10));
    }
}
