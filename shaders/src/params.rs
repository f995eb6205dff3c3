//! The structs that the host and the kernels share. Their fields are explained in the WGSL.

use bytemuck::{Pod, Zeroable};

/// A struct's name and size, and the name and offset of each field.
pub type StructLayout = (&'static str, usize, &'static [(&'static str, usize)]);

macro_rules! shared_structs {
    ($($(#[$doc:meta])+ $name:ident { $($($field:ident),+: $type:ty;)+ })+) => {
        $(
            $(#[$doc])+
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
            #[allow(missing_docs)]
            pub struct $name { $($(pub $field: $type,)+)+ }
        )+

        /// The layout of each struct here, which a test holds against the WGSL.
        pub const LAYOUTS: &[StructLayout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$($((stringify!($field), std::mem::offset_of!($name, $field)),)+)+],
        )),+];
    };
}

shared_structs! {
    /// Where a tile of a tensor lies in its buffer, and how its numbers become values.
    Operand {
        base, batch_step, row_step, rows: u32;
        uniform_terms: [f32; 3];
        terms, count, first, phase, period: u32;
    }

    /// Where a matrix lies among the small operands.
    Matrix {
        start, rows, columns, spare: u32;
    }

    /// The parameters of every kernel that works on a tile.
    Params {
        x, y, out: Operand;
        matrix, coupling: Matrix;
        batches, after, blocks, groups, chunk, first, out_pitch, penalty: u32;
        rounds, symmetric, measure, missing: u32;
    }

    /// The parameters of `reduce.wgsl`.
    Reduction {
        size, splits, sharers, base, run, stride, zero, spare: u32;
    }

    /// The parameters of `transfer.wgsl`.
    Transfer {
        first, end, base, run, stride, to_page, spare_a, spare_b: u32;
    }

    /// The parameters of `scan.wgsl`.
    Scan {
        first, end, chunk, base, zero, spare_a, spare_b, spare_c: u32;
    }

    /// What `scan.wgsl` finds in a chunk.
    Found {
        sum, squares: [f32; 2];
        least, greatest: i32;
        missing, spare: u32;
    }

    /// The parameters of `ceiling.wgsl`.
    Ceiling {
        vectors, rounds, spare_a, spare_b: u32;
    }
}
