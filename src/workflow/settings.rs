//! Reads `.tfrekey.toml`.

use std::str::FromStr;

use toml::{Table, Value};

use crate::base::error::{Error, Result};
use crate::base::text::escape::printable;
use crate::base::text::words::{did_you_mean, listed};
use crate::guard::allow::{Allowance, Policy};
use crate::model::hints::{Hint, Hints, Keys};
use crate::read::encoding::decode;
use crate::system::terraform::environment::Environment;
use crate::system::terraform::options::check_variable;

const FORMAT_VERSION: i64 = 1;
const SETTINGS: [&str; 9] =
    ["match", "ignore", "keys", "pair", "only", "allow", "max-destroy", "environment", "format-version"];
const ENVIRONMENT_SETTINGS: [&str; 10] =
    ["name", "directory", "workspace", "arguments", "env", "match", "ignore", "keys", "pair", "only"];

#[derive(Clone, Default)]
pub struct Settings {
    pub hints: Hints,
    pub policy: Policy,
    /// Whether the last file that was read has `allow = [...]`. TOML then rejects an `[[allow]]` table, so the guard
    /// must suggest a list item instead.
    pub has_allow_list: bool,
    /// Each environment comes with the hints that are for it alone. Its directory is relative to the file.
    pub environments: Vec<(Environment, Hints)>,
}

impl Settings {
    /// Adds what a file sets.
    pub fn read(&mut self, bytes: Vec<u8>) -> Result<()> {
        let text = decode(bytes)?;
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(1, |before| before.matches('\n').count() + 1);
            Error::new(
                format!("line {line} is not valid TOML: {}", error.message()),
                r#"Put addresses in single quotes, as in 'a.b["key"]'."#,
            )
        })?;
        let version = ["format-version", "format_version"].iter().find_map(|key| table.get(*key));
        if version.is_some_and(|version| version.as_integer() != Some(FORMAT_VERSION)) {
            return Err(Error::new(format!("its format-version is not {FORMAT_VERSION}"), "Upgrade tfrekey."));
        }
        self.has_allow_list = format!("{text}\n[[allow]]").parse::<Table>().is_err();
        for (key, value) in &table {
            let in_setting =
                |error: Error| Error::new(format!("`{}`: {}", printable(key), error.problem()), error.advice());
            self.set(&key.replace('_', "-"), value).map_err(in_setting)?;
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let hints = &mut self.hints;
        match (key, value) {
            ("match", _) => hints.matches.extend(stored(items(value), parsed)?),
            ("ignore", _) => hints.ignores.extend(stored(items(value), parsed)?),
            ("only", _) => hints.only.extend(stored(items(value), parsed)?),
            ("keys", Value::Table(lists)) => {
                hints.keys.extend(stored(lists, |(address, keys)| listed_keys(address, keys))?)
            }
            ("keys", _) => hints.keys.extend(stored(items(value), parsed)?),
            ("pair", _) => hints.pairs.extend(stored(items(value), pair)?),
            ("allow", _) => {
                for value in items(value) {
                    self.policy.allowances.extend(allowances(value)?);
                }
            }
            ("max-destroy", _) => {
                let most = value.as_integer().and_then(|most| usize::try_from(most).ok());
                self.policy.max_destroy = Some(most.ok_or_else(|| expected("a whole number", "max-destroy = 3"))?);
            }
            ("environment", _) => {
                for value in items(value) {
                    let (new, hints) = environment(value)?;
                    if self.environments.iter().any(|(known, _)| known.name == new.name) {
                        return Err(Error::new(format!("two are named {}", printable(&new.name)), "Rename one."));
                    }
                    self.environments.push((new, hints));
                }
            }
            ("format-version", _) => {}
            _ => return Err(no_such_key(key, &SETTINGS)),
        }
        Ok(())
    }
}

fn environment(value: &Value) -> Result<(Environment, Hints)> {
    let example =
        r#"environment = [{ name = "dev", arguments = ["-var-file=dev.tfvars"], env = { AWS_PROFILE = "dev" } }]"#;
    let text = |value: &Value| value.as_str().map(str::to_owned).ok_or_else(|| expected("text in quotes", example));
    let table = value.as_table().ok_or_else(|| expected("a table", example))?;
    let (mut environment, mut settings) = (Environment::default(), Settings::default());
    for (key, value) in known_keys(table, &ENVIRONMENT_SETTINGS)? {
        match key.as_str() {
            "name" => environment.name = text(value)?,
            "directory" => environment.directory = text(value)?.into(),
            "workspace" => environment.workspace = Some(text(value)?),
            "arguments" => environment.arguments = items(value).iter().map(text).collect::<Result<_>>()?,
            "env" => {
                for (name, value) in value.as_table().ok_or_else(|| expected("a table as `env`", example))? {
                    let value = text(value)?;
                    check_variable(name, &value)?;
                    environment.variables.push((name.clone(), value));
                }
            }
            hint => settings.set(hint, value)?,
        }
    }
    if environment.name.is_empty() { Err(expected("a `name`", example)) } else { Ok((environment, settings.hints)) }
}

/// A list of one may be written without its brackets.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn stored<I, T>(items: impl IntoIterator<Item = I>, parse: impl Fn(I) -> Result<T>) -> Result<Vec<Hint<T>>> {
    items.into_iter().map(|item| Ok(Hint { value: parse(item)?, is_stored: true })).collect()
}

fn parsed<T: FromStr<Err = Error>>(value: &Value) -> Result<T> {
    value.as_str().ok_or_else(|| expected("text in quotes", r#"match = ["node"]"#))?.parse()
}

fn listed_keys(address: &str, keys: &Value) -> Result<Keys> {
    let keys: Option<Vec<String>> =
        keys.as_array().and_then(|keys| keys.iter().map(|key| key.as_str().map(str::to_owned)).collect());
    let keys =
        keys.ok_or_else(|| expected("a quoted address and a list of keys", r#""aws_instance.web" = ["red", "blue"]"#))?;
    Keys::new(address.parse()?, &keys)
}

fn pair<T: FromStr<Err = Error>>(value: &Value) -> Result<(T, T)> {
    let ends = match value {
        Value::Table(table) => known_keys(table, &["from", "to"])?.get("from").zip(table.get("to")),
        _ => items(value)
            .split_first()
            .and_then(|(from, rest)| Some((from, <&[Value; 1]>::try_from(rest).ok()?.first()?))),
    };
    let (from, to) =
        ends.ok_or_else(|| expected("`from` and `to`", r#"pair = [{ from = 'a.b[0]', to = 'a.b["x"]' }]"#))?;
    Ok((parsed(from)?, parsed(to)?))
}

/// An allowance's `pattern` may be a list. This returns one allowance for each pattern.
fn allowances(value: &Value) -> Result<Vec<Allowance>> {
    let Value::Table(table) = value else { return Ok(vec![parsed(value)?]) };
    let example = r#"allow = [{ kind = "destroy", pattern = "aws_instance.old", reason = "retired" }]"#;
    let patterns = known_keys(table, &["kind", "pattern", "reason"])?
        .get("pattern")
        .ok_or_else(|| expected("a `pattern`", example))?;
    let reason = table
        .get("reason")
        .map(|reason| reason.as_str().ok_or_else(|| expected("text as the reason", example)))
        .transpose()?;
    let kind = table.get("kind").map(parsed).transpose()?;
    let allowance = |pattern| {
        let written: Allowance = parsed(pattern)?;
        Ok(Allowance { kind: kind.or(written.kind), reason: reason.map(str::to_owned), ..written })
    };
    items(patterns).iter().map(allowance).collect()
}

fn known_keys<'t>(table: &'t Table, known: &[&str]) -> Result<&'t Table> {
    table.keys().find(|key| !known.contains(&key.as_str())).map_or(Ok(table), |key| Err(no_such_key(key, known)))
}

fn no_such_key(key: &str, known: &[&str]) -> Error {
    let all = format!("The settings here are {}.", listed(known, known.len()));
    Error::new(format!("there is no setting `{}`", printable(key)), did_you_mean(key, known, &all))
}

fn expected(what: &str, example: &str) -> Error {
    Error::new(format!("it needs {what}"), format!("For example: {example}"))
}
