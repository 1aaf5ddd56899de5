//! The verdict as JUnit XML: one suite for each plan, one case for each finding.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{all_notes, in_full};
use crate::base::text::escape::printable;
use crate::code::Position;
use crate::guard::{Finding, Remedy, Review};

pub fn junit(reviews: &[Review]) -> Result<String, SerializeError> {
    let mut report = Report::new("tfrekey guard");
    for review in reviews {
        let name = printable(&review.plan).to_string();
        let mut suite = TestSuite::new(name.as_str());
        let mut cases: Vec<TestCase> = in_full(review).map(case).collect();
        if cases.is_empty() {
            cases.push(TestCase::new("nothing is destroyed or replaced", TestCaseStatus::success()));
        }
        for mut case in cases {
            case.set_classname(name.as_str());
            suite.add_test_case(case);
        }
        let blocks = if let Some(Remedy::Blocks(blocks)) = &review.remedy { Some(blocks.clone()) } else { None };
        let output: Vec<String> = all_notes(review).chain(blocks).collect();
        if !output.is_empty() {
            suite.set_system_out(output.join("\n"));
        }
        report.add_test_suite(suite);
    }
    report.to_string()
}

fn case((finding, text): (&Finding, String)) -> TestCase {
    let mut status =
        if finding.allowed { TestCaseStatus::skipped() } else { TestCaseStatus::non_success(NonSuccessKind::Failure) };
    status.set_type(finding.kind.name()).set_message(finding.status()).set_description(text);
    let mut case = TestCase::new(format!("{} {}", finding.kind, finding.address).trim_end(), status);
    if let Some(Position { file, line }) = &finding.position {
        case.extra.insert("file".into(), printable(file).to_string().into());
        case.extra.insert("line".into(), line.to_string().into());
    }
    case
}
