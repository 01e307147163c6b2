//! The `ringcast` command.

/// Its own thread gives freed memory back to the system within seconds. The C library's allocator
/// keeps what the largest burst has taken, and gives any back only at the caller's expense.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    ringcast::cli::main()
}
