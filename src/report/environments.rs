//! The reports of several environments, and the objects that move between their states.

use serde::Serialize;

use super::{FORMAT_VERSION, Report};
use crate::address::Address;
use crate::model::confidence::Confidence;

/// The result of a run over several environments. It serialises as `tfrekey plan --format json` prints.
#[derive(Serialize)]
pub struct Reports {
    format_version: u64,
    pub environments: Vec<EnvironmentReport>,
    pub transfers: Vec<Transfer>,
}

#[derive(Serialize)]
pub struct EnvironmentReport {
    pub name: String,
    pub directory: String,
    pub workspace: String,
    pub report: Report,
}

/// One object, and the address in another state that it belongs at.
#[derive(Clone, Serialize)]
pub struct Transfer {
    pub from_environment: String,
    pub from: Address,
    pub to_environment: String,
    pub to: Address,
    pub confidence: Confidence,
    pub because: String,
    /// Whether the destination has the object already, so that it only has to be taken out of the source.
    pub arrived: bool,
    /// The position of the source in [`Reports::environments`], as `destination` is that of the destination.
    #[serde(skip)]
    pub source: usize,
    #[serde(skip)]
    pub destination: usize,
}

impl Reports {
    pub fn new(environments: Vec<EnvironmentReport>, transfers: Vec<Transfer>) -> Self {
        Self { format_version: FORMAT_VERSION, environments, transfers }
    }

    pub fn likely(&self) -> usize {
        let transfers = self.transfers.iter().filter(|transfer| transfer.confidence == Confidence::Likely).count();
        transfers + self.environments.iter().map(|environment| environment.report.likely()).sum::<usize>()
    }

    pub fn unsettled(&self) -> usize {
        self.environments.iter().map(|environment| environment.report.unsettled()).sum()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.likely() + self.unsettled() > 0
    }

    /// How many moves there are, within states and between them.
    pub fn count(&self) -> usize {
        self.transfers.len() + self.environments.iter().map(|environment| environment.report.moves.len()).sum::<usize>()
    }

    pub fn leaving(&self, source: usize) -> impl Iterator<Item = &Transfer> {
        self.transfers.iter().filter(move |transfer| transfer.source == source)
    }

    /// The transfers to this destination of the objects that it does not have yet.
    pub fn arriving(&self, destination: usize) -> impl Iterator<Item = &Transfer> {
        self.transfers.iter().filter(move |transfer| transfer.destination == destination && !transfer.arrived)
    }
}
