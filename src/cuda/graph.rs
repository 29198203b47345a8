//! CUDA graphs: a function of tensors that is captured once and replayed as one launch.

use std::fmt;
use std::marker::PhantomData;

use super::driver::{Finished, Recording};
use super::driver_of;
use crate::backend::{Buffer, cuda as driver};
use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::device::{Cuda, backend_of};
use crate::graph::{Core, IndexCheck, flush};
use crate::tensor::{Tensor, Tensors, for_each_core, map_cores};

/// The recorded GPU work of a closure from the tensors `I` to the tensors `O`. A replay starts all
/// of that work with one launch, which helps when the closure runs many small kernels.
///
/// A replay is a pure function of its inputs. Everything else is fixed at capture: shapes, scalars,
/// branches, random numbers, and the values of any other tensors that the closure used. The graph
/// shares the storage of those tensors as a clone would, and owns the rest of its memory.
///
/// ```no_run
/// use strida::cuda::Graph;
/// use strida::prelude::*;
///
/// let gpu = Cuda::new(0)?;
/// let weights = Rng::new(1).normal::<f32>([64, 64], 0.0, 0.1)?.to(&gpu)?;
/// let mut state = Tensor::<f32>::ones([8, 64])?.to(&gpu)?;
/// let mut step = Graph::capture(&gpu, &state, |x| x.matmul(&weights)?.tanh().softmax(1))?;
/// for _ in 0..1000 {
///     state = step.replay(&state)?;
/// }
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("CUDAGraph", "make_graphed_callables"))]
pub struct Graph<I, O> {
    gpu: Cuda,
    graph: driver::Graph,
    /// `inputs`, `outputs` and `checks` are in the graph's own memory, and are never handed out.
    inputs: Vec<Core>,
    outputs: O,
    checks: Vec<IndexCheck>,
    /// The length of each `Vec` among the inputs. Together with `I`, these fix the number and types
    /// of the input tensors.
    lengths: Vec<usize>,
    signature: PhantomData<fn(I)>,
}

fn dense_copy(core: &Core) -> Result<Core> {
    core.copy_as(core.layout.packed())
}

fn buffers<'a>(cores: impl IntoIterator<Item = &'a Core>) -> Result<Vec<&'a Buffer>> {
    cores.into_iter().map(Core::materialize).collect()
}

fn run_checks(checks: &[IndexCheck], gpu: &Cuda) -> Result<()> {
    checks.iter().try_for_each(|check| {
        match Tensor::<i64, _>::from_core(check.bad_index.clone(), gpu.clone()).item()? {
            0 => Ok(()),
            index => call(check.call, &[]).run(|| Err((check.error)(index))),
        }
    })
}

impl<I, O: Tensors<On<Cuda> = O>> Graph<I, O> {
    /// Runs `work` once on copies of `inputs`, and records the GPU work that depends on them.
    ///
    /// The host cannot read values that depend on the inputs, so bounds checks on indices used by
    /// this thread are deferred to the end of the capture or replay. Until then, an out-of-range
    /// index acts as some valid index.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if `work` needs to read, on the host, a tensor that depends on
    ///   the inputs. `item`, `filter` and the `linalg` functions do that.
    /// - [`Error::IndexOutOfRange`] if a deferred bounds check fails.
    /// - Any error that `work` returns.
    pub fn capture(
        gpu: &Cuda,
        inputs: impl Tensors<On<Cuda> = I>,
        work: impl FnOnce(I) -> Result<O>,
    ) -> Result<Self> {
        let backend = backend_of(gpu);
        let (mut given, lengths) = (Vec::new(), for_each_core(&inputs, |_| ()));
        let stored = call("capture", &[]).run(|| {
            // Otherwise earlier reductions would join the graph, and run in every replay.
            flush(backend)?;
            map_cores(&inputs, gpu, |input| {
                // A known bound on these indices need not hold for the inputs of a replay.
                let copy = dense_copy(&input.to(backend)?)?.with_unknown_bound();
                given.push(copy.clone());
                Ok(copy)
            })
        });
        let (stored, recording) = (stored?, Recording::start(driver_of(gpu), &buffers(&given)?));
        let layouts: Vec<_> = given.into_iter().map(|input| input.layout).collect();

        let (outputs, mut checks) = IndexCheck::collect(backend, || work(stored));
        let outputs = outputs?;
        let mut results = Vec::new();
        call("capture", &[]).run(|| {
            map_cores(&outputs, gpu, |output| {
                results.push(output.to(backend)?.in_memory()?);
                Ok(output.clone())
            })
        })?;
        let bad_indices = checks.iter().map(|check| &check.bad_index);
        let finished = call("capture", &[])
            .run(|| recording.finish(&buffers(results.iter().chain(bad_indices))?));
        let Finished { graph, inputs, outputs: places } = finished?;
        run_checks(&checks, gpu)?;

        let (mut places, mut results) = (places.into_iter(), results.into_iter());
        let mut moved =
            |result: &Core| places.next().flatten().map(|place| result.moved_into(place));
        let outputs = map_cores(&outputs, gpu, |_| {
            let result = results.next().expect("each output has one");
            Ok(moved(&result).unwrap_or(result))
        })?;
        checks.retain_mut(|check| {
            moved(&check.bad_index).map(|bad_index| check.bad_index = bad_index).is_some()
        });
        let inputs = inputs
            .into_iter()
            .zip(layouts)
            .map(|(buffer, layout)| Core::from_buffer(buffer, layout));
        Ok(Self {
            gpu: gpu.clone(),
            graph,
            inputs: inputs.collect(),
            outputs,
            checks,
            lengths,
            signature: PhantomData,
        })
    }

    /// Replays the graph on new inputs and returns its outputs. The inputs may be on any device.
    ///
    /// Each input and output costs one copy on the GPU. If the graph has bounds checks, this call
    /// waits for the graph to finish.
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if an input's shape differs from the captured shape.
    /// - [`Error::InvalidArgument`] if a `Vec` of inputs has a different length than in the
    ///   capture.
    /// - [`Error::IndexOutOfRange`] if a deferred bounds check fails.
    pub fn replay(&mut self, inputs: impl Tensors<On<Cuda> = I>) -> Result<O> {
        let outputs = call("replay", &[]).run(|| {
            let mut given = Vec::with_capacity(self.inputs.len());
            let lengths = for_each_core(&inputs, |input| given.push(input.clone()));

            if lengths != self.lengths {
                let reason = format!(
                    "the graph takes vectors of {:?} tensors, not {lengths:?}",
                    self.lengths
                );
                return Err(Error::argument(reason));
            }
            for (input, place) in given.iter().zip(&self.inputs) {
                if input.shape() != place.shape() {
                    return Err(Error::shapes(
                        place.shape(),
                        input.shape(),
                        "the graph was captured for the first",
                    ));
                }
                // SAFETY: `place` has the dense layout of the captured input. It is never handed
                // out, and `&mut self` excludes any other replay.
                unsafe { input.to(place.backend())?.store_into(place)? };
            }
            // SAFETY: the loop above wrote every input, and `&mut self` gives exclusive use of the
            // graph's buffers.
            unsafe { self.graph.launch()? };
            map_cores(&self.outputs, &self.gpu, dense_copy)
        })?;
        run_checks(&self.checks, &self.gpu).map(|()| outputs)
    }
}

impl<I, O> fmt::Debug for Graph<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shapes: Vec<_> = self.inputs.iter().map(Core::shape).collect();
        f.debug_struct("Graph")
            .field("gpu", &self.gpu)
            .field("inputs", &shapes)
            .finish_non_exhaustive()
    }
}
