//! A loopback API with as much of IAM as the aws provider needs for `aws_iam_group`. It counts reads, and can be slow.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tiny_http::{Request, Response, Server};

#[derive(Default)]
pub struct Account {
    /// Each group's path, by its name.
    pub groups: BTreeMap<String, String>,
    pub reads: usize,
    /// How long each read takes.
    pub delay: Duration,
}

pub struct Api {
    server: Arc<Server>,
    account: Arc<Mutex<Account>>,
}

impl Api {
    pub fn start() -> Self {
        let api = Self { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), account: Arc::default() };
        let (server, account) = (api.server.clone(), api.account.clone());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let account = account.clone();
                std::thread::spawn(move || answer(request, &account));
            }
        });
        api
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// The `provider` block, with `more` among its arguments.
    pub fn provider(&self, more: &str) -> String {
        let url = format!("\"http://{}\"", self.server.server_addr());
        format!(
            r#"provider "aws" {{
  {more}
  region                      = "us-east-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  endpoints {{
    iam = {url}
    sts = {url}
  }}
}}
"#
        )
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: Request, account: &Mutex<Account>) {
    let form = std::io::read_to_string(request.as_reader()).unwrap();
    let field = |name| form.split('&').find_map(|pair| pair.strip_prefix(name)).unwrap_or_default();
    let (action, name) = (field("Action="), field("GroupName="));
    let (path, delay) = {
        let mut account = account.lock().unwrap();
        match action {
            "CreateGroup" => drop(account.groups.insert(name.into(), "/".into())),
            _ => account.reads += 1,
        }
        (account.groups.get(name).cloned(), account.delay)
    };
    std::thread::sleep(delay);
    let response = match path {
        Some(path) => Response::from_string(format!(
            "<{action}Response><{action}Result><Group><Path>{path}</Path><GroupName>{name}</GroupName>\
             <GroupId>AGPA{name}</GroupId><Arn>arn:aws:iam::123456789012:group/{name}</Arn></Group>\
             </{action}Result></{action}Response>"
        )),
        None => Response::from_string("<ErrorResponse><Error><Code>NoSuchEntity</Code></Error></ErrorResponse>")
            .with_status_code(404),
    };
    request.respond(response).unwrap();
}

/// `names` is a list in HCL. The groups are on `count`, and then on `for_each`.
pub fn groups(names: &str) -> [String; 2] {
    [("count = length(local.names)", "local.names[count.index]"), ("for_each = toset(local.names)", "each.key")].map(
        |(repetition, name)| {
            format!("locals {{ names = {names} }}\nresource \"aws_iam_group\" \"team\" {{\n  {repetition}\n  name = {name}\n}}\n")
        },
    )
}
