//! The code of a configuration: its modules' files, their blocks and expressions, and where each of those is.

mod file;
mod folder;
mod overrides;

use std::fmt;
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;
use rustc_hash::FxHashMap;

use super::address::{Address, Key, ModulePath, Segment, Target, without_keys};
use super::configuration::Module;
use super::order;
use super::plan::Plan;
use crate::base::text::escape::printable;

pub use file::{Engine, FileKind, SourceFile};
use folder::Declared;
pub use folder::Folder;

#[derive(Clone, Default)]
pub struct Sources {
    /// By path, without keys. Calls with the same source share a folder.
    modules: FxHashMap<ModulePath, Arc<Folder>>,
    pub moved: Vec<MovedBlock>,
    /// The position in `moved` of the first block with each source.
    by_source: FxHashMap<MovedEnd, usize>,
    /// One for each file that cannot be read.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: String,
    pub line: usize,
}

#[derive(Clone)]
pub struct MovedBlock {
    /// The module that holds the block, without keys. Its addresses are relative to that.
    pub module: ModulePath,
    pub step: order::Step,
    pub position: Position,
    pub is_downloaded: bool,
}

/// The `from` or `to` of a `moved` block, and the module that holds the block.
pub type MovedEnd = (ModulePath, Target);

/// Every end of a `moved` block that would name the address.
pub fn ends_naming(address: &Address) -> impl Iterator<Item = MovedEnd> {
    (0..=address.module.len()).flat_map(|depth| {
        let (module, relative) = (without_keys(&address.module[..depth]), address.in_module(depth, &[]));
        relative.covering_targets().map(|target| (module.clone(), target)).collect::<Vec<_>>()
    })
}

impl Sources {
    pub fn add_module(&mut self, module: ModulePath, folder: Arc<Folder>) {
        folder.moved.iter().for_each(|block| self.add_block(MovedBlock { module: module.clone(), ..block.clone() }));
        self.modules.insert(module, folder);
    }

    /// Takes the `moved` blocks of one more file of the root module.
    pub fn add_moved(&mut self, file: &SourceFile) {
        file.moved_blocks().for_each(|block| self.add_block(block));
    }

    fn add_block(&mut self, block: MovedBlock) {
        self.by_source.entry((block.module.clone(), block.step.from.clone())).or_insert(self.moved.len());
        self.moved.push(block);
    }

    /// The body of a resource, data source or module call, with its overrides. `target` has no keys.
    pub fn block(&self, target: &Target) -> Option<&Body> {
        self.exact(target.parent())?.body(&Declared::of(target)?)
    }

    /// `module` has no keys.
    pub fn local(&self, module: &[Segment], name: &str) -> Option<&Expression> {
        self.exact(module)?.local(name)
    }

    /// The output's `value`. `module` has no keys.
    pub fn output(&self, module: &[Segment], name: &str) -> Option<&Expression> {
        Some(&self.exact(module)?.body(&Declared::Output(name.into()))?.get_attribute("value")?.value)
    }

    /// Each module's path, without keys, and its files.
    pub fn folders(&self) -> impl Iterator<Item = (&ModulePath, &Folder)> {
        self.modules.iter().map(|(module, folder)| (module, &**folder))
    }

    /// An override that cannot be read may replace any expression of its module.
    fn exact(&self, module: &[Segment]) -> Option<&Folder> {
        self.modules.get(module).map(Arc::as_ref).filter(|folder| !folder.lacks_override)
    }

    pub fn root_files(&self) -> impl Iterator<Item = &SourceFile> {
        self.modules.get(&[][..]).into_iter().flat_map(|root| &root.files)
    }

    /// Whether the root module has a variable of this name.
    pub fn declares_variable(&self, name: &str) -> bool {
        self.root_files().flat_map(|file| file.body.get_blocks("variable")).any(|block| block.has_labels(&[name]))
    }

    /// Whether OpenTofu is told to encrypt.
    pub fn has_encryption(&self) -> bool {
        self.root_files()
            .flat_map(|file| file.body.get_blocks("terraform"))
            .any(|block| block.body.has_blocks("encryption"))
    }

    /// Whether Terraform may need variables to load it.
    pub fn may_have_const_variables(&self) -> bool {
        self.modules.get(&[][..]).is_some_and(|root| {
            let mut variables = root.files.iter().flat_map(|file| file.body.get_blocks("variable"));
            root.lacks_file || variables.any(|block| block.body.has_attribute("const"))
        })
    }

    /// Whether the plan may have been made from it: each module at hand declares the plan's blocks, and repeats them as
    /// the plan does. The code from before a refactor has the same blocks.
    pub fn is_source_of(&self, plan: &Plan) -> bool {
        let declares = |folder: &Folder, module: &Module| {
            let resources = module.resources.keys().cloned().map(|(kind, name)| Declared::Resource(kind, name));
            resources.chain(module.calls.keys().cloned().map(Declared::Call)).all(|name| folder.body(&name).is_some())
        };
        let fits = |(path, folder): (&ModulePath, &Arc<Folder>)| {
            plan.configuration.module(path).is_none_or(|module| folder.lacks_file || declares(folder, module))
        };
        let root = self.modules.get(&[][..]);
        root.is_some_and(|root| root.has_blocks() && declares(root, &plan.configuration.root))
            && self.modules.iter().all(fits)
            && plan.declared().all(|address| self.repeats(address))
    }

    /// Whether the blocks at hand have the `count` and `for_each` that the keys of an instance need.
    pub fn repeats(&self, address: &Address) -> bool {
        let block = address.block();
        let fits = |target: Target, key: &Key| {
            self.block(&target).is_none_or(|body| {
                body.has_attribute("count") == key.index().is_some()
                    && body.has_attribute("for_each") == key.name().is_some()
            })
        };
        (0..address.module.len()).all(|at| fits(Target::Module(block.module[..=at].into()), &address.module[at].key))
            && fits(Target::Resource(block), &address.key)
    }

    /// The instance's `resource` block, or else the innermost module call around it that is the user's own.
    pub fn position(&self, address: &Address) -> Option<&Position> {
        let block = address.block();
        let calls = block.module_prefixes().rev().map(|path| Target::Module(path.into()));
        let find = |target: Target| self.modules.get(target.parent())?.own_position(&Declared::of(&target)?);
        [Target::Resource(block.clone())].into_iter().chain(calls).find_map(find)
    }

    /// If a block in the module around `to` makes this change of type: the address that the block takes it from.
    /// The object then only has to reach that module, as from `module.m[0].old_type.a` to `module.m["x"].old_type.a`.
    pub fn before_type_block(&self, from: &Address, to: &Address) -> Option<Address> {
        let start = from.with_key(to.key.clone()).in_module(from.module.len(), &to.module);
        let block = self.block_moving(&start).filter(|_| from.type_name != to.type_name && from.module != to.module)?;
        (Target::Resource(to.resource()).within(&block.module)? == block.step.to).then_some(start)
    }

    /// The block that brought the object at `from` to where the plan has it.
    pub fn block_moving(&self, from: &Address) -> Option<&MovedBlock> {
        ends_naming(from).filter_map(|end| self.by_source.get(&end)).min().map(|&first| &self.moved[first])
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.line)
    }
}
