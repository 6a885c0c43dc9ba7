// It asks for huge pages, which spares a large join most of its page faults and address translations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    docjoin::main()
}
