//! Each test starts itself again under `mpiexec`, on this machine only and with a time limit.

/// Defines a test for each function, in a module for the host and in one for CUDA.
macro_rules! on_every_device {
    ($($name:ident),+ $(,)?) => {
        mod cpu {
            $(#[test]
            fn $name() -> crate::Outcome {
                crate::on_ranks(&[1, 2, 3], "cpu", super::$name)
            })+
        }
        mod cuda {
            $(#[test]
            #[ignore = "needs an NVIDIA GPU and NCCL"]
            fn $name() -> crate::Outcome {
                crate::on_ranks(&[2], "cuda", super::$name)
            })+
        }
    };
}

mod collectives;
mod failures;
mod fitting;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use strida::prelude::*;
use strida_mpi::World;

type Outcome = Result<(), Box<dyn std::error::Error>>;
type On<T> = Tensor<T, AnyDevice>;

/// A folder that all ranks of a test share. It is set only in those ranks.
const FOLDER: &str = "STRIDA_TEST_FOLDER";
const SECONDS: &str = "120";

fn folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

/// Runs the calling test on so many ranks, or without `mpiexec` for 0.
fn launch(ranks: usize, device: &str, folder: &Path) -> Output {
    let (test, program) =
        (std::thread::current().name().unwrap().to_owned(), std::env::current_exe().unwrap());
    let mut command = Command::new("timeout");
    command
        .arg(SECONDS)
        .env(FOLDER, folder)
        .env("STRIDA_DEVICE", device)
        .env_remove("RAYON_NUM_THREADS");
    command.envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("NCCL_SOCKET_IFNAME", "lo"),
        ("NCCL_NET", "Socket"),
    ]);
    if ranks > 0 {
        command.arg("mpiexec");
    }
    for rank in 0..ranks.max(1) {
        command.args(&[":", "-n", "1"][if ranks == 0 { 3 } else { usize::from(rank == 0) }..]);
        // NCCL lets two ranks share a GPU only if it takes them for different machines.
        let machine = if test.contains("without_nccl") { 0 } else { rank };
        command.args(["env", &format!("NCCL_HOSTID=machine{machine}")]).arg(&program);
        command.args(["--include-ignored", "--nocapture", "--exact", &test]);
    }
    let output = command.output().unwrap();
    assert_ne!(output.status.code(), Some(124), "{ranks} ranks hang: {}", text_of(&output));
    output
}

fn text_of(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

fn on_ranks(counts: &[usize], device: &str, test: fn(&World, &AnyDevice) -> Outcome) -> Outcome {
    if folder().is_some() {
        let world = World::init()?;
        // A panic ends the other ranks at once.
        test(&world, &world.device()?).unwrap();
        return Ok(());
    }
    for &ranks in counts {
        let output = launch(ranks, device, tempfile::tempdir()?.path());
        let text = text_of(&output);
        assert!(
            output.status.success() && text.matches("1 passed").count() == ranks.max(1),
            "on {ranks}: {text}"
        );
    }
    Ok(())
}

#[track_caller]
fn message<R>(outcome: strida::Result<R>) -> String {
    outcome.err().expect("it should fail").to_string()
}

#[test]
fn a_program_without_a_launcher_is_a_world_of_one() -> Outcome {
    on_ranks(&[0], "cpu", |world, _| {
        assert_eq!((world.rank(), world.size(), world.shard(7)), (0, 1, 0..7));
        assert_eq!(world.all_reduce(&tensor![1, 2], strida_mpi::Reduce::Sum)?, tensor![1, 2]);
        assert!(message(World::init()).contains("only once"));
        Ok(())
    })
}

#[test]
fn ranks_share_the_items_and_the_cores() -> Outcome {
    on_ranks(&[1, 2, 3], "cpu", |world, _| {
        let expected = [&[0, 8][..], &[0, 4, 8], &[0, 3, 6, 8]][world.size() - 1];
        assert_eq!(world.shard(8), expected[world.rank()]..expected[world.rank() + 1]);
        let cores = std::thread::available_parallelism()?.get();
        assert_eq!(rayon::current_num_threads(), (cores / world.size()).max(1));
        Ok(())
    })
}
