//! A question with a list of answers to choose from.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use dialoguer::Select;
use dialoguer::console::{Term, measure_text_width};

use super::terminal::remark;
use crate::base::text::escape::printable_lines;
use crate::render::style::{HEADING, paint};
use crate::system::interrupt::{self, Deferral};

/// This many rows are left free, so that the question stays in sight.
const ROWS_ABOVE: usize = 6;
/// The columns that a choice cannot use: the mark before it, and the last column, where some terminals wrap.
const MARGIN: usize = 3;
const ELLIPSIS: &str = "...";

/// Whether someone can see a menu and choose from it. It needs a few rows, and a cursor that can move.
pub fn is_possible() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdin().is_terminal() && io::stderr().is_terminal() && !is_dumb && Term::stderr().size().0 > 3
}

/// Returns `None` on Esc. No choice is selected at first, so an Enter that was pressed during the plan answers nothing.
pub fn choose(question: &str, choices: &[String]) -> Result<Option<usize>> {
    remark(&format!("\n{}", paint(HEADING, printable_lines(question))));
    let choices: Vec<String> = choices.iter().map(|choice| printable_lines(choice)).collect();
    let (rows, columns) = Term::stderr().size();
    let width = usize::from(columns).saturating_sub(MARGIN).max(1);
    let items = shortened(&choices, width);
    let rows_each = items.iter().map(|item| measure_text_width(item).div_ceil(width)).fold(1, usize::max);
    let page = (usize::from(rows).saturating_sub(ROWS_ABOVE) / rows_each).max(1);

    // A signal must not end the process while the cursor is hidden.
    let _deferral = Deferral::begin();
    let menu = Select::new().with_prompt("Arrow keys select, Enter answers, Esc cancels").report(false);
    let chosen = menu.items(items).max_length(page).interact_opt();
    Term::stderr().show_cursor()?;
    interrupt::check()?;
    Ok(chosen.context("cannot read the answer")?.inspect(|&position| remark(&format!("  {}", choices[position]))))
}

/// Shortens the choices that are too wide. Only the start that they share is cut, never what tells them apart.
fn shortened(choices: &[String], width: usize) -> Vec<String> {
    let is_wide = |choice: &String| measure_text_width(choice) > width;
    let wide: Vec<&String> = choices.iter().filter(|choice| is_wide(choice)).collect();
    let Some(first) = wide.first() else { return choices.to_vec() };
    let shared = |choice: &&String| first.chars().zip(choice.chars()).take_while(|(a, b)| a == b).count();
    let excess = wide.iter().map(|choice| measure_text_width(choice) - width + ELLIPSIS.len()).fold(0, usize::max);
    let cut = wide.iter().map(shared).fold(excess, usize::min);
    let shorten = |choice: &String| match is_wide(choice) && cut > ELLIPSIS.len() {
        true => ELLIPSIS.chars().chain(choice.chars().skip(cut)).collect(),
        false => choice.clone(),
    };
    choices.iter().map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn wide_choices_lose_only_what_they_share() {
        let short = |choices: [&str; 3]| shortened(&choices.map(String::from), 12);
        assert_eq!(short(["module.é.a.b[1]", "module.é.a.b[22]", "Skip"]), ["...é.a.b[1]", "...é.a.b[22]", "Skip"]);
        assert_eq!(short(["module.m[1].aaaa.bbbb", "module.m[2].aaaa.bbbb", ""])[1], "...2].aaaa.bbbb");
    }
}
