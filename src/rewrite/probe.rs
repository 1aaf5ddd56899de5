//! Lets Terraform evaluate an expression in every instance of a module: a `terraform_data` resource takes it as its
//! input, and a plan shows the value. It needs Terraform 1.4 or OpenTofu, and belongs in a private copy only.

use std::fmt::Display;

use crate::model::address::Address;
use crate::model::plan::Plan;
use crate::model::value::Value;

/// The file to add to the module.
pub const FILE: &str = "tfrekey_probe.tf";
const TYPE: &str = "terraform_data";
const NAME: &str = "tfrekey_probe_";

/// Both are code, as the module would write it.
pub struct Probe {
    /// A block's `count`, for an expression that uses `count.index`.
    pub count: Option<String>,
    pub expression: String,
}

impl Probe {
    /// The block. `name` tells it from the other probes, and is a number as a rule.
    pub fn code(&self, name: impl Display) -> String {
        // In parentheses, an expression may span lines and end in a comment.
        let argument = |name: &str, code: &str| format!("  {name} = (\n{code}\n  )\n");
        let count = self.count.as_deref().map(|count| argument("count", count)).unwrap_or_default();
        format!("resource \"{TYPE}\" \"{NAME}{name}\" {{\n{count}{}}}\n", argument("input", &self.expression))
    }
}

/// How its module refers to a probe.
pub fn name(number: impl Display) -> String {
    format!("{TYPE}.{NAME}{number}")
}

pub fn is_probe(address: &Address) -> bool {
    &*address.type_name == TYPE && address.name.starts_with(NAME)
}

/// Each numbered probe's number, its address with the module instance and the index, and its value, which may be secret.
pub fn results(plan: &Plan) -> impl Iterator<Item = (usize, &Address, &Value)> {
    answers(plan, "").filter_map(|(number, address, value)| Some((number.parse().ok()?, address, value)))
}

/// The same for the probes whose names begin with `prefix`, with the rest of each name.
pub fn answers<'p>(plan: &'p Plan, prefix: &'p str) -> impl Iterator<Item = (&'p str, &'p Address, &'p Value)> {
    plan.changes.iter().filter(|change| &*change.address.type_name == TYPE).filter_map(move |change| {
        let rest = change.address.name.strip_prefix(NAME)?.strip_prefix(prefix)?;
        Some((rest, &change.address, change.after.get("input")?))
    })
}
