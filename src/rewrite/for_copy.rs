//! Edits that are made in a private copy of the code only, so that its plan shows what is wanted.

use crate::base::splice::Edit;
use crate::base::text::escape::quoted;
use crate::code::outline::{Block, File};
use crate::code::syntax::Node;

/// What a plan of the real directory would see, where a copy would see something else.
pub struct Surroundings {
    /// The value of `path.cwd`.
    pub working_directory: String,
    /// How an absolute path begins in the copy, and how the same path really begins.
    pub path_prefixes: [String; 2],
    /// The value of `plantimestamp()`. Two plans can be compared only if they share it.
    pub timestamp: String,
}

impl Surroundings {
    /// A file without any of these words needs no edit.
    pub const WORDS: &[&str] = &["abspath", "cwd", "plantimestamp"];

    /// Makes the file's expressions independent of where the copy is, and of when it is planned.
    pub fn edits(&self, file: &File) -> Vec<Edit> {
        let arguments = file.blocks.iter().flat_map(Block::all).flat_map(|block| &block.arguments);
        let edited = arguments.map(|argument| (argument, self.code(&argument.value)));
        let changed = edited.filter(|(argument, code)| code != argument.value.code());
        changed.flat_map(|(argument, code)| file.set(argument, &code, "")).collect()
    }

    fn code(&self, node: &Node) -> String {
        if node.call("plantimestamp").is_some() {
            return quoted(&self.timestamp).to_string();
        }
        if node.dotted().is_some_and(|name| name == "path.cwd") {
            return quoted(&self.working_directory).to_string();
        }
        let code = node.with(node.span.clone(), node.parts(), |part| self.code(part));
        let [in_copy, real] = &self.path_prefixes;
        if node.call("abspath").is_some() {
            format!("replace({code}, {}, {})", quoted(in_copy), quoted(real))
        } else {
            code
        }
    }
}

/// A file without any of these words needs no edit from [`revealing_ignored_changes`].
pub const LIFECYCLE_WORDS: &[&str] = &["ignore_changes", "prevent_destroy"];

/// Empties `ignore_changes` in the blocks that `is_wanted` accepts, so that a plan shows what it hides.
///
/// A hidden change may force a replacement, so `prevent_destroy` is turned off in every block.
pub fn revealing_ignored_changes(file: &File, is_wanted: impl Fn(&Block) -> bool) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in &file.blocks {
        let ignored = block.lifecycle_setting("ignore_changes").filter(|_| is_wanted(block));
        edits.extend(ignored.map(|range| Edit { range, text: "[]".into() }));
        edits.extend(block.lifecycle_setting("prevent_destroy").map(|range| Edit { range, text: "false".into() }));
    }
    edits
}

/// The providers whose data sources only ask a service or compute a value, and so write no file.
const READING_PROVIDERS: &[&str] = &[
    "alicloud",
    "aws",
    "awscc",
    "azuread",
    "azurerm",
    "bigip",
    "cloudflare",
    "cloudinit",
    "consul",
    "digitalocean",
    "dns",
    "github",
    "gitlab",
    "google",
    "hcloud",
    "kubernetes",
    "null",
    "oci",
    "openstack",
    "template",
    "terraform",
    "tfe",
    "tls",
    "vsphere",
];
/// Data sources of other providers that only read.
const READING_TYPES: &[&str] = &["local_file", "local_sensitive_file"];
/// Data sources of those providers that run something.
const RUNNING_TYPES: &[&str] = &["aws_lambda_invocation"];

/// A file without any of these words needs no edit from [`deferring_data_sources`].
pub const DATA_WORDS: &[&str] = &["data", "ephemeral"];

/// Keeps a plan from reading any data source that might write a file or run a program, as `archive_file` does.
///
/// Each is made to wait for `pending`, a resource that is still to be created. Its values are then unknown.
pub fn deferring_data_sources(file: &File, pending: &str) -> Vec<Edit> {
    let may_write = |block: &&Block| {
        let type_name = block.labels.first().map_or("", String::as_str);
        let provider = type_name.split('_').next().unwrap_or_default();
        let only_reads = READING_TYPES.contains(&type_name)
            || (READING_PROVIDERS.contains(&provider) && !RUNNING_TYPES.contains(&type_name));
        matches!(block.kind.as_str(), "data" | "ephemeral") && block.labels.len() == 2 && !only_reads
    };
    // An override file may not have depends_on, and the block that it overrides gets one.
    let blocks = file.blocks.iter().filter(|_| !file.kind.is_override);
    let with_checks =
        blocks.flat_map(|block| [block].into_iter().chain(block.blocks.iter().filter(|_| block.kind == "check")));
    with_checks.filter(may_write).flat_map(|block| waiting_for(file, block, pending)).collect()
}

fn waiting_for(file: &File, block: &Block, pending: &str) -> Vec<Edit> {
    let list = if file.kind.is_json { format!("[\"{pending}\"]") } else { format!("[{pending}]") };
    if let Some(range) = block.span_of("depends_on") {
        return vec![Edit { range, text: list }];
    }
    let insert = |at: usize, text: String| Edit { range: at..at, text };
    let (text, end) = (&file.text[block.span.clone()], block.span.end - 1);
    let start = block.span.start + text.find('{').map_or(0, |brace| brace + 1);
    if file.kind.is_json {
        let comma = if file.text[start..end].trim().is_empty() { "" } else { "," };
        return vec![insert(start, format!("\"depends_on\": {list}{comma}"))];
    }
    // A block on one line may have only one argument, so it gets line breaks.
    vec![insert(start, "\n".into()), insert(end, format!("\ndepends_on = {list}\n"))]
}
