// Spends CPU time beneath two callers.
use std::sync::atomic::{AtomicU64, Ordering};

static SINK: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn spin(rounds: u64) {
    for _ in 0..rounds {
        SINK.fetch_add(1, Ordering::SeqCst);
    }
}

#[inline(never)]
fn heavy() {
    spin(100_000_000);
    SINK.store(0, Ordering::SeqCst);
}

fn main() {
    heavy();
    SINK.store(1, Ordering::SeqCst);
}
