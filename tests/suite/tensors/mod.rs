//! Making, viewing, indexing, writing and printing tensors.

mod errors;
mod indexing;
mod interop;
mod making;
mod printing;
mod random;
mod sampling;
mod shapes;
mod views;
mod writes;
