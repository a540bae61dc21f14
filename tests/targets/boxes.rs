// Makes 100 blocks of 1,000 bytes, and forgets them.
#[inline(never)]
fn forget_boxes() {
    for _ in 0..100 {
        let block = Box::into_raw(Box::new([1u8; 1000]));
        // Keeps the compiler from leaving the block out.
        unsafe { std::ptr::read_volatile(&block) };
    }
}

fn main() {
    forget_boxes();
    println!("done");
}
