//! Times `all_reduce` beside a bare `MPI_Allreduce`, and a sharded fit, with one thread for each rank.
//!
//!     cargo bench -p strida-mpi -- [RANKS..]
//!
//! It starts itself under `mpiexec`, by default on 1 rank and on 2.

#[path = "../examples/common/sales.rs"]
mod sales;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;
use strida::Result;
use strida::prelude::*;
use strida_mpi::{Reduce, World};

const FILE: &str = "STRIDA_SCALING_FILE";

/// The median time of one call in seconds, where each batch counts with its slowest rank.
fn time(
    world: &World,
    batches: usize,
    calls: usize,
    work: &mut dyn FnMut() -> Result<()>,
) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..=batches {
        world.barrier()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| work())?;
        times.push(start.elapsed().as_secs_f64() / calls as f64);
    }
    world.all_reduce(&Tensor::from_slice(&times[1..], [batches])?, Reduce::Max)?.median(0)?.item()
}

fn measure(path: &Path) -> Result<()> {
    let (world, mut cells) = (World::init()?, Vec::new());
    for (len, calls) in [(1, 2000), (1 << 12, 100), (1 << 24, 1)] {
        let x = Rng::new(world.rank() as u64).normal::<f32>([len], 0.0, 1.0)?.eval()?;
        let (elements, mut sums) = (x.to_vec()?, vec![0.0_f32; len]);
        let bare = time(&world, 9, calls, &mut || {
            SimpleCommunicator::world().all_reduce_into(
                &elements[..],
                &mut sums[..],
                SystemOperation::sum(),
            );
            Ok(())
        })?;
        let own = time(&world, 9, calls, &mut || {
            world.all_reduce(&x, Reduce::Sum).map(|sums| _ = black_box(sums))
        })?;
        cells.push(format!("{:.1} | {:.2}", own * 1e6, own / bare));
    }
    let mut fit =
        || world.fit(&sales::pipeline(), || sales::own_chunks(&world, path), &Cpu).map(drop);
    let (seconds, before) = (time(&world, 3, 1, &mut fit)?, world.traffic());
    fit()?;
    let (messages, bytes) =
        (world.traffic().messages - before.messages, world.traffic().bytes - before.bytes);
    let most = world.all_reduce(&tensor![messages, bytes], Reduce::Max)?.to_vec()?;
    if world.rank() == 0 {
        println!(
            "| {} | {} | {:.0} | {} | {} |",
            world.size(),
            cells.join(" | "),
            seconds * 1e3,
            most[0],
            most[1]
        );
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(path) = std::env::var_os(FILE) {
        return Ok(measure(path.as_ref())?);
    }
    let mut counts =
        Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    if counts.is_empty() {
        counts = vec!["1".into(), "2".into()];
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sales.parquet");
    sales::write(&path, 48, 200_000)?;
    println!(
        "| ranks | 1 element, µs | of MPI's | 16 KiB, µs | of MPI's | 64 MiB, µs | of MPI's | fit, ms | messages | bytes |"
    );
    for ranks in counts {
        let mut launch = Command::new("mpiexec");
        launch
            .args(["-n", &ranks])
            .arg(std::env::current_exe()?)
            .env(FILE, &path)
            .env("RAYON_NUM_THREADS", "1");
        if !launch.status()?.success() {
            return Err(format!("the run on {ranks} ranks failed").into());
        }
    }
    Ok(())
}
