//! The limits that keep the time of every search proportional to the size of the plan. Reaching one can leave a move
//! unfound or in doubt. Only the first can leave a wrong move in the result, as `likely` and with a warning.

/// The search starts again this often without the pairs that it refuted. After that they stay, as `likely` moves.
pub const MAX_RESTARTS: usize = 6;
/// Each link in a chain of references restarts all the passes. After this many, the rest of a chain is followed at
/// once.
pub const MAX_REFERENCE_ROUNDS: usize = 12;
/// If more objects than this share a value, the value alone is not used to find candidates.
pub const MAX_SHARING_A_VALUE: usize = 64;
/// If more objects than this refer to the same object, that reference is not used to find candidates.
pub const MAX_SHARING_A_NEIGHBOUR: usize = 1024;
/// Each distinct comparison mask costs one pass over the objects. Masks beyond this number are merged into one.
pub const MAX_MASKS: usize = 32;
/// Candidates that could form more pairs than this are reported as ambiguous without comparing them.
pub const MAX_PAIRS: usize = 1024;
/// A reference that may lead to more instances than this is not used.
pub const MAX_TARGETS: usize = 8;
/// A destroyed object is compared with at most this many created instances.
pub const MAX_SUCCESSORS: usize = 8;
/// An argument is followed through this many references in the plan. After that, its source counts as unknown.
pub const MAX_STEPS: usize = 2_000;
/// Following the `.tf` files may take this many steps for each instance. After that, only the plan is used.
pub const MAX_TRACE_STEPS: usize = 400;
/// A function's argument with more items than this is not searched for the instances that it comes from.
pub const MAX_SEARCHED: usize = 256;
/// Expressions in the `.tf` files are followed this deep, through locals and modules too.
pub const MAX_TRACE_DEPTH: usize = 96;
