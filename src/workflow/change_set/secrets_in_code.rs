//! Finds the secrets that are written in the code, so that a diff of it does not show them.

use crate::code::{Block, Code, File, Kind, Node, Symbol, child};
use crate::model::value::Value;
use crate::model::value::secrets::Secrets;

/// A shorter piece of a string is a separator, such as the `:` between a name and a password.
const SHORTEST_LITERAL: usize = 3;

/// Whether an argument's name says that its value is a credential. No plan marks those of a provider or a connection.
pub fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let endings = ["password", "passphrase", "token", "clientsecret", "secretkey", "accesskey", "privatekey", "apikey"];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// The values in an expression that are set under a credential's name, as in `{ password = "..." }`.
fn credentials_in(expression: &Node) -> impl Iterator<Item = &Node> {
    let entries = expression.all().into_iter().flat_map(Node::entries);
    entries.filter(|(key, _)| key.string().is_some_and(|key| is_credential(&key))).map(|(_, value)| value)
}

/// The strings that an expression can end up as, without those that it only compares or looks up.
fn results_of(expression: &Node) -> Vec<&Node> {
    match expression.bare() {
        choice @ Node { kind: Kind::Conditional, .. } => choice.children[1..].iter().flat_map(results_of).collect(),
        result => vec![result],
    }
}

/// Whether a root variable is given as it is to a sensitive variable of a module, or to an argument for a credential.
fn is_passed_to_sensitive(code: &Code, variable: &str) -> bool {
    let blocks = code.root_files().iter().flat_map(|file| &file.blocks).flat_map(Block::all);
    blocks.flat_map(|block| block.arguments.iter().map(move |argument| (block, argument))).any(|(block, argument)| {
        let called = block.labels.first().filter(|_| block.kind == "module").map(|call| child(&[], call));
        let declared =
            called.and_then(|module| code.declaration(&Symbol::new(&module, format!("var.{}", argument.name))));
        argument.value.spelling() == format!("var.{variable}")
            && (is_credential(&argument.name) || declared.is_some_and(|declared| declared.is_true("sensitive")))
    })
}

/// The literals that the code gives to a sensitive variable, to `sensitive()` or to a credential. A plan does not
/// suffice, since it has only those that are in use today.
pub fn find(code: &Code, variable_files: &[File]) -> Secrets {
    let (mut expressions, mut credentials): (Vec<&Node>, Vec<&Node>) = Default::default();
    for (path, module) in code.modules() {
        for name in module.declared_names().filter(|name| name.starts_with("var.")) {
            if module.block(name).is_some_and(|variable| variable.is_true("sensitive")) {
                expressions.extend(code.definition(&Symbol::new(path, name)).iter().map(|value| value.node));
            }
        }
        for (_, block) in module.blocks().filter(|(file, _)| !file.kind.is_downloaded) {
            expressions.extend(block.nodes().into_iter().filter_map(|node| node.argument_of("sensitive")));
            let is_credential_variable =
                block.kind == "variable" && block.labels.iter().any(|name| is_credential(name));
            for argument in block.all().into_iter().flat_map(|block| &block.arguments) {
                let is_named = is_credential(&argument.name) || (is_credential_variable && argument.name == "default");
                let values = credentials_in(&argument.value).chain(is_named.then_some(&argument.value));
                credentials.extend(values.flat_map(results_of));
            }
        }
    }
    // A Terragrunt unit has blocks beside its inputs, such as the settings of its backend.
    let blocks = variable_files.iter().flat_map(|file| &file.blocks).flat_map(Block::all);
    for argument in blocks.flat_map(|block| &block.arguments) {
        let values = credentials_in(&argument.value).chain(is_credential(&argument.name).then_some(&argument.value));
        credentials.extend(values.flat_map(results_of));
    }
    let arguments =
        variable_files.iter().flat_map(|file| file.inputs.as_ref().map_or(&file.arguments, |all| &all.arguments));
    for argument in arguments {
        // Nothing says what an undeclared variable is for, so its value may be a secret.
        let variable = code.declaration(&Symbol::new(&[], format!("var.{}", argument.name)));
        let passes_on_as_secret = || is_passed_to_sensitive(code, &argument.name);
        if is_credential(&argument.name)
            || variable.is_none_or(|variable| variable.is_true("sensitive"))
            || passes_on_as_secret()
        {
            expressions.push(&argument.value);
        }
        credentials.extend(credentials_in(&argument.value));
    }
    let mut secrets = Secrets::default();
    let literals = expressions.into_iter().flat_map(Node::all).chain(credentials);
    for template in literals {
        let Kind::Template(texts) = &template.kind else { continue };
        // Each line, and each piece between interpolations, is looked for by itself.
        let pieces = texts.iter().flat_map(|text| template.slice(text.clone()).lines()).map(str::trim);
        for piece in pieces.filter(|piece| piece.len() >= SHORTEST_LITERAL) {
            secrets.add_whole(&Value::Text(piece.into()));
        }
    }
    secrets
}
