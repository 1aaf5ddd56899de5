//! Lets Terraform evaluate an expression in every instance of a module: a `terraform_data` resource takes it as its
//! input, and a plan shows the value. It needs Terraform 1.4 or OpenTofu, and belongs in a private copy only.

use std::fmt::Display;

use crate::address::Address;
use crate::model::plan::Plan;
use crate::model::value::Value;

const TYPE: &str = "terraform_data";
/// The start of the name of every probe, and of the file that holds it.
pub const PREFIX: &str = "tfrekey_probe_";

/// An expression to evaluate, written as the module would write it.
pub struct Probe {
    expression: String,
}

impl Probe {
    pub fn new(expression: impl Into<String>) -> Self {
        Self { expression: expression.into() }
    }

    /// The probe's resource block. `name` must differ from those of the module's other probes, and is usually a number.
    pub fn code(&self, name: impl Display) -> String {
        // In parentheses, an expression may span lines and end in a comment.
        format!("resource \"{TYPE}\" \"{PREFIX}{name}\" {{\n  input = (\n{}\n  )\n}}\n", self.expression)
    }
}

/// The reference to a probe from within its module.
pub fn name(number: impl Display) -> String {
    format!("{TYPE}.{PREFIX}{number}")
}

pub fn is_probe(address: &Address) -> bool {
    &*address.type_name == TYPE && address.name.starts_with(PREFIX)
}

/// The number, address and value of each instance of the probes that are named by a number. A value may be secret.
pub fn results(plan: &Plan) -> impl Iterator<Item = (usize, &Address, &Value)> {
    answers(plan, "").filter_map(|(number, address, value)| Some((number.parse().ok()?, address, value)))
}

/// The same for the probes whose names begin with `prefix`, with the rest of each name.
pub fn answers<'p>(plan: &'p Plan, prefix: &'p str) -> impl Iterator<Item = (&'p str, &'p Address, &'p Value)> {
    plan.changes.iter().filter(|change| &*change.address.type_name == TYPE).filter_map(move |change| {
        let rest = change.address.name.strip_prefix(PREFIX)?.strip_prefix(prefix)?;
        Some((rest, &change.address, change.after.get("input")?))
    })
}
