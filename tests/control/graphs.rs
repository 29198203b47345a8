//! A replay gives what the closure would, and shares nothing with anyone.

use strida::Result;
use strida::cuda::{Graph, Stream};
use strida::prelude::*;

use crate::common::*;

on_cuda!(
    a_replay_equals_the_closure_for_every_primitive,
    a_replay_is_one_launch_between_its_copies,
    a_graph_owns_what_it_touches,
    tensors_from_a_capture_stay_ordinary,
    a_replay_reports_bad_indices,
    what_cannot_be_repeated_is_an_error,
    graphs_cross_threads_and_streams,
);

type X = CudaTensor<f32>;

fn random(gpu: &Cuda, shape: &[usize], seed: usize) -> X {
    noisy(&AnyDevice::Cpu, shape, seed).to(gpu).unwrap()
}

fn a_replay_equals_the_closure_for_every_primitive(gpu: &Cuda) -> Outcome {
    let weights = random(gpu, &[3000, 40], 9);
    let pending = &weights * 0.5;
    let work = |(x, y): (X, X)| -> Result<Vec<X>> {
        let mut written = weights.t().contiguous()?;
        written.assign(s![..24, 5..], x.slice(s![.., 5..])?)?;
        let mut sums = Tensor::zeros([24])?.to(gpu)?;
        sums.scatter_add(&x.argmax(0)?, y.clone(), 0)?;
        Ok(vec![
            (x.matmul(&pending)? + 1.0).softmax(1)?,
            x.sum(..)?,
            x.flatten()?.cumsum(0)?,
            x.sort(1)?.t(),
            x.median(1)?,
            x.take(&y.argsort(0)?, 1)?,
            concat([&weights.slice(s![.., 0])?, &y, &tensor![1.0, 2.0].to(gpu)?], 0)?,
            written,
            sums,
            y.slice(s![..;-3])?,
            x.slice(s![..0])?,
            weights.exp(),
            y * 2.0,
        ])
    };
    let inputs = |seed| (random(gpu, &[24, 3000], seed), random(gpu, &[3000], seed + 100));
    let mut graph = Graph::capture(gpu, inputs(0), work)?;
    // All replays come first, so that a later one would show in an earlier one's results.
    let replays = [1, 2, 1].map(|seed| (seed, graph.replay(inputs(seed))));
    for (seed, replayed) in replays {
        for (number, (actual, expected)) in replayed?.iter().zip(work(inputs(seed))?).enumerate() {
            assert_eq!(actual.shape(), expected.shape());
            assert_same(&actual.to_vec()?, &expected.to_vec()?, &format!("output {number}"));
        }
    }
    Ok(())
}

fn a_replay_is_one_launch_between_its_copies(gpu: &Cuda) -> Outcome {
    let steps = |x: CudaTensor<i32>| (0..20).try_fold(x, |x, _| (x.flip(0)? + 1).eval());
    let in_use = gpu.metrics().memory_in_use;
    let mut graph = Graph::capture(gpu, Tensor::<i32>::zeros([1000])?, steps)?;
    assert_eq!(gpu.metrics().memory_in_use - in_use, 2 * 4000, "scratch is used again");
    let (x, before) = (Tensor::arange(0, 1000, 1)?, gpu.metrics());
    let y = graph.replay(&x)?;
    assert_eq!(gpu.metrics().launches - before.launches, 3);
    assert_eq!(y.cpu()?, x + 20);
    drop((graph, y));
    assert_eq!(gpu.metrics().memory_in_use, in_use);
    Ok(())
}

fn a_graph_owns_what_it_touches(gpu: &Cuda) -> Outcome {
    let in_use = gpu.metrics().memory_in_use;
    {
        let [dropped, mut written, donated, mut state] =
            [1, 10, 100, 1000].map(|x| tensor![x, x].to(gpu).unwrap());
        let mut graph = Graph::capture(gpu, tensor![0, 0], |x| {
            state += &x;
            Ok(x + &dropped + &written + &donated + &state)
        })?;
        drop(dropped);
        written += 5;
        let donated = (donated * -1).eval()?;
        let _junk = [(); 8].map(|()| tensor![-7, -7].to(gpu));
        for _ in 0..3 {
            assert_eq!(graph.replay(tensor![1, 2])?.to_vec()?, [1113, 1115]);
        }
        assert_eq!(
            [written.to_vec()?, donated.to_vec()?, state.to_vec()?],
            [[15; 2], [-100; 2], [1000; 2]]
        );
    }
    assert_eq!(gpu.metrics().memory_in_use, in_use);
    Ok(())
}

fn tensors_from_a_capture_stay_ordinary(gpu: &Cuda) -> Outcome {
    let (mut kept, input) = (None, tensor![1, 2].to(gpu)?);
    let mut graph = Graph::capture(gpu, &input, |mut x| {
        x *= 2;
        kept = Some(x.clone());
        std::thread::scope(|scope| scope.spawn(|| (&x + 1).eval()).join().unwrap())
    })?;
    assert_eq!(graph.replay(tensor![5, 6])?.to_vec()?, [11, 13]);
    assert_eq!((kept.unwrap().to_vec()?, input.to_vec()?), (vec![2, 4], vec![1, 2]));
    Ok(())
}

fn a_replay_reports_bad_indices(gpu: &Cuda) -> Outcome {
    let table = tensor![5.0_f32, 6.0, 7.0].to(gpu)?;
    let work = |(picks, places): (CudaTensor<i64>, CudaTensor<i64>)| {
        let mut written = table.clone();
        written.put(&places, table.take(&picks, 0)?, 0)?;
        Ok(written)
    };
    // These are known to be in range, which says nothing of the next.
    let counting = Tensor::arange(0_i64, 2, 1)?;
    let mut graph = Graph::capture(gpu, (&counting, &counting), work)?;
    for (bad, text) in [(3, "3"), (-4, "-4"), (i64::MIN, "-9223372036854775808")] {
        let expected = |op| format!("{op}: index {text} is out of range for axis 0 of shape [3]");
        assert_eq!(message(graph.replay((tensor![1, bad], &counting))), expected("take"));
        assert_eq!(message(graph.replay((&counting, tensor![bad, 1]))), expected("put"));
        assert_eq!(
            message(Graph::capture(gpu, (tensor![1, bad], &counting), work)),
            expected("take")
        );
    }
    assert_eq!(graph.replay((tensor![-1, 0], tensor![0, 2]))?.to_vec()?, [7.0, 6.0, 5.0]);
    Ok(())
}

fn what_cannot_be_repeated_is_an_error(gpu: &Cuda) -> Outcome {
    let x = tensor![[2.0_f32, 0.0], [0.0, 4.0]].to(gpu)?;
    let mut inner = Graph::capture(gpu, &x, |x| Ok(x * 2.0))?;
    let in_use = gpu.metrics().memory_in_use;
    let messages = [
        message(Graph::capture(gpu, &x, |x| Ok(&x / x.sum(..)?.item()?))),
        message(Graph::capture(gpu, &x, |x| x.filter(&x.greater(0.0)?))),
        message(Graph::capture(gpu, &x, |mut x| x.copy_from(&[1.0; 4][..]).map(|()| x))),
        message(Graph::capture(gpu, &x, |x| x.with_device_ptr(drop).map(|()| x))),
        message(Graph::capture(gpu, &x, |x| inner.replay(x))),
    ];
    assert!(
        messages.iter().all(|message| message.contains("a graph cannot repeat")),
        "{messages:?}"
    );
    assert!(
        std::panic::catch_unwind(|| Graph::capture(gpu, &x, |_| -> Result<X> {
            panic!("in a capture")
        }))
        .is_err()
    );
    assert_eq!(gpu.metrics().memory_in_use, in_use);
    assert!(message(inner.replay(x.flatten()?)).contains("[2, 2] and [4]"));
    let groups = |first, second| (vec![tensor![1.0_f64]; first], vec![tensor![1_u8]; second]);
    let mut grouped = Graph::capture(gpu, groups(1, 2), Ok)?;
    assert!(message(grouped.replay(groups(2, 1))).contains("[1, 2] tensors, not [2, 1]"));
    // The host may read what does not depend on the inputs.
    let mut graph = Graph::capture(gpu, &x, |input| Ok(input * x.sum(..)?.item()?))?;
    assert_eq!(graph.replay(inner.replay(&x)?)?.to_vec()?, [24.0, 0.0, 0.0, 48.0]);
    assert!(message(x.take(&tensor![2].to(gpu)?, 0)).contains("index 2 is out of range"));
    Ok(())
}

fn graphs_cross_threads_and_streams(gpu: &Cuda) -> Outcome {
    let identity = Tensor::<f32>::eye(64)?.to(gpu)?.eval()?;
    let work = |thread: usize| {
        let (mut x, streams) = (identity.zeros_like(), [Stream::new(gpu)?, Stream::new(gpu)?]);
        let mut graph = Graph::capture(gpu, &x, |x| Ok(x.matmul(&identity)? + thread as f32))?;
        for round in 0..100 {
            x = streams[round % 2].run(|| graph.replay(&x))?;
        }
        drop(graph);
        x.to_vec()
    };
    std::thread::scope(|scope| {
        for thread in 0..6 {
            scope.spawn(move || assert_eq!(work(thread).unwrap(), [100.0 * thread as f32; 4096]));
        }
    });
    Ok(())
}
