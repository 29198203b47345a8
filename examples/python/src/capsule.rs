//! Python passes DLPack's structure in a capsule. The consumer renames the capsule when it takes the
//! structure, and a capsule that is dropped under its first name calls the deleter itself.

use std::ffi::CStr;
use std::ptr::NonNull;

use pyo3::ffi;
use pyo3::prelude::*;
use strida::dlpack::DLManagedTensorVersioned;

const FRESH: &CStr = c"dltensor_versioned";
const USED: &CStr = c"used_dltensor_versioned";

pub fn take(capsule: &Bound<PyAny>) -> PyResult<NonNull<DLManagedTensorVersioned>> {
    // SAFETY: both calls check that the object is a capsule, and the names are static.
    unsafe {
        let managed = NonNull::new(ffi::PyCapsule_GetPointer(capsule.as_ptr(), FRESH.as_ptr()));
        let managed =
            managed.filter(|_| ffi::PyCapsule_SetName(capsule.as_ptr(), USED.as_ptr()) == 0);
        managed.map(NonNull::cast).ok_or_else(|| PyErr::fetch(capsule.py()))
    }
}

pub fn wrap(
    py: Python<'_>,
    managed: NonNull<DLManagedTensorVersioned>,
) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the capsule owns the structure from here on.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.as_ptr().cast(), FRESH.as_ptr(), Some(release));
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}

unsafe extern "C" fn release(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule with this name still owns its structure.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, FRESH.as_ptr()) == 1 {
            let managed: *mut DLManagedTensorVersioned =
                ffi::PyCapsule_GetPointer(capsule, FRESH.as_ptr()).cast();
            (*managed).deleter.inspect(|deleter| deleter(managed));
        }
    }
}
