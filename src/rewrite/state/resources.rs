//! The `resources` of a state, split into fields that keep their bytes.

use super::layout::{Fields, Layout, string};
use super::{check_format, malformed, parse};
use crate::base::error::Result;
use crate::base::splice::{Edit, span, splice};
use crate::model::address::{Address, Segment, module_text};
use crate::model::state::State;
use crate::model::value::raw::{RawObject, Str};
use crate::read::Reader;

/// One entry of `resources`.
pub struct Resource<'a> {
    pub address: Address,
    pub fields: Fields<'a>,
    /// A deposed object has the address of the current one.
    pub instances: Vec<(Address, Fields<'a>)>,
}

/// `json` is the list.
pub fn split(json: &str) -> Result<Vec<Resource<'_>>> {
    let mut reader = Reader::default();
    let mut resources = Vec::new();
    for raw in parse::<Vec<RawObject<'_>>>(json)? {
        let label = |name| raw.get(name).map_or(Ok(Str::default()), |json| parse(json.get())).map(|Str(text)| text);
        let address = reader.resource(&label("module")?, &label("mode")?, &label("type")?, &label("name")?)?;
        let instances: Vec<RawObject<'_>> = parse(raw.get("instances").ok_or_else(malformed)?.get())?;
        let instances = instances
            .into_iter()
            .map(|instance| Ok((reader.instance(address.clone(), instance.get("index_key"))?, fields(instance))))
            .collect::<Result<_>>()?;
        resources.push(Resource { address, fields: fields(raw), instances });
    }
    Ok(resources)
}

pub fn of(state: &State) -> Result<Vec<Resource<'_>>> {
    check_format(state)?;
    split(parse::<RawObject<'_>>(&state.text)?.get("resources").ok_or_else(malformed)?.get())
}

/// The entries of `state` inside `module`, each instance as `change` gives it. One that loses them all is left out.
pub fn rewritten<'a>(
    state: &'a State,
    layout: &Layout<'_>,
    module: &[Segment],
    mut change: impl FnMut(&Address, Fields<'a>) -> Result<Option<Fields<'a>>>,
) -> Result<Vec<String>> {
    let mut entries = Vec::new();
    for Resource { address, fields, instances } in of(state)? {
        let (stays_empty, mut kept) = (instances.is_empty() && module.is_empty(), Vec::new());
        for (address, instance) in instances {
            kept.extend(change(&address, instance)?.map(|instance| layout.object(4, &instance)));
        }
        if stays_empty || !kept.is_empty() {
            let mut entry = relabelled(&fields, &address, &address.in_module(0, module));
            entry.set("instances", Some(layout.array(3, kept)), None);
            entries.push(layout.object(2, &entry));
        }
    }
    Ok(entries)
}

/// `state` with these entries in place of its own.
pub fn replaced(state: &State, layout: &Layout<'_>, entries: Vec<String>) -> Result<State> {
    let top: RawObject<'_> = parse(&state.text)?;
    let range = span(&state.text, top.get("resources").ok_or_else(malformed)?);
    State::from_json(splice(&state.text, vec![Edit { range, text: layout.array(1, entries) }])?)
}

/// The fields of the entry at `from`, with the module and the name of `to`.
pub fn relabelled<'a>(fields: &Fields<'a>, from: &Address, to: &Address) -> Fields<'a> {
    let mut fields = fields.clone();
    if from.module != to.module {
        fields.set("module", (!to.module.is_empty()).then(|| string(&module_text(&to.module).to_string())), None);
    }
    fields.set("name", Some(string(&to.name)), None);
    fields
}

/// Terraform orders destroys by these names.
pub fn dependencies(instance: &Fields<'_>) -> Result<Vec<String>> {
    Ok(instance.get("dependencies").map(parse::<Option<_>>).transpose()?.flatten().unwrap_or_default())
}

pub fn set_dependencies(instance: &mut Fields<'_>, names: &[impl AsRef<str>], layout: &Layout<'_>) {
    let list = (!names.is_empty()).then(|| layout.array(5, names.iter().map(|name| string(name.as_ref()))));
    instance.set("dependencies", list, None);
}

fn fields(object: RawObject<'_>) -> Fields<'_> {
    Fields(object.0.into_iter().map(|(name, value)| (name, value.get().into())).collect())
}
