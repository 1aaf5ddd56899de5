//! The caps that keep every search linear. Hitting one can cost a move, but never makes one.

/// How often the matching starts again without the pairs that it refuted. After that they stay, in doubt.
pub const MOST_RESTARTS: usize = 6;
/// After references have started the passes again this often, a chain is followed to its end before they next start.
pub const MOST_REFERENCE_ROUNDS: usize = 12;
/// A value that more objects share finds no candidates by itself, only in combination.
pub const MOST_SHARING_A_VALUE: usize = 64;
/// A neighbour that more objects share is not searched through.
pub const MOST_SHARING_A_NEIGHBOUR: usize = 1024;
/// Each distinct comparison mask costs one pass over the objects, so any beyond these share their union.
pub const MOST_MASKS: usize = 32;
/// A bucket with more pairs than this is taken for ambiguous without comparing them.
pub const MOST_PAIRS: usize = 1024;
/// With more candidates than this, a guessed reference says nothing.
pub const MOST_TARGETS: usize = 8;
/// A renamed block is looked for among at most this many new ones.
pub const MOST_SUCCESSORS: usize = 8;
/// Past this many references of lost blocks, guessing which a new block has inherited says nothing.
pub const MOST_INHERITED: usize = 64;
/// An argument may fan out through every output of nested modules; past this many steps it counts as hidden.
pub const MOST_STEPS: usize = 2_000;
/// Following the code may take this many steps for each planned instance. After that, the plan's names serve.
pub const MOST_TRACE_STEPS: usize = 400;
/// A longer collection is not searched for every instance that passes it to a function.
pub const MOST_SEARCHED: usize = 256;
/// Expressions are followed this deep, through locals and modules too.
pub const DEEPEST_TRACE: usize = 96;
