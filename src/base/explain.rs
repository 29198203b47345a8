//! Telling a user what the library did on their behalf: which tensors it stored, and which kernels it generated.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::LazyLock;

const TARGET: &str = "strida::explain";

/// Whether `STRIDA_EXPLAIN` asks for the lines on standard error, which needs no `tracing` subscriber.
static PRINTS: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("STRIDA_EXPLAIN").is_some_and(|value| !value.is_empty() && value != "0")
});

/// Whether anyone is listening. Ask before doing work to build a message.
#[inline]
pub(crate) fn is_on() -> bool {
    // This test's code is large, so it is kept out of the callers.
    #[cold]
    fn is_traced() -> bool {
        tracing::enabled!(target: TARGET, tracing::Level::DEBUG)
    }
    *PRINTS || tracing::level_enabled!(tracing::Level::DEBUG) && is_traced()
}

pub(crate) fn report(message: Arguments) {
    tracing::debug!(target: TARGET, "{message}");
    if *PRINTS {
        // A closed pipe is no reason to fail the user's call.
        _ = writeln!(std::io::stderr().lock(), "strida: {message}");
    }
}
