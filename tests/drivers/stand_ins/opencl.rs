//! The real OpenCL loader, to which this is linked, with two faults in front of it: it refuses program
//! binaries, and its kernels take work-groups of only 64.
#![allow(non_snake_case)]

#[unsafe(no_mangle)]
extern "C" fn clCreateProgramWithBinary(
    _: usize,
    _: u32,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    status: &mut i32,
) -> usize {
    const CL_INVALID_BINARY: i32 = -42;
    *status = CL_INVALID_BINARY;
    0
}

#[unsafe(no_mangle)]
extern "C" fn clGetKernelWorkGroupInfo(
    _kernel: usize,
    _device: usize,
    _question: u32,
    _room: usize,
    answer: Option<&mut usize>,
    len: Option<&mut usize>,
) -> i32 {
    answer.into_iter().for_each(|answer| *answer = 64);
    len.into_iter().for_each(|len| *len = size_of::<usize>());
    0
}
