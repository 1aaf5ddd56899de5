//! What a configuration's code says: its syntax, what each module declares, and where each value comes from.

pub mod module;
pub mod objects;
pub mod outline;
pub mod parts;
pub mod references;
pub mod syntax;
