//! A sandbox that Terraform can run in, offline.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::sandbox::{Case, Run, STATE, Sandbox, items};

/// One of the settings that `tests/live/run` exports.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run these tests with tests/live/run"))
}

pub struct Project {
    pub sandbox: Sandbox,
    /// The words that run Terraform, as `--terraform` takes them.
    pub program: String,
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Project {
    pub fn new(program: &str) -> Self {
        Self::around(Sandbox::new(), program)
    }

    fn around(mut sandbox: Sandbox, program: &str) -> Self {
        let mirror = format!(
            "provider_installation {{\n  filesystem_mirror {{\n    path = {}\n  }}\n}}\n",
            json!(setting("TFREKEY_TEST_PROVIDERS"))
        );
        sandbox.write("../mirror.tfrc", mirror);
        let configuration = sandbox.path("../mirror.tfrc").to_str().unwrap().to_owned();
        sandbox.variables.extend([("TF_CLI_CONFIG_FILE", configuration), ("TFREKEY_TERRAFORM", program.into())]);
        let offline = [
            ("CHECKPOINT_DISABLE", "1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
        ];
        sandbox.variables.extend(offline.map(|(name, value)| (name, value.into())));
        // Without a UTF-8 locale, fish 3 cannot find files below the accented directory.
        sandbox.variables.push(("LC_ALL", "C.UTF-8".into()));
        Self { sandbox, program: program.into() }
    }

    /// The case's state and new code, initialised.
    pub fn of(case: &str, program: &str) -> Self {
        let project = Self::around(Sandbox::of(case), program);
        project.init();
        project
    }

    pub fn try_terraform(&self, arguments: &[&str]) -> Run {
        let words: Vec<&str> = self.program.split(' ').collect();
        self.run(words[0], &[&words[1..], arguments].concat())
    }

    #[track_caller]
    pub fn terraform(&self, arguments: &[&str]) -> Run {
        self.try_terraform(arguments).exits(0)
    }

    pub fn init(&self) {
        self.terraform(&["init", "-input=false"]);
    }

    pub fn apply(&self) {
        self.terraform(&["apply", "-auto-approve", "-input=false"]);
    }

    /// Applies the old code of [`pair`], and leaves the new code in its place.
    pub fn refactor_pair(&self) {
        let [old, new] = pair("0");
        self.refactor(&old, &new);
    }

    /// Applies `old` as `main.tf`, and leaves `new` in its place.
    pub fn refactor(&self, old: &str, new: &str) {
        self.write("main.tf", old);
        self.init();
        self.apply();
        self.write("main.tf", new);
    }

    pub fn pull(&self) -> Value {
        self.terraform(&["state", "pull"]).json()
    }

    /// Plans, and saves the JSON as `plan.json`.
    pub fn plan(&self) -> Value {
        let file = self.path("../tfplan").to_str().unwrap().to_owned();
        self.terraform(&["plan", "-input=false", &format!("-out={file}")]);
        self.write("plan.json", self.terraform(&["show", "-json", &file]).stdout);
        self.json("plan.json")
    }

    /// What a new plan does, in the form of a case's `after_moves`.
    pub fn counts(&self) -> Value {
        let plan = self.plan();
        let actions: Vec<&Value> =
            items(&plan["resource_changes"]).map(|change| &change["change"]["actions"]).collect();
        let only = |action: &str| actions.iter().filter(|actions| ***actions == json!([action])).count();
        let replace = actions.iter().filter(|actions| items(actions).count() == 2).count();
        json!({"create": only("create"), "update": only("update"), "replace": replace, "delete": only("delete")})
    }

    #[track_caller]
    pub fn assert_moved_as(&self, case: &Case) {
        assert_eq!(self.counts(), case.expected["after_moves"], "{}", case.name);
        let (before, plan) = (crate::states::objects(&case.json(STATE)), self.json("plan.json"));
        for (from, to) in crate::states::mapping(&case.expected["moves"]) {
            let change = items(&plan["resource_changes"])
                .find(|change| crate::states::address(&change["address"]) == to)
                .unwrap();
            let (now, was) = (&change["change"]["before"], &before[&(from, None)]["attributes"]);
            // Every random_password has the id "none", so only its result says which one it is.
            assert!(was["id"].is_string(), "{}: {to}", case.name);
            assert_eq!((&now["id"], &now["result"]), (&was["id"], &was["result"]), "{}: {to}", case.name);
        }
    }
}

/// Two members on `count`, and then on `for_each`. A change in `shared` replaces both.
pub fn pair(shared: &str) -> [String; 2] {
    [("count = 2", r#"["a", "b"][count.index]"#), (r#"for_each = toset(["a", "b"])"#, "each.key")].map(
        |(repetition, name)| {
            format!(
                "resource \"terraform_data\" \"n\" {{\n  {repetition}\n  triggers_replace = [{name}, {shared}]\n}}\n"
            )
        },
    )
}

pub fn only_destroys(count: usize) -> Value {
    json!({"create": 0, "update": 0, "replace": 0, "delete": count})
}

/// Whether the case needs only providers that have no server.
pub fn is_serverless(case: &Case) -> bool {
    let plan = case.json("plan.json");
    let is_local = |change: &Value| {
        ["null", "random", "tls", "time", "terraform"]
            .contains(&change["type"].as_str().unwrap().split('_').next().unwrap())
    };
    items(&plan["resource_changes"]).all(is_local)
}
