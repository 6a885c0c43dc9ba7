fn main() -> std::process::ExitCode {
    docjoin::main()
}
