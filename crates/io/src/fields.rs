//! Numbers and text at known places in a binary header.

use bytemuck::Pod;
use tenfold_core::Result;

use crate::bytes::within;

/// The order of the bytes of a number in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endian {
    Little,
    Big,
}

impl Endian {
    pub(crate) const HOST: Self = Self::big_if(cfg!(target_endian = "big"));

    pub(crate) const fn big_if(is_big: bool) -> Self {
        if is_big { Self::Big } else { Self::Little }
    }

    /// The number at `at`.
    pub(crate) fn get<T: Pod>(self, bytes: &[u8], at: usize) -> Result<T> {
        let mut value: T = bytemuck::pod_read_unaligned(within(bytes, at, size_of::<T>())?);
        self.to_host(bytemuck::bytes_of_mut(&mut value), size_of::<T>());
        Ok(value)
    }

    /// The `count` numbers from `at`.
    pub(crate) fn list<T: Pod>(self, bytes: &[u8], at: usize, count: usize) -> Result<Vec<T>> {
        let stored = within(bytes, at, count.saturating_mul(size_of::<T>()))?;
        let mut values: Vec<T> = bytemuck::pod_collect_to_vec(stored);
        self.to_host(bytemuck::cast_slice_mut(&mut values), size_of::<T>());
        Ok(values)
    }

    /// Puts numbers of `size` bytes each in the host's order.
    #[inline]
    pub(crate) fn to_host(self, bytes: &mut [u8], size: usize) {
        // Through integers, which the compiler vectorises.
        macro_rules! swap {
            ($word:ty) => {
                for word in bytes.as_chunks_mut().0 {
                    *word = <$word>::from_ne_bytes(*word).swap_bytes().to_ne_bytes();
                }
            };
        }
        match size {
            _ if self == Self::HOST => {}
            2 => swap!(u16),
            4 => swap!(u32),
            8 => swap!(u64),
            _ => {}
        }
    }
}

/// Latin-1 text, up to any NUL and without the spaces around it.
pub(crate) fn latin1(bytes: &[u8]) -> String {
    encoding_rs::mem::decode_latin1(until_nul(bytes)).trim().into()
}

/// UTF-8 text, up to any NUL.
pub(crate) fn utf8(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into()
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
