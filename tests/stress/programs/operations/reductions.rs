use super::prelude::*;

/// Rows for reductions over any axes. The call gets them as `Keep(axes)` or as they are.
macro_rules! over_axes {
    (|$x:ident, $axes:ident, $lane:ident| $($name:ident: $Class:ident $(if $usable:expr)?, $call:expr => $reference:expr;)+) => {
        operations! { |p| $(
            $name($x): $Class, 0 {
                let (axes, keeps) = (p.axes(&$x), p.structure.one_in(2));
                $(only_if!($x.len() > 0 && $x.reduced(&axes, |$lane| $usable.into()).values.iter().all(|is| is.is_true()));)?
                let result = $x.reduced(&axes, |$lane| Value::from($reference));
            } if keeps { let $axes = Keep(&axes); $call } else { let $axes = &axes; $call }
                => if keeps { result } else { result.squeezed(&axes) };
        )+ }
    };
}

fn extreme(lane: &[Value], better: fn(Value, Value) -> Value) -> Value {
    lane.iter().copied().reduce(better).unwrap_or(Float(f64::NAN))
}

fn first_of(lane: &[Value], best: Value) -> usize {
    lane.iter().position(|x| x.order(&best).is_eq()).unwrap()
}

/// These sum the distances from one of the elements, which may be far above the mean magnitude.
fn mean_about_a_centre(lane: &[Value]) -> Value {
    let mean = mean(lane);
    if let Near(mean, scale) = mean { Near(mean, 3.0 * scale) } else { mean }
}

fn log_sum_exp(lane: &[Value]) -> Value {
    let (top, rest) = shifted_log_sum(lane);
    near(if top.is_infinite() { top } else { top + rest }, top.abs() + rest + 1.0)
}

pub const REDUCTIONS: &[Operation] = over_axes! { |x, axes, lane|
    sum: Element, x.sum(axes)? => sum(lane);
    prod: Element, x.prod(axes)? => product(lane);
    any: Element, x.any(axes)? => lane.iter().any(|x| x.is_true());
    all: Element, x.all(axes)? => lane.iter().all(|x| x.is_true());
    count_nonzero: Element, x.count_nonzero(axes)? => lane.iter().filter(|x| x.is_true()).count();
    min: Real if !lane.is_empty(), x.min(axes)? => extreme(lane, Value::min).any_zero();
    max: Real if !lane.is_empty(), x.max(axes)? => extreme(lane, Value::max).any_zero();
    argmin: Real if !lane.is_empty(), x.argmin(axes)? => first_of(lane, extreme(lane, Value::min));
    argmax: Real if !lane.is_empty(), x.argmax(axes)? => first_of(lane, extreme(lane, Value::max));
    mean: Float, x.mean(axes)? => mean(lane);
    var: Float, x.var(axes, 1)? => variance(lane, 1);
    std: Float, x.std(axes, 0)? => deviation(lane, 0);
    mean_std: Float, x.mean_std(axes, 0)?.0 => mean_about_a_centre(lane);
    mean_std: Float, x.mean_std(axes, 1)?.1 => deviation(lane, 1);
    logsumexp: Float, x.logsumexp(axes)? => log_sum_exp(lane);
    nan_sum: Float, x.nan_sum(axes)? => sum(&without_nan(lane));
    nan_prod: Float, x.nan_prod(axes)? => product(&without_nan(lane));
    nan_mean: Float, x.nan_mean(axes)? => mean_about_a_centre(&without_nan(lane));
    nan_var: Float, x.nan_var(axes, 0)? => variance(&without_nan(lane), 0);
    nan_std: Float, x.nan_std(axes, 1)? => deviation(&without_nan(lane), 1);
    nan_mean_std: Float, x.nan_mean_std(axes, 0)?.0 => mean_about_a_centre(&without_nan(lane));
    nan_min: Float if !lane.is_empty(), x.nan_min(axes)? => extreme(&without_nan(lane), Value::min).any_zero();
    nan_max: Float if !lane.is_empty(), x.nan_max(axes)? => extreme(&without_nan(lane), Value::max).any_zero();
    nan_argmin: Float if !without_nan(lane).is_empty(), x.nan_argmin(axes)? => first_of(lane, extreme(&without_nan(lane), Value::min));
    nan_argmax: Float if !without_nan(lane).is_empty(), x.nan_argmax(axes)? => first_of(lane, extreme(&without_nan(lane), Value::max));
    skew: Float, x.skew(axes)? => moment(lane, 3, 0.0);
    kurtosis: Float, x.kurtosis(axes)? => moment(lane, 4, 3.0);
    norm: Float, x.norm(axes)? => norm(lane, 2.0);
    vector_norm: Float, x.vector_norm(3.0, axes)? => norm(lane, 3.0);
    vector_norm: Float, x.vector_norm(f64::INFINITY, axes)? => norm(lane, f64::INFINITY);
    median: Float, x.median(axes)? => quantile(lane, 0.5);
    quantile: Float, x.quantile(0.375, axes)? => quantile(lane, 0.375);
    quantiles: Float, x.quantiles(&[0.0, 0.75], axes)?.unstack(0)?.remove(1) => quantile(lane, 0.75);
    nan_median: Float, x.nan_median(axes)? => quantile(&without_nan(lane), 0.5);
    nan_quantile: Float, x.nan_quantile(1.0, axes)? => quantile(&without_nan(lane), 1.0);
    nan_quantiles: Float, x.nan_quantiles(&[0.25, 0.5], axes)?.unstack(0)?.remove(0) => quantile(&without_nan(lane), 0.25);
};

fn running(lane: &[Value], better: fn(Value, Value) -> Value) -> Vec<Value> {
    let mut best = None;
    lane.iter().map(|&x| best.insert(best.map_or(x, |best| better(best, x))).any_zero()).collect()
}

fn log_softmax(lane: &[Value], result: fn(f64) -> Value) -> Vec<Value> {
    let (top, rest) = shifted_log_sum(lane);
    let is_open =
        |x: Value| x.float().is_finite() && top.is_finite() && (x.float() - top).abs() > 1e30;
    lane.iter().map(|&x| if is_open(x) { OPEN } else { result(x.float() - top - rest) }).collect()
}

/// A result that underflows here need not on a device.
fn share(log: f64) -> Value {
    near(log.exp(), if log.is_finite() { log.max(-744.0).exp() * (1.0 - log) } else { 0.0 })
}

fn layer_norm(lane: &[Value], eps: f64) -> Vec<Value> {
    let (spread, is_tame) = ((variance(lane, 0).float() + eps).sqrt(), is_tame(lane));
    let size = floats(lane).iter().map(|x| x.abs()).sum::<f64>() / lane.len() as f64;
    centred(lane)
        .iter()
        .map(|x| if is_tame { near(x / spread, (x.abs() + size) / spread) } else { OPEN })
        .collect()
}

fn average(lane: &[Value], weights: &[Value]) -> Value {
    // Weights under 1 cannot make a term overflow.
    let weights: Vec<Value> = weights.iter().map(|weight| Float(weight.float() / 16.0)).collect();
    let terms: Vec<Value> = lane.iter().zip(&weights).map(|(&x, &weight)| x * weight).collect();
    let (mean, share) = (mean(&terms), mean(&weights).float());
    // They can make a term underflow, which leaves it no scale.
    let least = if lane.iter().any(|x| x.float() != 0.0) { f64::MIN_POSITIVE } else { 0.0 };
    if let Near(mean, scale) = mean {
        Near(mean / share, 2.0 * scale / share + least)
    } else {
        mean
    }
}

pub const ALONG_AN_AXIS: &[Operation] = operations! { |p|
    cumsum(x): Element, 1 { let axis = p.axis(&x); } x.cumsum(axis)? => x.along(axis, x.shape[axis], running_sums);
    cumprod(x): Element, 1 { let axis = p.axis(&x); } x.cumprod(axis)? => x.along(axis, x.shape[axis], running_products);
    cummin(x): Real, 1 { let axis = p.axis(&x); } x.cummin(axis)? => x.along(axis, x.shape[axis], |lane| running(lane, Value::min));
    cummax(x): Real, 1 { let axis = p.axis(&x); } x.cummax(axis)? => x.along(axis, x.shape[axis], |lane| running(lane, Value::max));
    diff(x): Real, 1 { let axis = p.axis(&x); }
        x.diff(axis)? => x.along(axis, x.shape[axis].saturating_sub(1), |lane| lane.windows(2).map(|pair| pair[1] - pair[0]).collect());
    softmax(x): Float, 1 { let axis = p.axis(&x); }
        x.softmax(axis)? => x.along(axis, x.shape[axis], |lane| log_softmax(lane, share));
    log_softmax(x): Float, 1 { let axis = p.axis(&x); }
        x.log_softmax(axis)? => x.along(axis, x.shape[axis], |lane| log_softmax(lane, |log| near(log, 1.0 - log)));
    layer_norm(x): Float, 1 { let axis = p.axis(&x); } x.layer_norm(axis, 1e-3)? => x.along(axis, x.shape[axis], |lane| layer_norm(lane, 1e-3));
    average(x, weights): Float, 1 {
        let axis = p.axis(&x);
        let weights = p.leaf_of(x.dtype(), &[x.shape[axis]], |dice| Float(dice.within(1..9) as f64))?;
    } x.average(&weights, axis)? => x.reduced(&[axis], |lane| average(lane, &weights.values)).squeezed(&[axis]);
};

/// Rows for the statistics of windows, which all have the name of the method that they begin with.
macro_rules! over_windows {
    (|$windows:ident, $lane:ident| $($Class:ident, $call:expr => $reference:expr;)+) => {
        operations! { |p| $(
            rolling(x): $Class, 1 {
                let axis = p.axis(&x);
                only_if!(x.shape[axis] > 0 && x.len() < 20_000);
                let window = 1 + p.draw.below(x.shape[axis].min(100));
                let each = |all: &[Value]| all.windows(window).map(|$lane| $reference).collect();
            } { let $windows = x.rolling(window, axis)?; $call } => x.along(axis, x.shape[axis] - window + 1, each);
        )+ }
    };
}

/// The distances from one element can cancel a factor of the window's length.
fn deviation_about_a_pivot(lane: &[Value]) -> Value {
    match deviation(lane, 1) {
        Near(value, scale) => Near(value, scale * (1.0 + lane.len() as f64 / 16.0)),
        exact => exact,
    }
}

pub const ROLLING: &[Operation] = over_windows! { |windows, lane|
    Element, windows.sum()? => sum(lane);
    Real, windows.min()? => extreme(lane, Value::min).any_zero();
    Real, windows.max()? => extreme(lane, Value::max).any_zero();
    Float, windows.mean()? => mean(lane);
    Float, windows.std(1)? => deviation_about_a_pivot(lane);
};
