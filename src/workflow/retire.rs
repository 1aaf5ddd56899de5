//! `tfrekey retire`: takes members out of the code, and proves that the next plan destroys them and changes no other.
//!
//! It tries these in turn, and takes the first that a plan accepts:
//!
//! 1. It converts the members' blocks, frees them from positions, and deletes the members' entries.
//! 2. If other counted blocks would shift, it converts those too.
//! 3. It leaves the list as it is, and names the members in a list of retired ones.
//! 4. A block may have several instances for each member, as with `count = length(var.names) * 2`. It gives that block
//!    a retired list too, and names the members' instances there.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::change_set::{OpenEnvironment, ProvedChanges};
use super::convert::Request;
use super::convert::conversion::Conversion;
use super::convert::effects::{names_of, objects_in_multiples, spare_other_calls};
use super::convert::other_keys::{self, Fallback};
use super::convert::trial::unless_refused;
use super::each::side_by_side;
use crate::address::{Address, Key, Target};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::base::text::words::{did_you_mean, listed};
use crate::code::{Code, FileKind, Symbol};
use crate::model::change::Action;
use crate::render::convert::Summary;
use crate::render::removal::{self, Removal};
use crate::rewrite::convert::Refusal;
use crate::rewrite::pools::{self, Member};
use crate::system::code::is_loaded_automatically;

/// A follower may have followers of its own, but each round costs several plans.
const MAX_ROUNDS: usize = 3;

/// One way to take the members out, and what its plan does.
struct Attempt {
    summary: Summary,
    removal: Removal,
    /// The files that it changes.
    paths: BTreeSet<PathBuf>,
    /// `None` unless the members leave alone.
    proved: Option<ProvedChanges>,
}

/// `addresses` are instances in the environment with this index. `request` has the options of a conversion, and no blocks.
pub fn prove(
    environments: &[OpenEnvironment],
    index: usize,
    addresses: &[Target],
    request: &Request,
) -> Result<(ProvedChanges, Summary)> {
    if !environments[index].is_applied() {
        bail!(Refusal::new(
            format!("{} has no state, so it has no member to retire", environments[index].workspace.title()),
            "Select one that has been applied, with -C or --workspace. For a module, that is a directory that calls it."
        ));
    }
    let instances = addresses
        .iter()
        .map(|address| instance_in_pool(environments[index].code(), address))
        .collect::<Result<Vec<_>>>()?;
    let mut request =
        Request { blocks: instances.iter().map(Symbol::of).unique_by(Symbol::to_string).collect(), ..request.clone() };
    let mut conversions = vec![other_keys::convert(environments, &mut request, Fallback::Always)?];
    let mut failed = Vec::new();
    while let Some(conversion) = conversions.last() {
        let mut attempt = unless_refused(attempt(conversion, index, &instances, false))?;
        if let Some(proved) = attempt.as_mut().ok().and_then(|attempt| attempt.proved.take()) {
            return finish(conversion, index, attempt?, proved);
        }
        // A retired list would only get round the condition, since the list itself would keep its length.
        if let Some(attempt) = attempt.as_ref().ok().filter(|attempt| attempt.removal.is_forbidden) {
            bail!(refusal(&attempt.removal));
        }
        let shifted = attempt.iter().flat_map(|attempt| attempt.removal.shifted.difference(&conversion.left_out));
        let shifted: Vec<_> = shifted.cloned().collect();
        failed.push(attempt);
        if shifted.is_empty() || conversions.len() == MAX_ROUNDS {
            break;
        }
        request.followers.extend(shifted);
        let Ok(wider) = unless_refused(other_keys::convert(environments, &mut request, Fallback::Always))? else {
            break;
        };
        conversions.push(wider);
    }
    for conversion in conversions.iter().rev() {
        let mut attempt = unless_refused(attempt(conversion, index, &instances, true))?;
        if let Some(proved) = attempt.as_mut().ok().and_then(|attempt| attempt.proved.take()) {
            return finish(conversion, index, attempt?, proved);
        }
        failed.push(attempt);
    }
    if let Ok(Some(proved)) =
        unless_refused(with_multiples(environments, &conversions[0], index, &instances, &request))?
    {
        return Ok(proved);
    }
    // The attempt that came nearest shows what really stands in the way.
    let distance = |attempt: &Result<Attempt>| match attempt {
        Ok(Attempt { removal, .. }) => (usize::from(removal.failure.is_some()), removal.side_effects.len()),
        Err(_) => (2, 0),
    };
    let nearest = failed.into_iter().min_by_key(distance).transpose()?;
    bail!(refusal(&nearest.map(|attempt| attempt.removal).unwrap_or_default()))
}

/// Retires the members together with their instances in the blocks whose count is a multiple of the pool's size.
fn with_multiples(
    environments: &[OpenEnvironment],
    narrow: &Conversion<'_>,
    index: usize,
    instances: &[Target],
    request: &Request,
) -> Result<Option<(ProvedChanges, Summary)>> {
    let members = instances.iter().map(|instance| member_at(narrow, index, instance)).collect::<Result<Vec<_>>>()?;
    let theirs = |member| objects_in_multiples(&narrow.baselines[index], &narrow.moves[index], &narrow.draft, member);
    let all: Vec<_> = instances.iter().cloned().chain(members.iter().flat_map(theirs)).collect();
    if all.len() == instances.len() {
        return Ok(None);
    }
    let blocks = all.iter().map(Symbol::of).unique_by(Symbol::to_string).collect();
    let mut request = Request { blocks, followers: Vec::new(), ..request.clone() };
    let conversion = other_keys::convert(environments, &mut request, Fallback::Always)?;
    let mut attempt = attempt(&conversion, index, &all, true)?;
    attempt.removal.members = names_of(&members);
    attempt.proved.take().map(|proved| finish(&conversion, index, attempt, proved)).transpose()
}

fn refusal(removal: &Removal) -> Refusal {
    Refusal::new(removal::obstacles(removal).trim_end(), removal::advice(removal))
}

/// The index of the environment that loses the members.
pub fn environment_named(selected: &[OpenEnvironment], name: Option<&str>) -> Result<usize> {
    let names = || selected.iter().map(|environment| environment.options.name());
    let known = format!("The selected ones are {}.", listed(names().map(printable), 10));
    match name {
        None if selected.len() == 1 => Ok(0),
        None => bail!(Error::new(
            "several environments are selected",
            format!("Name the one that loses the members, with --in. {known}")
        )),
        Some(name) => names().position(|known| known == name.trim_end_matches('/')).ok_or_else(|| {
            Error::new(
                format!("no selected environment is called {}", printable(name)),
                did_you_mean(name, names(), &known),
            )
            .into()
        }),
    }
}

/// The instance of a pool's block that an address is, or is inside: `module.web[1]` for `module.web[1].aws_eip.this`.
fn instance_in_pool(code: &Code, address: &Target) -> Result<Target> {
    let repetition = |target: &Target| code.repetition(&Symbol::of(target));
    if *address.key() == Key::None && repetition(address).is_some() {
        bail!(Error::new(
            format!("{address} is a whole block"),
            "Name one of its instances, with its index or its key."
        ));
    }
    // A block with one instance or none is no pool, but the module around it may be a member of one.
    let is_switch = |target: &Target| {
        repetition(target)
            .zip(code.module(&Symbol::of(target).module))
            .is_some_and(|(repetition, module)| module.is_zero_or_one(repetition.amount))
    };
    let calls = (1..=address.parent().len()).rev().map(|depth| Target::Module(address.parent()[..depth].into()));
    let keyed: Vec<_> =
        [address.clone()].into_iter().chain(calls).filter(|target| *target.key() != Key::None).collect();
    let instance =
        keyed.iter().find(|target| !is_switch(target)).or(keyed.first()).filter(|_| code.block(address).is_some());
    instance.cloned().ok_or_else(|| match code.block(address) {
        Some(_) => Error::new(format!("{address} is no member of a pool"), "Delete its block from the code.").into(),
        None => {
            let blocks = code.modules().flat_map(|(path, module)| {
                module.blocks().filter_map(|(_, block)| Some(Symbol::new(path, block.name()?).to_string()))
            });
            let block = Symbol::of(address).to_string();
            Error::new(
                format!("the code has no {block}"),
                did_you_mean(&block, blocks, "Copy the address from `terraform state list`."),
            )
            .into()
        }
    })
}

/// The member that an instance belongs to. The address may be the one in the state, in today's code or in the new.
fn member_at<'c>(conversion: &'c Conversion<'_>, environment: usize, instance: &Target) -> Result<Member<'c>> {
    let (baseline, moves) = (&conversion.baselines[environment], &conversion.moves[environment]);
    let declared = || baseline.plan.changes.iter().filter(|change| change.is_declared());
    let stored = declared().find(|change| instance.covers(change.stored_at()));
    let planned =
        || declared().find(|change| instance.covers(&change.address) || instance.covers(&moves.carry(&change.address)));
    let Some(object) = stored.or_else(planned) else {
        if baseline
            .plan
            .changes
            .iter()
            .any(|change| instance.covers(change.stored_at()) || instance.covers(&change.address))
        {
            bail!(Refusal::new(format!("{instance} has left the code already"), "The next apply destroys it."));
        }
        // The nearest spelling would be another member, so none is suggested.
        let advice = match instance {
            Target::Resource(Address { is_data: true, .. }) => {
                "It is a data source. Name one of the member's resources."
            }
            _ => "Copy the address from `terraform state list`.",
        };
        bail!(Error::new(format!("the plan has no object at {instance}"), advice));
    };
    let (address, depth) = (moves.carry(&object.address), instance.parent().len());
    let block = Symbol::all_around(&address).nth(depth).filter(|block| *block == Symbol::of(instance));
    let folder = block.as_ref().and_then(|block| baseline.environment.folders.get(&block.module));
    let has_block = |pool: &&pools::Pool| {
        Some(&pool.folder) == folder && block.iter().any(|block| pool.blocks(&conversion.draft).contains(&block.name))
    };
    let found = conversion.pools.iter().find(has_block).zip(address.keys().nth(depth).and_then(Key::name));
    let (pool, key) =
        found.ok_or_else(|| Error::new(format!("{instance} is moving to {address}"), "Name it by that address."))?;
    Ok(Member { pool, environment, module: address.module[..depth].into(), key: key.to_string() })
}

/// With `keeps_list`, the members are named in a retired list even where their entries could be deleted.
fn attempt(conversion: &Conversion<'_>, environment: usize, instances: &[Target], keeps_list: bool) -> Result<Attempt> {
    let members =
        instances.iter().map(|instance| member_at(conversion, environment, instance)).collect::<Result<Vec<_>>>()?;
    let members: Vec<_> = members
        .into_iter()
        .unique_by(|member| (std::ptr::from_ref(member.pool), member.module.clone(), member.key.clone()))
        .collect();
    let freed = conversion.freed(&Vec::from_iter(members.iter().map(|member| member.pool).filter(|_| keeps_list)))?;
    let Some(draft) = pools::remove(&freed, &members) else {
        bail!(Refusal::new(
            format!("no file can be edited so that only this environment loses {}", instances[0]),
            "Give the environment a variable file of its own, after --. Or take the member out by hand, and check the plan with `tfrekey guard`."
        ));
    };
    let draft = pools::without_needless_locals(&conversion.original, draft);
    // Without a proof of the conversion alone, a fault in it could pass for a consumer's change.
    let prove_conversion = || match freed.changes().is_empty() {
        true => Ok(()),
        false => conversion.unformatted(&freed)?.check_plans_the_same(&conversion.baselines[environment]),
    };
    let (proof, removal) = side_by_side(prove_conversion, || conversion.removal(&draft, &members));
    proof?;
    let (mut removal, change_set) = (removal?, conversion.change_set(&draft)?);
    spare_other_calls(&mut removal, &draft, &members);
    let paths = change_set.paths();
    // This fails for an entry that several environments share, since the others would lose the member too.
    let proved = removal.is_alone().then(|| change_set.prove(&conversion.baselines, Some(environment))).transpose()?;
    removal.left_behind = members.iter().flat_map(|member| member.pool.left_behind(&draft)).collect();
    let own_blocks: BTreeSet<_> = members.iter().flat_map(|member| member.pool.blocks(&draft)).collect();
    removal.left_behind.retain(|name| !own_blocks.contains(name));
    let summary =
        Summary { changed_variables: freed.changed_variables(&conversion.original), ..conversion.summary(&draft) };
    Ok(Attempt { summary, removal, proved, paths })
}

fn finish(
    conversion: &Conversion<'_>,
    environment: usize,
    attempt: Attempt,
    proved: ProvedChanges,
) -> Result<(ProvedChanges, Summary)> {
    let Attempt { summary, removal, paths, .. } = attempt;
    check_may_destroy(conversion.baselines[environment].environment.code(), &removal)?;
    // A file that is given with -var-file reaches only the runs that are given it.
    let is_shared = |path: &PathBuf| {
        is_loaded_automatically(path)
            || path.ends_with("terragrunt.hcl")
            || path.file_name().and_then(|name| FileKind::of(name.to_str()?)).is_some()
    };
    if paths.iter().any(is_shared) {
        conversion.check_reach(&paths, true)?;
    }
    Ok((proved, Summary { removal: Some(removal), ..summary }))
}

/// Refuses a removal that a `prevent_destroy` would stop.
fn check_may_destroy(code: &Code, removal: &Removal) -> Result<(), Refusal> {
    let replaced =
        removal.consumers.iter().filter(|(_, action)| *action == Action::Replace).map(|(address, _)| address);
    for address in removal.destroyed.iter().chain(replaced) {
        let resource = Symbol::of_resource(address);
        let setting =
            code.declaration(&resource).and_then(|block| block.nested("lifecycle")?.argument("prevent_destroy"));
        if let Some(setting) = setting.filter(|setting| setting.value.spelling().trim_matches('"') != "false") {
            let written = code.module(&resource.module).and_then(|module| module.written_block(&resource.name));
            return Err(Refusal::at(
                written
                    .filter(|(_, block)| block.span.contains(&setting.name_start))
                    .map(|(file, _)| file.position(setting.name_start)),
                format!("prevent_destroy would stop the plan, since it protects {address}"),
                "If that object may go, set prevent_destroy to false, and run this again. Set it back after the apply.",
            ));
        }
    }
    Ok(())
}
