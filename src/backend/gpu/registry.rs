//! The devices that have been opened.

use std::sync::{Mutex, PoisonError};

use super::{Driver, Gpu};
use crate::backend::BackendRef;
use crate::error::Result;

/// One back end for each device, made on first use and kept as long as the process lives.
pub(in crate::backend) struct Registry<Key>(Mutex<Vec<(Key, BackendRef)>>);

impl<Key: Copy + PartialEq> Registry<Key> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn open<D: Driver>(&self, key: Key, connect: fn(Key) -> Result<D>) -> Result<BackendRef> {
        let mut opened = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, backend)) = opened.iter().find(|entry| entry.0 == key) {
            return Ok(backend);
        }
        let backend = Box::leak(Box::new(Gpu::new(connect(key)?)));
        opened.push((key, backend));
        Ok(backend)
    }
}
