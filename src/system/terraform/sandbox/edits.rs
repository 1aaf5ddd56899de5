//! The edits that code needs in order to be planned in a private copy.

use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::Value;

use super::overlay::Overlay;
use crate::base::splice::{Edit, splice};
use crate::base::text::escape::quoted;
use crate::code::{Block, File, Node};
use crate::rewrite::probe::{self, Probe};

const BACKENDS: [&str; 3] = ["backend", "cloud", "state_store"];

/// The text of `file` with `edits` made. A file of the root module also loses its backend.
pub fn text_for_copy(file: &File, mut edits: Vec<Edit>, is_in_root: bool) -> Result<String> {
    if is_in_root && file.kind.is_json {
        return without_backend_in_json(splice(&file.text, edits)?);
    }
    let settings = file.blocks.iter().filter(|block| is_in_root && block.kind == "terraform");
    for backend in settings.flat_map(|block| &block.blocks).filter(|block| BACKENDS.contains(&block.kind.as_str())) {
        edits.retain(|edit| !backend.span.contains(&edit.range.start));
        edits.push(Edit { range: backend.span.clone(), text: String::new() });
    }
    Ok(splice(&file.text, edits)?)
}

fn without_backend_in_json(text: String) -> Result<String> {
    let mut code: Value = serde_json::from_str(&text)?;
    let blocks = match code.get_mut("terraform") {
        Some(Value::Array(blocks)) => blocks.iter_mut().collect(),
        block => Vec::from_iter(block),
    };
    let blocks = blocks.into_iter().filter_map(Value::as_object_mut);
    let removed = blocks.flat_map(|block| BACKENDS.map(|name| block.remove(name))).flatten().count();
    Ok(if removed > 0 { code.to_string() } else { text })
}

/// The values that a plan of the real directory would see, where a copy would see others.
///
/// With them, a data source can write to the real directory, just as it does in a real plan.
pub struct RealDirectory {
    /// The value of `path.cwd`.
    working_directory: String,
    /// How an absolute path begins in the copy, and how the same path really begins.
    path_prefixes: [String; 2],
}

impl RealDirectory {
    /// Terraform is really started in `start`, and `root` is the root module's folder.
    pub fn new(start: &Path, root: &Path, overlay: &Overlay) -> Self {
        let spelled = |path: &Path| {
            let path = dunce::simplified(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            path.trim_end_matches('/').to_owned()
        };
        let top = root.ancestors().last().unwrap_or(root);
        Self { working_directory: spelled(start), path_prefixes: [spelled(&overlay.path(top)), spelled(top)] }
    }

    /// Makes the file's expressions independent of where the copy is, and of when it is planned.
    pub fn edits(&self, file: &File) -> Vec<Edit> {
        edits_near(file, &["abspath", "cwd", "plantimestamp"], |value| self.code(value))
    }

    fn code(&self, node: &Node) -> String {
        if node.call("plantimestamp").is_some() {
            return code_with_fixed_time(node);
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

/// Makes the file's expressions independent of when it is planned. Two plans can be compared only then.
pub fn with_fixed_time(file: &File) -> Vec<Edit> {
    edits_near(file, &["plantimestamp"], code_with_fixed_time)
}

fn code_with_fixed_time(node: &Node) -> String {
    static FIRST_PLANNED: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);
    match node.call("plantimestamp") {
        Some(_) => format!("\"{}\"", humantime::format_rfc3339_seconds(*FIRST_PLANNED)),
        None => node.with_parts(code_with_fixed_time),
    }
}

/// Gives each argument the code that `code_of` makes of it. A file that has none of `words` is not gone through.
fn edits_near(file: &File, words: &[&str], code_of: impl Fn(&Node) -> String) -> Vec<Edit> {
    if !words.iter().any(|word| file.text.contains(word)) {
        return Vec::new();
    }
    let arguments = file.blocks.iter().flat_map(Block::all).flat_map(|block| &block.arguments);
    let edited = arguments.map(|argument| (argument, code_of(&argument.value)));
    let changed = edited.filter(|(argument, code)| code != argument.value.code());
    changed.flat_map(|(argument, code)| file.set(argument, &code, "")).collect()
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
/// These data sources only read, although their provider has others that do more.
const READING_TYPES: &[&str] = &["local_file", "local_sensitive_file"];
/// These data sources run something, although their provider is among those above.
const RUNNING_TYPES: &[&str] = &["aws_lambda_invocation"];

const PENDING: &str = "pending";

/// A resource that every plan has yet to create. Each module needs one for [`deferring_data_sources`].
pub fn pending_resource() -> String {
    Probe::new("true").code(PENDING)
}

/// Keeps a plan from reading any data source that might write a file or run a program, as `archive_file` does.
///
/// Each is made to depend on the [`pending_resource`], so Terraform leaves it for the apply. Its values are then
/// unknown.
pub fn deferring_data_sources(file: &File) -> Vec<Edit> {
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
    with_checks.filter(may_write).flat_map(|block| depending_on(file, block, &probe::name(PENDING))).collect()
}

fn depending_on(file: &File, block: &Block, pending: &str) -> Vec<Edit> {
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
