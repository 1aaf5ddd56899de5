//! A stand-in for the API of HCP Terraform, with the one workspace `acme/app`. It answers as the client's source
//! expects, so it proves only the client's side. A remote run is a real plan of what was uploaded.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tempfile::TempDir;
use tiny_http::{Header, Response, Server};

use crate::project::Project;

#[derive(Default)]
pub struct Service {
    pub is_remote: bool,
    pub has_vcs: bool,
    pub working_directory: &'static str,
    /// The one that the workspace is set to, if not the latest.
    pub release: Option<&'static str>,
    /// Workspace variables, as `TF_VAR_name` and a value.
    pub variables: Vec<(&'static str, &'static str)>,
    pub hides_plans: bool,
    pub fails_policy: bool,
    pub refuses_state: bool,
    pub is_locked: bool,
    pub state: Vec<u8>,
    pub runs: Vec<RemoteRun>,
    upload: Vec<u8>,
    url: String,
}

pub struct RemoteRun {
    pub is_confirmable: bool,
    /// What was uploaded.
    pub folder: TempDir,
    has_failed: bool,
    log: Vec<u8>,
    plan: Vec<u8>,
}

pub struct HcpServer {
    server: Arc<Server>,
    service: Arc<Mutex<Service>>,
}

impl HcpServer {
    /// Makes it the project's host `localhost`.
    pub fn start(project: &Project) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let services =
            ["tfe.v2", "tfe.v2.1", "state.v2"].map(|name| format!("\"{name}\" = \"{url}/api/v2/\"\n")).concat();
        let host = format!(
            "host \"localhost\" {{\nservices = {{\n{services}}}\n}}\ncredentials \"localhost\" {{ token = \"t\" }}\n"
        );
        project.write("../mirror.tfrc", project.read("../mirror.tfrc") + &host);
        let started = Self { server, service: Arc::new(Mutex::new(Service { url, ..Service::default() })) };
        let (server, service, settings) =
            (started.server.clone(), started.service.clone(), project.path("../mirror.tfrc"));
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let mut body = Vec::new();
                request.as_reader().read_to_end(&mut body).unwrap();
                let line = format!("{} {}", request.method(), request.url().replace("/api/v2", ""));
                let (status, answer) = service.lock().unwrap().answer(&line, body, &settings);
                let version = Header::from_bytes("TFP-API-Version", "2.6").unwrap();
                request.respond(Response::from_data(answer).with_status_code(status).with_header(version)).unwrap();
            }
        });
        started
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }
}

impl Drop for HcpServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn entity(kind: &str, id: &str, attributes: Value) -> Value {
    json!({"type": kind, "id": id, "attributes": attributes})
}

impl Service {
    fn answer(&mut self, line: &str, body: Vec<u8>, settings: &Path) -> (u16, Vec<u8>) {
        let (route, query) = line.split_once('?').unwrap_or((line, ""));
        let refuse = |status: u16| (status, json!({"errors": [{"title": "refused"}]}).to_string().into_bytes());
        let number = |id: &str| id.rsplit('-').next().unwrap().parse::<usize>().unwrap();
        let (url, mut included) = (self.url.clone(), Vec::new());
        let data = match route.split('/').collect::<Vec<_>>()[..] {
            ["GET ", "ping"] | ["PUT ", "ignored"] => return (204, Vec::new()),
            ["GET ", .., "entitlement-set"] => entity("entitlement-sets", "org-1", json!({"operations": true})),
            ["GET ", "organizations", "acme", "workspaces"] => json!([self.workspace()]),
            ["GET ", .., "workspaces", "app" | "ws-1"] => self.workspace(),
            ["GET ", .., "vars" | "all-vars" | "run-events"] => json!([]),
            ["POST ", .., "actions", "lock"] if self.is_locked => return refuse(409),
            ["POST ", "workspaces", _, "actions", action] => {
                self.is_locked = action == "lock";
                self.workspace()
            }
            ["GET ", .., "current-state-version"] if self.state.is_empty() => return refuse(404),
            ["POST ", .., "state-versions"] if self.refuses_state || !self.is_locked => return refuse(422),
            [.., "current-state-version" | "state-versions"] | ["GET ", "state-versions", _] => {
                let links = json!({
                    "hosted-state-download-url": format!("{url}/state"),
                    "hosted-state-upload-url": format!("{url}/state"),
                    "hosted-json-state-upload-url": format!("{url}/ignored"),
                });
                entity("state-versions", "sv-1", links)
            }
            ["GET ", "state"] => return (200, self.state.clone()),
            ["PUT ", target] => {
                *if target == "state" { &mut self.state } else { &mut self.upload } = body;
                return (200, Vec::new());
            }
            [.., "configuration-versions"] | ["GET ", "configuration-versions", _] => entity(
                "configuration-versions",
                "cv-1",
                json!({"status": "uploaded", "upload-url": format!("{url}/code")}),
            ),
            ["POST ", "runs"] => {
                let asked: Value = serde_json::from_slice(&body).unwrap();
                self.runs.push(self.execute(asked["data"]["attributes"]["save-plan"] == true, settings));
                self.run(self.runs.len() - 1)
            }
            ["GET ", "runs", id] => {
                included = vec![self.plan(number(id)), self.workspace()];
                self.run(number(id))
            }
            ["GET ", "plans", id] => self.plan(number(id)),
            ["GET ", "plans", id, "json-output"] if !self.hides_plans => {
                return (200, self.runs[number(id)].plan.clone());
            }
            ["GET ", "logs", id] => {
                let value = |name| query.split('&').find_map(|pair| pair.strip_prefix(name)).map(number).unwrap();
                let framed = [&[2], &self.runs[number(id)].log[..], &[3]].concat();
                return (200, framed.into_iter().skip(value("offset=")).take(value("limit=")).collect());
            }
            _ => return refuse(404),
        };
        let pages = json!({"pagination": {"current-page": 1, "total-pages": 1}});
        (200, json!({"data": data, "included": included, "meta": pages}).to_string().into_bytes())
    }

    fn workspace(&self) -> Value {
        let attributes = json!({
            "name": "app",
            "locked": self.is_locked,
            "operations": self.is_remote,
            "execution-mode": if self.is_remote { "remote" } else { "local" },
            "working-directory": self.working_directory,
            "terraform-version": self.release.unwrap_or("latest"),
            "vcs-repo": self.has_vcs.then(|| json!({"identifier": "acme/infrastructure"})),
            "permissions": {"can-queue-run": true, "can-queue-apply": true},
        });
        entity("workspaces", "ws-1", attributes)
    }

    fn run(&self, number: usize) -> Value {
        let run = &self.runs[number];
        let status = match () {
            () if run.has_failed || self.fails_policy => "errored",
            () if run.is_confirmable => "planned_and_saved",
            () => "planned_and_finished",
        };
        let attributes =
            json!({"status": status, "has-changes": true, "actions": {"is-confirmable": run.is_confirmable}});
        let mut run = entity("runs", &format!("run-{number}"), attributes);
        run["relationships"] = json!({
            "plan": {"data": {"type": "plans", "id": format!("plan-{number}")}},
            "workspace": {"data": {"type": "workspaces", "id": "ws-1"}},
        });
        run
    }

    fn plan(&self, number: usize) -> Value {
        let status = if self.runs[number].has_failed { "errored" } else { "finished" };
        let attributes = json!({"status": status, "log-read-url": format!("{}/logs/{number}", self.url)});
        entity("plans", &format!("plan-{number}"), attributes)
    }

    fn execute(&self, is_confirmable: bool, settings: &Path) -> RemoteRun {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("upload.tgz"), &self.upload).unwrap();
        assert!(Command::new("tar").args(["xzf", "upload.tgz"]).current_dir(&folder).status().unwrap().success());
        let directory = folder.path().join(self.working_directory);
        fs::remove_file(directory.join("backend.tf")).unwrap();
        fs::write(directory.join("terraform.tfstate"), &self.state).unwrap();
        let terraform = |arguments: &[&str]| {
            let mut command = Command::new("terraform");
            command.args(arguments).current_dir(&directory).envs(self.variables.iter().copied());
            command.env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", settings).output().unwrap()
        };
        let planned = terraform(&["plan", "-input=false", "-out=saved"]);
        let (has_failed, log) = (!planned.status.success(), [planned.stdout, planned.stderr].concat());
        RemoteRun { is_confirmable, has_failed, log, plan: terraform(&["show", "-json", "saved"]).stdout, folder }
    }
}
