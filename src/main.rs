//! The `tfrekey` command.

/// It takes memory in huge pages and reuses it. With glibc's, a quarter of a large run goes on page faults.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tfrekey::run_command_line()
}
