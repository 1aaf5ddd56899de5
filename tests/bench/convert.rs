//! A conversion with all its proofs, against one `terraform plan` without a refresh.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::TFREKEY;
use crate::measure::{Usage, measure};

const MAX_PLANS: f64 = 5.0;
/// A conversion may grow by this much more than a plan does, since two timings of the same work differ as much.
const NOISE: f64 = 1.25;
const RUNS: usize = 3;

/// A name, a size, and the code for a size.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 3] = [
    ("blocks, each with its own list", 200, |size| {
        (0..size).map(|number| list(number, 3) + &server(number, number)).collect()
    }),
    ("blocks that count one list", 200, |size| {
        list(0, 3) + &(0..size).map(|number| server(number, 0)).collect::<String>()
    }),
    ("members, with two objects each", 1000, |size| list(0, size) + &server(0, 0) + DISK),
];

const DISK: &str = r#"resource "terraform_data" "disk" {
  count = length(var.names_0)
  input = terraform_data.server_0[count.index].id
}
"#;

fn list(number: usize, members: usize) -> String {
    let names: Vec<_> = (0..members).map(|member| format!("\"pool{number}-host{member}\"")).collect();
    format!("variable \"names_{number}\" {{\n  type    = list(string)\n  default = [{}]\n}}\n", names.join(", "))
}

/// Its port goes by position, so the list has to be rewritten too.
fn server(number: usize, list: usize) -> String {
    format!(
        r#"resource "terraform_data" "server_{number}" {{
  count = length(var.names_{list})
  input = {{ name = var.names_{list}[count.index], port = 8000 + count.index }}
}}
"#
    )
}

pub fn run(folder: &Path) -> Result<Vec<String>> {
    println!("\n| Shape | One plan | Conversion | In plans | CPU, in plans | Growth of a plan | Of a conversion |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    let mut missed = Vec::new();
    for (name, size, code) in SHAPES {
        let ([small_plan, small], [plan, conversion]) = (both(folder, &code(size / 4))?, both(folder, &code(size))?);
        let plans = conversion.seconds / plan.seconds;
        let (plan_growth, growth) = (plan.seconds / small_plan.seconds, conversion.seconds / small.seconds);
        println!(
            "| {size} {name} | {:.1} s | {:.1} s | {plans:.1} | {:.1} | ×{plan_growth:.1} | ×{growth:.1} |",
            plan.seconds,
            conversion.seconds,
            conversion.cpu / plan.cpu
        );
        missed.extend((plans > MAX_PLANS).then(|| format!("converting {size} {name} takes {plans:.1} plans")));
        missed.extend((growth > plan_growth * NOISE).then(|| format!("converting {name} grows faster than a plan")));
    }
    Ok(missed)
}

/// Applies the code, and then measures a plan and a conversion.
fn both(folder: &Path, code: &str) -> Result<[Usage; 2]> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    fs::write(folder.join("main.tf"), code)?;
    measure(folder, &["terraform", "apply", "-auto-approve"])?;
    let fastest = |command: &[&str]| {
        (1..RUNS).try_fold(measure(folder, command)?, |best, _| anyhow::Ok(best.best(measure(folder, command)?)))
    };
    let plan = fastest(&["terraform", "plan", "-refresh=false"])?;
    let conversion = fastest(&[TFREKEY, "convert", "--all", "--dry-run"])?;
    let printed = fs::read_to_string(folder.join("stdout"))?;
    ensure!(
        printed.contains("change no other member") && !printed.contains("keep their count"),
        "not all was converted"
    );
    Ok([plan, conversion])
}
