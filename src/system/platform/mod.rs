//! What differs between operating systems. Only Linux has been run; `.ci/other-platforms` compiles the others.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod current;

pub use current::*;
