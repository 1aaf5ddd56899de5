//! The man page.

use anyhow::Result;
use clap::CommandFactory;

use super::args::Cli;

/// One page, with a section for each command.
pub fn write_man_page(page: &mut Vec<u8>) -> Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let top = clap_mangen::Man::new(cli.clone());
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;
    top.render_extra_section(page)?;
    for command in cli.get_subcommands() {
        let (man, mut section) = (clap_mangen::Man::new(command.clone()), Vec::new());
        man.render_description_section(&mut section)?;
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        man.render_extra_section(&mut section)?;
        let heading = format!(".SH \"TFREKEY {}\"", command.get_name().to_uppercase());
        page.extend(
            String::from_utf8(section)?.replace(".SH ", ".SS ").replacen(".SS DESCRIPTION", &heading, 1).bytes(),
        );
    }
    *page = String::from_utf8(std::mem::take(page))?
        .replace(" EXTRA\n", " EXAMPLES\n.nf\n")
        .replace("\nExamples:\n", "\n")
        .replace("\n.SH ", "\n.fi\n.SH ")
        .into_bytes();
    Ok(())
}
