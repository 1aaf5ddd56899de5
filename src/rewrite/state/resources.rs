//! The `resources` of a state, taken apart for editing. A field that is not set keeps its bytes.

use super::layout::{Fields, Layout, string};
use super::{check_format, malformed, parse, serial_edit};
use crate::address::{Address, module_text};
use crate::base::error::Result;
use crate::base::raw_json::{RawObject, Str};
use crate::base::splice::{Edit, span, splice};
use crate::model::state::State;
use crate::read::Reader;

pub struct Resources<'a> {
    state: &'a State,
    top_level: RawObject<'a>,
    layout: Layout<'a>,
    pub entries: Vec<Resource<'a>>,
}

/// One entry of `resources`.
pub struct Resource<'a> {
    pub address: Address,
    pub fields: Fields<'a>,
    /// A deposed object has the same address as the current one.
    pub instances: Vec<(Address, Fields<'a>)>,
}

impl<'a> Resources<'a> {
    pub fn of(state: &'a State) -> Result<Self> {
        check_format(state)?;
        let top_level: RawObject<'_> = parse(&state.text)?;
        let raw: Vec<RawObject<'_>> = top_level.get("resources").map_or(Ok(Vec::new()), |list| parse(list.get()))?;
        let mut reader = Reader::default();
        let entries = raw.into_iter().map(|entry| Resource::read(entry, &mut reader)).collect::<Result<_>>()?;
        Ok(Self { state, top_level, layout: Layout::of(&state.text), entries })
    }

    /// Whether Terraform 0.12 wrote the state.
    pub fn is_by_0_12(&self) -> bool {
        self.top_level.get("terraform_version").is_some_and(|version| version.get().starts_with("\"0.12."))
    }

    /// Keeps the instances that `keep` accepts, which may also edit them. An entry that loses all of them is dropped.
    pub fn retain(&mut self, mut keep: impl FnMut(&Address, &mut Fields<'a>) -> bool) {
        self.entries.retain_mut(|Resource { instances, .. }| {
            let was_empty = instances.is_empty();
            instances.retain_mut(|(address, instance)| keep(address, instance));
            was_empty || !instances.is_empty()
        });
    }

    /// Gives each instance the `dependencies` that `rename` makes of its address and its present ones. They are names
    /// of blocks, such as `module.m.a.b`, and Terraform orders its destroys by them.
    pub fn rename_dependencies(&mut self, rename: impl Fn(&Address, &[String]) -> Vec<String>) -> Result<()> {
        for (address, instance) in self.entries.iter_mut().flat_map(|entry| &mut entry.instances) {
            let old: Option<Vec<String>> = instance.get("dependencies").map_or(Ok(None), parse)?;
            let old = old.unwrap_or_default();
            let new = rename(address, &old);
            if new != old {
                let list = (!new.is_empty()).then(|| self.layout.array(5, new.iter().map(|name| string(name))));
                instance.set("dependencies", list, None);
            }
        }
        Ok(())
    }

    /// The text of the whole state, with the entries as they are now, and with this serial.
    pub fn into_text(self, serial: u64) -> Result<String> {
        let Self { state, top_level, layout, entries } = self;
        let write = |Resource { mut fields, instances, .. }: Resource<'a>| {
            let instances = instances.iter().map(|(_, instance)| layout.object(4, instance));
            fields.set("instances", Some(layout.array(3, instances)), None);
            layout.object(2, &fields)
        };
        let mut edits = vec![serial_edit(state, &top_level, serial)?];
        if let Some(list) = top_level.get("resources") {
            edits.push(Edit { range: span(&state.text, list), text: layout.array(1, entries.into_iter().map(write)) });
        } else if !entries.is_empty() {
            return Err(malformed());
        }
        splice(&state.text, edits)
    }

    /// The state with the entries as they are now. Its serial stays.
    pub fn into_state(self) -> Result<State> {
        let serial = self.state.version.serial;
        State::from_json(self.into_text(serial)?)
    }
}

impl<'a> Resource<'a> {
    fn read(raw: RawObject<'a>, reader: &mut Reader) -> Result<Self> {
        let label = |name| raw.get(name).map_or(Ok(Str::default()), |json| parse(json.get())).map(|Str(text)| text);
        let address = reader.resource(&label("module")?, &label("mode")?, &label("type")?, &label("name")?)?;
        let instances: Vec<RawObject<'_>> = parse(raw.get("instances").ok_or_else(malformed)?.get())?;
        let instances = instances
            .into_iter()
            .map(|instance| Ok((reader.instance(address.clone(), instance.get("index_key"))?, instance.into())))
            .collect::<Result<_>>()?;
        Ok(Self { address, fields: raw.into(), instances })
    }

    /// An entry without instances that is like this one, but has the module and the name of `address`.
    pub fn empty_copy_at(&self, address: Address) -> Self {
        let mut fields = self.fields.clone();
        if self.address.module != address.module {
            let module = (!address.module.is_empty()).then(|| string(&module_text(&address.module).to_string()));
            fields.set("module", module, None);
        }
        if self.address.name != address.name {
            fields.set("name", Some(string(&address.name)), None);
        }
        Self { address, fields, instances: Vec::new() }
    }
}
