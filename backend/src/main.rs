fn main() -> std::process::ExitCode {
    wirebay::cli::main()
}
