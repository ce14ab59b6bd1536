//! What the values of a column show about its type.

use super::{Date, DateOrder, Mark, Number, Type, Typing, labels::Labels, number::MAX_DIGITS};
use crate::{Options, options::advice};

const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

/// A mark such as `NA` stands for a missing value only if it shows within this many rows.
const EARLY_ROWS: u64 = 1000;

/// Of a column that has turned out to be text, this many values are looked at.
const ENOUGH: u64 = 200;

/// Numbers with more decimals than this were computed, and become floats if a float holds them.
const MOST_DECIMALS: i32 = 9;
const FLOAT_DIGITS: u32 = 17;

/// Whether it is one of the ways in which programs write a missing value.
pub(crate) fn is_missing_mark(text: &str) -> bool {
    const KNOWN: [&str; 9] = ["na", "n/a", "#n/a", "null", "nan", "none", "\\n", "-", "–"];
    text.len() <= 4 && KNOWN.iter().any(|known| text.eq_ignore_ascii_case(known))
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&it| text.eq_ignore_ascii_case(if it { "true" } else { "false" }))
}

pub(super) fn is_infinite(text: &str) -> bool {
    let text = text.trim_start_matches(['-', '+']);
    text.eq_ignore_ascii_case("inf") || text.eq_ignore_ascii_case("infinity")
}

/// What all the values so far have in common as numbers, with one mark.
#[derive(Clone, Default)]
struct Numbers {
    whole_digits: i32,
    decimals: i32,
    /// The most digits of a value.
    longest: u32,
    is_beyond_integers: bool,
    /// Whether a float would round one of those that are whole.
    is_beyond_floats: bool,
    has_exponents: bool,
    has_infinities: bool,
    unit: Option<char>,
    has_plain: bool,
}

impl Numbers {
    /// `None` if the number cannot be in one column with the others.
    fn with(mut self, number: &Number) -> Option<Self> {
        self.whole_digits = self.whole_digits.max(number.length() as i32 - number.scale);
        self.decimals = self.decimals.max(number.scale);
        self.longest = self.longest.max(number.length());
        self.is_beyond_integers |= i64::try_from(number.digits).is_err();
        self.is_beyond_floats |= number.scale == 0 && number.digits.unsigned_abs() > 1 << 53;
        self.has_exponents |= number.has_exponent;
        self.has_plain |= number.unit.is_none();
        if number.unit.is_some() && *self.unit.get_or_insert(number.unit?) != number.unit? {
            return None;
        }
        // Beside `12%`, a plain 12 could mean either.
        (self.unit != Some('%') || !self.has_plain).then_some(self)
    }

    fn kind(&self, prefers_floats: bool) -> Type {
        let digits = self.whole_digits + self.decimals;
        let is_exact_as_float = self.longest <= FLOAT_DIGITS && !self.is_beyond_floats;
        let is_computed = self.decimals > if prefers_floats { 0 } else { MOST_DECIMALS };
        let is_vast = self.has_exponents && digits > 18;
        if self.has_infinities || is_vast || is_computed && is_exact_as_float {
            Type::Float
        } else if self.decimals == 0 && !self.is_beyond_integers {
            Type::Integer
        } else if digits <= MAX_DIGITS as i32 {
            let precision = if digits <= 18 { 18 } else { MAX_DIGITS as u8 };
            Type::Decimal { precision, scale: self.decimals as i8 }
        } else {
            Type::Text
        }
    }
}

/// A value, and where it is.
#[derive(Clone)]
struct Example {
    text: String,
    place: String,
}

/// The readings that fit every value of a column so far.
#[derive(Clone)]
pub(crate) struct Evidence {
    rows: u64,
    /// The values that have been looked at, and how many of them are numbers or dates of any spelling.
    values: u64,
    figures: u64,
    /// For each of [`MARKS`].
    numbers: [Option<Numbers>; 2],
    /// For each of [`ORDERS`].
    dates: [bool; 2],
    are_booleans: bool,
    has_times: bool,
    has_nanos: bool,
    /// Whether the dates have offsets. They must agree in that.
    has_offsets: Option<bool>,
    /// The first value whose meaning depends on the mark, and the first that depends on the order.
    marked: Option<Example>,
    ordered: Option<Example>,
    /// The value that left no reading.
    misfit: Option<Example>,
    /// The marks for missing values that count, and the first that the user has not named.
    missing: Vec<String>,
    guessed_missing: Option<Example>,
    labels: Labels,
}

/// What is known of a whole table's spelling.
#[derive(Clone, Copy)]
pub(crate) struct Conventions {
    pub(crate) mark: Option<Mark>,
    pub(crate) order: Option<DateOrder>,
    /// Whether its separator is the one that goes with decimal commas.
    pub(crate) has_semicolons: bool,
    /// Whether its numbers were floats before they were text.
    pub(crate) prefers_floats: bool,
}

/// The one of two choices that alone is possible.
fn only<T: Copy>(choices: [T; 2], are_possible: [bool; 2]) -> Option<T> {
    match are_possible {
        [true, false] => Some(choices[0]),
        [false, true] => Some(choices[1]),
        _ => None,
    }
}

/// The value that all agree on.
fn agreed<T: Copy + PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

impl Conventions {
    /// What the columns show that can be read only one way.
    pub(crate) fn of<'a>(columns: impl Iterator<Item = &'a Evidence> + Clone) -> Self {
        Self {
            mark: agreed(columns.clone().filter_map(Evidence::own_mark)),
            order: agreed(columns.filter_map(Evidence::own_order)),
            has_semicolons: false,
            prefers_floats: false,
        }
    }
}

impl Evidence {
    pub(crate) fn new(options: &Options) -> Self {
        let allows = |mark| options.decimal.is_none_or(|given| given == mark);
        Self {
            rows: 0,
            values: 0,
            figures: 0,
            numbers: MARKS.map(|mark| allows(mark).then(Numbers::default)),
            dates: [true; 2],
            are_booleans: true,
            has_times: false,
            has_nanos: false,
            has_offsets: None,
            marked: None,
            ordered: None,
            misfit: None,
            missing: options.nulls.clone(),
            guessed_missing: None,
            labels: Labels::default(),
        }
    }

    fn own_mark(&self) -> Option<Mark> {
        only(MARKS, self.numbers.each_ref().map(Option::is_some)).filter(|_| self.marked.is_some())
    }

    fn own_order(&self) -> Option<DateOrder> {
        only(ORDERS, self.dates).filter(|_| self.ordered.is_some())
    }

    /// Whether more values would change nothing.
    pub(crate) fn is_settled(&self) -> bool {
        self.is_plainly_text() && self.labels.is_settled()
    }

    fn is_plainly_text(&self) -> bool {
        self.misfit.is_some() && self.values >= ENOUGH
    }

    /// Takes the next value. `place` says where it is, as "line 7".
    pub(crate) fn add(&mut self, text: &str, place: impl Fn() -> String) {
        if !text.trim().is_empty() {
            self.labels.add(text, &place);
        }
        let text = text.trim();
        self.rows += 1;
        if text.is_empty() || self.is_plainly_text() || self.missing.iter().any(|mark| mark == text)
        {
            return;
        }
        let example = || Example { text: text.chars().take(40).collect(), place: place() };
        if self.rows <= EARLY_ROWS && is_missing_mark(text) {
            self.missing.push(text.to_owned());
            self.guessed_missing.get_or_insert_with(example);
            return;
        }
        self.values += 1;
        self.are_booleans &= boolean(text).is_some();
        let is_number = self.add_number(text, &example);
        if is_number {
            self.dates = [false; 2];
        }
        self.figures += u64::from(is_number || self.add_date(text, &example));
        let has_reading = self.are_booleans
            || self.dates.contains(&true)
            || self.numbers.iter().any(Option::is_some);
        if !has_reading {
            self.misfit.get_or_insert_with(example);
        }
    }

    fn add_number(&mut self, text: &str, example: &impl Fn() -> Example) -> bool {
        if is_infinite(text) {
            self.numbers.iter_mut().flatten().for_each(|numbers| numbers.has_infinities = true);
            return false;
        }
        let with_point = Number::read(text, Mark::Point);
        let with_comma = match with_point {
            Some(number) if !number.has_mark => with_point,
            _ => Number::read(text, Mark::Comma),
        };
        if with_point != with_comma {
            self.marked.get_or_insert_with(example);
        }
        for (numbers, number) in self.numbers.iter_mut().zip([with_point, with_comma]) {
            *numbers = numbers.take().zip(number).and_then(|(so_far, it)| so_far.with(&it));
        }
        with_point.is_some() || with_comma.is_some()
    }

    fn add_date(&mut self, text: &str, example: &impl Fn() -> Example) -> bool {
        let readings = match Date::read(text, DateOrder::Neither) {
            Some(date) => [Some(date); 2],
            None => ORDERS.map(|order| Date::read(text, order)),
        };
        let Some(date) = readings[0].or(readings[1]) else {
            self.dates = [false; 2];
            return false;
        };
        if readings[0] != readings[1] {
            self.ordered.get_or_insert_with(example);
        }
        self.has_times |= date.time.is_some();
        self.has_nanos |= date.time.is_some_and(|nanos| nanos % 1000 != 0);
        let agrees = *self.has_offsets.get_or_insert(date.has_offset) == date.has_offset;
        for (is_possible, reading) in self.dates.iter_mut().zip(readings) {
            *is_possible &= agrees && reading.is_some();
        }
        true
    }

    /// Chooses the type of the column `name`.
    pub(crate) fn verdict(&self, name: &str, table: Conventions, options: &Options) -> Typing {
        let mut typing = Typing::of(Type::Text);
        typing.missing.clone_from(&options.nulls);
        if self.values == 0 {
            typing.kind = if self.guessed_missing.is_some() { Type::Text } else { Type::Empty };
            return typing;
        }
        if let Some(misfit) = &self.misfit {
            typing.remark = self.why_text(name, misfit).or_else(|| self.labels.remark(name));
            return typing;
        }
        if self.are_booleans {
            typing.kind = Type::Boolean;
        } else if self.dates.contains(&true) {
            self.choose_order(name, table, options, &mut typing);
        } else {
            self.choose_mark(name, table, options, &mut typing);
        }
        if let Some(Example { text, place }) = &self.guessed_missing
            && typing.kind != Type::Text
        {
            typing.missing.clone_from(&self.missing);
            let remark = format!("in column '{name}', '{text}' (first on {place}) is read as null");
            typing.remark.get_or_insert(remark);
        }
        typing
    }

    /// Says why a column that is mostly figures is text, unless those are codes such as `007`.
    fn why_text(&self, name: &str, Example { text, place }: &Example) -> Option<String> {
        let is_code =
            text.starts_with(['0', '+']) && text.bytes().skip(1).all(|it| it.is_ascii_digit());
        if self.figures * 2 < self.values || is_code {
            return None;
        }
        let how = advice("null", "TEXT");
        let text = text.escape_debug();
        Some(format!(
            "column '{name}' is text, since {place} has '{text}' (if that means null: {how})"
        ))
    }

    fn choose_order(&self, name: &str, table: Conventions, options: &Options, typing: &mut Typing) {
        // Without an example that needs it, any order reads 01/01/2024 right.
        typing.order = options.dates.or(self.own_order()).or(table.order);
        if let Some(Example { text, place }) = &self.ordered {
            if typing.order == Some(DateOrder::Neither) {
                return;
            }
            if typing.order.is_none() {
                let how = advice("dates", "dmy");
                typing.doubt = Some(format!(
                    "in column '{name}', day and month cannot be told apart, as in '{text}' on {place}: give {how} (or mdy, or text)"
                ));
                return;
            }
        }
        typing.kind = match self.has_times {
            true => Type::Timestamp {
                is_utc: self.has_offsets == Some(true),
                has_nanos: self.has_nanos,
            },
            false => Type::Date,
        };
    }

    fn choose_mark(&self, name: &str, table: Conventions, options: &Options, typing: &mut Typing) {
        typing.mark = options.decimal.or(self.own_mark()).or(table.mark);
        if typing.mark.is_none()
            && let Some(Example { text, place }) = &self.marked
        {
            let how = advice("decimal", "comma");
            if table.has_semicolons {
                typing.doubt = Some(format!(
                    "in column '{name}', '{text}' on {place} may have decimals or thousands: give {how} (or point)"
                ));
                return;
            }
            typing.mark = Some(Mark::Point);
            if text.contains(',') {
                typing.remark = Some(format!(
                    "in column '{name}', the comma in '{text}' on {place} is read as one of thousands (if not: {how})"
                ));
            }
        }
        let index = usize::from(typing.mark == Some(Mark::Comma));
        if let Some(numbers) = self.numbers[index].as_ref().or(self.numbers[1 - index].as_ref()) {
            typing.kind = numbers.kind(table.prefers_floats);
            typing.unit = numbers.unit;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(values: &str) -> Typing {
        let options = Options::default();
        let mut evidence = Evidence::new(&options);
        values.split(' ').for_each(|value| evidence.add(value, || "line 2".into()));
        evidence.verdict("c", Conventions::of([&evidence].into_iter()), &options)
    }

    #[test]
    fn a_column_gets_the_narrowest_type_that_loses_nothing() {
        let decimal = |precision, scale| Type::Decimal { precision, scale };
        for (values, kind) in [
            ("1 -2  3.0", Type::Integer),
            ("1 2.50 1,000.125", decimal(18, 3)),
            ("1,5 1.000", decimal(18, 1)),
            ("1 12345678901234567890", decimal(38, 0)),
            ("0.1 0.30000000000000004", Type::Float),
            ("1.5 1.27609E+03", decimal(18, 2)),
            ("1 2e30", Type::Float),
            ("1 inf", Type::Float),
            ("1 NA 3", Type::Integer),
            ("TRUE false", Type::Boolean),
            ("01/02/2024 13/02/2024", Type::Date),
            ("7 007", Type::Text),
            ("1.5 1,5", Type::Text),
            ("$1 €1", Type::Text),
            ("12% 12", Type::Text),
            ("2024-01-01T00:00Z 2024-01-01T00:00", Type::Text),
        ] {
            assert_eq!(verdict(values).kind, kind, "{values}");
        }
    }

    #[test]
    fn what_cannot_be_told_is_said() {
        assert!(verdict("01/02/2024 03/04/2024").doubt.unwrap().contains("--dates dmy"));
        assert!(verdict("1 2 oops").remark.unwrap().contains("line 2 has 'oops'"));
        assert!(verdict("1,000 2,500").remark.unwrap().contains("thousands"));
        assert!(verdict("north south North.").remark.unwrap().contains("'north' and 'North.'"));
        assert_eq!(verdict("7 007").remark, None);
    }
}
