//! A function of tensors, captured once and replayed as one launch.

use std::fmt;
use std::marker::PhantomData;

use super::driver::{Finished, Recording};
use super::driver_of;
use crate::backend::{Buffer, cuda as driver};
use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::device::{Cuda, backend_of};
use crate::graph::{Core, IndexCheck};
use crate::tensor::{Tensor, Tensors, for_each_core, map_cores};

/// A closure's GPU work from the tensors `I` to the tensors `O`, which a replay starts as one launch.
/// That pays when a step is many small kernels.
///
/// A replay is a pure function of its inputs. Everything else is as it was in the capture: shapes,
/// scalars, branches, random numbers, and the elements of tensors that the closure found elsewhere.
/// The graph shares those as a clone would, and has its own memory for the rest.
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
pub struct Graph<I, O> {
    gpu: Cuda,
    graph: driver::Graph,
    /// These three are the graph's own memory, and are never handed out.
    inputs: Vec<Core>,
    outputs: O,
    checks: Vec<IndexCheck>,
    /// Of the vectors among the inputs. With `I`, they fix the number and types of the tensors.
    lengths: Vec<usize>,
    signature: PhantomData<fn(I)>,
}

fn dense_copy(core: &Core) -> Result<Core> {
    core.copy_as(core.layout.packed())
}

fn buffers<'a>(cores: impl IntoIterator<Item = &'a Core>) -> Result<Vec<&'a Buffer>> {
    cores.into_iter().map(Core::materialize).collect()
}

fn make_checks(checks: &[IndexCheck], gpu: &Cuda) -> Result<()> {
    checks.iter().try_for_each(|check| {
        match Tensor::<i64, _>::from_core(check.offender.clone(), gpu.clone()).item()? {
            0 => Ok(()),
            index => Err((check.error)(index)),
        }
    })
}

impl<I, O: Tensors<On<Cuda> = O>> Graph<I, O> {
    /// Runs `work` once on copies of `inputs`, and keeps the part of its GPU work that depends on them.
    ///
    /// The host cannot read what depends on the inputs, so `item`, `filter`, `linalg` and the like on
    /// such a tensor are errors. Indices are checked at the end instead, if they are used on this
    /// thread. Until then a bad one acts as some index that is in range.
    pub fn capture(
        gpu: &Cuda,
        inputs: impl Tensors<On<Cuda> = I>,
        work: impl FnOnce(I) -> Result<O>,
    ) -> Result<Self> {
        let backend = backend_of(gpu);
        let (mut given, lengths) = (Vec::new(), for_each_core(&inputs, |_| ()));
        let stored = call("capture", &[]).run(|| {
            map_cores(&inputs, gpu, |input| {
                // What is known about these indices need not hold for the next ones.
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
        let offenders = checks.iter().map(|check| &check.offender);
        let finished = call("capture", &[])
            .run(|| recording.finish(&buffers(results.iter().chain(offenders))?));
        let Finished { graph, inputs, outputs: places } = finished?;
        make_checks(&checks, gpu)?;

        let (mut places, mut results) = (places.into_iter(), results.into_iter());
        let mut moved =
            |result: &Core| places.next().flatten().map(|place| result.moved_into(place));
        let outputs = map_cores(&outputs, gpu, |_| {
            let result = results.next().expect("each output has one");
            Ok(moved(&result).unwrap_or(result))
        })?;
        checks.retain_mut(|check| {
            moved(&check.offender).map(|offender| check.offender = offender).is_some()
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

    /// The closure's results for new inputs of the same shapes, which may be on any device.
    ///
    /// Each input and output costs one copy on the GPU. If indices have to be checked, this waits for
    /// the graph, and a bad one is an error that names it.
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
                // SAFETY: only this graph can reach the place, and it is borrowed mutably.
                unsafe { input.to(place.backend())?.store_into(place)? };
            }
            // SAFETY: as above, and the inputs have just been written.
            unsafe { self.graph.launch()? };
            map_cores(&self.outputs, &self.gpu, dense_copy)
        })?;
        make_checks(&self.checks, &self.gpu).map(|()| outputs)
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
