//! Rewrites `count` as `for_each`. The new code is proved in a private copy of every environment before a file changes.

mod applied;
mod committed;
mod evaluate;
mod files;
mod ignored;
mod moves;
mod other_environments;
mod other_inputs;
mod owners;
mod pool;
mod proof;
mod real_run;
mod secret_keys;
mod site;
pub mod survey;
mod test_files;
mod users;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::Ui;
use super::options::Options;
use crate::base::text::words::{counted, did_you_mean};
use crate::code::Module;
use crate::model::address::{ModulePath, Target};
use crate::model::value::secrets::Secrets;
use crate::render::convert::Summary;
use crate::rewrite::convert::{Facts, Group, Moves, Refusal, rewrite};
use crate::system::code_changes::replace_all;
use crate::system::files::Change;
use crate::system::terraform::workspace::Workspace;
use evaluate::{Evaluation, OldPlan, follow_order_of_reading};
use files::Files;
use site::Site;

pub struct Request {
    pub addresses: Vec<Target>,
    /// An expression in the old block.
    pub key: Option<String>,
    pub adds_moved: bool,
    /// False if the user has said that there are none.
    pub seeks_other_environments: bool,
}

/// Proved, and not yet written.
pub struct Conversion {
    pub changes: Vec<Change>,
    pub summary: Summary,
    /// What the diff must not show.
    pub secrets: Secrets,
    /// Each environment, with the state that the conversion was proved against.
    proved_in: Vec<(Arc<Workspace>, OldPlan)>,
}

/// A group, and the real folder of its module.
type Located<'g> = (&'g PathBuf, &'g Group<'g>);

impl Conversion {
    /// An error that is a [`Refusal`] needs a person.
    pub fn prove(environments: &[Options], request: &Request, ui: &Arc<dyn Ui>) -> Result<Self> {
        let sites = environments.iter().map(|options| Site::open(options, environments.len() > 1, ui));
        let sites = sites.collect::<Result<Vec<_>>>()?;
        let modules = named_modules(&sites, &request.addresses)?;
        let mut groups = BTreeMap::new();
        for (folder, (module, names)) in &modules {
            groups.insert(folder, module.groups(names, request.key.as_deref())?);
        }
        if let (Some(_), [(_, first), (_, second), ..]) = (&request.key, &locate(&groups)[..])
            && request.addresses.len() > 1
        {
            let problem = format!("is not counted in step with {}, so one --key cannot fit both", first.blocks[0].name);
            bail!(second.refuse(&problem, "Convert them one after the other."));
        }
        let mut evaluations = evaluate(&sites, &locate(&groups))?;
        if follow_order_of_reading(&mut groups, &evaluations)? {
            evaluations = evaluate(&sites, &locate(&groups))?;
        }
        let located = locate(&groups);
        for (folder, group) in &located {
            if let Some(name) = group.left_out.iter().find(|name| modules[*folder].1.contains(name)) {
                let problem = format!("reads the list in another order than {name}, so they cannot share keys");
                bail!(group.refuse(&problem, "Convert them one after the other."));
            }
        }
        for (site, evaluation) in sites.iter().zip(&evaluations) {
            site.named_in(evaluation.check_keys(site, &located))?;
            test_files::check(site, evaluation, &located)?;
            site.named_in(other_inputs::check(site, evaluation, &located))?;
        }
        let own_moves: Vec<Moves> =
            sites.iter().zip(&evaluations).map(|(site, found)| moves::of(site, found, &located)).collect();
        let shared = moves::by_root(&sites, &own_moves, request.adds_moved)?;

        let (mut files, mut summary, no_moves) = (Files::default(), Summary::default(), Moves::default());
        for (folder, (module, _)) in &modules {
            let numbers = (0..located.len()).filter(|number| located[*number].0 == folder);
            let facts: Vec<Vec<Facts>> =
                numbers.map(|number| evaluations.iter().flat_map(|found| found.of_group(number)).collect()).collect();
            let imports = shared.get(folder).unwrap_or(&no_moves);
            let rewritten = rewrite(module, &groups[folder], &facts, imports, test_files::local_names_in(folder))?;
            rewritten.files.iter().try_for_each(|file| files.rewrite(file, &sites[0].workspace))?;
            summary.positional.extend(rewritten.positional);
        }
        if request.adds_moved {
            shared.iter().try_for_each(|(root, moves)| files.add_moved(root, moves))?;
        }
        let mut secrets = Secrets::default();
        for ((site, evaluation), own) in sites.iter().zip(&evaluations).zip(&own_moves) {
            let mut with_moves = files.clone();
            if !request.adds_moved {
                with_moves.add_moved(&site.root, own)?;
            }
            site.named_in(proof::prove(site, &with_moves, &evaluation.plan, own))?;
            summary.blocks.extend(own.blocks.iter().cloned());
            summary.moves += own.steps.len();
            summary.has_pending_changes |= super::plan_diff::has_changes(&evaluation.plan.plan);
            for (folder, group) in &located {
                let left_out = |module: &ModulePath| {
                    group.left_out.iter().map(|name| survey::address(module, name)).collect::<Vec<_>>()
                };
                summary.left_out.extend(site.modules_in(folder).flat_map(left_out));
            }
            secrets.absorb(&evaluation.plan.plan.secrets);
            secrets.absorb(&secret_keys::in_code(&site.code));
        }
        summary.environments = sites.iter().filter_map(|site| site.name.clone()).collect();
        let changes = files.into_changes();
        committed::check_not_ignored(&sites[0], &changes)?;
        if request.seeks_other_environments {
            other_environments::check(environments, &sites, &evaluations, &located, &changes, request.adds_moved)?;
        }
        let workspaces = sites.iter().map(|site| site.workspace.clone());
        let proved_in = workspaces.zip(evaluations.into_iter().map(|evaluation| evaluation.plan)).collect();
        Ok(Self { changes, summary, secrets, proved_in })
    }

    /// Asks, and writes all the files or none. False if the user declines.
    pub fn write(&self, ui: &Arc<dyn Ui>) -> Result<bool> {
        let is_approved = ui.confirm(&format!("Write {}?", counted(self.changes.len(), "file")))?;
        if is_approved {
            // While the question was open, someone may have edited the list and applied it.
            for (workspace, old) in &self.proved_in {
                old.store.check_unchanged(&old.state).with_context(|| old.store.name())?;
                workspace.check_inputs_unchanged()?;
            }
            let directories: Vec<_> = self.proved_in.iter().map(|(workspace, _)| workspace.start.as_path()).collect();
            replace_all(&self.changes, &directories)?;
        }
        Ok(is_approved)
    }
}

fn locate<'g>(groups: &'g BTreeMap<&'g PathBuf, Vec<Group<'g>>>) -> Vec<Located<'g>> {
    groups.iter().flat_map(|(&folder, groups)| groups.iter().map(move |group| (folder, group))).collect()
}

fn evaluate(sites: &[Site], groups: &[Located<'_>]) -> Result<Vec<Evaluation>> {
    sites.iter().try_for_each(|site| secret_keys::check_code(site, groups))?;
    sites.iter().map(|site| site.named_in(Evaluation::of(site, groups))).collect()
}

/// By real folder, each module with the blocks that are named in it. A root module is always there, for its imports.
fn named_modules<'s>(sites: &'s [Site], addresses: &[Target]) -> Result<BTreeMap<PathBuf, (&'s Module, Vec<String>)>> {
    let mut modules = BTreeMap::<_, (&Module, Vec<String>)>::new();
    for site in sites {
        modules.extend(site.code.module(&[]).map(|root| (site.root.clone(), (root, Vec::new()))));
    }
    for address in addresses.iter().map(Target::block) {
        let name = address.within(address.parent()).map(|own| own.to_string()).unwrap_or_default();
        let declaring: Vec<_> = sites.iter().filter(|site| site.workspace.sources.block(&address).is_some()).collect();
        if declaring.is_empty() {
            let known = sites.iter().flat_map(|site| survey::addresses(&site.workspace.sources));
            let advice = did_you_mean(&address.to_string(), known, "`tfrekey convert` alone lists the counted blocks.");
            bail!(crate::base::error::Error::new(format!("the code has no {address}"), advice));
        }
        for site in declaring {
            let Some(module) = site.code.module(address.parent()) else { continue };
            let Some(folder) =
                site.folders.get(address.parent()).filter(|_| !module.files.iter().any(|file| file.kind.is_downloaded))
            else {
                let position = site.position_of_own_call(address.parent());
                let problem = format!("{address} is in a downloaded module, which the next init may replace");
                let advice = "Point the call's source at a checkout of the module, run init, and convert that.".into();
                bail!(Refusal { position, problem, advice });
            };
            modules.entry(folder.clone()).or_insert((module, Vec::new())).1.push(name.clone());
        }
    }
    Ok(modules)
}
