//! A Python module that takes arrays from NumPy, PyTorch or CuPy, and returns results to them, without
//! a copy. `check.py` shows how it is built and used.

mod capsule;

use std::ffi::c_void;

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use strida::dlpack::{self, DLDevice};
use strida::prelude::*;

type Floats = Tensor<f32, AnyDevice>;

fn raise(error: Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Borrows a Python array, which must not be written to while the tensor lives. Also returns DLPack's
/// numbers for its device.
fn import(array: &Bound<PyAny>) -> PyResult<(Floats, (i32, i32))> {
    let (kind, number): (i32, i32) = array.call_method0("__dlpack_device__")?.extract()?;
    let options = PyDict::new(array.py());
    options.set_item("max_version", (dlpack::VERSION.major, dlpack::VERSION.minor))?;
    let (device, place) = if matches!(kind, DLDevice::CUDA | DLDevice::CUDA_MANAGED) {
        let gpu = Cuda::new(number as usize).map_err(raise)?;
        // The producer makes this stream wait for the work that fills the array.
        options.set_item("stream", gpu.raw_stream().map_err(raise)?.addr())?;
        (AnyDevice::Cuda(gpu), (DLDevice::CUDA, number))
    } else {
        (AnyDevice::Cpu, (DLDevice::CPU, 0))
    };
    let managed = capsule::take(&array.call_method("__dlpack__", (), Some(&options))?)?;
    // SAFETY: the capsule has given up the structure, and the functions here drop the tensor before
    // they return.
    Ok((unsafe { Tensor::from_dlpack(managed, &device) }.map_err(raise)?, place))
}

fn first_address(tensor: &Floats) -> strida::Result<u64> {
    match tensor.device() {
        AnyDevice::Cuda(gpu) => tensor.to(gpu)?.with_device_ptr(|pointer| pointer),
        _ => Ok(tensor.cpu()?.as_array()?.as_ptr().addr() as u64),
    }
}

/// A result, which one call of a library's `from_dlpack` takes over.
#[pyclass]
struct Output {
    tensor: Option<Floats>,
    place: (i32, i32),
    /// Where strida put the first element.
    #[pyo3(get)]
    address: u64,
}

#[pymethods]
impl Output {
    fn __dlpack_device__(&self) -> (i32, i32) {
        self.place
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &mut self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if max_version.is_none_or(|version| version.0 < 1)
            || dl_device.is_some_and(|own| own != self.place)
        {
            return Err(PyBufferError::new_err(
                "this result needs DLPack 1, and stays on its device",
            ));
        }
        // A clone shares the storage, so exporting it makes a copy.
        let tensor = if copy == Some(true) { self.tensor.clone() } else { self.tensor.take() };
        let tensor =
            tensor.ok_or_else(|| PyBufferError::new_err("this result was taken already"))?;
        let managed = match stream {
            // SAFETY: the protocol says that a positive number is a stream of this device.
            Some(stream @ 1..) => unsafe { tensor.into_dlpack_on(stream as *mut c_void) },
            _ => tensor.into_dlpack(),
        };
        capsule::wrap(py, managed.map_err(raise)?)
    }
}

/// The softmax of an array of `float32`, along its last axis.
#[pyfunction]
fn softmax(array: &Bound<PyAny>) -> PyResult<Output> {
    let (input, place) = import(array)?;
    // Other Python threads may run meanwhile. `eval` ends the result's use of the input.
    let tensor = array.py().detach(move || input.softmax(-1)?.eval()).map_err(raise)?;
    Ok(Output { address: first_address(&tensor).map_err(raise)?, tensor: Some(tensor), place })
}

/// The address at which strida reads an array's first element.
#[pyfunction]
fn address(array: &Bound<PyAny>) -> PyResult<u64> {
    first_address(&import(array)?.0).map_err(raise)
}

#[pymodule]
mod strida_example {
    #[pymodule_export]
    use super::{address, softmax};
}
