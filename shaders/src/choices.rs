//! What is fixed when a pipeline is created: the shaders' `override` constants.

/// An enum whose variants are also `const`s in every shader.
macro_rules! codes {
    ($($(#[$doc:meta])+ $name:ident { $($(#[$about:meta])+ $variant:ident = $wgsl:literal,)+ })+) => {
        $(
            $(#[$doc])+
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub enum $name { $($(#[$about])+ $variant,)+ }
        )+

        pub(crate) const CODES: &[(&str, u32)] = &[$($(($wgsl, $name::$variant as u32),)+)+];
    };
}

codes! {
    /// The types that travel to the device as they are.
    Stored {
        /// `u8`
        U8 = "U8",
        /// `u16`
        U16 = "U16",
        /// `i16`
        I16 = "I16",
        /// `f16`
        F16 = "F16",
        /// `bf16`
        BF16 = "BF16",
        /// `f32`
        #[default]
        F32 = "F32",
    }

    /// Which values of a block are neighbours in memory.
    Walk {
        /// Those of a row, which is read as one run.
        #[default]
        AlongFibres = "ALONG_FIBRES",
        /// Those of a fibre, which is read as one run.
        AlongRows = "ALONG_ROWS",
        /// Neither: a few fibres are interleaved, and their values are gathered.
        Interleaved = "INTERLEAVED",
    }

    /// What an operand's offset and gain vary with.
    TermsBy {
        /// Nothing.
        #[default]
        Uniform = "UNIFORM",
        /// The index along the mode.
        Row = "BY_ROW",
        /// An axis stored slower than the mode.
        Batch = "BY_BATCH",
        /// An axis stored faster than the mode.
        Index = "BY_INDEX",
    }

    /// A sweep's map, or a comparison's loss.
    Operation {
        /// No change.
        #[default]
        Identity = "IDENTITY",
        /// The contrast `log cosh p`.
        LogCosh = "LOG_COSH",
        /// The contrast `−exp(−p² / 2)`.
        Gaussian = "GAUSSIAN",
        /// The contrast `p⁴ / 4`.
        Kurtosis = "KURTOSIS",
        /// A multiplicative step.
        Multiplicative = "MULTIPLICATIVE",
        /// Coordinate descent.
        Coordinate = "COORDINATE",
        /// The squared error.
        Frobenius = "FROBENIUS",
        /// The Kullback-Leibler divergence.
        KullbackLeibler = "KULLBACK_LEIBLER",
        /// The Itakura-Saito divergence.
        ItakuraSaito = "ITAKURA_SAITO",
    }
}

impl Stored {
    /// The bytes that one value takes.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::F32 => 4,
            _ => 2,
        }
    }
}

impl Walk {
    /// The walk for a view with `after` fibres in each batch.
    pub const fn of(after: usize) -> Self {
        // Walking along fibres pads each batch to whole blocks, which may waste an eighth.
        match after {
            1 => Self::AlongRows,
            _ if (after.next_multiple_of(4) - after) * 8 > after => Self::Interleaved,
            _ => Self::AlongFibres,
        }
    }

    /// The blocks that hold `batches` of `after` fibres each.
    pub const fn blocks(self, batches: usize, after: usize) -> usize {
        match self {
            Self::AlongFibres => batches * after.div_ceil(4),
            _ => (batches * after).div_ceil(4),
        }
    }
}

/// How an input is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Format {
    /// The type of its numbers.
    pub stored: Stored,
    /// Whether it holds `f32`, and every run of four starts on a multiple of 16 bytes.
    pub aligned: bool,
    /// What its offset and gain vary with.
    pub terms: TermsBy,
}

/// The constants of one pipeline. A kernel ignores those that it has no use for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choices {
    /// How all operands are walked.
    pub walk: Walk,
    /// The map or the loss.
    pub operation: Operation,
    /// Whether a multiplicative update's divisor varies from fibre to fibre.
    pub denominator: bool,
    /// The first input.
    pub x: Format,
    /// The second input.
    pub y: Format,
    /// Whether every run of the result is four whole values from a multiple of 16 bytes.
    pub out_aligned: bool,
}

impl Choices {
    /// The value of each `override`.
    pub fn constants(&self) -> [(&'static str, f64); 10] {
        [
            ("WALK", self.walk as u8),
            ("OPERATION", self.operation as u8),
            ("DENOMINATOR", self.denominator.into()),
            ("X_ELEMENT", self.x.stored as u8),
            ("X_ALIGNED", self.x.aligned.into()),
            ("X_TERMS", self.x.terms as u8),
            ("Y_ELEMENT", self.y.stored as u8),
            ("Y_ALIGNED", self.y.aligned.into()),
            ("Y_TERMS", self.y.terms as u8),
            ("OUT_ALIGNED", self.out_aligned.into()),
        ]
        .map(|(name, value)| (name, value.into()))
    }
}
