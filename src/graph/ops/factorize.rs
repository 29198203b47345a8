//! Factorisations, which run on the tensor's device if it has a solver, and on the host otherwise.

use crate::backend::{Method, cpu};
use crate::base::error::Result;
use crate::graph::core::Core;
use crate::graph::launch::Factors;

impl Core {
    /// Factorises the matrices in the last two axes. `triangles` has the same leading axes.
    pub fn factorize(&self, method: Method, triangles: Option<&Self>) -> Result<Factors> {
        let (backend, dtype) = (self.backend(), self.dtype());
        let Some(solver) = backend.capabilities().solver else {
            let triangles = triangles.map(|triangles| triangles.to(cpu::backend())).transpose()?;
            let Factors { matrices, outputs, status } =
                self.to(cpu::backend())?.factorize(method, triangles.as_ref())?;
            let outputs = outputs.iter().map(|output| output.to(backend)).collect::<Result<_>>()?;
            return Ok(Factors {
                matrices: matrices.to(backend)?,
                outputs,
                status: status.to(backend)?,
            });
        };

        let Factors { matrices, outputs, status } =
            self.factorize_with(solver, method, triangles)?;
        let working = matrices.dtype();
        // Real values of a complex matrix become complex too, so that all results have one type.
        let narrowed = |core: Self| match core.dtype() {
            own if own == working || own == working.part() => core.deferred_cast(dtype),
            _ => core,
        };
        Ok(Factors {
            matrices: narrowed(matrices),
            outputs: outputs.into_iter().map(narrowed).collect(),
            status,
        })
    }
}
