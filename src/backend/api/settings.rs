//! What a configuration asks of a back end.

use std::time::Duration;

use crate::base::error::Error;

/// The arithmetic that a device handle allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Precision {
    pub tf32: bool,
    pub fast_math: bool,
}

/// The settings to change. `Config` documents each field, and `None` leaves a setting as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    /// Precision is stored in the device handle, so a back end only checks that it supports the
    /// request.
    pub precision: Precision,
    pub pool_size: Option<u64>,
    pub threads_per_block: Option<usize>,
    pub allow_f64: Option<bool>,
    pub unified_memory: Option<bool>,
    pub wait_timeout: Option<Duration>,
}

/// Returns an error for the first unsupported setting that was requested. Each item is a setting's
/// name, whether it was requested, and the reason why the device does not support it.
pub(crate) fn reject_unsupported<'a>(
    device: &str,
    settings: impl IntoIterator<Item = (&'a str, bool, &'a str)>,
) -> Result<(), Error> {
    settings.into_iter().find(|setting| setting.1).map_or(Ok(()), |(name, _, reason)| {
        Err(Error::argument(format!("{device} cannot honour `{name}`: {reason}")))
    })
}
