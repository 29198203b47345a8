//! Sixteen threads take tensors from one shelf, work on them, and put the results back.

use std::sync::Mutex;

use strida::Result;
use strida::prelude::*;

use crate::common::*;
use crate::dice::Dice;
use crate::rounds;

on_every_device!(
    sixteen_threads_share_tensors,
    so_do_the_threads_of_a_rayon_pool,
    rows_are_read_while_their_parent_is_written
);

const THREADS: usize = 16;
/// Enough for the host to share an operation among its threads.
const SIDE: usize = 384;

/// A tensor, often pending, and the elements that it must have.
type Item = (Tensor<i32, AnyDevice>, Vec<i32>);

fn shelf(device: &AnyDevice) -> Vec<Mutex<Item>> {
    let item = |seed: usize| {
        let elements: Vec<i32> =
            (0..SIDE * SIDE).map(|at| hash(at + (seed << 32)) as i32).collect();
        Mutex::new((vector(device, &elements).reshape([SIDE, SIDE]).unwrap(), elements))
    };
    (0..6).map(item).collect()
}

fn next_item(dice: &mut Dice, (mut x, mut xs): Item, (y, ys): Item) -> Result<Item> {
    let each = |element: &dyn Fn(usize, usize) -> i32| {
        Vec::from_iter((0..SIDE * SIDE).map(|at| element(at / SIDE, at % SIDE)))
    };
    let at = |row: usize, column: usize| row * SIDE + column;
    Ok(match dice.below(6) {
        0 => (x * 3 + y, each(&|i, j| xs[at(i, j)].wrapping_mul(3).wrapping_add(ys[at(i, j)]))),
        1 => ((x.t() - 1).contiguous()?, each(&|i, j| xs[at(j, i)].wrapping_sub(1))),
        2 => {
            let row = dice.below(SIDE);
            x.assign(s![row], y.slice(s![.., 0])?)?;
            (x, each(&|i, j| if i == row { ys[at(j, 0)] } else { xs[at(i, j)] }))
        }
        3 => {
            xs.chunks_mut(SIDE).for_each(<[i32]>::sort);
            (x.sort(1)?, xs)
        }
        4 => {
            let tops: Vec<i32> = ys.chunks(SIDE).map(|row| *row.iter().max().unwrap()).collect();
            x += y.max(1)?;
            (x, each(&|i, j| xs[at(i, j)].wrapping_add(tops[j])))
        }
        _ => {
            let identity = Tensor::<f64>::eye(SIDE)?.to(x.device())?;
            (x.cast::<f64>().matmul(&identity)?.cast(), xs)
        }
    })
}

fn work(thread: usize, device: &AnyDevice, shelf: &[Mutex<Item>]) -> Result<()> {
    let dice = &mut Dice::new(&[thread]);
    for _ in 0..rounds(20, 300) {
        let [x, y] = [(); 2].map(|()| shelf[dice.below(shelf.len())].lock().unwrap().clone());
        let item = next_item(dice, x, y)?;
        // Others can take it before it has been computed.
        *shelf[dice.below(shelf.len())].lock().unwrap() = item.clone();
        match dice.below(12) {
            0 => device.trim()?,
            1 => device.synchronize()?,
            2..7 => assert_same(&item.0.to_vec()?, &item.1, "a result"),
            _ => {}
        }
    }
    Ok(())
}

/// On CUDA, every other thread has a stream of its own.
fn worker(thread: usize, device: &AnyDevice, shelf: &[Mutex<Item>]) {
    #[cfg(feature = "cuda")]
    if let (AnyDevice::Cuda(gpu), 1) = (device, thread % 2) {
        return strida::cuda::Stream::new(gpu)
            .unwrap()
            .run(|| work(thread, device, shelf))
            .unwrap();
    }
    work(thread, device, shelf).unwrap();
}

fn with_shelf(device: &AnyDevice, run: impl FnOnce(&[Mutex<Item>])) -> Outcome {
    let (before, shelf) = (device.metrics().memory_in_use, shelf(device));
    run(&shelf);
    for item in shelf {
        let (tensor, elements) = item.into_inner()?;
        assert_same(&tensor.to_vec()?, &elements, "what was left");
    }
    assert_eq!(device.metrics().memory_in_use, before);
    Ok(())
}

fn sixteen_threads_share_tensors(device: &AnyDevice) -> Outcome {
    with_shelf(device, |shelf| {
        std::thread::scope(|scope| {
            (0..THREADS).for_each(|thread| _ = scope.spawn(move || worker(thread, device, shelf)))
        })
    })
}

/// With more jobs than threads, a thread that waits inside an operation could steal one.
fn so_do_the_threads_of_a_rayon_pool(device: &AnyDevice) -> Outcome {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build()?;
    with_shelf(device, |shelf| {
        pool.scope(|scope| {
            (0..2 * THREADS).for_each(|job| scope.spawn(move |_| worker(job, device, shelf)))
        })
    })
}

/// Other threads read, store, write and drop small views just as the writer detaches them.
fn rows_are_read_while_their_parent_is_written(device: &AnyDevice) -> Outcome {
    // A row is too long for the host to copy at once.
    const SHAPE: [usize; 2] = [8, 9000];
    let check = |(step, mut row): (usize, On<i32>)| -> Result<()> {
        let value = (step + 1).saturating_sub(SHAPE[0] + step % 2) as i32;
        match step % 3 {
            0 => row = (row.flip(0)? + 0).cpu()?.to(device)?,
            1 => row.set(0, value)?,
            _ => {}
        }
        assert_eq!([row.min(..)?.item()?, row.max(..)?.item()?], [value; 2], "step {step}");
        Ok(())
    };
    let mut x = Tensor::<i32>::zeros(SHAPE)?.to(device)?.eval()?;
    std::thread::scope(|scope| {
        let readers = [(); 3].map(|()| {
            let (sender, receiver) = std::sync::mpsc::sync_channel(2);
            scope.spawn(move || receiver.into_iter().try_for_each(check).unwrap());
            sender
        });
        for step in 0..rounds(2000, 100_000) {
            // Every other step takes the row that is about to be written.
            let taken = x.slice(s![(step + 1 - step % 2) % SHAPE[0]])?.clone();
            readers[step / 3 % 3].send((step, taken))?;
            x.assign(s![step % SHAPE[0]], step as i32)?;
        }
        Ok(())
    })
}
