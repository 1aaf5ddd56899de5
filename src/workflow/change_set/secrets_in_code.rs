//! Finds the secrets that are written in the code, so that a diff of it does not show them.

use crate::code::{Code, Kind, Node, Symbol};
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

/// The literals that the code gives to a sensitive variable, to `sensitive()` or to a credential. A plan does not
/// suffice, since it has only those that are in use today.
pub fn find(code: &Code) -> Secrets {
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
