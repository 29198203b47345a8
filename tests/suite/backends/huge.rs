//! More elements than 32-bit indices reach, and more axes than a kernel takes. This needs 4 GiB on the device.

use strida::prelude::*;

use crate::common::*;

on_every_device!(
    the_last_write_wins_among_tens_of_millions,
    indices_past_2_to_the_31_and_32,
    more_axes_than_a_kernels_arguments_can_describe
);

/// No two axes merge, and OpenCL need take no more than 1,024 bytes of arguments.
fn more_axes_than_a_kernels_arguments_can_describe(device: &AnyDevice) -> Outcome {
    let x = Tensor::<u32>::arange(0, 1 << 24, 1)?.to(device)?.eval()?.reshape([2; 24])?;
    let turned = x.permute(Vec::from_iter((0..24).map(|axis| (axis * 7) % 24)))?;
    let sums = (&x + x.t() + &turned).contiguous()?.flatten()?;
    let expected = |at: u32| {
        let moved = (0..24).map(|axis| (at >> (23 - axis) & 1) << (23 - axis * 7 % 24));
        at + (at.reverse_bits() >> 8) + moved.sum::<u32>()
    };
    assert_eq!(
        sums.slice(s![..;4099])?.to_vec()?,
        Vec::from_iter((0..1 << 24).step_by(4099).map(expected))
    );
    Ok(())
}

fn indices_past_2_to_the_31_and_32(device: &AnyDevice) -> Outcome {
    for len in [(1 << 31) + 9, (1 << 32) + 9] {
        let mut x = Tensor::<u8>::zeros([len])?.to(device)?.eval()?;
        x.set(-2, 7)?;
        assert_eq!((x.argmax(..)?.item()?, x.sum(..)?.item()?), (len as i64 - 2, 7));
        x += 1;
        assert_eq!(x.slice(s![-3..])?.to_vec()?, [1, 8, 1]);
        let ends = vector(device, &[len as i64 - 2, -3]);
        assert_eq!(x.take(&ends, 0)?.to_vec()?, [8, 1]);
        x.put(&ends, vector(device, &[8, 1]), 0)?;
        // Few elements, far apart.
        assert_eq!(x.slice(s![-2..;-(1_isize << 30)])?.sum(..)?.item()?, 8 + (len >> 30) as u64);
        let sums = x.slice(s![9..])?.reshape((-1, 1 << 10))?.sum(0)?;
        assert_eq!(
            sums.slice(s![-3..])?.to_vec()?,
            [0, 7, 0].map(|extra| (len >> 10) as u64 + extra)
        );
        drop(x);
        device.trim()?;
    }
    Ok(())
}

/// These pass over all the elements several times, which only a real GPU does in a test's time.
mod whole_passes {
    use super::*;

    on_every_device!(@device cuda, "cuda", [ignore = "needs an NVIDIA GPU with 48 GiB"], scans_and_sorts_past_2_to_the_32);

    fn scans_and_sorts_past_2_to_the_32(device: &AnyDevice) -> Outcome {
        let len = (1 << 32) + 9;
        let mut x = Tensor::<u8>::ones([len])?.to(device)?.eval()?;
        x.set(5, 9)?;
        x.set(-2, 0)?;
        let ends =
            |x: Tensor<u8, AnyDevice>| concat([x.slice(s![..2])?, x.slice(s![-3..])?], 0)?.to_vec();
        assert_eq!(ends(x.sort(0)?)?, [0, 1, 1, 1, 9]);
        assert_eq!(ends(x.cummin(0)?)?, [1, 1, 1, 0, 0]);
        assert_eq!(x.bottom_k(2, 0)?.indices.to_vec()?, [len as i64 - 2, 0]);
        assert_eq!(x.cumsum(0)?.get(-1)?, len as u64 + 7);
        device.trim()?;
        assert_eq!(doubles(&x.cast::<f16>().quantiles(&[0.0, 0.5, 1.0], 0)?), [0.0, 1.0, 9.0]);
        drop(x);
        Ok(device.trim()?)
    }
}

/// A GPU writes these in two rounds.
fn the_last_write_wins_among_tens_of_millions(device: &AnyDevice) -> Outcome {
    let (len, places) = ((1 << 25) + 600, 1000);
    let entries = Tensor::arange(0, len, 1)?.to(device)?;
    let mut x = Tensor::<i32>::zeros([places as usize])?.to(device)?;
    x.put(&(&entries % places), entries.cast::<i32>(), 0)?;
    let last = |place: i64| (place + (len - 1 - place) / places * places) as i32;
    assert_eq!(x.to_vec()?, Vec::from_iter((0..places).map(last)));
    Ok(())
}
