//! What a block's `count` or `for_each` repeats it over, once switches and local values are seen through.

use super::module::{Module, block_named};
use super::node::{Kind, Loop, Node};

/// This ends local values, or blocks, that refer to each other in a circle.
const MAX_STEPS: usize = 32;
/// How many local values deep a `count` is checked for being 0 or 1. Each level can multiply the work.
const MAX_NESTED_LOCALS: usize = 8;

#[derive(Clone)]
pub struct Repetition<'m> {
    pub is_count: bool,
    /// The conditions that can leave the block without instances, outermost first.
    pub switches: Vec<Switch>,
    /// What is left behind the switches: a number for `count`, and a collection for `for_each`.
    /// For `count = var.on ? length(var.names) : 0`, it is `length(var.names)`.
    pub amount: &'m Node,
    /// The other block whose instances it counts, as in `count = length(aws_instance.web)`. That block's switches and
    /// amount are then this one's too.
    pub counted_block: Option<CountedBlock>,
}

#[derive(Clone)]
pub struct Switch {
    /// For `try(length(L), 0)`, this is `can(length(L))`.
    pub condition: Node,
    /// The value of the condition with which the block has instances.
    pub is_on_when: bool,
}

#[derive(Clone)]
pub struct CountedBlock {
    pub name: String,
    /// Whether a switch of the counting block comes first, as in `var.on ? length(aws_instance.web) : 0`.
    pub is_behind_switch: bool,
}

impl Module {
    /// `None` if the block of this name has neither `count` nor `for_each`.
    pub fn repetition(&self, name: &str) -> Option<Repetition<'_>> {
        let block = self.block(name)?;
        let (is_count, amount) = (block.argument("count").is_some(), block.count_or_for_each()?.bare());
        let mut repetition = Repetition { is_count, switches: Vec::new(), amount, counted_block: None };
        for _ in 0..MAX_STEPS {
            let Some(next) = self.look_behind(&mut repetition) else { break };
            repetition.amount = next.bare();
        }
        Some(repetition)
    }

    /// Takes one step from the amount towards what is really counted, and returns the next amount.
    ///
    /// From `var.on ? local.size : 0`, it records the switch and returns `local.size`. From there, it returns the code
    /// of that local value. From `length(aws_instance.web)`, it records that block and returns the block's `count`.
    fn look_behind<'m>(&'m self, repetition: &mut Repetition<'m>) -> Option<&'m Node> {
        let amount = repetition.amount;
        if let Some((switch, behind)) = split_switch(amount) {
            repetition.switches.push(switch);
            return Some(behind);
        }
        if let Some(number) = amount.argument_of("length").and_then(|list| self.counts_up_to(list)) {
            return Some(number);
        }
        if let Some(name) = amount.argument_of("length").and_then(|list| block_named(&list.as_list().list)) {
            let count = self.block(&name)?.value("count")?;
            let is_behind_switch = !repetition.switches.is_empty();
            repetition.counted_block.get_or_insert(CountedBlock { name, is_behind_switch });
            return Some(count);
        }
        // A local value that holds a sum, a choice or a literal stays, since its name says more than its value.
        self.local(amount).filter(|value| {
            matches!(value.bare().kind, Kind::Path(_))
                || split_switch(value.bare()).is_some()
                || ["length", "try"].iter().any(|function| value.bare().call(function).is_some())
        })
    }

    /// The `n` of a list that holds only positions: `range(n)` or `[for i in range(n) : i]`.
    fn counts_up_to<'m>(&'m self, list: &'m Node) -> Option<&'m Node> {
        let list = self.through_locals(list).last()?;
        match (&list.kind, &list.children[..]) {
            (Kind::For(names, Loop::List), [range, item]) if item.code() == names[0] => range.argument_of("range"),
            _ => list.argument_of("range"),
        }
    }

    /// Whether a `count` can only be 0 or 1, as `var.on ? 1 : 0` and `signum(length(var.names))` can.
    pub fn is_zero_or_one(&self, count: &Node) -> bool {
        self.is_zero_or_one_within(count, MAX_NESTED_LOCALS)
    }

    fn is_zero_or_one_within(&self, count: &Node, locals_left: usize) -> bool {
        let (count, is_at_most_one) = (count.bare(), |node| self.is_zero_or_one_within(node, locals_left));
        match &count.kind {
            Kind::Conditional => count.children[1..].iter().all(is_at_most_one),
            Kind::Operation("*") => count.children.iter().all(is_at_most_one),
            Kind::Call(function) => match function.as_str() {
                "signum" => true,
                "min" => count.children.iter().any(is_at_most_one),
                "max" | "try" => count.children.iter().all(is_at_most_one),
                _ => false,
            },
            Kind::Path(_) => (self.local(count).zip(locals_left.checked_sub(1)))
                .is_some_and(|(value, locals_left)| self.is_zero_or_one_within(value, locals_left)),
            _ => matches!(count.number(), Some(0 | 1)),
        }
    }
}

/// Splits `on ? behind : 0` into its switch and `behind`. An empty collection may stand in place of the 0.
pub fn split_switch(amount: &Node) -> Option<(Switch, &Node)> {
    let is_nothing = |node: &Node| ["0", "[]", "{}", "toset([])", "tomap({})"].contains(&&*node.spelling());
    let (condition, is_on_when, behind) = match (&amount.kind, &amount.children[..]) {
        (Kind::Conditional, [condition, on, off]) if is_nothing(off) => (condition.clone(), true, on),
        (Kind::Conditional, [condition, off, on]) if is_nothing(off) => (condition.clone(), false, on),
        (Kind::Call(function), [on, off]) if function == "try" && off.number() == Some(0) => {
            (Node::parse(&format!("can({})", on.code()))?, true, on)
        }
        _ => return None,
    };
    Some((Switch { condition, is_on_when }, behind))
}

impl<'m> Repetition<'m> {
    /// The list, set or map that has one item for each instance. `None` if the count is not a length.
    pub fn collection(&self) -> Option<&'m Node> {
        if !self.is_count {
            return Some(self.amount);
        }
        let measured = self.amount.argument_of("length")?;
        Some(measured.listed_collection().unwrap_or(measured))
    }
}
