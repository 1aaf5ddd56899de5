//! An expression that Terraform is to evaluate while it plans a private copy.

use std::path::Path;

use super::OpenEnvironment;
use crate::address::ModulePath;
use crate::model::plan::Plan;
use crate::model::value::{self, Value};
use crate::rewrite::probe::{self, Probe};
use crate::system::terraform::sandbox::Files;

pub struct Question<'q> {
    /// The real folder of the module that the expression is in.
    pub folder: &'q Path,
    /// It tells the questions of one plan apart.
    pub number: usize,
    pub expression: String,
}

impl Question<'_> {
    /// The files that ask it in one environment.
    pub fn files(&self, environment: &OpenEnvironment) -> Files {
        // A plan's sensitive marks are kept by field name, so each question has its own field.
        let probe = Probe::new(format!("{{\n{} = {}\n}}", self.name(), self.expression));
        let sandbox = environment.sandbox();
        environment
            .modules_in(self.folder)
            .filter_map(|module| sandbox.probe_file(module, self.name(), &probe))
            .collect()
    }

    /// Its value in each instance of the module. A sensitive value is left out.
    pub fn answers(&self, plan: &Plan) -> Vec<(ModulePath, Value)> {
        let name = self.name();
        let path = value::Path::ROOT.child(&"input".into()).child(&name.as_str().into());
        let answers =
            probe::answers(plan, &name).filter(|(_, address, _)| !plan.secrets.has_mark(&address.type_name, path));
        answers.filter_map(|(_, address, value)| Some((address.module.clone(), value.get(&name)?.clone()))).collect()
    }

    fn name(&self) -> String {
        format!("question_{}_", self.number)
    }
}
