//! Files, preprocessing and datasets.

#[cfg(feature = "io")]
mod archives;
#[cfg(feature = "io")]
mod arrow;
#[cfg(feature = "io")]
mod csv;
#[cfg(feature = "io")]
mod csv_cells;
mod datasets;
#[cfg(feature = "io")]
mod growth;
mod images;
#[cfg(feature = "io")]
mod mapped;
#[cfg(all(feature = "io", feature = "linalg"))]
mod named;
#[cfg(feature = "io")]
mod npy;
#[cfg(all(feature = "io", feature = "linalg"))]
mod pipelines;
mod streaming;
#[cfg(feature = "linalg")]
mod transformers;
