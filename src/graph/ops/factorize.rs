//! Factorisations, brought to the dense column-major batches that back ends take.

use smallvec::SmallVec;

use crate::backend::{Buffer, Factorization, Method, cpu};
use crate::base::dtype::Scalar;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::Core;

/// What a [`Method`] leaves. All have the input's leading axes, and all but the status two more.
pub(crate) struct Factors {
    pub matrices: Core,
    pub outputs: SmallVec<[Core; 3]>,
    pub status: Core,
}

fn column_major_batch(batch: &[usize], [rows, columns]: [usize; 2]) -> Layout {
    Layout::row_major(&[batch, &[columns, rows]].concat()).swapped(batch.len(), batch.len() + 1)
}

impl Core {
    /// Factorises the matrices in the last two axes. `triangles` has the same leading axes.
    pub fn factorize(&self, method: Method, triangles: Option<&Self>) -> Result<Factors> {
        let (backend, dtype) = (self.backend(), self.dtype());
        let Some(working) = backend.factorizes_as(method, dtype) else {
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

        let (batch, &[rows, columns]) = self.shape().split_last_chunk().expect("it holds matrices");
        let matrices = self
            .clone()
            .deferred_cast(working)
            .copy_as(column_major_batch(batch, [rows, columns]))?;
        let status = Self::filled(backend, Layout::row_major(batch), Scalar::new(0_i32));
        let outputs = method.outputs(working, rows, columns).into_iter().map(|(dtype, shape)| {
            let layout = column_major_batch(batch, shape);
            if self.numel() == 0 {
                return Ok(Self::filled(backend, layout, Scalar::zero(dtype)));
            }
            Ok(Self::from_buffer(Buffer::allocate(backend, dtype, layout.numel())?, layout))
        });
        let outputs: SmallVec<[Self; 3]> = outputs.collect::<Result<_>>()?;
        if self.numel() > 0 {
            let layout = column_major_batch(batch, [rows; 2]);
            let triangles = triangles.map(|triangles| {
                let triangles = triangles.clone().deferred_cast(working);
                if triangles.buffer().is_some() && triangles.layout.same_positions(&layout) {
                    return Ok(triangles);
                }
                triangles.copy_as(layout)
            });
            let (triangles, address) =
                (triangles.transpose()?, |core: &Self| core.materialize().map(Buffer::memory));
            let job = Factorization {
                method,
                dtype: working,
                batch: status.numel(),
                rows,
                columns,
                matrices: address(&matrices)?,
                triangles: triangles.as_ref().map(address).transpose()?,
                outputs: outputs.iter().map(address).collect::<Result<_>>()?,
                status: address(&status)?,
            };
            // SAFETY: all that is written is new, and the triangles are alive.
            unsafe { backend.factorize(&job)? };
        }
        let narrowed =
            |core: Self| if core.dtype() == working { core.deferred_cast(dtype) } else { core };
        Ok(Factors {
            matrices: narrowed(matrices),
            outputs: outputs.into_iter().map(narrowed).collect(),
            status,
        })
    }
}
