//! Products and linear algebra.

#[cfg(feature = "linalg")]
mod batches;
#[cfg(feature = "linalg")]
mod complex;
mod conditioning;
mod contractions;
#[cfg(feature = "linalg")]
mod linalg;
mod products;
#[cfg(feature = "linalg")]
mod reuse;
mod shapes;
#[cfg(feature = "linalg")]
mod vendors;
