// Its huge pages are switched off: they make a job about 4% faster, but 25 MB larger.
// With the feature `python`, the library names the same allocator.
#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    docjoin::main()
}
