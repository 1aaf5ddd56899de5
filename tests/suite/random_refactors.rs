//! Random everyday changes whose true moves are known. Each is matched twice: from the plan and the state alone, and with
//! the `.tf` files too.
//!
//! `TFREKEY_TEST_WORLDS` sets how many are drawn, and `TFREKEY_TEST_SEED` which. A failure prints the smallest world
//! that fails, and saves it as a case under `target/tmp/worlds`. `TFREKEY_TEST_SAVE` saves every world there.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, panic};

use fastrand::Rng;
use serde_json::{Value, json};
use tfrekey::{Plan, State, find_moves};

use crate::sandbox::{STATE, Sandbox, items};
use crate::worlds::{Recording, Story, World};

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn world_count() -> u64 {
    setting("TFREKEY_TEST_WORLDS", 250)
}

/// A world with its state and plan.
struct Trial {
    name: String,
    world: World,
    recording: Recording,
    has_code: bool,
}

impl Trial {
    fn new(number: u64, has_code: bool) -> Self {
        let seed = setting("TFREKEY_TEST_SEED", 1);
        let (world, recording) = World::numbered(seed, number);
        Self { name: format!("{:?}-{seed}-{number}", world.story), world, recording, has_code }
    }

    /// The report as JSON. Only the command reads `.tf` files, so the library serves where there are none.
    fn report(&self) -> Value {
        let (plan, state) = (self.recording.plan.to_string(), self.recording.state.to_string());
        let find = || {
            if !self.has_code {
                return json!(
                    find_moves(&Plan::from_json(plan).unwrap(), Some(&State::from_json(state).unwrap())).unwrap()
                );
            }
            let sandbox = Sandbox::new();
            for (name, text) in self.world.files() {
                name.strip_prefix("after/").inspect(|name| sandbox.write(name, &text));
            }
            sandbox.write("plan.json", plan);
            sandbox.write(STATE, state);
            sandbox.on_files("plan", &["--format", "json"]).json()
        };
        panic::catch_unwind(panic::AssertUnwindSafe(find))
            .unwrap_or_else(|_| panic!("no report for {}", self.save().display()))
    }

    /// In the layout of `tests/cases`.
    fn save(&self) -> PathBuf {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("worlds").join(&self.name);
        let moves = self.world.true_moves().into_iter().map(|(from, truth)| {
            json!({"from": from, "to": truth.to, "evidence": if truth.needs_hint { "hint" } else { "references" }})
        });
        let expected = json!({"about": self.name, "moves": Value::from_iter(moves), "undecidable": []});
        let Recording { state, plan } = &self.recording;
        let data = [("expected.json", &expected), ("terraform.tfstate", state), ("plan.json", plan)];
        for (name, text) in self.world.files().chain(data.map(|(name, value)| (name.into(), format!("{value:#}\n")))) {
            fs::create_dir_all(folder.join(&name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), text).unwrap();
        }
        folder
    }

    fn describe(&self) -> String {
        let (report, mut truth) = (self.report(), self.world.true_moves());
        let mut text = format!("{}\n", self.save().display());
        self.world.files().for_each(|(name, code)| write!(text, "\n# {name}\n{code}").unwrap());
        writeln!(text, "\nWith the code: {}. In doubt: {}.", self.has_code, is_in_doubt(&report)).unwrap();
        for found in items(&report["moves"]) {
            let (from, to) = ends(found);
            let is_right = truth.get(&from).is_some_and(|truth| truth.to == to);
            truth.retain(|source, _| !is_right || *source != from);
            let verdict = if is_right { "right " } else { "WRONG " };
            writeln!(text, "{verdict} {from} -> {to}  {}: {}", found["confidence"], found["because"]).unwrap();
        }
        for (from, truth) in truth {
            writeln!(text, "MISSED {from} -> {}{}", truth.to, if truth.needs_hint { "  (needs a hint)" } else { "" })
                .unwrap();
        }
        text
    }
}

fn ends(found: &Value) -> (String, String) {
    ["from", "to"].map(|end| found[end].as_str().unwrap().to_owned()).into()
}

fn is_likely(found: &Value) -> bool {
    found["confidence"] == "likely"
}

fn is_in_doubt(report: &Value) -> bool {
    items(&report["moves"]).any(is_likely)
        || items(&report["ambiguous"]).chain(items(&report["doubts"])).next().is_some()
}

/// How the matcher did on one world.
struct Score {
    number: u64,
    has_code: bool,
    story: Story,
    objects: usize,
    moves: usize,
    wrong_and_sure: usize,
    wrong_and_likely: usize,
    /// The true moves that need no hint, and how many of them were not found.
    findable: usize,
    missed: usize,
    is_exact: bool,
    is_in_doubt: bool,
    is_refactor: bool,
    is_plain: bool,
    can_files_tell: bool,
}

fn score(number: u64, has_code: bool) -> Score {
    let trial = Trial::new(number, has_code);
    if env::var_os("TFREKEY_TEST_SAVE").is_some() {
        trial.save();
    }
    let (world, report, truth) = (&trial.world, trial.report(), trial.world.true_moves());
    let found = items(&report["moves"]).map(|found| (ends(found), is_likely(found)));
    let found: BTreeMap<_, _> = found.map(|((from, to), is_likely)| (from, (to, is_likely))).collect();
    let is_true = |from: &str, to: &str| truth.get(from).is_some_and(|truth| truth.to == to);
    let is_found = |from: &str| found.get(from).is_some_and(|(to, _)| is_true(from, to));
    let (likely, sure): (Vec<_>, Vec<_>) = found
        .iter()
        .filter(|(from, (to, _))| !is_true(from, to) && !world.is_as_good(from, to))
        .partition(|(_, (_, is_likely))| *is_likely);
    let findable: Vec<&String> = truth.iter().filter(|(_, truth)| !truth.needs_hint).map(|(from, _)| from).collect();
    Score {
        number,
        has_code,
        story: world.story,
        objects: world.before.instances().count() + world.after.instances().count(),
        moves: found.len(),
        wrong_and_sure: sure.len(),
        wrong_and_likely: likely.len(),
        findable: findable.len(),
        missed: findable.iter().filter(|from| !is_found(from)).count(),
        is_exact: found.len() == truth.len() && truth.keys().all(|from| is_found(from)),
        is_in_doubt: is_in_doubt(&report),
        is_refactor: world.is_refactor(),
        is_plain: world.is_plain(),
        can_files_tell: world.can_files_tell(),
    }
}

static SCORES: LazyLock<Vec<Score>> =
    LazyLock::new(|| (0..world_count()).flat_map(|number| [score(number, false), score(number, true)]).collect());

/// Fails if the faults, summed over all worlds, are more than `percent` of the chances to make one.
#[track_caller]
fn assert_at_most(percent: usize, what: &str, faults_and_chances: impl Fn(&Score) -> (usize, usize)) {
    let (faults, chances) =
        SCORES.iter().map(&faults_and_chances).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    let mut failed: Vec<&Score> = SCORES.iter().filter(|score| faults_and_chances(score).0 > 0).collect();
    failed.sort_by_key(|score| score.objects);
    let mut stories = BTreeMap::<Story, Vec<u64>>::new();
    failed.iter().for_each(|score| stories.entry(score.story).or_default().push(score.number));
    let mut summary = format!("{what}: {faults} of {chances}, and {percent}% may be\n");
    for (story, numbers) in stories {
        writeln!(
            summary,
            "  {story:?}: in {} runs, on worlds such as {:?}",
            numbers.len(),
            &numbers[..numbers.len().min(6)]
        )
        .unwrap();
    }
    assert!(chances > 0, "no world tests this: {summary}");
    assert!(
        faults * 100 <= chances * percent,
        "{summary}\nThe smallest is {}",
        Trial::new(failed[0].number, failed[0].has_code).describe()
    );
    print!("{summary}");
}

/// As `assert_at_most`, counting worlds.
#[track_caller]
fn assert_worlds(percent: usize, what: &str, counts: impl Fn(&Score) -> bool, fails: impl Fn(&Score) -> bool) {
    assert_at_most(percent, what, |score| ((counts(score) && fails(score)).into(), counts(score).into()));
}

#[test]
fn only_a_likely_move_is_ever_wrong() {
    assert_at_most(0, "moves that are wrong and more than likely", |score| (score.wrong_and_sure, score.moves));
}

#[test]
fn few_likely_moves_are_wrong() {
    assert_at_most(2, "moves that are wrong and likely", |score| (score.wrong_and_likely, score.moves));
}

#[test]
fn a_report_without_doubt_has_exactly_the_true_moves() {
    let is_trusted = |score: &Score| !score.is_in_doubt && score.can_files_tell;
    assert_worlds(0, "reports without doubt that are wrong", is_trusted, |score| !score.is_exact);
}

#[test]
fn nearly_every_move_that_needs_no_hint_is_found() {
    assert_at_most(5, "true moves that are missed", |score| (score.missed, score.findable));
}

#[test]
fn every_move_is_found_where_nothing_misleads() {
    assert_worlds(
        0,
        "plain refactors with other moves than the true ones",
        |score| score.is_plain,
        |score| !score.is_exact,
    );
}

#[test]
fn most_changes_that_are_no_refactor_raise_no_doubt() {
    assert_worlds(25, "doubts where nothing moves", |score| !score.is_refactor, |score| score.is_in_doubt);
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    for number in 0..world_count() / 4 {
        let (mut trial, mut rng) = (Trial::new(number, false), Rng::with_seed(number));
        let plain = serde_json::to_string_pretty(&trial.report()).unwrap();
        let mut shuffle = |list: &mut Value| rng.shuffle(list.as_array_mut().unwrap());
        shuffle(&mut trial.recording.plan["resource_changes"]);
        let resources = &mut trial.recording.state["resources"];
        shuffle(resources);
        resources.as_array_mut().unwrap().iter_mut().for_each(|resource| shuffle(&mut resource["instances"]));
        let shuffled = serde_json::to_string_pretty(&trial.report()).unwrap();
        assert!(shuffled == plain, "{}\nIn Terraform's order:\n{plain}\nShuffled:\n{shuffled}", trial.describe());
    }
}
