//! A SIMD vector with the usual arithmetic, for the steps between a pass's products.
//!
//! Plain loops would be shorter, but compilers turn many of them into gathers or scalar code.

use std::ops::{Add, Div, Mul, Sub};

use pulp::Simd;
use tenfold_core::Element;

use crate::lanes::Lanes;

/// Defines a function whose body is compiled for each instruction set, and gets the token of the
/// widest that the CPU has. Whatever the body calls on vectors must be `#[inline(always)]`.
macro_rules! vectorized {
    (
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident<$lifetime:lifetime, T>($simd:ident, $($argument:ident: $type:ty),+ $(,)?)
        $(-> $output:ty)? $body:block
    ) => {
        $(#[$attribute])*
        $visibility fn $name<$lifetime, T: Lanes>($($argument: $type),+) $(-> $output)? {
            struct Call<$lifetime, T: Lanes> { $($argument: $type),+ }

            impl<T: Lanes> pulp::WithSimd for Call<'_, T> {
                #[allow(unused_parens, reason = "they make the unit type where there is no output")]
                type Output = ($($output)?);

                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, $simd: S) -> Self::Output {
                    let Self { $($argument),+ } = self;
                    $body
                }
            }

            tenfold_core::simd().dispatch(Call { $($argument),+ })
        }
    };
}

pub(crate) use vectorized;

#[derive(Clone, Copy)]
pub(crate) struct Wide<T: Lanes, S: Simd> {
    pub(crate) simd: S,
    pub(crate) vector: T::Vector<S>,
}

impl<T: Lanes, S: Simd> Wide<T, S> {
    /// The number of lanes.
    pub(crate) const WIDTH: usize = size_of::<T::Vector<S>>() / size_of::<T>();

    #[inline(always)]
    pub(crate) fn splat(simd: S, value: impl Element) -> Self {
        Self { simd, vector: T::splat(simd, T::of(value)) }
    }

    /// A constant, as a vector of the same kind.
    #[inline(always)]
    pub(crate) fn of(self, value: impl Element) -> Self {
        Self::splat(self.simd, value)
    }

    #[inline(always)]
    pub(crate) fn with(self, vector: T::Vector<S>) -> Self {
        Self { vector, ..self }
    }

    /// One vector's worth of `values`, converted.
    #[inline(always)]
    pub(crate) fn load<E: Element>(mut self, values: &[E]) -> Self {
        let lanes: &mut [T] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.vector));
        for (lane, &value) in lanes.iter_mut().zip(&values[..Self::WIDTH]) {
            *lane = T::of(value);
        }
        self
    }

    /// 1 in the lanes of a row's last vector that are not padding, and 0 in the others.
    #[inline(always)]
    pub(crate) fn last_lanes(simd: S, columns: usize) -> Self {
        let mut lanes = Self::splat(simd, 1.0);
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut lanes.vector))
            [(columns - 1) % Self::WIDTH + 1..]
            .fill(T::zero());
        lanes
    }

    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, term: Self) -> Self {
        self.with(T::fused(self.simd, [self.vector, factor.vector, term.vector]))
    }

    #[inline(always)]
    pub(crate) fn polynomial<const N: usize>(self, highest_first: [f64; N]) -> Self {
        let mut value = self.of(highest_first[0]);
        for &coefficient in &highest_first[1..] {
            value = value.mul_add(self, self.of(coefficient));
        }
        value
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        self.max(self.of(0.0) - self)
    }

    #[inline(always)]
    pub(crate) fn sqrt(self) -> Self {
        self.with(T::root(self.simd, self.vector))
    }

    /// [`Lanes::decay`]
    #[inline(always)]
    pub(crate) fn decay(self) -> Self {
        T::decay(self)
    }

    /// [`Lanes::logarithm`]
    #[inline(always)]
    pub(crate) fn ln(self) -> Self {
        T::logarithm(self)
    }

    /// `f` of each lane.
    #[inline(always)]
    pub(crate) fn each(mut self, f: impl Fn(T) -> T) -> Self {
        for lane in bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.vector)) {
            *lane = f(*lane);
        }
        self
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> f64 {
        T::reduce(self.simd, self.vector)[0].widen()
    }
}

macro_rules! binary {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $operation:ident;)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name(self, other: Self) -> Self {
            self.with(T::$operation(self.simd, [self.vector, other.vector]))
        }
    )+};
}

impl<T: Lanes, S: Simd> Wide<T, S> {
    binary! {
        pub(crate) max = greater;
        pub(crate) min = lesser;
        /// This, or zero where the other is NaN.
        pub(crate) unless_nan = unless_nan;
        /// This, which is not negative, with the other's sign.
        pub(crate) signed_as = signed;
    }
}

macro_rules! operators {
    ($($trait:ident $name:ident = $operation:ident),+) => {$(
        impl<T: Lanes, S: Simd> $trait for Wide<T, S> {
            type Output = Self;
            binary! { $name = $operation; }
        }
    )+};
}

operators!(Add add = plus, Sub sub = minus, Mul mul = times, Div div = over);
