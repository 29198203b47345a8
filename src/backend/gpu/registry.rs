//! The devices that have been opened.

use std::sync::Mutex;

use super::Gpu;
use super::driver::Driver;
use crate::backend::BackendRef;
use crate::backend::api::capabilities::Capabilities;
use crate::base::error::Result;
use crate::base::lock::lock;

/// One back end for each device, made on first use and kept as long as the process lives.
pub(in crate::backend) struct Registry<Key, D: Driver>(Mutex<Vec<(Key, &'static Gpu<D>)>>);

impl<Key: Copy + PartialEq, D: Driver> Registry<Key, D> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn open(
        &self,
        key: Key,
        connect: fn(Key) -> Result<D>,
        capabilities: fn(&'static Gpu<D>) -> Capabilities,
    ) -> Result<BackendRef> {
        let mut opened = lock(&self.0);
        if let Some(&(_, backend)) = opened.iter().find(|entry| entry.0 == key) {
            return backend.driver.health().check_alive().map(|()| backend as BackendRef);
        }
        let backend: &Gpu<D> = Box::leak(Box::new(Gpu::new(connect(key)?, capabilities)));
        tracing::info!(device = backend.driver.name(), "opened a device");
        opened.push((key, backend));
        Ok(backend)
    }
}
