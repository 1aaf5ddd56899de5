//! Temporary folders that only their owner can read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::interrupt::Deferral;
use super::platform::create_private_root;
use crate::base::error::Error;

/// A temporary folder for plans and states. It is removed on every exit that can be caught.
pub struct PrivateFolder {
    // Fields drop in this order: the folder is gone before signals are let through again.
    _outer: TempDir,
    path: PathBuf,
    _deferral: Deferral,
}

impl PrivateFolder {
    pub fn new() -> Result<Self> {
        let deferral = Deferral::begin();
        let create = || {
            let outer = TempDir::with_prefix("tfrekey-")?;
            let path = std::path::absolute(outer.path().join("private"))?;
            create_private_root(&path).map(|()| Self { _outer: outer, path, _deferral: deferral })
        };
        let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
        Ok(create().map_err(|error| {
            Error::new(
                format!("cannot make a temporary folder: {error}"),
                format!("Point {variable} at one that can be written."),
            )
        })?)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
