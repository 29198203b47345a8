//! Making, viewing, indexing, writing and printing tensors.

mod dlpack;
mod errors;
mod indexing;
mod interop;
mod making;
mod moving;
mod points;
mod printing;
mod random;
mod sampling;
mod shapes;
mod view_mut;
mod views;
mod writes;
