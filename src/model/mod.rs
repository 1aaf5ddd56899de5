//! The values that the rest works on: addresses, plans, states, code, hints and moves.

pub mod change;
pub mod confidence;
pub mod configuration;
pub mod hints;
pub mod history;
pub mod moves;
pub mod order;
pub mod plan;
pub mod reference;
pub mod state;
pub mod value;
