fn main() -> std::process::ExitCode {
    sm_tools::main::phone()
}
