// Each kind of function that Rust mangles in its own way.
pub mod shapes {
    use std::ptr::read_volatile;

    pub struct Square(pub u64);
    pub struct Pair<T>(pub T, pub T);

    pub trait Area {
        fn area(&self) -> u64;

        #[inline(never)]
        fn doubled(&self) -> u64 {
            self.area() * 2
        }
    }

    // Keeps the optimiser from folding calls.
    pub fn opaque(value: u64) -> u64 {
        unsafe { read_volatile(&value) }
    }

    #[inline(never)]
    pub fn plain(side: u64) -> u64 {
        opaque(side) + 1
    }

    #[inline(never)]
    pub fn widen<T: Into<u64>>(value: T) -> u64 {
        opaque(value.into()) + std::mem::size_of::<T>() as u64
    }

    #[inline(never)]
    pub fn with_closure(side: u64) -> u64 {
        let triple = |value: u64| opaque(value) * 3 + side;
        super::call_twice(&triple)
    }

    impl Square {
        #[inline(never)]
        pub fn side(&self) -> u64 {
            #[inline(never)]
            fn nested(side: u64) -> u64 {
                opaque(side) + 5
            }
            nested(self.0) - 5
        }
    }

    impl<T: Copy + Into<u64>> Pair<T> {
        #[inline(never)]
        pub fn sum(&self) -> u64 {
            opaque(self.0.into()) + self.1.into()
        }
    }

    impl Area for Square {
        #[inline(never)]
        fn area(&self) -> u64 {
            opaque(self.0) * self.0
        }
    }

    impl<T: Copy + Into<u64>> Area for Pair<T> {
        #[inline(never)]
        fn area(&self) -> u64 {
            opaque(self.0.into()) * self.1.into()
        }
    }

    impl Area for u64 {
        #[inline(never)]
        fn area(&self) -> u64 {
            opaque(*self) + 7
        }
    }
}

pub mod elsewhere {
    use super::shapes::{opaque, Square};

    impl Square {
        #[inline(never)]
        pub fn perimeter(&self) -> u64 {
            opaque(self.0) * 4
        }
    }

    pub trait Named {
        fn name(&self) -> u64;
    }
    impl Named for super::shapes::Pair<u8> {
        #[inline(never)]
        fn name(&self) -> u64 {
            opaque(self.0.into()) + 11
        }
    }
}

#[inline(never)]
fn call_twice(function: &dyn Fn(u64) -> u64) -> u64 {
    let function = unsafe { std::ptr::read_volatile(&function) };
    function(1) + function(2)
}

fn main() {
    use elsewhere::Named;
    use shapes::*;
    let mut total = 0;
    for round in 0..10 {
        let square = Square(opaque(round));
        let pair = Pair(round as u8, 2);
        total += plain(round) + widen(round as u8) + widen(round as u32) + with_closure(round);
        total += square.side() + square.area() + square.doubled() + square.perimeter();
        total += pair.sum() + pair.area() + pair.name() + round.area();
    }
    println!("{}", total);
}
