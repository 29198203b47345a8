//! The manual. Begin with the [`guide`], or with [`numpy`] or [`ndarray`] if you know one of those.
//!
//! These modules hold only text. Their examples run as tests.

/// Makes a module of each page of `docs/`, with the features that its examples need.
macro_rules! pages {
    ($($page:ident $([$($feature:literal),+])?),+ $(,)?) => {
        pages!(@each [$($page)+] $($page [$($($feature)+)?])+);
    };
    (@each $all:tt $($page:ident [$($feature:literal)*])+) => {$(
        #[cfg(any(not(doctest), all($(feature = $feature),*)))]
        #[doc = concat!(pages!(@links $all), "\n", include_str!(concat!("../docs/", stringify!($page), ".md")))]
        pub mod $page {}
    )+};
    // The pages link to each other's files. The first definition of a label wins, so these send
    // the links to the modules instead.
    (@links [$($page:ident)+]) => {
        concat!($("[", stringify!($page), "]: crate::manual::", stringify!($page), "\n"),+, "[clusters]: crate::manual::clusters\n")
    };
}

pages!(
    guide,
    writes,
    numpy,
    ndarray,
    deferred,
    numbers ["linalg"],
    signals ["fft", "linalg"],
    files ["io"],
    preprocessing ["io", "linalg"],
    loading ["image"],
    devices,
    control ["cuda", "serde"],
    cuda ["cuda", "serde"],
    performance,
    reliability,
    compatibility,
    architecture,
    testing,
);

// The crate strida-mpi tests this page's examples.
#[cfg(not(doctest))]
#[doc = include_str!("../docs/clusters.md")]
pub mod clusters {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
