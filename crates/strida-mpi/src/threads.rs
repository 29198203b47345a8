//! Sharing a machine's cores among its ranks.

use std::num::NonZero;

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use strida::{Config, Result};

/// The size of Linux's set of cores.
const MAX_CORES: usize = 1024;

/// Whether this process may run on each core. A launcher may have bound it to a few.
fn allowed_cores() -> Vec<bool> {
    #[cfg(target_os = "linux")]
    // SAFETY: zero bits are an empty set, and the call is told the set's size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        if libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0 {
            return (0..MAX_CORES).map(|core| libc::CPU_ISSET(core, &set)).collect();
        }
    }
    vec![true; MAX_CORES]
}

/// Divides this rank's cores by the number of ranks that may run on any of them.
fn fair_share(machine: &SimpleCommunicator) -> usize {
    let (own, mut all) = (allowed_cores(), vec![false; MAX_CORES * machine.size() as usize]);
    machine.all_gather_into(&own[..], &mut all[..]);
    let overlaps = |theirs: &&[bool]| theirs.iter().zip(&own).any(|(&theirs, &own)| theirs && own);
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    (cores / all.chunks(MAX_CORES).filter(overlaps).count()).max(1)
}

/// Every rank of the machine must call it.
pub(crate) fn take_fair_share(machine: &SimpleCommunicator) -> Result<()> {
    let share = fair_share(machine);
    if std::env::var_os("RAYON_NUM_THREADS").is_some() {
        return Ok(());
    }
    // The program may have started the pool already, and then only strida's use of it can be limited.
    if rayon::ThreadPoolBuilder::new().num_threads(share).build_global().is_err()
        && share < rayon::current_num_threads()
    {
        Config::new().device("cpu").host_threads(share).open()?;
    }
    Ok(())
}
