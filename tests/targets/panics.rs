// A third of 300 calls panic through two frames.
use std::panic;

#[inline(never)]
fn inner(round: u32) -> u32 {
    if round % 3 == 0 {
        panic!("a third");
    }
    round
}

#[inline(never)]
fn outer(round: u32) -> u32 {
    inner(round) + 1
}

// Its first instruction is inlined from the standard library.
#[inline(never)]
#[no_mangle]
pub fn turned(round: u32) -> u32 {
    round.rotate_left(3)
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let caught = (0..300)
        .filter(|&round| panic::catch_unwind(|| outer(round)).is_err())
        .count();
    println!("{} {}", caught, turned(caught as u32));
}
