//! The one way that strida is timed. `timing.py` does the same for the peers.

use std::time::Instant;

use strida::Result;
use strida::prelude::*;

/// A call that takes this many batches' time is timed three times on its own.
const SLOW: f64 = 10.0;

/// Microseconds a call: the median of 7 batches, each of which makes many calls and then waits.
pub fn measure(
    device: &AnyDevice,
    batch_seconds: f64,
    mut call: impl FnMut() -> Result<()>,
) -> Result<f64> {
    let mut batch = |calls: u32| -> Result<f64> {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    batch(1)?;
    let (batches, calls) = if batch(1)? > SLOW * batch_seconds {
        (3, 1)
    } else {
        (7, ((batch_seconds / batch(3)?) as u32).clamp(3, 2000))
    };
    let mut seconds = (0..batches).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[batches / 2] * 1e6)
}
