//! Which engine a program runs, and in which release. The program is asked, since its name may mislead.

use std::path::Path;

use regex::Regex;

use super::program::{Program, is_named};
use crate::code::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub engine: Engine,
    /// The major and minor version. It is `None` behind a wrapper that does not pass `version` on.
    version: Option<[u32; 2]>,
}

impl Release {
    /// Asks in `folder`, since a version manager chooses the release by the directory. A program that cannot be run is
    /// no error here, because the next command reports that.
    pub fn ask(program: &Program, folder: &Path) -> Self {
        // `version` would wait for the check for a newer release.
        let printed = program.call(folder, &["version"]).env("CHECKPOINT_DISABLE", "1").text().unwrap_or_default();
        Self::parse(&printed).unwrap_or_else(|| {
            let is_tofu = program.words().iter().any(|word| !word.contains('=') && is_named(word, "tofu"));
            Self { engine: if is_tofu { Engine::OpenTofu } else { Engine::Terraform }, version: None }
        })
    }

    fn parse(printed: &str) -> Option<Self> {
        let (_, [name, major, minor]) =
            Regex::new(r"(Terraform|OpenTofu) v([0-9]+)\.([0-9]+)").ok()?.captures(printed)?.extract();
        let engine = if name == "OpenTofu" { Engine::OpenTofu } else { Engine::Terraform };
        Some(Self { engine, version: Some([major.parse().ok()?, minor.parse().ok()?]) })
    }

    /// An unknown release is taken to be a recent one.
    pub fn is_at_least(self, version: [u32; 2]) -> bool {
        self.version.is_none_or(|known| known >= version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_among_a_wrapper_s_lines() {
        for (printed, expected) in [
            ("Terraform v0.12.31\n+ provider.null v2.1.2\n", Some((Engine::Terraform, [0, 12]))),
            ("[command]/bin/terraform-bin version\nTerraform v1.15.0-rc1\n", Some((Engine::Terraform, [1, 15]))),
            ("10:00:00.000 STDOUT terraform: OpenTofu v1.11.5\n", Some((Engine::OpenTofu, [1, 11]))),
            ("usage: tf plan|apply\n", None),
        ] {
            let expected = expected.map(|(engine, version)| Release { engine, version: Some(version) });
            assert_eq!(Release::parse(printed), expected, "{printed}");
        }
    }
}
