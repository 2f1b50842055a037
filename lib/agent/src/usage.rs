//! Tokens and money, counted alike for every vendor.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Input that was neither read from the cache nor written to it.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Zero where the vendor reports no price; see [`Usage::cost_usd`].
    #[serde(skip)]
    pub(crate) nanodollars: u64,
}

impl Usage {
    /// `None` if no price was reported. Vendors say zero when they do not know.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.nanodollars > 0).then(|| self.nanodollars as f64 / 1e9)
    }

    /// What the token limits count: uncached input plus output.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.cache_write_tokens).saturating_add(self.output_tokens)
    }

    pub(crate) fn priced(self, usd: Option<f64>) -> Usage {
        Usage { nanodollars: (usd.unwrap_or_default() * 1e9).round() as u64, ..self }
    }

    fn combine(self, other: Usage, by: fn(u64, u64) -> u64) -> Usage {
        Usage {
            input_tokens: by(self.input_tokens, other.input_tokens),
            output_tokens: by(self.output_tokens, other.output_tokens),
            cache_read_tokens: by(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: by(self.cache_write_tokens, other.cache_write_tokens),
            nanodollars: by(self.nanodollars, other.nanodollars),
        }
    }
}

impl Add for Usage {
    type Output = Usage;

    fn add(self, other: Usage) -> Usage {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Usage {
    type Output = Usage;

    fn sub(self, other: Usage) -> Usage {
        self.combine(other, u64::saturating_sub)
    }
}
