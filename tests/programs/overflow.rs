// Rust gives each thread a small signal stack, on which it reports a stack overflow.
use std::{ptr::read_volatile, thread};

#[inline(never)]
fn work() -> u64 {
    (0..200_000_000).fold(0, |sum, i| sum ^ unsafe { read_volatile(&i) })
}

#[allow(unconditional_recursion)]
fn descend(depth: u64) -> u64 {
    descend(depth + 1) + unsafe { read_volatile(&depth) }
}

fn main() {
    let threads: Vec<_> = (0..4).map(|_| thread::spawn(work)).collect();
    for thread in threads {
        println!("{}", thread.join().unwrap());
    }
    thread::spawn(|| descend(0)).join().unwrap();
}
