fn main() {
    let plan = tfrekey::Plan::from_json(std::fs::read("plan.json").unwrap()).unwrap();
    let state = tfrekey::State::from_json(std::fs::read("terraform.tfstate").unwrap()).unwrap();
    let report = tfrekey::find_moves(&plan, Some(&state)).unwrap();
    println!("{}", serde_json::to_string_pretty(&report).unwrap());
    std::process::exit(if report.is_in_doubt() { 2 } else { 0 });
}
