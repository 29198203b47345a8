//! Spreads heat over a plate whose rows are dealt out among the ranks, and checks the result against one process's.
//!
//!     cargo build --release -p strida-mpi --example sharded_heat
//!     mpiexec -n 3 target/release/examples/sharded_heat [SIDE [STEPS]]

use std::error::Error;
use std::ops::Range;

use strida::Result;
use strida::prelude::*;
use strida_mpi::{Reduce, World};

type Grid = Tensor<f32, AnyDevice>;

/// Some rows of a cold plate with a hot spot.
fn initial(rows: Range<usize>, side: usize, device: &AnyDevice) -> Result<Grid> {
    let axis = Tensor::<f32>::linspace(-1.0, 1.0, side)?.to(device)?;
    let (down, across) = (axis.slice(s![rows, NewAxis])? - 0.1, axis + 0.3);
    ((down.square() + across.square()) * -20.0).exp().eval()
}

/// Advances some rows, given the row above them and the row below. The plate's edges stay cold.
fn step(rows: &Grid, above: &Grid, below: &Grid) -> Result<Grid> {
    let all = concat([above, rows, below], 0)?.pad([(0, 0), (1, 1)])?;
    let vertical = all.slice(s![..-2, 1..-1])? + all.slice(s![2.., 1..-1])?;
    let horizontal = all.slice(s![1..-1, ..-2])? + all.slice(s![1..-1, 2..])?;
    (rows + (vertical + horizontal - rows * 4.0) * 0.2).eval()
}

/// The neighbours' nearest rows. Even ranks turn downwards first and odd ones upwards, so that all pairs swap at once.
fn halos(world: &World, rows: &Grid, cold: &Grid) -> Result<[Grid; 2]> {
    let (rank, mut halos) = (world.rank(), [cold.clone(), cold.clone()]);
    for is_below in [rank % 2 == 0, rank % 2 == 1] {
        if is_below && rank + 1 < world.size() {
            halos[1] = world.exchange(&rows.slice(s![-1..])?, rank + 1)?;
        } else if !is_below && rank > 0 {
            halos[0] = world.exchange(&rows.slice(s![..1])?, rank - 1)?;
        }
    }
    Ok(halos)
}

fn run(world: &World) -> Result<(), Box<dyn Error>> {
    let number = |at, usual| std::env::args().nth(at).map_or(Ok(usual), |text| text.parse());
    let (side, steps, device) = (number(1, 257)?, number(2, 200)?, world.device()?);
    if side < world.size() {
        return Err("each rank needs at least one row".into());
    }
    let cold = Tensor::zeros([1, side])?.to(&device)?;
    let mut rows = initial(world.shard(side), side, &device)?;
    for _ in 0..steps {
        let [above, below] = halos(world, &rows, &cold)?;
        rows = step(&rows, &above, &below)?;
    }
    let hottest = world.all_reduce(&rows.max(..)?, Reduce::Max)?.item()?;
    let plate = world.all_gather(&rows, 0)?;

    if world.rank() == 0 {
        let alone = (0..steps)
            .try_fold(initial(0..side, side, &device)?, |all, _| step(&all, &cold, &cold))?;
        if plate.cpu()? != alone.cpu()? {
            return Err("the plate differs from one process's".into());
        }
        println!("{} ranks, the first on {device}: the hottest point is {hottest}", world.size());
        println!("every element equals one process's; this rank's {:?}", world.traffic());
    }
    Ok(())
}

fn main() -> Result<(), String> {
    let world = World::init().map_err(|error| error.to_string())?;
    run(&world).map_err(|error| error.to_string())
}
