//! Ranks that disagree, fail, end early or die. `launch` fails a test that hangs.

use std::time::Duration;

use strida::io;
use strida::prelude::*;
use strida_mpi::{Reduce, World};

use crate::{Outcome, folder, launch, message, on_ranks, text_of};

#[track_caller]
fn assert_says<R>(outcome: strida::Result<R>, expected: &str) {
    let text = message(outcome);
    assert!(text.contains(expected), "{text}");
}

fn still_works(world: &World) -> Outcome {
    let total = world.all_reduce(&Tensor::<u64>::ones([100])?, Reduce::Sum)?;
    assert_eq!(total.to_vec()?, [world.size() as u64; 100]);
    Ok(())
}

#[test]
fn ranks_that_disagree_all_get_an_error() -> Outcome {
    on_ranks(&[2, 3], "cpu", |world, _| {
        let (last, x) = (world.size() - 1, Tensor::<f32>::ones([2, 3])?);
        let is_odd = world.rank() == last;
        let (turned, sum) = (if is_odd { x.t() } else { x.clone() }, Reduce::Sum);
        let shapes = format!(
            "shape: rank 0 calls all_reduce (Sum) on f32 [2, 3], but rank {last} calls all_reduce (Sum) on f32 [3, 2]"
        );
        assert_says(world.all_reduce(&turned, sum), &shapes);
        assert_says(world.all_gather(&turned, 0), "disagree on the shape");
        assert_says(world.broadcast(&turned, 0), "disagree on the shape");
        let deep = Tensor::<f32>::ones([1, 1, 1, 1, 1, 2 + usize::from(is_odd)])?;
        assert_says(world.all_reduce(&deep, sum), "disagree on the shape");
        let typed = if is_odd {
            world.all_reduce(&x.cast::<i32>(), sum).map(drop)
        } else {
            world.all_reduce(&x, sum).map(drop)
        };
        assert_says(typed, "disagree on the element type");
        assert_says(
            world.all_reduce(&x, if is_odd { Reduce::Max } else { sum }),
            "disagree on the operation",
        );
        assert_says(world.broadcast(&x, usize::from(is_odd)), "disagree on the operation");
        assert_says(
            if is_odd { world.barrier() } else { world.all_gather(&x, 0).map(drop) },
            "calls barrier",
        );
        match world.rank() {
            0 => assert_says(world.send(&x, 1), "disagree on the shape"),
            1 => assert_says(world.recv::<f32, _>([6], 0, &Cpu), "disagree on the shape"),
            _ => assert_says(world.send(&x, 3), "there is no rank 3"),
        }
        still_works(world)
    })
}

#[test]
fn one_ranks_error_reaches_all() -> Outcome {
    on_ranks(&[2, 3], "cpu", |world, _| {
        let (is_odd, x) = (world.rank() == 1, Tensor::<f32>::ones([1 << 20])?);
        assert_says(world.all_gather(&x, usize::from(is_odd)), "axis 1 is out of range");
        assert_says(world.broadcast(&x, 99), "there is no rank 99");
        let limit = |bytes| {
            Config::new().device("cpu").memory_limit(if is_odd { bytes } else { u64::MAX }).open()
        };
        limit(6 << 20)?;
        let error = world.all_reduce(&x, Reduce::Sum).unwrap_err();
        assert_eq!(matches!(error, Error::OutOfMemory { .. }), is_odd);
        assert!(
            is_odd
                || error.to_string().contains("rank 1 failed")
                    && error.to_string().contains("out of memory")
        );
        limit(u64::MAX)?;
        still_works(world)
    })
}

#[test]
fn ranks_that_wait_for_each_other_all_get_an_error() -> Outcome {
    on_ranks(&[2, 3], "cpu", |world, _| {
        let (x, next) = (tensor![1.0], (world.rank() + 1) % world.size());
        assert_says(world.send(&x, next), "rank 0 calls send on f64 [1]");
        still_works(world)?;
        let odd_one = if world.rank() == 0 {
            world.recv::<f64, _>([1], 1, &Cpu).map(drop)
        } else {
            world.barrier()
        };
        assert_says(odd_one, "rank 0 calls recv on f64 [1] with rank 1; rank 1 calls barrier");
        still_works(world)
    })
}

#[test]
fn a_slow_rank_is_waited_for() -> Outcome {
    on_ranks(&[3], "cpu", |world, _| {
        for slow in [0, 1, 2, 0] {
            if world.rank() == slow {
                std::thread::sleep(Duration::from_millis(700));
            }
            still_works(world)?;
        }
        Ok(())
    })
}

#[test]
fn a_rank_that_ends_early_fails_the_others_calls() -> Outcome {
    on_ranks(&[2, 3], "cpu", |world, _| {
        if world.rank() > 0 {
            assert_says(world.barrier(), "rank 0 has dropped its World");
            assert_says(world.exchange(&tensor![1], 0), "rank 0 has dropped its World");
        }
        Ok(())
    })
}

#[test]
fn the_error_of_a_rank_that_leaves_is_printed() -> Outcome {
    if folder().is_some() {
        let run = || -> Outcome {
            let world = World::init()?;
            if world.rank() == 1 {
                return Err("the real cause".into());
            }
            world.barrier().unwrap();
            Ok(())
        };
        eprintln!("{:?}", run());
        std::process::exit(1);
    }
    let output = launch(3, "cpu", tempfile::tempdir()?.path());
    assert!(!output.status.success() && text_of(&output).contains("the real cause"));
    Ok(())
}

/// The last rank dies while every rank is in the middle of replacing a file.
fn dies(how: fn()) -> Outcome {
    if let Some(folder) = folder() {
        let world = World::init()?;
        let mut writer = io::create_npy::<f32>(folder.join("old.npy"))?;
        writer.append(&Tensor::<f32>::ones([1000, 100])?)?;
        world.barrier()?;
        if world.rank() + 1 == world.size() {
            how();
        }
        world.barrier()?;
        return Ok(writer.finish()?);
    }
    for ranks in [1, 2, 3] {
        let shared = tempfile::tempdir()?;
        io::write_npy(shared.path().join("old.npy"), &tensor![7.0_f32])?;
        let output = launch(ranks, "cpu", shared.path());
        let text = text_of(&output);
        assert!(
            !output.status.success() && text.contains("about to die") && !text.contains("1 passed"),
            "{text}"
        );
        assert_eq!(io::read_npy::<f32>(shared.path().join("old.npy"))?, tensor![7.0]);
        assert_eq!(shared.path().read_dir()?.count(), 1);
    }
    Ok(())
}

#[test]
fn a_rank_that_panics_ends_the_job() -> Outcome {
    dies(|| panic!("about to die"))
}

#[test]
fn a_rank_that_is_killed_ends_the_job() -> Outcome {
    dies(|| {
        println!("about to die");
        std::process::Command::new("sh").args(["-c", "kill -KILL $PPID"]).status().unwrap();
        loop {
            std::thread::park();
        }
    })
}
