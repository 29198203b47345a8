//! Streams overlap where they may, and wait where they must.

use std::time::Duration;

use strida::OperationKind;
use strida::cuda::{Event, Stream};
use strida::datasets::{Dataset, Loader};
use strida::prelude::*;

use crate::common::*;
use crate::gate::Gate;

on_cuda!(
    a_read_waits_for_the_write,
    a_write_waits_for_every_reader,
    a_buffer_outlives_a_reader_on_another_stream,
    copies_and_reads_overlap_with_other_work,
    the_loader_uploads_while_the_gpu_is_busy,
    a_dlpack_consumer_waits_for_the_elements,
    events_order_and_time_work,
    threads_pass_tensors_between_their_streams,
    a_download_that_times_out_writes_nothing,
);

const N: usize = 1 << 16;

fn filled(gpu: &Cuda, value: f32) -> strida::Result<CudaTensor<f32>> {
    Tensor::full([256, 256], value)?.to(gpu)?.eval()
}

fn a_read_waits_for_the_write(gpu: &Cuda) -> Outcome {
    type Read = fn(&CudaTensor<f32>) -> strida::Result<f32>;
    let reads: [(Read, f32); 5] = [
        (|x| x.get([9, 9]), 3.0),
        (|x| x.sum(..)?.item(), 3.0 * N as f32),
        (|x| x.matmul(x)?.get([9, 9]), 9.0 * 256.0),
        (|x| x.flatten()?.sort(0)?.get(0), 3.0),
        (|x| x.pinned(x.device())?.get([9, 9]), 3.0),
    ];
    let [writer, reader] = [Stream::new(gpu)?, Stream::new(gpu)?];
    for (read, expected) in reads {
        // Once on another stream, and once on the main one.
        for is_aside in [true, false] {
            Gate::rehearse(gpu, |gate| {
                let mut x = filled(gpu, 1.0)?;
                writer.run(|| gate.close().map(|()| x *= 3.0))?;
                gate.open_soon();
                assert_eq!(if is_aside { reader.run(|| read(&x))? } else { read(&x)? }, expected);
                Ok(())
            })?;
        }
    }
    Ok(())
}

fn a_write_waits_for_every_reader(gpu: &Cuda) -> Outcome {
    let [slow, quick] = [Stream::new(gpu)?, Stream::new(gpu)?];
    Gate::rehearse(gpu, |gate| {
        let mut x = filled(gpu, 1.0)?;
        let late = slow.run(|| gate.close().and_then(|()| (&x * 2.0).eval()))?;
        let early = quick.run(|| (&x * 3.0).eval())?;
        let copied = gpu.metrics().bytes_copied;
        x.assign(s![1..], f32::NAN)?;
        assert_eq!(gpu.metrics().bytes_copied, copied, "the write is in place");
        gate.assert_closed();
        gate.open_soon();
        assert_eq!((late.to_vec()?, early.to_vec()?), (vec![2.0; N], vec![3.0; N]));
        Ok(())
    })
}

fn a_buffer_outlives_a_reader_on_another_stream(gpu: &Cuda) -> Outcome {
    let [one, two] = [Stream::new(gpu)?, Stream::new(gpu)?];
    Gate::rehearse(gpu, |gate| {
        let a = one.run(|| filled(gpu, 2.0))?;
        let c = two.run(|| gate.close().and_then(|()| a.matmul(&a)))?;
        one.run(|| a.sum(..))?;
        std::thread::spawn(move || drop(a)).join().unwrap();
        let _junk =
            one.run(|| (0..8).map(|_| filled(gpu, f32::NAN)).collect::<Result<Vec<_>, _>>())?;
        gate.open_soon();
        assert_eq!(c.to_vec()?, [1024.0; N]);
        Ok(())
    })
}

fn copies_and_reads_overlap_with_other_work(gpu: &Cuda) -> Outcome {
    let (copier, weights) = (Stream::new(gpu)?, filled(gpu, 2.0)?);
    let host = Tensor::<f32>::ones([256, 256])?.pinned(gpu)?;
    Gate::rehearse(gpu, |gate| {
        let earlier = (&weights * 5.0).eval()?;
        gate.close()?;
        let held_up = (&weights * 3.0).eval()?;
        let sum = copier.run(|| (host.to(gpu)? + &weights + &earlier).to_vec())?;
        gate.assert_closed();
        gate.open_soon();
        assert_eq!((sum, held_up.to_vec()?), (vec![13.0; N], vec![6.0; N]));
        Ok(())
    })
}

fn the_loader_uploads_while_the_gpu_is_busy(gpu: &Cuda) -> Outcome {
    let x = Tensor::from_vec(noise::<f32>(1000, 1), [1000])?;
    let (loader, reader) = (Loader::new(&Dataset::new(&x, &x)?, 250, gpu)?, Stream::new(gpu)?);
    let own = x.clone();
    let streaming =
        Loader::from_fn(1000, 250, gpu, move |at, _| Ok((own.slice(s![at])?, tensor![at as i64])))?;
    Gate::rehearse(gpu, |gate| {
        gate.close()?;
        let mut seen = Vec::new();
        for batch in loader.epoch(0) {
            seen.extend(reader.run(|| batch?.features.to_vec())?);
        }
        for batch in streaming.epoch(0) {
            seen.extend(reader.run(|| batch?.features.to_vec())?);
        }
        gate.assert_closed();
        assert_eq!(seen, x.to_vec()?.repeat(2));
        Ok(())
    })
}

fn a_dlpack_consumer_waits_for_the_elements(gpu: &Cuda) -> Outcome {
    let (producer, consumer) = (Stream::new(gpu)?, Stream::new(gpu)?);
    for names_its_stream in [true, false] {
        Gate::rehearse(gpu, |gate| {
            let value = if gate.is_real() { 7.0 } else { 1.0 };
            let mut x = filled(gpu, 0.0)?;
            producer.run(|| gate.close().and_then(|()| x.assign(.., value)))?;
            let address = x.with_device_ptr(|pointer| pointer)?;
            let managed = if names_its_stream {
                // SAFETY: it is a stream of this GPU.
                let managed = unsafe { x.into_dlpack_on(consumer.run(|| gpu.raw_stream())?)? };
                gate.assert_closed();
                gate.open_soon();
                managed
            } else {
                gate.open_soon();
                x.into_dlpack()?
            };
            // SAFETY: the structure is passed once, and the consumer's stream waits for the elements.
            let y = consumer.run(|| unsafe { CudaTensor::<f32>::from_dlpack(managed, gpu) })?;
            assert_eq!(consumer.run(|| y.min(..)?.item())?, value);
            assert_eq!(y.with_device_ptr(|pointer| pointer)?, address);
            let mut written = y;
            written += 1.0;
            assert_ne!(
                written.with_device_ptr(|pointer| pointer)?,
                address,
                "an import is never written"
            );
            Ok(())
        })?;
    }
    Ok(())
}

fn events_order_and_time_work(gpu: &Cuda) -> Outcome {
    let [first, second] = [Stream::new(gpu)?, Stream::new(gpu)?];
    Gate::rehearse(gpu, |gate| {
        let start = first.record()?;
        start.synchronize()?;
        first.run(|| gate.close())?;
        let passed = first.record()?;
        second.wait(&passed)?;
        let after = second.record()?;
        Event::record(gpu)?.synchronize()?;
        gate.assert_closed();
        if gate.is_real() {
            assert!(!passed.is_done()? && !after.is_done()?);
            gate.open_soon();
            // The gate stays closed for 50 ms at least.
            assert!(after.elapsed_since(&start)? >= Duration::from_millis(45));
            assert!(passed.is_done()? && start.elapsed_since(&after)?.is_zero());
        }
        Ok(second.synchronize()?)
    })?;
    let (_, profile) = gpu.profile(|| (filled(gpu, 1.0), first.run(|| filled(gpu, 1.0))));
    let [main, aside] = &profile.operations[..] else { panic!("{profile}") };
    assert!(main.stream == 0 && aside.stream > 0 && aside.kind == OperationKind::Elementwise);
    assert_ne!(gpu.raw_stream()?, first.run(|| gpu.raw_stream())?);
    Ok(())
}

fn threads_pass_tensors_between_their_streams(gpu: &Cuda) -> Outcome {
    const ROUNDS: usize = 300;
    let shelf = std::sync::Mutex::new(
        (0..4).map(|_| Tensor::<i64>::zeros([1 << 20])?.to(gpu)).collect::<Result<Vec<_>, _>>()?,
    );
    let work = |thread: usize| {
        for round in 0..ROUNDS {
            let (mut shelf, stream) = (shelf.lock().unwrap(), Stream::new(gpu)?);
            let _other = (round % 3 == 0).then(|| Stream::new(gpu));
            let x = &mut shelf[hash(thread * ROUNDS + round) as usize % 4];
            let mut step = || match round % 3 {
                0 => x.assign(.., &*x + 1),
                1 => (x.flip(0)? + 1).eval().map(|next| *x = next),
                _ => x.cumsum(0).and_then(|_| x.assign(.., x.flip(0)? + 1)),
            };
            if thread == 0 { step()? } else { _other.transpose()?.unwrap_or(stream).run(step)? }
        }
        Ok::<_, Error>(())
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|thread| _ = scope.spawn(move || work(thread).unwrap()))
    });
    let total = shelf.into_inner()?.into_iter().reduce(|sum, x| sum + x).unwrap();
    assert_eq!(
        (total.min(..)?.item()?, total.max(..)?.item()?),
        (8 * ROUNDS as i64, 8 * ROUNDS as i64)
    );
    Ok(())
}

fn a_download_that_times_out_writes_nothing(gpu: &Cuda) -> Outcome {
    crate::on(gpu).wait_timeout(Duration::from_millis(300)).open()?;
    for len in [10, 5 << 20] {
        let x = Tensor::<u8>::ones([len])?.to(gpu)?.eval()?;
        Gate::rehearse(gpu, |gate| {
            let mut target = vec![7; len];
            gate.close()?;
            if gate.is_real() {
                assert_eq!(
                    message(x.copy_to(&mut target[..])),
                    format!("copy_to: {gpu} was not ready within 300ms")
                );
                assert!(matches!(Event::record(gpu)?.synchronize(), Err(Error::TimedOut { .. })));
                assert_eq!(target, vec![7; len]);
            }
            gate.open_soon();
            x.copy_to(&mut target[..])?;
            assert_eq!(target, vec![1; len]);
            Ok(())
        })?;
    }
    Ok(())
}
