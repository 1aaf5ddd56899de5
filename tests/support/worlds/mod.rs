//! Random everyday changes, with their code, state and plan, and their true moves.

mod code;
mod draw;
mod hcl;
mod planner;
mod providers;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::code::{Code, Instance, Member, Place, Route, Source};
pub use self::draw::Story;
pub use self::planner::Recording;

pub struct World {
    pub story: Story,
    pub before: Code,
    pub after: Code,
    /// A newcomer has a leaver's settings, or an edit gives a member those that another had.
    has_decoys: bool,
}

pub struct TrueMove {
    pub to: String,
    /// Nothing in the state and the plan need show it.
    pub needs_hint: bool,
}

impl World {
    /// The same seed and number give the same world, however many are drawn.
    pub fn numbered(seed: u64, number: u64) -> (Self, Recording) {
        let mut rng = Rng::with_seed(Rng::with_seed(seed << 32 | number).u64(..));
        let world = Self::draw(&mut rng);
        let recording = planner::record(&world.before, &world.after, &mut rng);
        (world, recording)
    }

    /// The code of both sides, under `before/` and `after/`.
    pub fn files(&self) -> impl Iterator<Item = (String, String)> {
        [("before", &self.before), ("after", &self.after)].into_iter().flat_map(|(side, code)| {
            hcl::write(code).files.into_iter().map(move |(name, text)| (format!("{side}/{name}"), text))
        })
    }

    pub fn is_refactor(&self) -> bool {
        self.story < Story::Edit
    }

    /// Whether another old member has the same name and settings.
    fn is_twin(&self, member: &Member) -> bool {
        self.before
            .members
            .iter()
            .any(|other| other.number != member.number && other.values["name"] == member.values["name"])
    }

    fn is_crossed(&self) -> bool {
        let mut arguments = self.before.blocks.iter().flat_map(|block| &block.arguments);
        arguments.any(|argument| matches!(argument.source, Source::Block(_, Route::CrossedInLocal)))
    }

    /// By the old address.
    pub fn true_moves(&self) -> BTreeMap<String, TrueMove> {
        let true_move = |old: Instance| {
            let member = &self.before.members[old.position];
            let new = Instance { position: self.after.position_of(member.number)?, ..old };
            let (from, to) = (self.before.address(old), self.after.address(new));
            let needs_hint = self.story == Story::ConvertAnonymous
                || self.is_twin(member)
                || self.is_crossed() && !old.block.is_named();
            (from != to).then_some((from, TrueMove { to, needs_hint }))
        };
        let is_owned = |old: &Instance| matches!(old.block.place, Place::Root | Place::Module);
        self.before.instances().filter(is_owned).filter_map(true_move).collect()
    }

    /// On `count`, the plan itself puts a twin in its twin's place, and no file says that this is wrong.
    fn has_twins_on_count(&self) -> bool {
        self.after.key.is_none() && self.before.members.iter().any(|member| self.is_twin(member))
    }

    /// On `count`, one leaves, one joins, and names update in place: that is also how a setting going up looks.
    fn looks_like_an_edit(&self) -> bool {
        let arguments = self.after.blocks.iter().flat_map(|block| &block.arguments);
        let mut names = arguments.filter(|argument| argument.source == Source::Member("name"));
        self.after.key.is_none()
            && self.before.members.len() == self.after.members.len()
            && self.after.members.iter().any(|member| self.before.position_of(member.number).is_none())
            && names.all(|argument| argument.attribute == "input")
    }

    /// Whether the state and the plan show either the true moves or a reason for doubt.
    pub fn can_files_tell(&self) -> bool {
        !self.has_twins_on_count() && !self.looks_like_an_edit()
    }

    /// Whether the move is one that twins on `count` make as good as the true one.
    pub fn is_as_good(&self, from: &str, to: &str) -> bool {
        let owner = |code: &Code, address: &str| {
            let found = code.instances().find(|instance| code.address(*instance) == address)?;
            // Crossed references carry the doubt about twins to the objects of their peers.
            let name = (found.block.is_named() || !self.is_crossed())
                .then(|| code.members[found.position].values["name"].clone());
            Some((found.block.name, name))
        };
        self.has_twins_on_count() && owner(&self.before, from).is_some_and(|old| Some(old) == owner(&self.after, to))
    }

    /// Most members stay, each is named, and nothing is there to mislead.
    pub fn is_plain(&self) -> bool {
        let lasting = self.before.peers.len();
        let everyone = self.before.members.len() + self.after.members.len() - lasting;
        let has_twins = self.before.members.iter().any(|member| self.is_twin(member));
        self.is_refactor()
            && self.can_files_tell()
            && self.story != Story::ConvertAnonymous
            && lasting * 2 > everyone
            && !(self.has_decoys || has_twins || self.is_crossed())
    }
}
