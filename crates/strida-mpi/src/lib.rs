#![doc = include_str!("../README.md")]

mod call;
mod collectives;
mod deadlock;
mod fit;
mod group;
mod link;
mod messages;
mod nccl;
mod pairs;
mod reduce;
mod threads;
mod world;

pub use self::messages::Traffic;
pub use self::reduce::Reduce;
pub use self::world::World;
