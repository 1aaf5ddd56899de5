//! The `tfrekey` command.

fn main() -> std::process::ExitCode {
    tfrekey::run_command_line()
}
