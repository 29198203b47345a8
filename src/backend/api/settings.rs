//! What a configuration asks of a back end.

use std::time::Duration;

use crate::base::error::Error;

/// The arithmetic that a device handle allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Precision {
    pub tf32: bool,
    pub fast_math: bool,
}

/// `Config` documents each. What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    /// Only checked by a back end, since it belongs to the handle.
    pub precision: Precision,
    pub pool_size: Option<u64>,
    pub threads_per_block: Option<usize>,
    pub allow_f64: Option<bool>,
    pub unified_memory: Option<bool>,
    pub wait_timeout: Option<Duration>,
}

/// Fails for the first setting that is asked for: each comes with that flag, and why it cannot be had.
pub(crate) fn refuse<'a>(
    device: &str,
    settings: impl IntoIterator<Item = (&'a str, bool, &'a str)>,
) -> Result<(), Error> {
    settings.into_iter().find(|setting| setting.1).map_or(Ok(()), |(name, _, reason)| {
        Err(Error::argument(format!("{device} cannot honour `{name}`: {reason}")))
    })
}
