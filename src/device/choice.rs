//! Choosing among several GPUs.

use crate::backend::DeviceInfo;

/// Of several devices, the first with most free memory, or most memory where that is not reported.
pub(super) fn with_most_free_memory<T>(
    devices: impl IntoIterator<Item = (T, DeviceInfo)>,
) -> Option<T> {
    let room = |info: &DeviceInfo| std::cmp::Reverse(info.free_memory.or(info.total_memory));
    devices.into_iter().min_by_key(|(_, info)| room(info)).map(|(device, _)| device)
}

#[cfg(test)]
mod tests {
    use super::{DeviceInfo, with_most_free_memory};

    #[test]
    fn free_memory_decides_between_devices() {
        let pick = |memories: &[(Option<u64>, u64)]| {
            let info = |&(free_memory, total): &(Option<u64>, u64)| DeviceInfo {
                free_memory,
                total_memory: Some(total),
                ..DeviceInfo::default()
            };
            with_most_free_memory(memories.iter().map(info).enumerate())
        };
        assert_eq!(pick(&[(Some(1), 80), (Some(20), 24), (Some(20), 40)]), Some(1));
        assert_eq!(pick(&[(None, 4), (None, 8)]), Some(1));
        assert_eq!(pick(&[]), None);
    }
}
