//! A made-up table of house sales, and a pipeline for it.

use std::path::Path;

use strida::io::{self, Table};
use strida::preprocess::*;
use strida::{Result, Rng};

/// Writes a Parquet file with a row group for each of `parts` parts.
pub fn write(path: &Path, parts: usize, rows: usize) -> Result<()> {
    let (mut rng, mut writer) = (Rng::new(1), io::create_parquet(path)?);
    for part in 0..parts {
        let area = rng.normal::<f64>([rows], 80.0 + part as f64, 20.0)?;
        // Later parts have towns that the earlier ones lack.
        let town = rng.integers::<i64>([rows], 0, 5 + part as i64)?;
        let price = &area * 3.0 + town.cast::<f64>() * 10.0 + rng.normal([rows], 0.0, 30.0)?;
        let table = Table::new()
            .with_column("area", &rng.bernoulli([rows], 0.05)?.select(f64::NAN, &area)?)?
            .with_column("rooms", &(&area / 25.0).round())?
            .with_column("town", &town)?
            .with_column("street", &rng.integers::<i64>([rows], 0, 1000)?)?
            .with_column("price", &price)?;
        writer.append(&table)?;
    }
    writer.finish()
}

pub fn pipeline() -> TablePipeline<f64> {
    TablePipeline::new()
        .columns(
            ["area", "rooms"],
            Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new()),
        )
        .columns(["town"], OneHotEncoder::new())
        .columns(["street"], Pipeline::new().step(TargetEncoder::new()).step(StandardScaler::new()))
        .target("price")
}

/// Opens this rank's row groups.
pub fn own_chunks(
    world: &strida_mpi::World,
    path: &Path,
) -> Result<impl Iterator<Item = Result<Table>> + use<>> {
    let file = io::open_parquet(path)?;
    let mine = world.shard(file.n_row_groups());
    Ok(file.select_row_groups(mine)?.row_groups())
}
