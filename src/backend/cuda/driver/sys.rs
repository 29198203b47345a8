//! The part of the driver's C interface that strida uses, under the names that NVIDIA documents.
//!
//! The tests compare these declarations with cudarc's, which are generated from NVIDIA's headers.
#![allow(non_camel_case_types, reason = "each function's type has the name of the function")]

use std::ffi::{c_char, c_int, c_void};

use super::call::signatures;

/// Declares each name as a pointer to a type of its own, so that handles cannot be mixed up.
macro_rules! handles {
    ($($name:ident)+) => {
        pub(crate) mod opaque {
            $(pub(crate) enum $name {})+
        }
        $(pub(crate) type $name = *mut opaque::$name;)+
    };
}

handles!(CUcontext CUevent CUfunction CUgraph CUgraphExec CUmemoryPool CUmodule CUstream);

pub(crate) type CUdevice = c_int;
pub(crate) type CUdeviceptr = u64;

/// Declares the members of C enums as plain numbers.
macro_rules! constants {
    ($($Enum:ident { $($name:ident = $value:literal,)+ })+) => {
        $($(pub(crate) const $name: u32 = $value;)+)+

        #[test]
        fn constants_match_the_headers() {
            $($(assert_eq!($name, cudarc::driver::sys::$Enum::$name as u32, stringify!($name));)+)+
        }
    };
}

constants! {
    CUresult {
        CUDA_ERROR_OUT_OF_MEMORY = 2,
        CUDA_ERROR_NO_DEVICE = 100,
        CUDA_ERROR_NOT_FOUND = 500,
        CUDA_ERROR_NOT_READY = 600,
        CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
    }
    CUdevice_attribute {
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
        CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY = 9,
        CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
        CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
        CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
        CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
        CU_DEVICE_ATTRIBUTE_COMPUTE_MODE = 20,
        CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS = 31,
        CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
        CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
        CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
        CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY = 83,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
        CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
    }
    CUevent_flags {
        CU_EVENT_DEFAULT = 0,
        CU_EVENT_DISABLE_TIMING = 2,
    }
    CUstream_flags { CU_STREAM_NON_BLOCKING = 1, }
    CUstreamCaptureMode { CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1, }
    CUfunction_attribute {
        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    }
    CUjit_option {
        CU_JIT_ERROR_LOG_BUFFER = 5,
        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    }
    CUlaunchAttributeID { CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6, }
    CUmemPool_attribute {
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
        CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
    }
    CUmemAllocationType { CU_MEM_ALLOCATION_TYPE_PINNED = 1, }
    CUmemLocationType { CU_MEM_LOCATION_TYPE_DEVICE = 1, }
    CUmemAccess_flags { CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3, }
    CUmemAttach_flags { CU_MEM_ATTACH_GLOBAL = 1, }
}

pub(crate) const CU_MEMHOSTALLOC_PORTABLE: u32 = 1;

#[derive(Default)]
#[repr(C)]
pub(crate) struct CUmemPoolProps {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location_type: u32,
    pub location: CUdevice,
    /// Optional fields and reserved bytes, which must be zero.
    pub rest: [u64; 9],
}

#[repr(C)]
pub(crate) struct CUmemAccessDesc {
    pub location_type: u32,
    pub location: CUdevice,
    pub flags: u32,
}

#[repr(C)]
pub(crate) struct CUlaunchAttribute {
    pub id: u32,
    pub value: [u64; 8],
}

#[repr(C)]
pub(crate) struct CUlaunchConfig {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub stream: CUstream,
    pub attributes: *const CUlaunchAttribute,
    pub attribute_count: u32,
}

signatures! {
    as in driver;

    cuInit (flags: u32);
    cuDriverGetVersion (version: *mut c_int);
    cuGetErrorName (status: super::status::Status, name: *mut *const c_char);

    cuDeviceGetCount (count: *mut c_int);
    cuDeviceGet (device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetAttribute (value: *mut c_int, attribute: u32, device: CUdevice);
    cuDeviceGetName (name: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetPCIBusId (id: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceTotalMem_v2 (bytes: *mut usize, device: CUdevice);

    cuDevicePrimaryCtxRetain (context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2 (device: CUdevice);
    cuCtxSynchronize ();
    cuCtxGetCurrent (context: *mut CUcontext);
    cuCtxSetCurrent (context: CUcontext);
    cuCtxPushCurrent_v2 (context: CUcontext);
    cuCtxPopCurrent_v2 (context: *mut CUcontext);

    cuStreamCreate (stream: *mut CUstream, flags: u32);
    cuStreamQuery (stream: CUstream);
    cuStreamSynchronize (stream: CUstream);
    cuStreamWaitEvent (stream: CUstream, event: CUevent, flags: u32);
    cuEventCreate (event: *mut CUevent, flags: u32);
    cuEventRecord (event: CUevent, stream: CUstream);
    cuEventQuery (event: CUevent);
    cuEventSynchronize (event: CUevent);
    cuEventDestroy_v2 (event: CUevent);

    cuStreamBeginCapture_v2 (stream: CUstream, mode: u32);
    cuStreamEndCapture (stream: CUstream, graph: *mut CUgraph);
    cuGraphInstantiateWithFlags (executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch (executable: CUgraphExec, stream: CUstream);
    cuGraphDestroy (graph: CUgraph);
    cuGraphExecDestroy (executable: CUgraphExec);

    cuMemGetInfo_v2 (free: *mut usize, total: *mut usize);
    cuMemAlloc_v2 (memory: *mut CUdeviceptr, bytes: usize);
    cuMemAllocManaged (memory: *mut CUdeviceptr, bytes: usize, flags: u32);
    cuMemFree_v2 (memory: CUdeviceptr);
    cuMemHostAlloc (memory: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemFreeHost (memory: *mut c_void);
    cuMemPoolCreate (pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    cuMemPoolGetAttribute (pool: CUmemoryPool, attribute: u32, value: *mut c_void);
    cuMemPoolSetAttribute (pool: CUmemoryPool, attribute: u32, value: *mut c_void);
    cuMemPoolSetAccess (pool: CUmemoryPool, list: *const CUmemAccessDesc, count: usize);
    cuMemPoolTrimTo (pool: CUmemoryPool, kept_bytes: usize);
    cuMemAllocFromPoolAsync (memory: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    cuMemFreeAsync (memory: CUdeviceptr, stream: CUstream);
    cuMemcpyDtoDAsync_v2 (to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuCtxEnablePeerAccess (peer: CUcontext, flags: u32);
    cuMemcpyPeerAsync (
        to: CUdeviceptr, its_context: CUcontext, from: CUdeviceptr, source_context: CUcontext, bytes: usize,
        stream: CUstream
    );
    cuMemcpyDtoHAsync_v2 (to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2 (to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);

    cuModuleLoadDataEx (
        module: *mut CUmodule, image: *const c_void, option_count: u32, options: *mut u32,
        values: *mut *mut c_void
    );
    cuModuleGetFunction (function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleUnload (module: CUmodule);
    cuFuncGetAttribute (value: *mut c_int, attribute: u32, function: CUfunction);
    cuFuncSetAttribute (function: CUfunction, attribute: u32, value: c_int);
    cuFuncGetParamInfo (function: CUfunction, number: usize, offset: *mut usize, bytes: *mut usize);
    cuOccupancyMaxActiveBlocksPerMultiprocessor (
        blocks: *mut c_int, function: CUfunction, threads: c_int, shared_bytes: usize
    );
    cuLaunchKernelEx (
        config: *const CUlaunchConfig, function: CUfunction, arguments: *mut *mut c_void,
        extra: *mut *mut c_void
    );
}

// The newest headers declare only a later version of this, which drivers before 570 lack.
signatures! {
    cuEventElapsedTime (milliseconds: *mut f32, start: CUevent, end: CUevent);
}

#[test]
fn structures_match_the_headers() {
    use std::mem::offset_of;

    use cudarc::driver::sys as theirs;

    macro_rules! compare {
        ($Struct:ident: $($ours:ident = $theirs:ident),+) => {
            assert_eq!(size_of::<$Struct>(), size_of::<theirs::$Struct>());
            $(assert_eq!(offset_of!($Struct, $ours), offset_of!(theirs::$Struct, $theirs));)+
        };
    }
    compare!(CUmemPoolProps: allocation_type = allocType, location_type = location, rest = win32SecurityAttributes);
    compare!(CUmemAccessDesc: location_type = location, flags = flags);
    compare!(CUlaunchAttribute: id = id, value = value);
    compare!(CUlaunchConfig: threads = blockDimX, shared_bytes = sharedMemBytes, stream = hStream);
    compare!(CUlaunchConfig: attributes = attrs, attribute_count = numAttrs);
    assert_eq!(CU_MEMHOSTALLOC_PORTABLE, theirs::CU_MEMHOSTALLOC_PORTABLE);
}
