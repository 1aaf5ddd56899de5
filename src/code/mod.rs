//! What a configuration's code says. Every question about `.tf` and `.tfvars` files is answered here.
//!
//! | Question | Ask |
//! | --- | --- |
//! | What is this expression? | [`Node`], from [`parser`] or [`json`] |
//! | What does this module declare? | [`Module`] |
//! | What does this block count? | [`Module::repetition`] |
//! | Where does this value come from, and what uses it? | [`references`], and for one field of a value, [`origins`] |
//! | Where is this variable set? | [`Code::assignments`] |
//! | Which `moved` blocks are there? | [`moved`] |
//! | How is an argument changed? | [`File::set`], and for the items of a list, [`literal`] |

mod block;
mod edit;
mod file;
mod json;
pub mod literal;
mod lookups;
mod module;
pub mod moved;
mod node;
pub mod origins;
mod parser;
mod part;
pub mod references;
mod repetition;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::address::{Address, Key, ModulePath, Segment, Target};
pub use block::{Argument, Block};
pub use file::{Engine, File, FileKind, Position};
pub use lookups::Lookup;
pub use module::{Module, Unreadable, block_named, blocks_in_path};
use moved::{MovedBlock, MovedEnd};
pub use node::{Kind, Loop, Node, Step, StepKind};
pub use parser::leading_identifier;
pub use part::Part;
pub use references::{Symbol, child};
pub use repetition::{CountedBlock, Repetition, Switch, split_switch};

/// This limit ends a module that calls itself.
pub const DEEPEST_MODULE: usize = 64;

/// Every module of a configuration that could be read. Here, the path of a module never has keys.
#[derive(Clone, Default)]
pub struct Code {
    /// Calls with the same source share one module.
    modules: BTreeMap<ModulePath, Arc<Module>>,
    pub moved: Vec<MovedBlock>,
    /// The index in `moved` of the first block with each `from`.
    moved_by_source: FxHashMap<MovedEnd, usize>,
    /// One sentence for each file or folder that cannot be read.
    pub warnings: Vec<String>,
}

impl Code {
    pub fn add_module(&mut self, path: ModulePath, module: Arc<Module>) {
        module.files.iter().for_each(|file| self.add_moved(&path, file));
        self.modules.insert(path, module);
    }

    /// Puts an edited module in place of the one at `path`. Its calls and its `moved` blocks must be the same.
    pub fn replace_module(&mut self, path: &ModulePath, module: Arc<Module>) {
        self.modules.insert(path.clone(), module);
    }

    pub fn shared_module(&self, path: &[Segment]) -> Option<Arc<Module>> {
        self.modules.get(path).cloned()
    }

    pub fn module(&self, path: &[Segment]) -> Option<&Module> {
        self.modules.get(path).map(Arc::as_ref)
    }

    /// The root module comes first, and each module comes before those that it calls.
    pub fn modules(&self) -> impl Iterator<Item = (&ModulePath, &Module)> {
        self.modules.iter().map(|(path, module)| (path, &**module))
    }

    pub fn root_files(&self) -> &[File] {
        self.module(&[]).map_or(&[], |root| &root.files)
    }

    /// The block of a resource, a data source or a module call, with its overrides applied.
    pub fn block(&self, target: &Target) -> Option<&Block> {
        self.declaration(&Symbol::of(target))
    }

    /// The block that declares a symbol, with its overrides applied.
    pub fn declaration(&self, symbol: &Symbol) -> Option<&Block> {
        self.module(&symbol.module)?.block(&symbol.name)
    }

    /// What the `count` or `for_each` of a resource, a data source or a module call repeats it over.
    pub fn repetition(&self, block: &Symbol) -> Option<Repetition<'_>> {
        self.module(&block.module)?.repetition(&block.name)
    }

    /// Whether the root module has a variable of this name.
    pub fn declares_variable(&self, name: &str) -> bool {
        self.module(&[]).is_some_and(|root| root.declares(&format!("var.{name}")))
    }

    /// Whether the code tells OpenTofu to encrypt.
    pub fn has_encryption(&self) -> bool {
        let mut settings = self.root_files().iter().flat_map(|file| file.blocks_of("terraform"));
        settings.any(|block| block.nested("encryption").is_some())
    }

    /// Whether Terraform may need the values of variables before it can load the code.
    pub fn may_have_const_variables(&self) -> bool {
        let mut variables = self.root_files().iter().flat_map(|file| file.blocks_of("variable"));
        self.module(&[]).is_some_and(|root| !root.unreadable.is_empty())
            || variables.any(|block| block.argument("const").is_some())
    }

    /// Whether each key of an address fits its block: an index needs a `count`, and a name needs a `for_each`.
    /// A block that is not in the code fits any key.
    pub fn repeats(&self, address: &Address) -> bool {
        let fits = |(symbol, key): (Symbol, &Key)| {
            self.declaration(&symbol).is_none_or(|block| {
                block.argument("count").is_some() == key.index().is_some()
                    && block.argument("for_each").is_some() == key.name().is_some()
            })
        };
        Symbol::all_around(address).zip(address.keys()).all(fits)
    }

    /// Where an instance's `resource` block is. In a downloaded module, it is the innermost call that the user can
    /// edit.
    pub fn position(&self, address: &Address) -> Option<Position> {
        Symbol::all_around(address).rev().find_map(|symbol| {
            let (file, block) = self.module(&symbol.module)?.written_block(&symbol.name)?;
            (!file.kind.is_downloaded).then(|| file.position(block.span.start))
        })
    }
}
