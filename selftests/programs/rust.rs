// SPDX-License-Identifier: GPL-2.0-only
//! Collections, formatting, a large frame, a thread and a panic that is caught.
use std::collections::BTreeMap;
use std::hint::black_box;

#[inline(never)]
fn large_frame() -> u8 {
    black_box([1u8; 20_000])[7]
}

#[inline(never)]
fn work(rounds: u64) -> usize {
    let mut words = BTreeMap::new();
    for number in 0..rounds {
        let mut digits: Vec<char> = format!("{:x}", number * 2_654_435_761).chars().collect();
        digits.sort_by(|a, b| black_box(b).cmp(a));
        *words.entry(digits).or_insert(0u64) += 1;
    }
    words.len()
}

fn main() {
    let rounds = std::env::args().nth(1).map_or(3, |text| text.parse().unwrap());
    assert_eq!(large_frame(), 1);
    assert!(std::thread::spawn(move || work(rounds)).join().unwrap() > 0);
    let unwind = || std::panic::resume_unwind(Box::new(work(1)));
    assert!(std::panic::catch_unwind(unwind).is_err());
}
