//! Draws an everyday change.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use self::Story::*;
use super::World;
use super::code::{Argument, Block, Code, Member, Place, Route, Source, Tag};
use super::providers::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Story {
    /// From `count` to `for_each`, as are the next six.
    Convert,
    ConvertWithLeaver,
    ConvertWithNewcomer,
    ConvertWithSwap,
    ConvertWithEdit,
    /// No object holds a member's name.
    ConvertAnonymous,
    /// Edits, leavers, newcomers and another order, all at once.
    ConvertWithEverything,
    /// The code stays on `count`, as in the next three.
    Remove,
    Insert,
    Reorder,
    ShiftWithEverything,
    /// From one `for_each` key to another.
    Rekey,
    /// From here on, nothing moves.
    Edit,
    /// As `Edit`, where no object holds a member's name.
    EditUnnamed,
    ScaleDown,
    /// One key leaves a `for_each`, and another joins.
    Swap,
    /// One conditional block is switched off, and a like one on.
    Toggle,
    /// One block is deleted, and a like one that serves another end is added.
    Unrelated,
}

/// Each story, and how often it is told.
const STORIES: [(Story, usize); 18] = [
    (Convert, 3),
    (ConvertWithLeaver, 2),
    (ConvertWithNewcomer, 1),
    (ConvertWithSwap, 3),
    (ConvertWithEdit, 3),
    (ConvertAnonymous, 1),
    (ConvertWithEverything, 2),
    (Remove, 2),
    (Insert, 2),
    (Reorder, 2),
    (ShiftWithEverything, 1),
    (Rekey, 2),
    (Edit, 2),
    (EditUnnamed, 1),
    (ScaleDown, 1),
    (Swap, 1),
    (Toggle, 1),
    (Unrelated, 1),
];

/// A list never holds more, counting both sides.
const MAX_MEMBERS: usize = 8;

const WORDS: &str = "shop mail wiki auth cart feed maps chat docs jobs";
const LABELS: &str = "oak elm ash fir yew pine birch cedar maple larch";

fn spelled(template: &str, text: &str) -> Vec<Value> {
    text.split(' ').map(|word| template.replace("{}", word).into()).collect()
}

/// The attribute that holds the members' identities, and identities to draw from.
fn identities(rng: &mut Rng) -> (&'static str, Vec<Value>) {
    match rng.usize(..12) {
        0 => ("hostname", spelled("{}.example.net", WORDS)),
        1 => ("backend", spelled("{}", "db:80 db:8080 db:8081 db:443 mq:80 mq:8080 mq:8081 mq:443")),
        2 => ("address", spelled("10.{}", "0.0.1 0.0.10 0.0.11 0.0.101 0.1.1 0.10.1 1.0.1 10.0.1 0.0.2")),
        3 => ("cidr_block", spelled("172.16.{}.0/24", "0 1 2 10 11 16 24 100 172")),
        4 => ("email", spelled("{}@example.net", WORDS)),
        5 => (
            "display_name",
            ["Team {}", "{} on call", "{}'s owners"].map(|form| spelled(form, "Cart Mail Wiki")).concat(),
        ),
        6 => ("account_id", (1..10u64).map(|n| (310_000_000_000 + n.pow(7) * 977).to_string().into()).collect()),
        7 => ("project_id", (701..712).map(Value::from).collect()),
        8 => ("url", spelled("https://hooks.example.net/v2/{}/events/push", WORDS)),
        9 => ("role_arn", spelled("arn:aws:iam::4400{}0021:role/ci", "1000 1001 1010 1100 2000 2001 7345 9999")),
        10 => ("name", spelled("node-{}", "0 1 2 3 10 11 12 21 100")),
        _ => ("title", spelled("{}", "Zürich Zurich Malmö Łódź señal 大阪 大分 Київ Ελλάδα reykjavík")),
    }
}

/// Settings in rising order. An edit takes one of the first three a step up.
fn settings() -> [(&'static str, Vec<Value>); 8] {
    [
        ("size", spelled("m5.{}", "small medium large xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge")),
        ("disk_gb", (0..9).map(|step| (8 << step).into()).collect()),
        ("release", (7..16).map(|minor| format!("2.{minor}.1").into()).collect()),
        ("zone", spelled("us-{}", "east-1a east-1b east-1c west-2a west-2b west-2c")),
        ("port", [22, 80, 443, 3306, 8080, 8443, 9090].map(Value::from).into()),
        ("is_public", vec![true.into(), false.into()]),
        ("algorithm", spelled("{}", "RSA ECDSA ED25519")),
        ("length", [12, 16, 20, 28, 32, 64].map(Value::from).into()),
    ]
}

struct Draw<'a> {
    rng: &'a mut Rng,
    story: Story,
    /// The attribute that holds a member's name.
    identity: &'static str,
    /// The setting that goes a step up.
    edited: Option<&'static str>,
    has_decoys: bool,
}

impl Draw<'_> {
    fn percent(&mut self, chance: u8) -> bool {
        self.rng.u8(..100) < chance
    }

    fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn shuffled<T>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items = Vec::from_iter(items);
        self.rng.shuffle(&mut items);
        items
    }

    /// The old list, and those who may join it.
    fn members(&mut self, names: Vec<Value>) -> (Vec<Member>, Vec<Member>) {
        let count = self.rng.usize(2..=MAX_MEMBERS - 2);
        let mut columns = vec![
            ("name", self.shuffled(names)),
            ("label", self.shuffled(spelled("{}", LABELS))),
            ("index", (0..MAX_MEMBERS).map(Value::from).collect()),
        ];
        for (name, mut steps) in settings() {
            let is_edited = self.edited == Some(name);
            steps.truncate(MAX_MEMBERS);
            let column = match self.rng.u8(..4) {
                // Neighbouring steps, so that the edit looks like a shift.
                _ if is_edited && self.percent(65) => {
                    if self.percent(50) {
                        self.rng.shuffle(&mut steps[..count]);
                    }
                    steps
                }
                0 => vec![self.one_of(&steps)],
                // As many as can be are unique.
                1 => self.shuffled(steps),
                _ => (0..MAX_MEMBERS).map(|_| self.one_of(&steps)).collect(),
            };
            columns.push((name, column.into_iter().cycle().take(MAX_MEMBERS).collect()));
        }
        let member = |number: usize| Member {
            number,
            values: columns.iter().map(|(name, column)| (*name, column[number].clone())).collect(),
        };
        ((0..count).map(member).collect(), (count..MAX_MEMBERS).map(member).collect())
    }

    fn edit(&mut self, name: &'static str, members: &mut [Member]) {
        let (_, steps) = settings().into_iter().find(|(setting, _)| *setting == name).unwrap();
        let old: Vec<Value> = members.iter().map(|member| member.values[name].clone()).collect();
        let (chance, surely) = (self.one_of(&[100, 100, 40]), self.rng.usize(..members.len()));
        for (at, member) in members.iter_mut().enumerate() {
            if at == surely || self.percent(chance) {
                let next = &steps[steps.iter().position(|step| *step == old[at]).unwrap() + 1];
                self.has_decoys |= old.contains(next);
                member.values.insert(name, next.clone());
            }
        }
    }

    fn new_list(&mut self, old: &[Member], mut newcomers: Vec<Member>) -> Vec<Member> {
        let (story, mut new, count) = (self.story, old.to_vec(), old.len());
        if let Some(name) = self.edited {
            self.edit(name, &mut new);
        }
        match story {
            ConvertWithLeaver => drop(new.remove(self.rng.usize(..count))),
            ConvertAnonymous if self.percent(30) => drop(new.remove(self.rng.usize(..count))),
            Remove => drop(new.remove(self.rng.usize(..count - 1))),
            ScaleDown => new.truncate(count - 1),
            ConvertWithNewcomer => new.insert(self.rng.usize(..=count), newcomers.remove(0)),
            Insert => new.insert(self.rng.usize(..count), newcomers.remove(0)),
            ConvertWithSwap | Swap => {
                let (at, mut newcomer) = (self.rng.usize(..count), newcomers.remove(0));
                new.remove(at);
                if self.percent(60) {
                    newcomer.values.extend(settings().map(|(name, _)| (name, old[at].values[name].clone())));
                    self.has_decoys = true;
                }
                new.insert(self.one_of(&[at, count - 1]), newcomer);
            }
            Reorder => {
                while new.iter().map(|member| member.number).is_sorted() {
                    self.rng.shuffle(&mut new);
                }
            }
            ConvertWithEverything | ShiftWithEverything => {
                let stays = self.rng.usize(..count);
                new.retain(|member| member.number == stays || self.percent(85));
                new.extend(newcomers.into_iter().filter(|_| self.percent(25)));
                self.rng.shuffle(&mut new);
            }
            _ => {}
        }
        new
    }

    /// Adds an argument to one of the block's maps.
    fn hold(&mut self, block: &mut Block, key: &'static str, source: Source, template: Option<&'static str>) {
        let changes = source == Source::Tag || self.edited.is_some_and(|name| source == Source::Member(name));
        let is_in_place = block.r#type == Type::Data && (changes || self.percent(50));
        let attribute = if is_in_place { "input" } else { block.r#type.triggers().unwrap() };
        block.arguments.push(Argument { attribute, key: Some(key), source, template });
    }

    fn anonymous(&mut self, name: &'static str, place: Place, may_vary: bool) -> Block {
        let (r#type, attribute, value) = self.one_of(&[
            (Type::Password, "length", json!(24)),
            (Type::Id, "byte_length", json!(8)),
            (Type::Key, "algorithm", json!("ED25519")),
        ]);
        let varies = may_vary && r#type != Type::Id && self.percent(40);
        let source = if varies { Source::Member(attribute) } else { Source::Constant(value) };
        Block { r#type, name, place, arguments: vec![Argument { attribute, key: None, source, template: None }] }
    }

    /// A block with settings, and perhaps with the member's name and a tag.
    fn configurable(
        &mut self,
        name: &'static str,
        place: Place,
        is_named: bool,
        edited: Option<&'static str>,
    ) -> Block {
        let mut names =
            self.shuffled(settings().into_iter().take(7).map(|(name, _)| name).filter(|name| Some(*name) != edited));
        names.truncate(if is_named { self.rng.usize(..=3) } else { self.rng.usize(1..=2) });
        names.extend(edited);
        let has_tag = self.percent(30);
        let changes = has_tag || self.edited.is_some_and(|name| names.contains(&name));
        let r#type = if changes || self.percent(50) { Type::Data } else { Type::Null };
        let mut block = Block { r#type, name, place, arguments: Vec::new() };
        if is_named {
            let template =
                self.one_of(&[None, None, None, Some("/prod/{}"), Some("{}-main"), Some("Owned by {} (live)")]);
            self.hold(&mut block, self.identity, Source::Member("name"), template);
        }
        names.into_iter().for_each(|name| self.hold(&mut block, name, Source::Member(name), None));
        if has_tag {
            self.hold(&mut block, "tag", Source::Tag, Some("db-{}"));
        }
        block
    }

    /// One to four blocks. Each holds the member's name, or is tied to one that does by references or the module.
    fn blocks(&mut self) -> Vec<Block> {
        let count = if self.story == ConvertAnonymous { self.rng.usize(1..=2) } else { self.rng.usize(1..=4) };
        // References cross the module's edge one way only, or Terraform would find a cycle.
        let inside = self.one_of(&[0, 0, 0, count, count, count / 2, count.div_ceil(2)]);
        let is_module_first = self.percent(50);
        let place = |at: usize| {
            let is_inside = if is_module_first { at < inside } else { at >= count - inside };
            if is_inside { Place::Module } else { Place::Root }
        };
        let order = self.shuffled(0..count);
        let mut anonymous_names = self.shuffled(["password", "token", "secret", "seed"]);
        let mut names = self.shuffled(["server", "database", "volume", "record"]);
        let mut blocks = BTreeMap::new();
        for (nth, &at) in order.iter().enumerate() {
            let block = if self.story == ConvertAnonymous || nth > 0 && self.percent(50) {
                self.anonymous(anonymous_names.remove(0), place(at), self.story != ConvertAnonymous)
            } else {
                let is_named = self.story != EditUnnamed && (nth == 0 || self.percent(35));
                // An edit goes to the first block only where no other can take it.
                let edited = self.edited.filter(|_| nth > 0);
                self.configurable(names.remove(0), place(at), is_named, edited)
            };
            blocks.insert(at, block);
        }
        let mut blocks: Vec<Block> = blocks.into_values().collect();
        if let Some(name) = self.edited
            && !blocks.iter().flat_map(|block| &block.arguments).any(|argument| argument.source == Source::Member(name))
        {
            blocks[order[0]] =
                self.configurable(names.remove(0), place(order[0]), self.story != EditUnnamed, Some(name));
        }
        let has_ties = self.story != ConvertAnonymous;
        for nth in (1..count).filter(|_| has_ties) {
            let (added, partner) = (order[nth], self.one_of(&order[..nth]));
            self.tie(&mut blocks, added, partner);
        }
        blocks.iter_mut().for_each(|block| self.unwrap_lone_values(block));
        blocks
    }

    /// Makes the later block refer to the earlier one, unless `added` can do without.
    fn tie(&mut self, blocks: &mut [Block], added: usize, partner: usize) {
        let share_module = blocks[added].place == Place::Module && blocks[partner].place == Place::Module;
        if (share_module || blocks[added].is_named()) && self.percent(40) {
            return;
        }
        let (target, holder) = (added.min(partner), added.max(partner));
        if blocks[holder].r#type == Type::Key {
            // A key has no argument that could refer to anything.
            let source = Source::Constant(8.into());
            blocks[holder].arguments = vec![Argument { attribute: "byte_length", key: None, source, template: None }];
            blocks[holder].r#type = Type::Id;
        }
        let hidden = if !share_module && self.percent(8) { Route::CrossedInLocal } else { Route::Local };
        // The root module has one local value for a block, so all references that pass there take one route.
        let is_outside = |block: &&Block| block.place != Place::Module || blocks[target].place != Place::Module;
        let taken = blocks.iter().filter(is_outside).flat_map(|block| &block.arguments).find_map(|argument| {
            match argument.source {
                Source::Block(to, route) if to == target && !share_module => Some(route),
                _ => None,
            }
        });
        let route = taken.unwrap_or(self.one_of(&[Route::Direct, Route::Direct, hidden]));
        let (name, template) = (blocks[target].name, self.one_of(&[None, None, None, Some("ref/{}")]));
        self.hold(&mut blocks[holder], name, Source::Block(target, route), template);
    }

    /// Writes `input = value` for some maps of one entry. A number keeps its name, which alone says what it is.
    fn unwrap_lone_values(&mut self, block: &mut Block) {
        for attribute in ["input", "triggers_replace"] {
            let mut held = block.arguments.iter_mut().filter(|argument| argument.attribute == attribute);
            if let (Some(only), None) = (held.next(), held.next())
                && !only.key.is_some_and(|key| key.ends_with("_id"))
                && self.percent(40)
            {
                only.key = None;
            }
        }
    }

    /// Two blocks of one type and with equal settings, which are no member's.
    fn add_lookalikes(&mut self, before: &mut Code, after: &mut Code, names: [Value; 2]) {
        let mut block = self.anonymous("", Place::Alone, false);
        let is_named = self.percent(50);
        if is_named {
            block = Block { r#type: self.one_of(&[Type::Data, Type::Null]), arguments: Vec::new(), ..block };
            self.hold(&mut block, self.identity, Source::Constant(names[0].clone()), None);
            self.hold(&mut block, "zone", Source::Constant("us-east-1a".into()), None);
        }
        let (old, mut new) = (Block { name: "varnish", ..block.clone() }, Block { name: "squid", ..block });
        if self.story == Toggle {
            for (code, is_old) in [(before, true), (after, false)] {
                code.blocks.push(Block { place: Place::Switched(is_old), ..old.clone() });
                code.blocks.push(Block { place: Place::Switched(!is_old), ..new.clone() });
            }
        } else {
            if is_named {
                new.arguments[0].source = Source::Constant(names[1].clone());
            }
            before.blocks.push(old);
            after.blocks.push(new);
        }
    }

    /// The `for_each` key on each side.
    fn keys(&mut self, new: &mut [Member]) -> [Option<&'static str>; 2] {
        let (story, key) = (self.story, Some(self.one_of(&["name", "name", "label"])));
        match story {
            ConvertAnonymous => [None, Some("name")],
            _ if story < Remove => [None, key],
            _ if story < Rekey => [None, None],
            Rekey if key == Some("name") => [Some("label"), key],
            Rekey if self.percent(40) => [Some("name"), key],
            Rekey => {
                let surely = self.rng.usize(..new.len());
                for (_, member) in new.iter_mut().enumerate().filter(|(at, _)| *at == surely || self.percent(50)) {
                    member.values.insert("label", format!("live-{}", member.values["label"].as_str().unwrap()).into());
                }
                [key, key]
            }
            _ if story == Swap || self.percent(30) => [key, key],
            _ => [None, None],
        }
    }
}

impl World {
    pub fn draw(rng: &mut Rng) -> Self {
        let deck: Vec<Story> = STORIES.iter().flat_map(|&(story, share)| vec![story; share]).collect();
        let (story, (identity, names)) = (deck[rng.usize(..deck.len())], identities(rng));
        let mut draw = Draw { rng, story, identity, edited: None, has_decoys: false };
        let chance_of_edit = match story {
            ConvertWithEdit | Edit | EditUnnamed => 100,
            ConvertWithEverything | ShiftWithEverything => 60,
            Convert | ConvertWithLeaver | ConvertWithNewcomer | ConvertWithSwap | Rekey => 15,
            _ => 0,
        };
        draw.edited = draw.percent(chance_of_edit).then(|| draw.one_of(&["size", "disk_gb", "release"]));
        let (mut old, newcomers) = draw.members(names);
        let spare_names = [0, 1].map(|at| newcomers[at].values["name"].clone());
        let has_twins = matches!(story, Convert | ConvertWithLeaver | Remove | Reorder) && draw.percent(10);
        if has_twins {
            let kept = ["label", "index"].map(|name| (name, old[1].values[name].clone()));
            old[1].values = old[0].values.clone().into_iter().chain(kept).collect();
        }
        let mut new = draw.new_list(&old, newcomers);
        let [old_key, new_key] = draw.keys(&mut new).map(|key| key.map(|key| if has_twins { "label" } else { key }));
        let lasting: Vec<usize> = new.iter().map(|member| member.number).filter(|&number| number < old.len()).collect();
        let mut before = Code {
            members: old,
            list: draw.one_of(&["local.members", "var.members"]),
            key: old_key,
            tag: draw.one_of(&[Tag::Position, Tag::Index, Tag::Key]),
            blocks: draw.blocks(),
            peers: lasting.iter().copied().zip(lasting.iter().copied().cycle().skip(1)).collect(),
            has_outputs: story == ConvertAnonymous && draw.percent(70),
        };
        let mut after = Code { members: new, key: new_key, ..before.clone() };
        if matches!(story, Toggle | Unrelated) {
            draw.add_lookalikes(&mut before, &mut after, spare_names);
        }
        Self { story, before, after, has_decoys: draw.has_decoys }
    }
}
