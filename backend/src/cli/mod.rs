//! The command line.

pub fn main() -> std::process::ExitCode {
    print!("{}", crate::api::document());
    std::process::ExitCode::SUCCESS
}
