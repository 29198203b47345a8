//! More elements than 32-bit indices reach. This needs 4 GiB on the device.

use strida::prelude::*;

use crate::common::*;

on_every_device!(indices_past_2_to_the_31_and_32);

fn indices_past_2_to_the_31_and_32(device: &AnyDevice) -> Outcome {
    for len in [(1 << 31) + 9, (1 << 32) + 9] {
        let mut x = Tensor::<u8>::zeros([len])?.to(device)?.eval()?;
        x.set(-2, 7)?;
        assert_eq!((x.argmax(..)?.item()?, x.sum(..)?.item()?), (len as i64 - 2, 7));
        x += 1;
        assert_eq!(x.slice(s![-3..])?.to_vec()?, [1, 8, 1]);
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
