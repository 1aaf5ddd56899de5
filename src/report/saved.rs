//! Reads a saved, perhaps edited, JSON report for `apply --moves`.

use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::{FORMAT_VERSION, Purpose, Report};
use crate::address::{Address, Target, unknown};
use crate::base::error::{Error, NextCommand, Result};
use crate::base::text::escape::printable;
use crate::model::confidence::Confidence;
use crate::model::moves::{MoveSet, SpareAddresses};
use crate::model::state::{State, StateVersion};
use crate::read::identify::Wanted;
use crate::read::{Unreadable, document};

/// Only `state` and `moves` are required. `steps` are never read, since they are out of date once the moves are edited.
#[derive(Deserialize)]
struct RawFile {
    format_version: Option<u64>,
    state: Option<StateVersion>,
    moves: Option<Vec<RawMove>>,
    #[serde(default)]
    supporting_moves: Vec<RawMove>,
    #[serde(default)]
    ambiguous: Vec<RawGroup>,
    #[serde(default)]
    doubts: Vec<RawDoubt>,
    #[serde(default)]
    destroyed: Vec<String>,
    #[serde(default)]
    created: Vec<String>,
}

#[derive(Deserialize)]
struct RawMove {
    from: String,
    to: String,
    confidence: Option<Confidence>,
    purpose: Option<Purpose>,
}

#[derive(Deserialize)]
struct RawGroup {
    from: Vec<String>,
    to: Vec<String>,
}

#[derive(Deserialize)]
struct RawDoubt {
    address: String,
}

/// The moves that `apply` is to make, whether they were just found or were saved.
#[derive(Clone)]
pub struct Proposal {
    pub moves: MoveSet,
    /// How many of `moves` pair an object with its new address. The others are supporting moves.
    pub pairings: usize,
    /// The objects that only move to make room, and are then destroyed.
    pub displaced: FxHashSet<Address>,
    pub likely: usize,
    /// How many ambiguous groups and doubts the moves leave unsettled.
    pub ambiguous: usize,
}

impl Proposal {
    pub fn of(report: &Report) -> Result<Self> {
        report.check_types_stay()?;
        Ok(Self {
            moves: report.move_set()?,
            pairings: report.moves.len(),
            displaced: report.displaced().map(|found| found.from.clone()).collect(),
            likely: report.likely(),
            ambiguous: report.unsettled(),
        })
    }

    pub fn from_moves_file(bytes: Vec<u8>, state: &State) -> Result<Self> {
        let raw = RawFile::read(bytes)?;
        check_version(raw.state.as_ref(), &state.version)?;
        let listed = raw.moves.as_deref().unwrap_or_default();
        let mut moves = listed.iter().map(RawMove::parse).collect::<Result<Vec<_>>>()?;
        if let Some((from, _)) = moves.iter().find(|(from, _)| !state.objects.contains_key(from)) {
            let from = Target::Resource(from.clone());
            return Err(unknown(&from, true, "the state has no object at", state.objects.keys()));
        }
        let pairings = moves.iter().filter(|(from, to)| from != to).count();
        let (sources, destinations): (FxHashSet<Address>, FxHashSet<Address>) = moves.iter().cloned().unzip();
        if !listed.is_empty() {
            let supporting = raw.supporting(Purpose::MovedBlock)?.into_iter();
            moves.extend(supporting.filter(|(from, to)| !sources.contains(from) && !destinations.contains(to)));
        }
        let ambiguous = raw.unsettled(&sources, &destinations)?;

        // An object gives up its address only if the file says that it is to be destroyed.
        let mut destroyed = addresses(&raw.destroyed)?;
        destroyed.extend(raw.supporting(Purpose::Displaced)?.into_iter().map(|(from, _)| from));
        let (wanted, created) = (MoveSet::new(moves.iter().cloned())?, addresses(&raw.created)?);
        let displaced: Vec<Address> =
            wanted.blocked(|to| state.objects.contains_key(to) && destroyed.contains(to)).cloned().collect();
        let mut spare = SpareAddresses::beyond(state.objects.keys().chain(&destinations).chain(&created));
        moves.extend(displaced.iter().map(|from| (from.clone(), spare.beside(from))));
        let likely = listed.iter().filter(|found| found.confidence == Some(Confidence::Likely)).count();
        let displaced = displaced.into_iter().collect();
        Ok(Self { moves: MoveSet::new(moves)?, pairings, displaced, likely, ambiguous })
    }
}

impl RawFile {
    fn read(bytes: Vec<u8>) -> Result<Self> {
        let (raw, _) = document(bytes, Wanted::Moves, |text| {
            let raw: Self = serde_json::from_str(text)?;
            if raw.moves.is_some() { Ok(raw) } else { Err(Unreadable::OtherKind) }
        })?;
        match raw.format_version.filter(|&version| version != FORMAT_VERSION) {
            Some(newer) => Err(Error::new(
                format!("it has format {newer}, and tfrekey knows {FORMAT_VERSION}"),
                "Upgrade tfrekey.",
            )),
            None => Ok(raw),
        }
    }

    fn supporting(&self, purpose: Purpose) -> Result<Vec<(Address, Address)>> {
        self.supporting_moves.iter().filter(|found| found.purpose == Some(purpose)).map(RawMove::parse).collect()
    }

    /// How many groups and doubts remain once these objects have moved to these addresses.
    fn unsettled(&self, sources: &FxHashSet<Address>, destinations: &FxHashSet<Address>) -> Result<usize> {
        let mut count = 0;
        for group in &self.ambiguous {
            let (from, to) = (addresses(&group.from)?, addresses(&group.to)?);
            count += usize::from(!from.is_subset(sources) && !to.is_subset(destinations));
        }
        for doubt in &self.doubts {
            count += usize::from(!sources.contains(&doubt.address.parse::<Address>()?));
        }
        Ok(count)
    }
}

impl RawMove {
    fn parse(&self) -> Result<(Address, Address)> {
        Ok((self.from.parse()?, self.to.parse()?))
    }
}

fn addresses(texts: &[String]) -> Result<FxHashSet<Address>> {
    texts.iter().map(|text| text.parse()).collect()
}

fn check_version(saved: Option<&StateVersion>, found: &StateVersion) -> Result<()> {
    let problem = match saved {
        None => "it does not say which state it is for".to_owned(),
        Some(saved) if saved.lineage != found.lineage => {
            format!("it is for another state: lineage {}, not {}", printable(&saved.lineage), printable(&found.lineage))
        }
        Some(saved) if saved.serial != found.serial => {
            format!("it is for serial {}, but the state is at serial {}", saved.serial, found.serial)
        }
        Some(_) => return Ok(()),
    };
    Err(Error::new(problem, "Nothing was changed. Unless its moves were made already, make it again:")
        .suggest(NextCommand::WriteMovesFile))
}
