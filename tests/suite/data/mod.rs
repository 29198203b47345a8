//! Files, preprocessing and datasets.

#[cfg(feature = "io")]
mod archives;
#[cfg(feature = "io")]
mod csv;
mod datasets;
#[cfg(feature = "io")]
mod growth;
mod images;
#[cfg(feature = "io")]
mod npy;
#[cfg(all(feature = "io", feature = "linalg"))]
mod pipelines;
#[cfg(feature = "linalg")]
mod transformers;
