//! Products and linear algebra.

#[cfg(feature = "linalg")]
mod conditioning;
mod contractions;
#[cfg(feature = "linalg")]
mod linalg;
mod products;
#[cfg(feature = "linalg")]
mod reuse;
#[cfg(feature = "linalg")]
mod vendors;
