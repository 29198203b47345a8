//! Products and linear algebra.

#[cfg(feature = "linalg")]
mod batches;
#[cfg(feature = "linalg")]
mod complex;
mod conditioning;
mod contractions;
#[cfg(feature = "linalg")]
mod linalg;
#[cfg(feature = "linalg")]
mod panels;
mod products;
#[cfg(feature = "linalg")]
mod reuse;
mod shapes;
#[cfg(feature = "linalg")]
mod vendors;
