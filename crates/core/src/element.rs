//! The types that values are stored in, and the two that they are computed in.

use std::fmt;

use bytemuck::Pod;
use half::{bf16, f16};
use ndarray::NdFloat;
use serde::{Deserialize, Serialize};

/// A Rust type that a tensor can store.
pub trait Element: Pod + Send + Sync {
    /// Its run-time tag.
    const TYPE: ElementType;

    /// The nearest `f64`.
    fn widen(self) -> f64;

    /// The nearest `f32`.
    fn narrow(self) -> f32;
}

macro_rules! element_types {
    ($($tag:ident $rust:ident $name:literal: |$value:ident| $single:expr, $double:expr;)+) => {
        /// How one value is stored, in the host's byte order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($rust), "`")] #[serde(rename = $name)] $tag,)+
        }

        impl ElementType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$tag),+];

            /// The bytes that one value takes.
            pub const fn size(self) -> usize {
                match self { $(Self::$tag => size_of::<$rust>(),)+ }
            }

            /// NumPy's name for the type.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$tag => $name,)+ }
            }
        }

        $(impl Element for $rust {
            const TYPE: ElementType = ElementType::$tag;

            #[inline(always)]
            fn widen(self) -> f64 {
                let $value = self;
                $double
            }

            #[inline(always)]
            fn narrow(self) -> f32 {
                let $value = self;
                $single
            }
        })+
    };
}

element_types! {
    U8 u8 "uint8": |v| v.into(), v.into();
    I8 i8 "int8": |v| v.into(), v.into();
    U16 u16 "uint16": |v| v.into(), v.into();
    I16 i16 "int16": |v| v.into(), v.into();
    U32 u32 "uint32": |v| v as f32, v.into();
    I32 i32 "int32": |v| v as f32, v.into();
    U64 u64 "uint64": |v| v as f32, v as f64;
    I64 i64 "int64": |v| v as f32, v as f64;
    F16 f16 "float16": |v| v.to_f32_const(), v.to_f32_const().into();
    BF16 bf16 "bfloat16": |v| v.to_f32_const(), v.to_f32_const().into();
    F32 f32 "float32": |v| v, v.into();
    F64 f64 "float64": |v| v as f32, v;
}

impl ElementType {
    /// The narrower float that holds this type's values without rounding (`f64` for 64-bit
    /// integers, which none holds).
    pub const fn float(self) -> Float {
        match self {
            Self::U32 | Self::I32 | Self::U64 | Self::I64 | Self::F64 => Float::F64,
            _ => Float::F32,
        }
    }

    /// `value` as a float type would store it. Integer types leave it as it is.
    pub fn nearest(self, value: f64) -> f64 {
        match self {
            Self::F16 => f16::from_f64(value).into(),
            Self::BF16 => bf16::from_f64(value).into(),
            Self::F32 => (value as f32).into(),
            _ => value,
        }
    }

    /// Whether the type can hold NaN and infinity.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The float type that a backend computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Float {
    /// Single precision, with totals in `f64`.
    F32,
    /// Double precision.
    F64,
}

impl Float {
    /// The type that stores it.
    pub const fn element(self) -> ElementType {
        match self {
            Self::F32 => ElementType::F32,
            Self::F64 => ElementType::F64,
        }
    }

    /// The gap between 1 and the next value.
    pub const fn epsilon(self) -> f64 {
        match self {
            Self::F32 => f32::EPSILON as f64,
            Self::F64 => f64::EPSILON,
        }
    }
}

/// `f32` or `f64`.
pub trait Real: Element + NdFloat {
    /// Its run-time tag.
    const FLOAT: Float;

    /// The nearest value of this type.
    fn of<E: Element>(value: E) -> Self;
}

impl Real for f32 {
    const FLOAT: Float = Float::F32;

    #[inline(always)]
    fn of<E: Element>(value: E) -> Self {
        value.narrow()
    }
}

impl Real for f64 {
    const FLOAT: Float = Float::F64;

    #[inline(always)]
    fn of<E: Element>(value: E) -> Self {
        value.widen()
    }
}
