//! The files of one module, and what they declare between them.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use rustc_hash::FxHashMap;

use super::{MovedBlock, Position, SourceFile, overrides};
use crate::base::text::Text;
use crate::model::address::Target;

#[derive(Default)]
pub struct Folder {
    /// Overrides come last, in the order in which they apply.
    pub files: Vec<SourceFile>,
    pub(super) moved: Vec<MovedBlock>,
    /// Whether a file cannot be read, and whether an override file is among those.
    pub(super) lacks_file: bool,
    pub(super) lacks_override: bool,
    blocks: FxHashMap<Declared, Declaration>,
    /// The `locals` block that has the last word on each name, and the position in it.
    locals: FxHashMap<Text, (Place, usize)>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Declared {
    Resource(Text, Text),
    Data(Text, Text),
    Call(Text),
    Output(Text),
}

/// The index of a file, and of a block in its body.
type Place = (usize, usize);

struct Declaration {
    place: Place,
    position: Position,
    overridden: Option<Body>,
}

impl Declared {
    pub fn of(target: &Target) -> Option<Self> {
        Some(match target {
            Target::Resource(block) if block.is_data => Self::Data(block.type_name.clone(), block.name.clone()),
            Target::Resource(block) => Self::Resource(block.type_name.clone(), block.name.clone()),
            Target::Module(path) => Self::Call(path.last()?.name.clone()),
        })
    }

    fn by(block: &Block) -> Option<Self> {
        match (block.ident.as_str(), block.labels.as_slice()) {
            ("resource", [kind, name]) => Some(Self::Resource(kind.as_str().into(), name.as_str().into())),
            ("data", [kind, name]) => Some(Self::Data(kind.as_str().into(), name.as_str().into())),
            ("module", [name]) => Some(Self::Call(name.as_str().into())),
            ("output", [name]) => Some(Self::Output(name.as_str().into())),
            _ => None,
        }
    }
}

impl Folder {
    /// `files` are in the order of their names. `unread` has the kind of each one that is missing from them.
    pub fn new(mut files: Vec<SourceFile>, unread: &[super::FileKind]) -> Self {
        files.sort_by_key(|file| file.kind.is_override);
        let (mut blocks, mut locals) = (FxHashMap::<Declared, Declaration>::default(), FxHashMap::default());
        for (index, file) in files.iter().enumerate() {
            for (at, block, position) in file.blocks() {
                if block.has_ident("locals") {
                    let names =
                        block.body.iter().enumerate().filter_map(|(nth, own)| Some((&own.as_attribute()?.key, nth)));
                    locals.extend(names.map(|(name, nth)| (name.as_str().into(), ((index, at), nth))));
                }
                let Some(name) = Declared::by(block) else { continue };
                if !file.kind.is_override {
                    blocks.insert(name, Declaration { place: (index, at), position, overridden: None });
                } else if let Some(base) = blocks.get_mut(&name)
                    && let Some(original) = body_at(&files, base.place)
                {
                    overrides::merge(base.overridden.get_or_insert_with(|| original.clone()), &block.body);
                }
            }
        }
        Self {
            moved: files.iter().flat_map(SourceFile::moved_blocks).collect(),
            lacks_file: !unread.is_empty(),
            lacks_override: unread.iter().any(|kind| kind.is_override),
            files,
            blocks,
            locals,
        }
    }

    /// The name of each module call, in order, with its `source` if that is a plain string.
    pub fn calls(&self) -> Vec<(&Text, Option<&str>)> {
        let source = |call| self.body(call)?.get_attribute("source")?.value.as_str();
        let calls = self.blocks.keys().filter_map(|declared| match declared {
            Declared::Call(name) => Some((name, source(declared))),
            _ => None,
        });
        let mut calls: Vec<_> = calls.collect();
        calls.sort();
        calls
    }

    pub(super) fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub(super) fn body(&self, name: &Declared) -> Option<&Body> {
        let found = self.blocks.get(name)?;
        found.overridden.as_ref().or_else(|| body_at(&self.files, found.place))
    }

    pub(super) fn local(&self, name: &str) -> Option<&Expression> {
        let &(place, nth) = self.locals.get(&name.into())?;
        Some(&body_at(&self.files, place)?.get(nth)?.as_attribute()?.value)
    }

    /// `None` in a downloaded module, which is not the user's to edit.
    pub(super) fn own_position(&self, name: &Declared) -> Option<&Position> {
        self.blocks.get(name).filter(|found| !self.files[found.place.0].kind.is_downloaded).map(|found| &found.position)
    }
}

fn body_at(files: &[SourceFile], (file, at): Place) -> Option<&Body> {
    Some(&files[file].body.get(at)?.as_block()?.body)
}
