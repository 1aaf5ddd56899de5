//! Looks for keys that work where the first ones have been refused.

use anyhow::Result;

use super::conversion::Conversion;
use super::evaluate::Evaluation;
use super::{Request, groups, prove_in};
use crate::base::shell::Shell;
use crate::code::Symbol;
use crate::model::value::Value;
use crate::rewrite::convert::{BY_INDEX, Refusal};
use crate::workflow::change_set::{OpenEnvironment, Question};

/// Which blocks get their indexes as keys, without a word from the user, if no better key works.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    /// Those whose count is not the length of one list. For a list, the choice of a key is the user's.
    ForNumbers,
    Always,
}

/// Converts, and tries again with the indexes as keys wherever `fallback` allows that. `request` keeps that choice.
pub fn convert<'e>(
    environments: &'e [OpenEnvironment],
    request: &mut Request,
    fallback: Fallback,
) -> Result<Conversion<'e>> {
    let mut first_refusal = None;
    loop {
        let error = match Conversion::of(environments, request) {
            Ok(conversion) => return Ok(conversion),
            Err(error) => error,
        };
        let Some(refusal) = error.downcast_ref::<Refusal>() else { return Err(error) };
        let counts_list = |block: &Symbol| {
            let mut repetitions = environments.iter().filter_map(|environment| environment.code().repetition(block));
            repetitions.any(|repetition| repetition.collection().is_some())
        };
        let typed = request.blocks.iter().filter(|_| request.key.is_none());
        let is_refused = |block: &&Symbol| match refusal.block {
            Some(_) => is_about(refusal, block, environments),
            None => !request.takes_all,
        };
        let refused = typed.chain(&request.followers).filter(|_| refusal.wants_key).filter(is_refused);
        let may_fall_back = refused.filter(|block| {
            request.chosen_keys.get(block).is_none_or(|key| key != BY_INDEX)
                && (fallback == Fallback::Always || !counts_list(block))
        });
        let blocks: Vec<_> = may_fall_back.map(|block| (block.clone(), BY_INDEX.into())).collect();
        let first = first_refusal.take().filter(|first: &anyhow::Error| {
            refusal.wants_key
                && (!request.takes_all
                    || first.downcast_ref().is_some_and(|first: &Refusal| first.block == refusal.block))
        });
        let first = first.unwrap_or(error);
        if blocks.is_empty() {
            return Err(first);
        }
        first_refusal = Some(first);
        request.chosen_keys.extend(blocks);
    }
}

/// Whether a refusal points into a block.
pub fn is_about(refusal: &Refusal, block: &Symbol, environments: &[OpenEnvironment]) -> bool {
    let Some(position) = &refusal.position else { return refusal.block.as_ref() == Some(&block.name) };
    let mut written =
        environments.iter().filter_map(|open| open.code().module(&block.module)?.written_block(&block.name));
    written.any(|(file, block)| {
        let [first, last] = [block.span.start, block.span.end].map(|offset| file.position(offset).line);
        file.name == position.file && (first..=last).contains(&position.line)
    })
}

/// Adds a `--key` to a refusal that wants one, if a whole conversion with that key succeeds.
pub fn suggest(mut error: anyhow::Error, environments: &[OpenEnvironment], request: &Request) -> anyhow::Error {
    let Some(refusal) = error.downcast_mut::<Refusal>().filter(|refusal| refusal.wants_key) else { return error };
    let blocks = request.blocks.iter().filter(|block| refusal.block.as_ref().is_none_or(|name| *name == block.name));
    let request = Request { blocks: blocks.cloned().collect(), seeks_other_environments: false, ..request.clone() };
    let unique = refusal.block.as_ref().and_then(|_| first_unique_key(environments, &request).ok()?);
    let works = |key: &String| {
        request.key.as_ref() != Some(key)
            && prove_in(environments, &mut Request { key: Some(key.clone()), ..request.clone() }).is_ok()
    };
    if let Some(key) = unique.into_iter().chain([BY_INDEX.into()]).find(works) {
        let meaning = if key == BY_INDEX {
            "It keeps the indexes as keys, which suit a list in any order"
        } else {
            "It is unique today"
        };
        let option = format!("--key {}", Shell::default().command([&key]).trim_start_matches("& "));
        refusal.advice = format!("This key has been tried, and works. {meaning}:\n  {option}\n{}", refusal.advice);
    }
    error
}

/// The best of a group's other keys that gives each instance a different string, in every environment.
fn first_unique_key(environments: &[OpenEnvironment], request: &Request) -> Result<Option<String>> {
    let (groups, _) = groups::named_in(&Request { key: None, ..request.clone() }, environments)?;
    let Some((group, keys)) =
        groups.first().map(|group| (group, group.other_keys())).filter(|(_, keys)| !keys.is_empty())
    else {
        return Ok(None);
    };
    let question = Question { folder: group.folder, number: 0, expression: group.uniqueness_of(&keys) };
    let evaluations = Evaluation::of_each(environments, &[], std::slice::from_ref(&question))?;
    let answers: Vec<_> = evaluations.iter().flat_map(|evaluation| question.answers(evaluation.plan())).collect();
    let is_unique = |at: usize| {
        answers
            .iter()
            .all(|(_, flags)| matches!(flags, Value::List(flags) if flags.get(at) == Some(&Value::Bool(true))))
    };
    Ok(keys.into_iter().enumerate().find(|(at, _)| is_unique(*at)).map(|(_, key)| key))
}
