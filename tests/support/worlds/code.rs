//! One side of a change: a list of members, and the blocks of which each member owns an object.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::providers::Type;

#[derive(Clone, Debug)]
pub struct Member {
    /// Who it is, on both sides. No file shows this.
    pub number: usize,
    /// `name` holds its identity, `label` an unrelated word, `index` its old position, and the rest are settings.
    pub values: BTreeMap<&'static str, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// In the root module, repeated over the members.
    Root,
    /// In `module.site`, which is repeated over the members.
    Module,
    /// No member's, and not repeated.
    Alone,
    /// No member's, with a `count` of one or zero.
    Switched(bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Direct,
    /// The plan names only the local value.
    Local,
    /// To another member's object, and a local value hides that.
    CrossedInLocal,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Constant(Value),
    /// One of the member's values.
    Member(&'static str),
    /// What `Code::tag` says.
    Tag,
    /// The export of an earlier block.
    Block(usize, Route),
}

#[derive(Clone, Debug)]
pub struct Argument {
    /// Only `input` updates in place.
    pub attribute: &'static str,
    /// Its key, if the attribute is a map.
    pub key: Option<&'static str>,
    pub source: Source,
    /// A string in which `{}` stands for the value.
    pub template: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub r#type: Type,
    pub name: &'static str,
    pub place: Place,
    pub arguments: Vec<Argument>,
}

impl Block {
    pub fn resource(&self) -> String {
        format!("{}.{}", self.r#type.name(), self.name)
    }

    pub fn is_named(&self) -> bool {
        self.arguments.iter().any(|argument| argument.source == Source::Member("name"))
    }
}

/// What a tag is built from under `for_each`. Under `count` it is `count.index`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tag {
    Position,
    /// The old position, written into the list.
    Index,
    Key,
}

#[derive(Clone, Debug)]
pub struct Code {
    pub members: Vec<Member>,
    /// `local.members`, or `var.members`, whose value the plan shows.
    pub list: &'static str,
    /// The member's value that is the `for_each` key, or none for `count`.
    pub key: Option<&'static str>,
    pub tag: Tag,
    pub blocks: Vec<Block>,
    /// Whom each member's crossed references reach, if not itself.
    pub peers: BTreeMap<usize, usize>,
    /// Whether an output maps the members' names to each block's exports.
    pub has_outputs: bool,
}

/// An instance of a block. `position` is its member's in the list.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub block: &'a Block,
    pub position: usize,
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Code {
    /// Each comes after those that it refers to.
    pub fn instances(&self) -> impl Iterator<Item = Instance<'_>> {
        self.blocks.iter().flat_map(|block| {
            let count = match block.place {
                Place::Root | Place::Module => self.members.len(),
                Place::Alone => 1,
                Place::Switched(is_on) => is_on.into(),
            };
            (0..count).map(move |position| Instance { block, position })
        })
    }

    pub fn key_at(&self, position: usize) -> Value {
        self.key.map_or(position.into(), |key| text(&self.members[position].values[key]).into())
    }

    pub fn tag_at(&self, position: usize) -> Value {
        match self.key.map(|_| self.tag) {
            None | Some(Tag::Position) => position.into(),
            Some(Tag::Index) => self.members[position].values["index"].clone(),
            Some(Tag::Key) => self.key_at(position),
        }
    }

    pub fn position_of(&self, number: usize) -> Option<usize> {
        self.members.iter().position(|member| member.number == number)
    }

    pub fn peer_at(&self, position: usize) -> usize {
        self.peers.get(&self.members[position].number).and_then(|&peer| self.position_of(peer)).unwrap_or(position)
    }

    pub fn module_of(&self, instance: Instance) -> Option<String> {
        (instance.block.place == Place::Module).then(|| format!("module.site[{}]", self.key_at(instance.position)))
    }

    pub fn index_of(&self, instance: Instance) -> Option<Value> {
        match instance.block.place {
            Place::Root => Some(self.key_at(instance.position)),
            Place::Switched(_) => Some(0.into()),
            Place::Module | Place::Alone => None,
        }
    }

    pub fn address(&self, instance: Instance) -> String {
        let module = self.module_of(instance).map(|module| module + ".").unwrap_or_default();
        let index = self.index_of(instance).map(|index| format!("[{index}]")).unwrap_or_default();
        format!("{module}{}{index}", instance.block.resource())
    }

    /// Every resource that the block depends on, however indirectly.
    pub fn dependencies(&self, block: &Block) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for argument in &block.arguments {
            let Source::Block(target, _) = argument.source else { continue };
            let target = &self.blocks[target];
            // To name a module instance by a computed key is to depend on the whole module.
            let is_whole = target.place == Place::Module && block.place != Place::Module;
            let is_reached = |other: &&Block| other.name == target.name || is_whole && other.place == Place::Module;
            for other in self.blocks.iter().filter(is_reached) {
                let module = if other.place == Place::Module { "module.site." } else { "" };
                found.insert(format!("{module}{}", other.resource()));
                found.extend(self.dependencies(other));
            }
        }
        found
    }

    /// The list, with the values that the code uses.
    pub fn list_value(&self) -> Value {
        let sources: Vec<&Source> =
            self.blocks.iter().flat_map(|block| &block.arguments).map(|argument| &argument.source).collect();
        let is_used = |name: &'static str| match name {
            "name" => self.has_outputs || self.key == Some(name) || sources.contains(&&Source::Member(name)),
            "index" => self.key.is_some() && self.tag == Tag::Index && sources.contains(&&Source::Tag),
            _ => self.key == Some(name) || sources.contains(&&Source::Member(name)),
        };
        let item = |member: &Member| {
            let used = member.values.iter().filter(|(name, _)| is_used(name));
            Value::from_iter(used.map(|(name, value)| (*name, value.clone())))
        };
        self.members.iter().map(item).collect()
    }
}
