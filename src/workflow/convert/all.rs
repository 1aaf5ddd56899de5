//! `tfrekey convert --all`: one proof for as many blocks as it accepts.
//!
//! All the blocks are tried together. If a refusal points at one, that is left out and the rest are tried again. If it
//! points at none, each half is tried in turn.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::conversion::Conversion;
use super::other_keys::is_about;
use super::{Request, check_has_state_for_blocks, prove_in, survey};
use crate::code::Symbol;
use crate::render::convert::{self, Summary};
use crate::rewrite::convert::{Candidate, Convertibility, Refusal};
use crate::workflow::change_set::{OpenEnvironment, ProvedChanges};

/// Blocks with the same count, which are taken or left out together.
pub(super) type Set = Vec<Symbol>;

pub(super) struct Sifted<T> {
    /// What the accepted blocks gave. `None` if there are none.
    pub outcome: Option<T>,
    pub refused: Vec<(Set, anyhow::Error)>,
}

/// `None` if there is nothing to convert. `request` names no blocks.
pub fn prove(environments: &[OpenEnvironment], request: &Request) -> Result<Option<(ProvedChanges, Summary)>> {
    check_has_state_for_blocks(environments, request)?;
    let all = survey::of_all(environments.iter().map(OpenEnvironment::code));
    let (wanted, others): (Vec<_>, Vec<_>) = all.iter().partition(|candidate| match candidate.convertibility {
        Convertibility::NeedsKey { .. } => request.key.is_some(),
        Convertibility::Converts { .. } => true,
        Convertibility::Switch | Convertibility::Refused(_) => false,
    });
    let mut request = Request { takes_all: true, ..request.clone() };
    let sifted = sift(environments, sets_of(wanted), &mut request, |request| prove_in(environments, request))?;
    let needs_person = !sifted.refused.is_empty()
        || others.iter().any(|candidate| matches!(candidate.convertibility, Convertibility::NeedsKey { .. }));
    let refused = sifted.refused.iter().map(|(set, error)| (set.iter().join(", "), format!("{error:#}")));
    let not_tried = others.iter().filter_map(|candidate| match &candidate.convertibility {
        Convertibility::NeedsKey { cause, key } => {
            Some((candidate.block.to_string(), format!("{cause}\nName it, with --key '{key}'.")))
        }
        Convertibility::Refused(cause) => Some((candidate.block.to_string(), cause.clone())),
        Convertibility::Converts { .. } | Convertibility::Switch => None,
    });
    let not_converted: Vec<_> = refused.chain(not_tried).collect();
    match sifted.outcome {
        Some((proved, summary)) => Ok(Some((proved, Summary { not_converted, ..summary }))),
        None if needs_person => {
            bail!(Refusal::new("no block converts as it is.", convert::not_converted(&not_converted).trim_end()))
        }
        None => Ok(None),
    }
}

pub(super) fn sets_of<'c>(candidates: impl IntoIterator<Item = &'c Candidate>) -> Vec<Set> {
    let (mut sets, mut seen, mut taken) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for Candidate { block, position, convertibility, .. } in candidates {
        let companions = match convertibility {
            Convertibility::Converts { companions, .. } => companions.names().collect(),
            _ => Vec::new(),
        };
        // A module with several calls is converted once.
        if !seen.contains(&(&position.file, &block.name)) && !taken.contains(block) {
            let names = [&block.name].into_iter().chain(companions);
            seen.extend(names.clone().map(|name| (&position.file, name)));
            let set: Set = names.map(|name| Symbol::new(&block.module, name)).collect();
            taken.extend(set.iter().cloned());
            sets.push(set);
        }
    }
    sets
}

/// Finds the sets that `attempt` accepts together. It is given `request` with the blocks of each try.
pub(super) fn sift<T>(
    environments: &[OpenEnvironment],
    sets: Vec<Set>,
    request: &mut Request,
    attempt: impl Fn(&mut Request) -> Result<T>,
) -> Result<Sifted<T>> {
    let (mut sifted, mut accepted) = (Sifted { outcome: None, refused: Vec::new() }, Set::new());
    let mut waiting = vec![sets];
    while let Some(mut tried) = waiting.pop() {
        if tried.is_empty() {
            continue;
        }
        request.blocks = [accepted.clone(), tried.concat()].concat();
        let error = match attempt(request) {
            Ok(outcome) => {
                (sifted.outcome, accepted) = (Some(outcome), request.blocks.clone());
                continue;
            }
            Err(error) => error,
        };
        let Some(refusal) = error.downcast_ref::<Refusal>() else { return Err(error) };
        let culprit = tried.iter().position(|set| set.iter().any(|block| is_about(refusal, block, environments)));
        if culprit.is_none() && sifted.outcome.is_none() {
            // A refusal that comes without any block would come for every one.
            Conversion::of(environments, &Request { blocks: Vec::new(), ..request.clone() })?;
        }
        match culprit.or((tried.len() == 1).then_some(0)) {
            Some(at) if refusal.block.is_none() && !request.keeping_positions.contains(&tried[at][0]) => {
                request.keeping_positions.extend(tried[at].iter().cloned());
            }
            Some(at) => sifted.refused.push((tried.remove(at), error)),
            None => waiting.push(tried.split_off(tried.len() / 2)),
        }
        waiting.push(tried);
    }
    Ok(sifted)
}
