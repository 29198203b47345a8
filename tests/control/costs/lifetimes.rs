//! A pending result lets go of large inputs once nothing else holds them, and not before.

use super::*;

on_every_device!(
    small_results_do_not_keep_dropped_inputs_alive,
    work_on_a_part_of_a_live_tensor_still_fuses,
    inputs_may_be_dropped_while_other_threads_write,
);

fn input(device: &AnyDevice, value: usize) -> On<f32> {
    Tensor::full([100, N / 100], value as f32).and_then(|x| x.to(device)?.eval()).unwrap()
}

fn small_results_do_not_keep_dropped_inputs_alive(device: &AnyDevice) -> Outcome {
    let start = device.metrics().memory_in_use;
    let held = || device.metrics().memory_in_use - start;
    let row = |x: &On<f32>, number: usize| x.slice(s![number]).unwrap() * 2.0;

    let rows: Vec<_> = (0..20).map(|value| row(&input(device, value), 0)).collect();
    assert!(held() < F32_BYTES, "one at a time: {}", held());

    let inputs: Vec<_> = (0..20).map(|value| input(device, value)).collect();
    let pairs: Vec<_> = inputs.iter().map(|x| [row(x, 0), row(x, 1)]).collect();
    drop(inputs);
    assert!(held() < F32_BYTES, "all at once, two results each: {}", held());

    // Through a pending tensor that outlives the input, and one that is stored only later.
    let (doubled, random) =
        (input(device, 7) * 2.0, Rng::new(1).uniform([100, N / 100], 0.0, 1.0)?.to(device)?);
    let indirect = [row(&doubled, 0), row(&random, 0)];
    random.eval()?;
    drop((doubled, random));
    assert!(held() < F32_BYTES, "indirectly: {}", held());

    // Random numbers are stored when they are first read, here after their tensor has gone.
    let first_row = |seed| -> strida::Result<_> {
        let drawn = Rng::new(seed).binomial([100, N / 100], 3, 0.5)?.to(device)?;
        let row = drawn.slice(s![0])? + 1;
        drop(drawn);
        row.sum(..)?;
        Ok(row)
    };
    let _late = (0..5).map(first_row).collect::<strida::Result<Vec<On<i64>>>>()?;
    assert!(held() < F32_BYTES, "stored late: {}", held());

    let before = held();
    let masks: Vec<_> = (0..20).map(|value| input(device, value).greater(9.5).unwrap()).collect();
    assert_eq!(held() - before, 20 * N as u64);

    for value in [0, 19] {
        assert_eq!([rows[value].get(5)?, pairs[value][1].get(5)?], [2.0 * value as f32; 2]);
        assert_eq!(masks[value].get([3, 3])?, value > 9);
    }
    assert_eq!(indirect[0].get(0)?, 28.0);
    Ok(())
}

fn work_on_a_part_of_a_live_tensor_still_fuses(device: &AnyDevice) -> Outcome {
    let x = input(device, 3);
    let (sum, cost) = measure(device, || {
        let scaled = x.slice(s![..10])? * 2.0;
        (&scaled + 1.0).sum(..)?.eval()
    })?;
    assert_eq!((sum.item()?, cost.launches, cost.allocations), (7.0 * (N / 10) as f32, 1, 1));
    Ok(())
}

/// The thread that drops an input may store a result just as another writes that result in place.
fn inputs_may_be_dropped_while_other_threads_write(device: &AnyDevice) -> Outcome {
    let mut total = Tensor::<f32>::zeros([N / 100])?.to(device)?.eval()?;
    for _ in 0..300 {
        let (x, barrier) = (input(device, 1), std::sync::Barrier::new(2));
        let next = x.slice(s![0])? + &total;
        std::thread::scope(|scope| {
            scope.spawn(|| (barrier.wait(), drop(x)));
            barrier.wait();
            total.assign(.., next)
        })?;
    }
    assert_eq!(total.to_vec()?, vec![300.0; N / 100]);
    Ok(())
}
