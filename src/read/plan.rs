//! Reads the JSON of `terraform show -json PLAN`.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::{Arc, mpsc};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::identify::Wanted;
use super::plan_json::{RawChange, RawInstance, RawPriorModule, RawVariable};
use super::{Reader, Unreadable, document, edited, plan_stream};
use crate::address::Address;
use crate::base::error::{Error, Result};
use crate::base::parallel;
use crate::base::raw_json::Str;
use crate::base::text::escape::printable;
use crate::base::text::{Interner, Text};
use crate::code::{Code, Engine};
use crate::model::change::{Action, Change};
use crate::model::configuration::Module;
use crate::model::plan::{Output, Plan};
use crate::model::value::Value;
use crate::model::value::secrets::Secrets;

/// Most plans have at least this many bytes for each change. The list of changes is sized by it, so it seldom grows.
const USUAL_CHANGE: usize = 2048;

impl Plan {
    /// Reads a plan, in any of the encodings and wrappers that the command line accepts.
    ///
    /// # Errors
    /// If the bytes are not a plan, or one with a format or an action that this release does not know.
    pub fn from_json(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        document(bytes.into(), Wanted::Plan, read).map(|(plan, _)| plan)
    }
}

fn read(text: &str) -> std::result::Result<Plan, Unreadable> {
    let (mut reader, (sender, receiver)) = (PlanReader::default(), mpsc::channel());
    let (raw, changes) = parallel::join(
        || plan_stream::parse(text, sender),
        || reader.changes(receiver.into_iter().flatten(), text.len() / USUAL_CHANGE),
    );
    let raw = raw?;
    let is_plan = raw.planned_values.is_some() || raw.resource_changes;
    let format = raw.format_version.filter(|_| is_plan).ok_or(Unreadable::OtherKind)?;
    if !matches!(format.split('.').next(), Some("0" | "1")) {
        let problem =
            format!("it has plan format {:.12}, and tfrekey knows 0.x and 1.x", printable(&format).to_string());
        return Err(Error::new(problem, "Upgrade tfrekey.").into());
    }

    let mut changes = changes?;
    let version = raw.terraform_version.unwrap_or_default();
    let release = version.split('.').map_while(|number| number.parse().ok()).next_tuple();
    let is_older_than = |newer| release.is_some_and(|release| release < newer);
    let predates_moved = is_older_than((1, 1));
    if let Some(prior) = raw.prior_state.and_then(|state| state.values) {
        reader.prior_module(&prior.root_module, &mut changes)?;
    }
    // Before 1.1, the changes may spell `a[0]` as `a`, so an object would only seem to be left out. If the plan has a
    // `complete` field, that is the better evidence.
    let leaves_objects_out = reader.leaves_objects_out && !predates_moved && raw.complete.is_none();
    if leaves_objects_out {
        changes.append(&mut reader.refused_deletions);
        Change::sort(&mut changes);
    }
    let mut drifted = FxHashMap::default();
    for instance in raw.resource_drift.unwrap_or_default() {
        drifted.extend(reader.change(&instance)?.map(|drift| (drift.address, drift.before)));
    }
    // Before 0.14, Terraform plans every output as created, and gives no old value.
    let outputs = reader.outputs(raw.output_changes.unwrap_or_default(), !is_older_than((0, 14)))?;
    let configuration = raw.configuration.unwrap_or_default().read(&mut reader.reader.parser)?;
    let variables = reader.variables(raw.variables.unwrap_or_default(), &configuration.root)?;
    Ok(Plan {
        engine: engine(release, raw.complete.is_some(), &changes),
        changes,
        drifted,
        configuration,
        variables,
        secrets: reader.secrets,
        code: Code::default(),
        predates_moved,
        outputs,
        release,
        failure: None,
        errored: raw.errored == Some(true),
        is_partial: raw.complete == Some(false)
            || leaves_objects_out
            || raw.deferred_changes.is_some_and(|deferred| !deferred.is_empty()),
    })
}

/// Works out whether Terraform or OpenTofu made a plan, which the plan does not say. Each takes providers from a
/// different registry. From 1.8 on, which is when `.tofu` files came, only Terraform says whether a plan is complete.
fn engine(release: Option<(u32, u32)>, says_if_complete: bool, changes: &[Change]) -> Engine {
    let uses = |registry| changes.iter().any(|change| change.provider.starts_with(registry));
    let is_tofu = match (uses("registry.opentofu.org/"), uses("registry.terraform.io/")) {
        (true, false) => true,
        _ => release >= Some((1, 8)) && !says_if_complete,
    };
    if is_tofu { Engine::OpenTofu } else { Engine::Terraform }
}

#[derive(Default)]
struct PlanReader {
    reader: Reader,
    secrets: Secrets,
    /// The dependencies of the last object that was read. The next one nearly always has the same, and then shares
    /// them.
    last_dependencies: Arc<[(Text, Text)]>,
    /// Whether the prior state has an object that no change is about, as in a plan that failed or is targeted.
    leaves_objects_out: bool,
    /// The deletions that `prevent_destroy` has stopped. Terraform 1.5 leaves them out of its changes.
    refused_deletions: Vec<Change>,
}

impl PlanReader {
    /// Reads all the changes, and sorts them.
    fn changes<'a>(&mut self, raw: impl Iterator<Item = RawInstance<'a>>, expected: usize) -> Result<Vec<Change>> {
        let mut changes = Vec::with_capacity(expected);
        for raw in raw {
            changes.extend(self.change(&raw)?);
        }
        Change::sort(&mut changes);
        match changes.array_windows().find(|[a, b]| a.address == b.address && !b.is_deposed) {
            Some([twice, _]) => Err(edited(format!("it lists {} twice", twice.address))),
            None => Ok(changes),
        }
    }

    fn outputs(
        &mut self,
        raw: BTreeMap<String, RawChange<'_>>,
        shows_changes: bool,
    ) -> Result<BTreeMap<String, Output>> {
        let mut outputs = BTreeMap::new();
        for (name, raw) in raw {
            let (before, mut after) = self.values(&"output".into(), &raw)?;
            after.mark_unknown(&self.marks(raw.after_unknown)?);
            let is_changed = shows_changes && raw.actions.iter().any(|action| action.0 != "no-op");
            outputs.insert(name, Output { before, after, is_changed });
        }
        Ok(outputs)
    }

    /// Returns the variables that are not sensitive, and notes the others as secrets.
    fn variables(&mut self, raw: BTreeMap<String, RawVariable<'_>>, root: &Module) -> Result<BTreeMap<String, Value>> {
        let mut variables = BTreeMap::new();
        for (name, variable) in raw {
            let value = self.value(variable.value)?;
            if root.sensitive_variables.contains(&name) {
                self.secrets.add_whole(&value);
            } else {
                variables.insert(name, value);
            }
        }
        Ok(variables)
    }

    /// Returns `None` for a data source, but still notes its secrets.
    fn change(&mut self, raw: &RawInstance<'_>) -> Result<Option<Change>> {
        let resource = self.reader.resource(&raw.module_address.0, &raw.mode.0, &raw.type_name.0, &raw.name.0)?;
        let address = self.reader.instance(resource, raw.index)?;
        self.secrets.are_marked |= raw.change.before_sensitive.or(raw.change.after_sensitive).is_some();
        let (before, mut after) = self.values(&address.type_name, &raw.change)?;
        if matches!(&*raw.mode.0, "data" | "ephemeral") {
            return Ok(None);
        }
        let actions: Vec<&str> = raw.change.actions.iter().map(|action| &*action.0).collect();
        let action = Action::parse(&actions).filter(|_| !address.is_data).ok_or_else(|| {
            let known = "tfrekey cannot tell whether that destroys anything. Upgrade tfrekey.";
            Error::new(
                format!("{address} has an unknown mode or action: {:.40}", printable(&actions.join(",")).to_string()),
                known,
            )
        })?;
        after.mark_unknown(&self.marks(raw.change.after_unknown)?);
        let previous = raw.previous_address.as_ref().map(|text| text.0.parse()).transpose()?;
        let interner = &mut self.reader.parser.interner;
        let forcing = raw.change.replace_paths.iter().flatten().filter_map(|path| path.first());
        let mut forced_by: Vec<Text> = forcing.map(|name| interner.intern(name.get().trim_matches('"'))).collect();
        forced_by.dedup();
        Ok(Some(Change {
            previous: previous.filter(|previous| *previous != address),
            address,
            action,
            is_deposed: raw.deposed.as_ref().is_some_and(|key| !key.0.is_empty()),
            is_import: raw.change.importing.is_some(),
            is_tainted: false,
            before,
            after,
            provider: interner.intern(&raw.provider_name.0),
            reason: raw.action_reason.as_ref().map(|reason| interner.intern(&reason.0)),
            forced_by,
            dependencies: Arc::default(),
        }))
    }

    /// Reads the old and the new value, and notes the secrets in both.
    fn values(&mut self, owner: &Text, raw: &RawChange<'_>) -> Result<(Value, Value)> {
        let before = self.value(raw.before)?;
        // Most objects in a plan stay as they are, and a copy is quicker than parsing.
        let is_same = raw.before.map(RawValue::get) == raw.after.map(RawValue::get);
        let after = if is_same { before.clone() } else { self.value(raw.after)? };
        for marks in [raw.before_sensitive, raw.after_sensitive] {
            // What is sensitive on one side is a secret on the other too.
            let marks = self.marks(marks)?;
            self.secrets.add_marked(owner, &before, &marks);
            self.secrets.add_marked(owner, &after, &marks);
        }
        Ok((before, after))
    }

    fn value(&mut self, raw: Option<&RawValue>) -> Result<Value> {
        raw.map_or(Ok(Value::Null), |raw| self.reader.parser.parse(raw.get()))
    }

    /// Reads a tree of marks, such as `after_unknown`. One that marks nothing is not parsed.
    fn marks(&mut self, raw: Option<&RawValue>) -> Result<Value> {
        self.value(raw.filter(|raw| raw.get().contains("true")))
    }

    /// Adds what only the plan's prior state shows: more secrets, which objects are tainted, and their dependencies.
    fn prior_module(&mut self, module: &RawPriorModule<'_>, changes: &mut [Change]) -> Result<()> {
        for raw in module.resources.iter().filter(|raw| raw.deposed_key.is_none()) {
            let resource = self.reader.resource(&module.address.0, &raw.mode.0, &raw.type_name.0, &raw.name.0)?;
            let address = self.reader.instance(resource, raw.index)?;
            let marks = self.marks(raw.sensitive_values)?;
            if !marks.is_blank() {
                let values = self.value(raw.values)?;
                self.secrets.add_marked(&address.type_name, &values, &marks);
            }
            let change = match Change::position(changes, &address) {
                Some(at) => &mut changes[at],
                None if raw.mode.0 != "managed" => continue,
                None => {
                    self.leaves_objects_out = true;
                    let Some(sibling) = sibling_with_other_key_type(changes, &address) else { continue };
                    let deletion = Change { before: self.value(raw.values)?, ..sibling.deleted_at(address) };
                    self.refused_deletions.push_mut(deletion)
                }
            };
            change.is_tainted = raw.tainted == Some(true);
            let names = raw.depends_on.as_deref().unwrap_or_default();
            change.dependencies = dependencies(names, &mut self.reader.parser.interner, &mut self.last_dependencies);
        }
        module.child_modules.iter().try_for_each(|child| self.prior_module(child, changes))
    }
}

/// Finds a planned instance of the same resource with another kind of key. It shows that the resource has gone from
/// `count` to `for_each`, or back, so that the object at `address` would be destroyed.
fn sibling_with_other_key_type<'c>(changes: &'c [Change], address: &Address) -> Option<&'c Change> {
    let at = changes.partition_point(|change| change.address < *address);
    changes[at.saturating_sub(1)..].iter().take(2).find(|change| {
        let keys = [&change.address.key, &address.key];
        change.address.is_same_resource(address)
            && matches!(change.action, Action::Create | Action::NoOp | Action::Update)
            && discriminant(keys[0]) != discriminant(keys[1])
    })
}

/// Reads the type and name of each dependency. `last` is the result of the call before, and is shared if it is equal.
fn dependencies(names: &[Str<'_>], interner: &mut Interner, last: &mut Arc<[(Text, Text)]>) -> Arc<[(Text, Text)]> {
    let parse = |name: &Str<'_>| {
        let mut parts = name.0.rsplit('.').map(|part| interner.intern(part.split('[').next().unwrap_or(part)));
        parts.next().zip(parts.next()).map(|(name, type_name)| (type_name, name))
    };
    let parsed: Vec<_> = names.iter().filter_map(parse).collect();
    if *parsed != **last {
        *last = parsed.into();
    }
    last.clone()
}
