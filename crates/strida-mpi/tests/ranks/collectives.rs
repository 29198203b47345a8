//! Every rank can work out what the others hold, so the expected values come from plain loops.

use strida::ndarray::{self, ArrayD, Axis};
use strida::prelude::*;
use strida_mpi::{Reduce, World};

use crate::{On, Outcome, on_ranks};

on_every_device!(
    reductions_combine_in_the_order_of_the_ranks,
    every_type_is_reduced,
    any_layout_is_gathered_scattered_and_broadcast,
    pairs_and_rings_pass_tensors,
    more_than_2_to_the_31_elements_travel,
);

/// Its sums depend on their order.
fn element(rank: usize, at: usize) -> f32 {
    ((at * 7919 + rank * 104_729) % 1999) as f32 * 0.37_f32.powi((at + rank) as i32 % 9) - 3.0
}

fn array_of(rank: usize, shape: &[usize]) -> ArrayD<f32> {
    ArrayD::from_shape_vec(shape, (0..shape.iter().product()).map(|at| element(rank, at)).collect())
        .unwrap()
}

/// The ranks store the same shape in different ways: plainly, reversed, and as pending work on a transpose.
fn tensor_of(world: &World, shape: &[usize], device: &AnyDevice) -> strida::Result<On<f32>> {
    let plain = Tensor::from(array_of(world.rank(), shape)).to(device)?;
    match (world.rank() + shape.len()) % 3 {
        0 => Ok(plain),
        1 => plain.flip(..)?.to_order(Order::RowMajor)?.flip(..),
        _ => Ok(-(-plain).to_order(Order::ColMajor)?),
    }
}

#[track_caller]
fn assert_is(actual: &On<f32>, expected: ArrayD<f32>) {
    assert!(actual.is_row_major_contiguous());
    assert!(actual.cpu().unwrap() == Tensor::from(expected), "shape {:?}", actual.shape());
}

fn reductions_combine_in_the_order_of_the_ranks(world: &World, device: &AnyDevice) -> Outcome {
    type Step = fn(f32, f32) -> f32;
    let steps: [(_, Step); 4] = [
        (Reduce::Sum, |a, b| a + b),
        (Reduce::Prod, |a, b| a * b),
        (Reduce::Min, f32::min),
        (Reduce::Max, f32::max),
    ];
    for shape in [&[][..], &[0], &[1], &[8], &[9], &[3, 0, 2], &[5, 7], &[2, 3, 4], &[1001, 701]] {
        let x = tensor_of(world, shape, device)?;
        for (how, step) in steps {
            let combine =
                |a: ArrayD<f32>, b| ndarray::Zip::from(&a).and(&b).map_collect(|&a, &b| step(a, b));
            let expected =
                (0..world.size()).map(|rank| array_of(rank, shape)).reduce(combine).unwrap();
            assert_is(&world.all_reduce(&x, how)?, expected);
        }
        assert_eq!(x.cpu()?, Tensor::from(array_of(world.rank(), shape)));
    }
    assert_eq!(world.traffic().nccl_bytes > 0, *device != AnyDevice::Cpu);
    Ok(())
}

fn every_type_is_reduced(world: &World, device: &AnyDevice) -> Outcome {
    let (rank, size) = (world.rank() as i64, world.size() as i64);
    for len in [1, 100] {
        let full = |value: i64| Tensor::full([len], value)?.to(device);
        macro_rules! check {
            ($($T:ty),+) => {$(
                let reduced = |value, how| world.all_reduce(&full(value)?.cast::<$T>(), how)?.cpu();
                assert_eq!(reduced(rank + 100, Reduce::Sum)?, full((100..100 + size).sum())?.cast::<$T>().cpu()?);
                assert_eq!(reduced(rank + 2, Reduce::Prod)?, full((2..2 + size).product())?.cast::<$T>().cpu()?);
                if <$T>::DTYPE.to_string().to_lowercase().contains("complex") {
                    assert!(crate::message(reduced(0, Reduce::Max)).contains("no order"));
                } else {
                    assert_eq!(reduced(rank, Reduce::Max)?, full(size - 1)?.cast::<$T>().cpu()?);
                    assert_eq!(reduced(rank, Reduce::Min)?, full(0)?.cast::<$T>().cpu()?);
                }
            )+};
        }
        check!(
            bool,
            u8,
            i8,
            u16,
            i16,
            u32,
            i32,
            u64,
            i64,
            f16,
            bf16,
            f32,
            f64,
            Complex<f32>,
            Complex<f64>
        );
        let last_is_nan = full(1)?.cast::<f32>() * if rank + 1 == size { f32::NAN } else { 1.0 };
        assert!(world.all_reduce(&last_is_nan, Reduce::Min)?.is_nan().all(..)?.item()?);
    }
    Ok(())
}

fn any_layout_is_gathered_scattered_and_broadcast(world: &World, device: &AnyDevice) -> Outcome {
    for (shape, axis) in
        [(vec![2], 0), (vec![4, 5], 0), (vec![4, 5], 1), (vec![3, 0], 0), (vec![30, 41, 52], 1)]
    {
        let uneven = |rank: usize| {
            let mut own = shape.clone();
            own[axis] = [shape[axis], 0, 1][(rank + axis) % 3];
            own
        };
        let all = Vec::from_iter((0..world.size()).map(|rank| array_of(rank, &uneven(rank))));
        let joined =
            ndarray::concatenate(Axis(axis), &Vec::from_iter(all.iter().map(|own| own.view())))?;
        // A negative axis on one rank is the same as a positive one on another.
        let named = axis as isize - (world.rank() % 2 * shape.len()) as isize;
        assert_is(
            &world.all_gather(&tensor_of(world, &uneven(world.rank()), device)?, named)?,
            joined,
        );

        let x = tensor_of(world, &shape, device)?;
        let sum =
            (0..world.size()).map(|rank| array_of(rank, &shape)).reduce(|a, b| a + b).unwrap();
        let own = sum.slice_axis(Axis(axis), world.shard(shape[axis]).into()).to_owned();
        assert_is(&world.reduce_scatter(&x, Reduce::Sum, named)?, own);
        for root in 0..world.size() {
            assert_is(&world.broadcast(&x, root)?, array_of(root, &shape));
        }
    }
    // One rank keeps its tensor on the host.
    let mixed = tensor_of(world, &[50], if world.rank() == 0 { &AnyDevice::Cpu } else { device })?;
    let mut result = world.broadcast(&mixed, 0)?;
    assert_eq!(result.device(), mixed.device());
    assert_is(&result, array_of(0, &[50]));
    result.set(0, 1.0)?;
    Ok(world.barrier()?)
}

fn pairs_and_rings_pass_tensors(world: &World, device: &AnyDevice) -> Outcome {
    let (rank, size) = (world.rank(), world.size());
    for shape in [&[][..], &[0, 2], &[3, 4], &[700, 900]] {
        let x = tensor_of(world, shape, device)?;
        let peer = size - 1 - rank;
        assert_is(&world.exchange(&x, peer)?, array_of(peer, shape));
        if rank > 0 {
            assert_is(&world.recv(shape, rank - 1, device)?, array_of(rank - 1, shape));
        }
        if rank + 1 < size {
            world.send(&x, rank + 1)?;
        }
        assert_is(&world.shift(&x, 1)?, array_of((rank + size - 1) % size, shape));
        assert_is(&world.shift(&x, -4)?, array_of((rank + 4) % size, shape));
    }
    Ok(())
}

fn more_than_2_to_the_31_elements_travel(world: &World, device: &AnyDevice) -> Outcome {
    // Three ranks would take over 12 GiB.
    let len = if world.size() == 2 { (1 << 31) + 5 } else { 1 << 22 };
    let mut x = Tensor::full([len], world.rank() as u8 + 1)?.to(device)?;
    x.set(-1, 9)?;
    let check = |all: On<u8>, usual: usize, last: usize| -> Outcome {
        let others = all.slice(s![..-1])?;
        assert_eq!(
            [others.min(0)?.item()?, others.max(0)?.item()?, all.get(-1)?].map(usize::from),
            [usual, usual, last]
        );
        Ok(())
    };
    check(world.broadcast(&x, 0)?, 1, 9)?;
    check(world.all_reduce(&x, Reduce::Sum)?, (1..=world.size()).sum(), 9 * world.size())?;
    let last = world.size() - 1;
    check(
        world.all_gather(&x.slice(s![..if world.rank() == last { len } else { 0 }])?, 0)?,
        last + 1,
        9,
    )
}

mod without_nccl {
    use super::*;

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn cuda_ranks_that_share_a_gpu_go_through_the_host() -> Outcome {
        on_ranks(&[2], "cuda:0", |world, device| {
            let sum = world.all_reduce(&tensor_of(world, &[99], device)?, Reduce::Sum)?;
            assert_is(&sum, array_of(0, &[99]) + array_of(1, &[99]));
            assert_eq!((sum.device(), world.traffic().nccl_bytes), (device, 0));
            Ok(())
        })
    }
}
