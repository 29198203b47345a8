//! Launches factorisations, which solvers run on dense batches of matrices.

use crate::backend::{Buffer, Factorization, Job, Method, Solver, same_backend};
use crate::base::dtype::Scalar;
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::graph::core::Core;

/// The results of a [`Method`]. Each has the input's batch axes, and each except `status` also has
/// two matrix axes.
pub(crate) struct Factors {
    pub matrices: Core,
    pub outputs: Vec<Core>,
    pub status: Core,
}

fn column_major_batch(batch: &[usize], [rows, columns]: [usize; 2]) -> Layout {
    Layout::row_major(&[batch, &[columns, rows]].concat()).swapped(batch.len(), batch.len() + 1)
}

impl Core {
    /// Factorises copies of the matrices in the last two axes, which must have a shape that
    /// `method` accepts. The results have the solver's working type.
    pub(in crate::graph) fn factorize_with(
        &self,
        solver: &'static dyn Solver,
        method: Method,
        triangles: Option<&Self>,
    ) -> Result<Factors> {
        let (backend, working) = (self.backend(), solver.working_type(method, self.dtype()));
        let (batch, &[rows, columns]) = self.shape().split_last_chunk().expect("it holds matrices");
        assert!(method.accepts(rows, columns) && method.has_triangles() == triangles.is_some());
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
        let outputs: Vec<Self> = outputs.collect::<Result<_>>()?;
        if self.numel() > 0 {
            let own = triangles.filter(|_| solver.reads_any_triangles());
            let triangle_type = own.map_or(working, Self::dtype);
            let (triangle_order, layout) = match own {
                Some(own) if own.layout.strides().last() == Some(&1) => {
                    (Order::RowMajor, Layout::row_major(&[batch, &[rows; 2]].concat()))
                }
                _ => (Order::ColMajor, column_major_batch(batch, [rows; 2])),
            };
            let triangles = triangles.map(|triangles| {
                assert!(
                    triangles.shape() == layout.shape()
                        && triangles.dtype() == self.dtype()
                        && same_backend(triangles.backend(), backend)
                );
                let triangles = triangles.clone().deferred_cast(triangle_type);
                if triangles.buffer().is_some() && triangles.layout.same_positions(&layout) {
                    return Ok(triangles);
                }
                triangles.copy_as(layout)
            });
            let (triangles, address) =
                (triangles.transpose()?, |core: &Self| core.stored_view().map(|view| view.memory));
            let job = Factorization {
                method,
                dtype: working,
                batch: status.numel(),
                rows,
                columns,
                matrices: address(&matrices)?,
                triangles: triangles.as_ref().map(address).transpose()?,
                triangle_type,
                triangle_order,
                outputs: outputs.iter().map(address).collect::<Result<_>>()?,
                status: address(&status)?,
            };
            // SAFETY: `matrices`, `outputs` and `status` are new dense tensors, with the shapes
            // that `method` writes. `triangles` is dense too, is only read, and outlives the call.
            solver.factorize(&unsafe { Job::new(job) })?;
        }
        Ok(Factors { matrices, outputs, status })
    }
}
