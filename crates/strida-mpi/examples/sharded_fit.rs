//! Fits a pipeline to a Parquet file whose row groups are dealt out among the ranks, and checks the result against
//! one process's.
//!
//!     cargo build --release -p strida-mpi --example sharded_fit
//!     mpiexec -n 3 target/release/examples/sharded_fit

#[path = "common/sales.rs"]
mod sales;

use std::error::Error;

use strida::io;
use strida_mpi::World;

fn run(world: &World) -> Result<(), Box<dyn Error>> {
    // Each rank makes up the same file. A real one would lie on a file system that they share.
    let (folder, device) = (tempfile::tempdir()?, world.device()?);
    let path = folder.path().join("sales.parquet");
    sales::write(&path, 8, 10_000)?;

    let fitted = world.fit(&sales::pipeline(), || sales::own_chunks(world, &path), &device)?;

    let mut outputs = Vec::new();
    for chunk in sales::own_chunks(world, &path)? {
        outputs.push(fitted.transform(&chunk?)?);
    }
    outputs.push(strida::Tensor::zeros([0, fitted.output_names().len()])?.to(&device)?);
    let all = world.all_gather(&strida::concat(outputs, 0)?, 0)?;

    if world.rank() == 0 {
        let table = io::read_parquet(&path)?;
        let alone = sales::pipeline().fit(&table, &device)?.transform(&table)?;
        let gap = all.try_sub(alone)?.abs().max(..)?.item()?;
        println!("{} ranks, the first on {device}:\n{fitted}", world.size());
        println!("its output {:?} is within {gap:.1e} of one process's", all.shape());
        println!("this rank's {:?}", world.traffic());
        if gap.is_nan() || gap > 1e-9 {
            return Err("that is more than rounding".into());
        }
    }
    Ok(())
}

fn main() -> Result<(), String> {
    let world = World::init().map_err(|error| error.to_string())?;
    run(&world).map_err(|error| error.to_string())
}
