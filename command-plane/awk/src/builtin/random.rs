//! `rand` and `srand`, which give gawk's numbers for each seed.
//!
//! Those come from the additive generator of BSD's `random(3)` with 63 words of state, drawn through
//! a shuffling table.

const DEGREE: usize = 63;
const TABLE: usize = 512;

struct Additive {
    words: [u32; DEGREE],
    at: usize,
}

impl Additive {
    /// The state is filled by the minimal standard generator of Park and Miller.
    fn new(seed: u32) -> Self {
        let mut words = [seed; DEGREE];
        for index in 1..DEGREE {
            let last = match words[index - 1] as i32 {
                // That generator would never leave zero.
                0 => 123_459_876,
                last => last,
            };
            words[index] = (i64::from(last) * 16807).rem_euclid(i32::MAX.into()) as u32;
        }
        Self { words, at: 0 }
    }

    fn next(&mut self) -> u32 {
        let rear = self.words[self.at];
        self.at = (self.at + 1) % DEGREE;
        self.words[self.at] = self.words[self.at].wrapping_add(rear);
        self.words[self.at] >> 1
    }
}

struct Shuffled {
    source: Additive,
    table: [u32; TABLE],
    last: u32,
}

impl Shuffled {
    fn new(seed: u32) -> Self {
        let mut source = Additive::new(seed);
        let table = std::array::from_fn(|_| source.next());
        let mut this = Self { table, last: source.next(), source };
        for _ in 0..10 * DEGREE {
            this.next();
        }
        this
    }

    fn next(&mut self) -> u32 {
        let place = &mut self.table[self.last as usize % TABLE];
        self.last = *place;
        *place = self.source.next();
        self.last
    }
}

pub(crate) struct Random {
    seed: i64,
    /// Made on first use, as most programs never ask.
    generator: Option<Box<Shuffled>>,
}

impl Default for Random {
    fn default() -> Self {
        Self { seed: 1, generator: None }
    }
}

impl Random {
    /// Starts again from `seed`, and returns the last one.
    pub(super) fn reseed(&mut self, seed: i64) -> i64 {
        let last_seed = self.seed;
        *self = Self { seed, generator: None };
        last_seed
    }

    pub(super) fn fraction(&mut self) -> f64 {
        const RANGE: f64 = (1u32 << 31) as f64;
        let generator =
            self.generator.get_or_insert_with(|| Shuffled::new(self.seed as u32).into());
        let low = f64::from(generator.next());
        let high = f64::from(generator.next());
        // Adding a half and taking it away rounds off the lowest bits.
        ((0.5 + (low / RANGE + high) / RANGE) - 0.5).fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_numbers_of_gawk() {
        let mut random = Random::default();
        assert_eq!(
            format!("{:.6} {:.6}", random.fraction(), random.fraction()),
            "0.924046 0.593909"
        );
        random.reseed(0);
        assert_eq!(format!("{:.6}", random.fraction()), "0.855566");
    }
}
