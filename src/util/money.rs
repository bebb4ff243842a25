//! Sums of dollars.

/// Keeps millionths of a dollar, so that sums of tenths print as tenths.
pub fn round_usd(usd: f64) -> f64 {
    (usd * 1e6).round() / 1e6
}

pub fn add_usd(total: &mut Option<f64>, usd: f64) {
    *total = Some(round_usd(total.unwrap_or(0.0) + usd));
}
