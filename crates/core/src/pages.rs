//! Large pages for large arrays. Faulting small ones in costs more than most passes do.

use std::alloc::{GlobalAlloc, Layout, System};

use bytemuck::Zeroable;

/// The system's allocator, which on Linux also asks for large pages under large allocations.
///
/// Tensors get such pages anyway. With this as a program's `#[global_allocator]`, factors do too,
/// which is worth much where a mode is millions long.
pub struct LargePages;

// SAFETY: every block is the system allocator's own, and the advice changes no contents.
unsafe impl GlobalAlloc for LargePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        advised(unsafe { System.realloc(start, layout, size) }, size)
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(start, layout) }
    }
}

/// `len` zeros, or none if the host has no room for them.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Option<Vec<T>> {
    let mut values: Vec<T> = bytemuck::allocation::try_zeroed_vec(len).ok()?;
    advised(values.as_mut_ptr().cast(), size_of_val(&values[..]));
    Some(values)
}

/// `start`, which is null or begins a block of `size` bytes that is now marked for large pages.
#[cfg(target_os = "linux")]
fn advised(start: *mut u8, size: usize) -> *mut u8 {
    const WORTHWHILE: usize = 4 << 20;
    if size >= WORTHWHILE && !start.is_null() {
        // SAFETY: the range is that of the block's own pages, and the advice changes no contents.
        unsafe {
            // From the start of its page, a mapping stays in one piece, and so can grow in place.
            let lead = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(start.wrapping_sub(lead).cast(), lead + size, libc::MADV_HUGEPAGE);
        }
    }
    start
}

#[cfg(not(target_os = "linux"))]
fn advised(start: *mut u8, _: usize) -> *mut u8 {
    start
}
